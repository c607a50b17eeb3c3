"""This module fills in a path template, such as `/products/{slug}`, for a batch of rows."""

from dataclasses import dataclass

import polars as pl

from sitemap_pipeline.config.source import PLACEHOLDER
from sitemap_pipeline.protocol import limits, url_columns, urls
from sitemap_pipeline.sources.frames import as_text, column_name
from sitemap_pipeline.sources.tally import REJECTED

EMPTY = f"{REJECTED}an empty placeholder"
NOT_A_PAGE = f"{REJECTED}not a path or an http(s) URL"
DOT_SEGMENT = f"{REJECTED}a . or .. segment"
TOO_LONG = f"{REJECTED}longer than {limits.LONGEST_URL:,} characters"

# `.html` and `.7z` are file extensions, but the end of `/v1.2` is not.
_ENDS_IN_A_FILE = r"^[^?]*\.[0-9]?[A-Za-z][A-Za-z0-9]*/*(?:\?|$)"


@dataclass(frozen=True)
class Template:
    """A template is a path with placeholders. `{name}` is a value to encode, and `{+name}` a path or a URL.

    For the value `a b?c`, `/p/{slug}` gives `/p/a%20b%3Fc`, and `/p/{+slug}` gives `/p/a%20b?c`.
    """

    text: str

    @property
    def columns(self) -> list[str]:
        return [column_name(name) for _, name in PLACEHOLDER.findall(self.text)]

    @property
    def _makes_only_paths(self) -> bool:
        """Tell whether no value can make this an absolute URL. The results then need no parsing."""
        return "{+" not in self.text and self.text.startswith("/") and not self.text.startswith("//")

    def apply(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Return each row's `path`, its `origin` if it makes an absolute URL, and `left_out` if it makes no valid
        one.
        """
        pieces, is_empty = self._pieces(rows)
        # A template without a placeholder must still give one path for each row.
        blanks = pl.repeat("", rows.height, eager=True)
        if self._makes_only_paths:
            encoded = [pl.lit(urls.encode(piece) if isinstance(piece, str) else piece) for piece in pieces]
            paths = pl.select(pl.concat_str(encoded if len(encoded) > 1 else [blanks, *encoded])).to_series()
            origins, is_no_page = paths.clear(len(paths)), pl.repeat(False, rows.height, eager=True)
        else:
            written = pl.select(pl.concat_str(blanks, *map(pl.lit, pieces))).to_series()
            origins, paths = url_columns.split(written)
            is_no_page = origins.eq_missing("") | (origins.is_null() & written.str.contains(urls.NOT_A_PAGE))
            is_empty |= written.str.starts_with("#")
        is_too_long = paths.str.len_bytes() > limits.LONGEST_URL
        reason = (
            pl.when(is_empty)
            .then(pl.lit(EMPTY))
            .when(is_no_page)
            .then(pl.lit(NOT_A_PAGE))
            .when(is_too_long)
            .then(pl.lit(TOO_LONG))
            .when(_has_dot_segment(paths))
            .then(pl.lit(DOT_SEGMENT))
        )
        # A path that is too long is stored only as far as it takes to show that.
        paths = url_columns.where_flagged(paths, is_too_long, lambda some: some.str.head(limits.LONGEST_URL + 1))
        return pl.select(origin=origins, path=paths, left_out=reason)

    def _pieces(self, rows: pl.DataFrame) -> tuple[list[str | pl.Series], pl.Series]:
        """Return the template's texts with the rows' values between them, and which rows lack a value."""
        # `/p/{slug}.html` is split into "/p/", and then "", "slug" and ".html". The empty text would be a `+`.
        start, *rest = PLACEHOLDER.split(self.text.partition("#")[0])
        pieces: list[str | pl.Series] = [start]
        is_empty = pl.repeat(False, rows.height, eager=True)
        in_query = "?" in start
        for plus, name, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
            values = as_text(rows[column_name(name)])
            is_empty |= ~values.str.contains(r"^\s*\S").fill_null(False)
            if not plus:
                pieces.append(url_columns.encode(values, urls.IN_QUERY_VALUE if in_query else urls.IN_PATH))
            elif len(pieces) == 1 and start.endswith("/"):
                # `/{+path}` must not turn `/a` into `//a`, which would name a host.
                pieces.append(values.str.strip_chars().str.strip_prefix("/"))
            else:
                pieces.append(values.str.strip_chars())
            pieces.append(after)
            in_query |= "?" in after
        return pieces, is_empty


def with_trailing_slash(paths: pl.Series, *, wanted: bool) -> pl.Series:
    """Give each path a slash before its query, or take it away. A path that names a file stays as it is."""
    halves = pl.col("path").str.splitn("?", 2)
    before, query = halves.struct[0], ("?" + halves.struct[1]).fill_null("")
    if wanted:
        before = before.str.strip_suffix("/") + "/"
    else:
        before = pl.when(before.str.contains("[^/]")).then(before.str.strip_chars_end("/")).otherwise(before)
    changed = pl.when(pl.col("path").str.contains(_ENDS_IN_A_FILE)).then("path").otherwise(before + query)
    return paths.to_frame("path").select(changed).to_series()


def _has_dot_segment(paths: pl.Series) -> pl.Series:
    has_dot = paths.str.contains(r"\.|%2[eE]")
    return paths.str.contains(urls.DOT_SEGMENT) if has_dot.any() else has_dot
