"""The scanner reads a chunk for the gate, and gives what `document.parse` would without building a tree of the file.

Our own files have one entry a line, inside an *envelope* of two lines before and one after. Every line has the same
*start*, and the rest of it is its *tail*:

    file      start                               tail
    English   <url><loc>https://example.com       /pump</loc><lastmod>2024-03-01</lastmod></url>
    German    <url><loc>https://example.com/de    /pump</loc><lastmod>2024-03-01</lastmod></url>

There are two shortcuts here, and docs/performance.md gives what each saves:

- The grammar accepts the tails that are plainly right. It never rejects: lxml and the schemas judge the envelope, the
  first entry, and every line that the grammar did not accept. If they object, they read the whole file to say where.
- Files with the same tails, like the two above, are *siblings*. Once a file is shown, byte for byte, to be a sibling of
  the one before it, its tails need no second reading.

A file in any other layout goes to `document.parse` whole.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import polars as pl

from sitemap_pipeline.protocol import hreflang, parsing, url_columns, xml
from sitemap_pipeline.protocol.cultures import Culture
from sitemap_pipeline.publication.manifest import Chunk
from sitemap_pipeline.validation.document import SitemapDocument, parse
from sitemap_pipeline.validation.grammar import URL, Grammar, bytes_between

HEADER_LINES = xml.URLSET_START.count(b"\n")

_LINES_PER_PARSE = 5000


def lines_of(data: bytes) -> pl.Series:
    """Return the entries of an unpacked file in our layout, one text for each line."""
    return pl.read_lines(data).to_series()[HEADER_LINES:-1].rechunk()


def entries_of(lines: pl.Series) -> pl.DataFrame:
    """Make a table of lines that are known to be right: the `entry`, its `loc`, and `text`, a hash of the rest."""
    locs, rests = _split_after_url(lines.str.strip_prefix(xml.ENTRY_START))
    return pl.DataFrame({"entry": lines, "loc": url_columns.unescape(locs), "text": rests.hash()})


@dataclass(frozen=True)
class _Tails:
    """This is what was read from one file's tails. It is kept in case the next file is a sibling."""

    text: pl.Series
    size: int
    """This counts the bytes of the file without the starts of its lines."""
    escaped_paths: pl.Series
    paths: pl.Series
    columns: dict[str, pl.Series]
    """These columns of `SitemapDocument.entries` do not depend on the start, and so hold for siblings too."""
    for_lxml: pl.Series
    """These are the positions of the first line, and of the lines that the grammar did not accept."""
    all_accepted: bool
    links_are_alike: bool

    def file(self, start: str) -> Iterator[bytes]:
        """Yield, in pieces, the bytes of the file that has these tails and this start."""
        return chain([xml.URLSET_START], url_columns.joined(self.text, start, "\n"), [xml.URLSET_END])

    def own_links(self, base: str, codes: Iterable[str]) -> pl.Series:
        """Count each entry's links to its own URL, under these codes or x-default.

        Only a code's first link is looked at. Counting too few cannot hide a fault.
        """
        if not self.columns["all_links"].max():
            return pl.zeros(len(self.text), pl.UInt32, eager=True)
        if self.links_are_alike:
            first_count = _own_links(self.columns["links"][:1], self.escaped_paths[:1], base, codes)
            return first_count.new_from_index(0, len(self.text))
        return _own_links(self.columns["links"], self.escaped_paths, base, codes)


def _own_links(links: pl.Series, escaped_paths: pl.Series, base: str, codes: Iterable[str]) -> pl.Series:
    count = pl.zeros(len(links), pl.UInt32, eager=True)
    ends = (escaped_paths + hreflang.LINK_END).cast(pl.Binary)
    for code in {*codes, hreflang.DEFAULT}:
        start = hreflang.link_start(code) + xml.escape(base)
        at = links.str.find(start, literal=True) + len(start)
        if at.count():
            count += (bytes_between(links, at, at + ends.bin.size()) == ends).fill_null(False).cast(pl.UInt32)
    return count


