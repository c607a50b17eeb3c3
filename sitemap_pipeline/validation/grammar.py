"""The entries that are plainly right. The grammar allows strictly less than `document.parse` does."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from sitemap_pipeline.protocol import dates, hreflang, limits, urls
from sitemap_pipeline.sources.values import FREQUENCIES
from sitemap_pipeline.validation.document import HOST

_PLAIN = urls.characters(urls.IN_REFERENCE.replace("&", "").replace("'", ""))
_PATH = f"/(?:[{_PLAIN}]|{urls.ESCAPE}|&amp;|&apos;)*"
URL = HOST + _PATH

_BEFORE_LINKS = (
    f"^{_PATH}</loc>(?:<lastmod>{dates.WRITTEN}</lastmod>)?"
    f"(?:<changefreq>(?:{'|'.join(FREQUENCIES)})</changefreq>)?"
    r"(?:<priority>(?:0\.[0-9]{1,17}|1\.0)</priority>)?"
)
_AFTER_LINKS = f"(?:<image:image><image:loc>{URL}</image:loc></image:image>)*</url>$"
# The shortest image takes more than 50 bytes, so a line under this cannot hold too many.
_LONGEST_LINE = 50 * limits.IMAGES_PER_PAGE


class Reading(NamedTuple):
    accepted: pl.Series
    links: pl.Series
    """Empty where a line has none, or was not accepted."""
    links_are_alike: bool
    """Whether all lines have the same links, each ending in the line's own path."""


class Grammar:
    def __init__(self, codes: Iterable[str]) -> None:
        """`codes` are the hreflang codes to expect. Each may come once, in order."""
        valid = {code for code in codes if hreflang.canonical(code) == code}
        ordered = sorted({*valid, hreflang.DEFAULT}, key=hreflang.link_order)
        self._links = "".join(f"(?:{hreflang.link_start(code)}{URL}{hreflang.LINK_END})?" for code in ordered)

    def read(self, text: pl.Series, paths: pl.Series, rests: pl.Series) -> Reading:
        """`text` is each line from its path on, which `paths` and `rests` divide at `</loc>`."""
        short, first = text.str.len_bytes() < _LONGEST_LINE, rests.str.find("<xhtml:link", literal=True)
        if not first.has_nulls() and short.all() and (links := self._alike_links(paths, rests, first)) is not None:
            return Reading(short, links, True)
        accepted = short & text.str.contains(_BEFORE_LINKS + self._links + _AFTER_LINKS)
        if not first.count():
            return Reading(accepted, pl.Series([""]).new_from_index(0, len(text)), False)
        # Links end where the images begin, or else the entry.
        end = rests.str.find("<image:image>", literal=True).fill_null(rests.str.len_bytes() - len("</url>"))
        links = cut(rests, first.set(~accepted, None), end).cast(pl.String)
        return Reading(accepted, links.fill_null(""), False)

    def _alike_links(self, paths: pl.Series, rests: pl.Series, first: pl.Series) -> pl.Series | None:
        """Links are most of a line. Comparing them with the first line's is much faster than reading them."""
        *starts, _ = rests[0][first[0] :].split(paths[0] + hreflang.LINK_END)
        # A URL that is right with the path `/` is right with any path that the grammar accepts.
        pattern = "".join(f"{start}/{hreflang.LINK_END}" for start in starts)
        if pattern.count("<") != len(starts) or not starts or not re.fullmatch(self._links, pattern):
            return None
        path, rest = pl.lit(paths), pl.lit(rests)
        end = first + (paths.str.len_bytes() - 1) * len(starts) + len(pattern)
        # No line holds a line break, so one can stand for the links.
        others = pl.concat_str(path, rest.str.head(pl.lit(first)), pl.lit("\n"), rest.str.slice(pl.lit(end)))
        if not pl.select(others.str.contains(f"{_BEFORE_LINKS}\n{_AFTER_LINKS}").all()).item():
            return None
        pieces = (piece for start in starts for piece in (pl.lit(start), path, pl.lit(hreflang.LINK_END)))
        links = pl.select(pl.concat_str(pieces)).to_series()
        return links if (cut(rests, first, end) == links.cast(pl.Binary)).all() else None


def cut(text: pl.Series, start: pl.Series, end: pl.Series) -> pl.Series:
    """By bytes, which is faster than by characters, and the same for ASCII. The grammar accepts nothing else."""
    length = (pl.lit(end).cast(pl.Int64) - pl.lit(start)).clip(0)
    return pl.select(pl.lit(text).cast(pl.Binary).bin.slice(pl.lit(start), length)).to_series()
