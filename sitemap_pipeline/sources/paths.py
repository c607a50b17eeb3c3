"""A source's path template, applied to a batch of rows."""

from dataclasses import dataclass

import polars as pl

from sitemap_pipeline.config.source import PLACEHOLDER
from sitemap_pipeline.protocol import limits, url_columns, urls
from sitemap_pipeline.publication.work import REJECTED
from sitemap_pipeline.sources.frames import as_text, column_name

EMPTY = f"{REJECTED}an empty placeholder"
NOT_A_PAGE = f"{REJECTED}not a path or an http(s) URL"
DOT_SEGMENT = f"{REJECTED}a . or .. segment"
TOO_LONG = f"{REJECTED}longer than {limits.LONGEST_URL:,} characters"


@dataclass(frozen=True)
class Template:
    text: str

    @property
    def columns(self) -> list[str]:
        return [column_name(name) for _, name in PLACEHOLDER.findall(self.text)]

    def apply(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Columns `origin` (for an absolute URL), `path`, and `left_out` for a row that makes no valid URL."""
        text, *rest = PLACEHOLDER.split(self.text.partition("#")[0])
        pieces: list[str | pl.Series] = [text]
        empty = pl.repeat(False, rows.height, eager=True)
        in_query = "?" in text
        for whole, name, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
            values = as_text(rows[column_name(name)])
            empty |= ~values.str.contains(r"^\s*\S").fill_null(False)
            if not whole:
                pieces.append(url_columns.encode(values, urls.IN_QUERY_VALUE if in_query else urls.IN_PATH))
            elif len(pieces) == 1 and text.endswith("/"):
                pieces.append(values.str.strip_chars().str.strip_prefix("/"))
            else:
                pieces.append(values.str.strip_chars())
            pieces.append(after)
            in_query |= "?" in after

        literal = pl.repeat("", rows.height, eager=True)
        if "{+" not in self.text and text.startswith("/") and not text.startswith("//"):
            encoded = [pl.lit(urls.encode(piece) if isinstance(piece, str) else piece) for piece in pieces]
            paths = pl.select(pl.concat_str(encoded if rest else [literal, *encoded])).to_series()
            origins, foreign = paths.clear(len(paths)), empty & False
        else:
            written = pl.select(pl.concat_str(literal, *map(pl.lit, pieces))).to_series()
            origins, paths = url_columns.split(written)
            foreign = origins.eq_missing("") | (origins.is_null() & written.str.contains(urls.NOT_A_PAGE))
            empty |= written.str.starts_with("#")
        too_long = paths.str.len_bytes() > limits.LONGEST_URL
        reason = (
            pl.when(empty)
            .then(pl.lit(EMPTY))
            .when(foreign)
            .then(pl.lit(NOT_A_PAGE))
            .when(too_long)
            .then(pl.lit(TOO_LONG))
            .when(_has_dot_segment(paths))
            .then(pl.lit(DOT_SEGMENT))
        )
        paths = url_columns.where_flagged(paths, too_long, lambda some: some.str.head(limits.LONGEST_URL + 1))
        return pl.select(origin=origins, path=paths, left_out=reason)


def _has_dot_segment(paths: pl.Series) -> pl.Series:
    suspect = paths.str.contains(r"\.|%2[eE]")
    return paths.str.contains(urls.DOT_SEGMENT) if suspect.any() else suspect