class Scanner:
    """A scanner reads chunks, in one thread. It is fastest when it gets a file's siblings right after that file."""

    def __init__(self, codes: Iterable[str]) -> None:
        """`codes` are the hreflang codes to expect."""
        self._grammar = Grammar(codes)
        self._last_tails: _Tails | None = None

    def scan(self, chunk: Chunk, stored: bytes, culture: Culture) -> tuple[SitemapDocument, int]:
        """Return what a chunk's gzip bytes hold, and their unpacked size. Raises ValueError if they are not whole.

        If the file is in our layout, its entries also have `text`, a hash of all that follows the URL.
        """
        if found := self._scan_as_sibling(chunk, stored, culture):
            return found
        self._last_tails = None
        lines, size = _lines_inside_envelope(parsing.gunzip_own(stored, chunk.size))
        if base := _common_base(lines, culture):
            tails = self._read_tails(lines.str.slice(len(_line_start(base))))
            if (entries := _entries(tails, base, culture, chunk.name)) is not None:
                self._last_tails = tails
                return SitemapDocument("urlset", entries), size
        # The unpacked bytes were not kept, to save memory in the usual case.
        return parse(parsing.gunzip_own(stored, size), chunk.name), size

    def _scan_as_sibling(self, chunk: Chunk, stored: bytes, culture: Culture) -> tuple[SitemapDocument, int] | None:
        """Return the same as `scan` if the file is a faultless sibling of the last one, and otherwise None."""
        last, start = self._last_tails, _line_start(culture.base)
        if last is None or not start or not parsing.inflates_to(stored, last.file(start)):
            return None
        entries = _entries(last, culture.base, culture, chunk.name)
        if entries is None:
            return None
        return SitemapDocument("urlset", entries), last.size + len(last.text) * len(start)

    def _read_tails(self, text: pl.Series) -> _Tails:
        paths, rests = _split_after_url(text)
        accepted, links, links_are_alike = self._grammar.read(text)
        columns = {
            "links": links,
            "alternates": links.hash(),
            # Each link is one tag.
            "all_links": links.str.count_matches("<", literal=True),
            # The grammar accepts no article, so only lxml finds these dates.
            "news_date": text.clear(len(text)),
            "text": rests.hash(),
        }
        size = len(xml.URLSET_START + xml.URLSET_END) + len(text) + int(text.str.len_bytes().cast(pl.Int64).sum())
        for_lxml = (~accepted).scatter(0, True).arg_true()
        return _Tails(
            text, size, paths, url_columns.unescape(paths), columns, for_lxml, accepted.all(), links_are_alike
        )


def _lines_inside_envelope(data: bytes) -> tuple[pl.Series, int]:
    """Return the file's entry lines and its size. There are no lines unless it has our envelope."""
    if data.startswith(xml.URLSET_START) and data.endswith(b"\n" + xml.URLSET_END):
        with suppress(pl.exceptions.PolarsError):  # not UTF-8
            return lines_of(data), len(data)
    return pl.Series(dtype=pl.String), len(data)


def _common_base(lines: pl.Series, culture: Culture) -> str | None:
    """Return what every URL starts with: the culture's base, or else its origin, or else None.

    The origin is tried because a row with an absolute URL need not have the culture's prefix.
    """
    for base in (culture.base, culture.origin):
        start = _line_start(base)
        if start and len(lines) and lines.str.starts_with(f"{start}/").all():
            return base
    return None


def _line_start(base: str) -> str:
    """Return what each line with this base starts with, or an empty text if the base is not plainly right."""
    return xml.ENTRY_START + xml.escape(base) if re.fullmatch(URL, f"{xml.escape(base)}/") else ""


def _entries(tails: _Tails, base: str, culture: Culture, file: str) -> pl.DataFrame | None:
    """Return the entries of the file that has these tails after this base, or None if lxml objects to any."""
    parsed = _parse_lines(tails.text.gather(tails.for_lxml), _line_start(base), file)
    if parsed is None:
        return None
    columns = {"loc": base + tails.paths, **tails.columns, "own": tails.own_links(base, culture.codes)}
    if not tails.all_accepted:
        # What lxml read of its lines replaces what the grammar made of them.
        parsed = parsed.with_columns(alternates=parsed["links"].hash())
        for name in columns.keys() - {"text"}:
            columns[name] = columns[name].clone().scatter(tails.for_lxml, parsed[name])
    return pl.DataFrame(columns).with_row_index("line", HEADER_LINES + 1)


def _parse_lines(tails: pl.Series, start: str, file: str) -> pl.DataFrame | None:
    """Return the entries that lxml reads from these lines, or None if it finds anything wrong."""
    parsed = []
    for first in range(0, len(tails), _LINES_PER_PARSE):
        some = tails[first : first + _LINES_PER_PARSE].to_list()
        text = "".join(f"{start}{tail}\n" for tail in some)
        # A comment or the like could reach past its line and hide the accepted lines after it.
        if text.count("</url>\n") != len(some) or "<!" in text or "<?" in text:
            return None
        document = parse(xml.URLSET_START + text.encode() + xml.URLSET_END, file)
        if document.findings or document.entries.height != len(some):
            return None
        parsed.append(document.entries)
    return pl.concat(parsed)


def _split_after_url(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return the text before `</loc>`, and the bytes from there on. Those mean nothing if that text is not ASCII."""
    end = pl.lit(text.str.find("</loc>", literal=True))
    both = pl.select(before=pl.lit(text).str.head(end), rest=pl.lit(text).cast(pl.Binary).bin.slice(end))
    return both["before"], both["rest"]
