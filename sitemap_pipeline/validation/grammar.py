"""The grammar is a regex for entries that are plainly right. It lets the gate skip lxml for nearly every line.

It reads *tails*. A tail is an entry's line from its path on, without `<url><loc>` and the base URL:

    /pump</loc><lastmod>2024-03-01</lastmod></url>        accepted
    /pump</loc><lastmod>yesterday</lastmod></url>         not accepted, and lxml will find it wrong
    /pump</loc><news:news>...</news:news></url>           not accepted, though lxml may find it right

So "not accepted" only means that lxml must judge the line. The grammar must allow strictly less than `document.parse`
does, or a broken entry could be published.

One pattern serves any number of cultures: it takes any code in a link, and the codes are checked afterwards. A pattern
that named each code would outgrow the regex engine's cache at about sixty, and be several times slower from then on.
"""

from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from sitemap_pipeline.protocol import dates, hreflang, limits, urls
from sitemap_pipeline.sources.values import FREQUENCIES
from sitemap_pipeline.validation.plain_videos import without_plain_videos
from sitemap_pipeline.validation.values import HOST

# These characters of a URL are the same in XML. The other two that it may hold are written as entities.
_PLAIN = urls.characters(urls.IN_REFERENCE.replace("&", "").replace("'", ""))
_PATH = f"/(?:[{_PLAIN}]|{urls.ESCAPE}|&amp;|&apos;)*"
URL = HOST + _PATH

_ENTRY = (
    f"^{_PATH}</loc>(?:<lastmod>{dates.WRITTEN}</lastmod>)?"
    f"(?:<changefreq>(?:{'|'.join(FREQUENCIES)})</changefreq>)?"
    r"(?:<priority>(?:0\.[0-9]{1,17}|1\.0)</priority>)?"
    f"(?:{hreflang.link_start('[A-Za-z-]+')}{URL}{hreflang.LINK_END})*"
    f"(?:<image:image><image:loc>{URL}</image:loc></image:image>)*</url>$"
)
_BEFORE_CODE = ' hreflang="'
# The shortest image takes more than 50 bytes, so a shorter line than this cannot hold too many.
_BYTES_OF_MOST_IMAGES = 50 * limits.IMAGES_PER_PAGE


class Verdicts(NamedTuple):
    """This is what the grammar found, as two columns with one value for each line."""

    accepted: pl.Series
    """This is true for a line that is plainly right."""
    links: pl.Series
    """This is the text of a line's links, which may be empty. It means nothing if the line was not accepted."""


class Grammar:
    """A grammar reads entries whose links have the given hreflang codes or x-default, each once and in order."""

    def __init__(self, codes: Iterable[str]) -> None:
        valid = {code for code in codes if hreflang.canonical(code) == code}
        ordered = sorted({*valid, hreflang.DEFAULT}, key=hreflang.link_order)
        self._ranks = {code: rank for rank, code in enumerate(ordered)}

    def read(self, tails: pl.Series) -> Verdicts:
        """Judge each tail, and cut out its links."""
        tails = _without_videos(tails)
        accepted = tails.str.contains(_ENTRY)
        if (tails.str.len_bytes() >= _BYTES_OF_MOST_IMAGES).any():
            accepted &= tails.str.count_matches("<image:image>", literal=True) <= limits.IMAGES_PER_PAGE
        start = tails.str.find("<xhtml:link", literal=True)
        if not start.count():
            return Verdicts(accepted, pl.repeat("", len(tails), eager=True))
        # Links end where the images begin, or else where the entry ends.
        end = tails.str.find("<image:image>", literal=True).fill_null(tails.str.len_bytes() - len("</url>"))
        links = bytes_between(tails, start.set(~accepted, None), end).cast(pl.String).fill_null("")
        # Each line's codes become one text, such as ` hreflang="de hreflang="en`. Few of those texts differ.
        codes = links.str.extract_all(f'{_BEFORE_CODE}[^"]*').list.join("")
        if wrong := [text for text in codes.unique() if not self._are_in_order(text.split(_BEFORE_CODE)[1:])]:
            accepted &= ~codes.is_in(wrong)
        return Verdicts(accepted, links)

    def _are_in_order(self, codes: list[str]) -> bool:
        """Tell whether all of these codes are known, and come once each in the order that we write them in."""
        ranks = [self._ranks.get(code, -1) for code in codes]
        return -1 not in ranks and ranks == sorted(set(ranks))


def _without_videos(tails: pl.Series) -> pl.Series:
    """Take out the videos that are plainly right. The pattern for entries then fails on any other that is left."""
    if not tails.str.contains("<video:video>", literal=True).any():
        return tails
    paths = tails.str.splitn("</loc>", 2).struct[0]
    return paths + without_plain_videos(paths, tails.str.strip_prefix(paths), URL)


def bytes_between(text: pl.Series, start: pl.Series, end: pl.Series) -> pl.Series:
    """Return the bytes of each text between two offsets, or null where an offset is null.

    Cutting by bytes is faster than by characters, and the same for ASCII. The grammar accepts nothing else.
    """
    length = (pl.lit(end).cast(pl.Int64) - pl.lit(start)).clip(0)
    return pl.select(pl.lit(text).cast(pl.Binary).bin.slice(pl.lit(start), length)).to_series()
