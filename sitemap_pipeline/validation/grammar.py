"""The grammar is a regex for entries that are plainly right. It lets the gate skip lxml for nearly every line.

It reads *tails*. A tail is an entry's line from its path on, without `<url><loc>` and the base URL:

    /pump</loc><lastmod>2024-03-01</lastmod></url>        accepted
    /pump</loc><lastmod>yesterday</lastmod></url>         not accepted, and lxml will find it wrong
    /pump</loc><news:news>...</news:news></url>           not accepted, though lxml may find it right

So "not accepted" only means that lxml must judge the line. The grammar must allow strictly less than `document.parse`
does, or a broken entry could be published.

One pattern serves any number of cultures: it takes any code in a link, and the codes are checked afterwards. A pattern
that named each code would outgrow the regex engine's cache at about sixty, and be several times slower from then on.

Links are most of a line, and where slugs are not translated they are *alike*: every line has the first line's links,
with its own path at the end of each. Comparing them with that is much faster than reading them. docs/performance.md
gives what this shortcut saves.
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
    links_are_alike: bool = False


class Grammar:
    """A grammar reads entries whose links have the given hreflang codes or x-default, each once and in order."""

    def __init__(self, codes: Iterable[str]) -> None:
        valid = {code for code in codes if hreflang.canonical(code) == code}
        ordered = sorted({*valid, hreflang.DEFAULT}, key=hreflang.link_order)
        self._ranks = {code: rank for rank, code in enumerate(ordered)}

    def read(self, tails: pl.Series) -> Verdicts:
        """Judge each tail, and cut out its links."""
        tails = _without_videos(tails)
        return self._read_alike(tails) or self._read_each(tails)

    def _read_alike(self, tails: pl.Series) -> Verdicts | None:
        """Return the verdicts if every line is plainly right and the links are alike, and otherwise None."""
        link_starts = self._link_starts(tails[:1])
        if not link_starts:
            return None
        is_ascii = tails.str.len_chars() == tails.str.len_bytes()
        if not (is_ascii & tails.str.ends_with("</url>")).all():
            return None
        start, end = _links_span(tails)
        path_end = tails.str.find("</loc>", literal=True)
        if start.has_nulls() or path_end.has_nulls():
            return None
        zero = pl.zeros(len(tails), pl.UInt32, eager=True)
        paths = pl.lit(bytes_between(tails, zero, path_end).cast(pl.String))
        pieces = [piece for text in link_starts for piece in (pl.lit(text), paths, pl.lit(hreflang.LINK_END))]
        links = pl.select(pl.concat_str(pieces)).to_series()
        if not (bytes_between(tails, start, end) == links.cast(pl.Binary)).all():
            return None
        before_links, after_links = bytes_between(tails, zero, start), bytes_between(tails, end, tails.str.len_bytes())
        others = self._read_each(before_links.cast(pl.String) + after_links.cast(pl.String))
        if not others.accepted.all():
            return None
        return Verdicts(others.accepted, links, links_are_alike=True)

    def _link_starts(self, first_tail: pl.Series) -> list[str]:
        """Return what comes before the path in each of a line's links, or nothing unless all end in its own path."""
        path = first_tail[0].partition("</loc>")[0]
        *starts, _ = self._read_each(first_tail).links[0].split(path + hreflang.LINK_END)
        # A link that is right with the path `/` is right with any path that the grammar accepts.
        to_root = "".join(f"{start}/{hreflang.LINK_END}" for start in starts)
        if not starts or to_root.count("<") != len(starts):
            return []
        return starts if self._read_each(pl.Series([f"/</loc>{to_root}</url>"])).accepted[0] else []

    def _read_each(self, tails: pl.Series) -> Verdicts:
        accepted = tails.str.contains(_ENTRY)
        if (tails.str.len_bytes() >= _BYTES_OF_MOST_IMAGES).any():
            accepted &= tails.str.count_matches("<image:image>", literal=True) <= limits.IMAGES_PER_PAGE
        if not tails.str.contains("<xhtml:link", literal=True).any():
            return Verdicts(accepted, pl.repeat("", len(tails), eager=True))
        start, end = _links_span(tails)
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


def _links_span(tails: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return the offsets of each line's links. They end where the images begin, or else where the entry ends."""
    end = tails.str.find("<image:image>", literal=True).fill_null(tails.str.len_bytes() - len("</url>"))
    return tails.str.find("<xhtml:link", literal=True), end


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
