"""Read a chunk in our own layout, one entry a line, without building a tree of all of it.

There are two shortcuts here, and docs/performance.md gives what each saves:

- The grammar. It never rejects: lxml and the schemas judge the file's envelope, its first entry, and every line that
  the grammar did not accept. If they object, they read the whole file to say where.
- Siblings. A source's files for different cultures are often the same but for the start of each line. Once that is
  shown byte for byte, the rest of each line needs no second reading.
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
from sitemap_pipeline.validation.document import Document, parse
from sitemap_pipeline.validation.grammar import URL, Grammar, cut

HEADER_LINES = xml.URLSET_START.count(b"\n")

_LINES_PER_PARSE = 5000


def lines_of(data: bytes) -> pl.Series:
    """The entries of a file in our layout."""
    return pl.read_lines(data).to_series()[HEADER_LINES:-1].rechunk()


def entries_of(lines: pl.Series) -> pl.DataFrame:
    """`entry`, `loc` and `text` of lines that are known to be right."""
    locs, rests = _split_after_url(lines.str.strip_prefix(xml.ENTRY_START))
    return pl.DataFrame({"entry": lines, "loc": url_columns.unescape(locs), "text": rests.hash()})


@dataclass(frozen=True)
class _Tails:
    """A file's lines without the start that they all have: `<url><loc>` and a base URL."""

    text: pl.Series
    size: int
    """The bytes of the file, without those starts."""
    escaped_paths: pl.Series
    paths: pl.Series
    columns: dict[str, pl.Series]
    """Those columns of the file's entries that do not depend on the start."""
    for_lxml: pl.Series
    """The positions of the first line, and of those that the grammar did not accept."""
    all_accepted: bool

    def file(self, start: str) -> Iterator[bytes]:
        """The file whose entries are these, each with this start."""
        return chain([xml.URLSET_START], url_columns.joined(self.text, start, "\n"), [xml.URLSET_END])

    def own_links(self, base: str, codes: Iterable[str]) -> pl.Series:
        """Count each entry's links to itself, under these codes or x-default. Counting too few cannot hide a fault."""
        links, count = self.columns["links"], pl.zeros(len(self.text), pl.UInt32, eager=True)
        if not self.columns["all_links"].max():
            return count
        ends = (self.escaped_paths + hreflang.LINK_END).cast(pl.Binary)
        for code in {*codes, hreflang.DEFAULT}:
            start = hreflang.link_start(code) + xml.escape(base)
            at = links.str.find(start, literal=True) + len(start)
            if at.count():
                count += (cut(links, at, at + ends.bin.size()) == ends).fill_null(False).cast(pl.UInt32)
        return count


class Scanner:
    """Reads chunks from one thread. It is fastest when it is given a file's siblings right after that file."""

    def __init__(self, codes: Iterable[str]) -> None:
        """`codes` are the hreflang codes to expect."""
        self._grammar = Grammar(codes)
        self._last: _Tails | None = None

    def scan(self, chunk: Chunk, stored: bytes, culture: Culture) -> tuple[Document, int]:
        """What a chunk's gzip bytes hold, and its size. Raises ValueError if they are not whole.

        If the file is in our layout, its entries also have `text`, a hash of all that follows the URL.
        """
        if found := self._scan_as_sibling(chunk, stored, culture):
            return found
        self._last = None
        lines, size = _lines_inside_envelope(parsing.gunzip_own(stored, chunk.size))
        if base := _common_base(lines, culture):
            tails = self._read_tails(lines.str.slice(len(_line_start(base))))
            if (entries := _entries(tails, base, culture, chunk.name)) is not None:
                self._last = tails
                return Document("urlset", entries), size
        return parse(parsing.gunzip_own(stored, size), chunk.name), size

    def _scan_as_sibling(self, chunk: Chunk, stored: bytes, culture: Culture) -> tuple[Document, int] | None:
        """The same as `scan`, if the file is the last one that was read with another start to each line."""
        last, start = self._last, _line_start(culture.base)
        if last is None or not start or not parsing.inflates_to(stored, last.file(start)):
            return None
        entries = _entries(last, culture.base, culture, chunk.name)
        return None if entries is None else (Document("urlset", entries), last.size + len(last.text) * len(start))

    def _read_tails(self, text: pl.Series) -> _Tails:
        paths, rests = _split_after_url(text)
        accepted, links = self._grammar.read(text)
        columns = {
            "links": links,
            "alternates": links.hash(),
            "all_links": links.str.count_matches("<", literal=True),
            "news_date": text.clear(len(text)),
            "text": rests.hash(),
        }
        size = len(xml.URLSET_START + xml.URLSET_END) + len(text) + int(text.str.len_bytes().cast(pl.Int64).sum())
        for_lxml = (~accepted).scatter(0, True).arg_true()
        return _Tails(text, size, paths, url_columns.unescape(paths), columns, for_lxml, accepted.all())


def _lines_inside_envelope(data: bytes) -> tuple[pl.Series, int]:
    """The file's lines, if it has our envelope, and its size. Its bytes can then be freed."""
    if data.startswith(xml.URLSET_START) and data.endswith(b"\n" + xml.URLSET_END):
        with suppress(pl.exceptions.PolarsError):  # not UTF-8
            return lines_of(data), len(data)
    return pl.Series(dtype=pl.String), len(data)


def _common_base(lines: pl.Series, culture: Culture) -> str | None:
    """The culture's base if every URL is below it, or else its origin: an absolute URL need not have the prefix."""
    for base in (culture.base, culture.origin):
        start = _line_start(base)
        if start and len(lines) and lines.str.starts_with(f"{start}/").all():
            return base
    return None


def _line_start(base: str) -> str:
    """What each line with this base starts with. It is empty if the base is not plainly right."""
    return xml.ENTRY_START + xml.escape(base) if re.fullmatch(URL, f"{xml.escape(base)}/") else ""


def _entries(tails: _Tails, base: str, culture: Culture, file: str) -> pl.DataFrame | None:
    """The entries of the file that has these tails after this base, or None if lxml objects to any."""
    parsed = _parse_lines(tails.text.gather(tails.for_lxml), _line_start(base), file)
    if parsed is None:
        return None
    columns = {"loc": base + tails.paths, **tails.columns, "own": tails.own_links(base, culture.codes)}
    if not tails.all_accepted:
        parsed = parsed.with_columns(alternates=parsed["links"].hash())
        for name in columns.keys() - {"text"}:
            columns[name] = columns[name].clone().scatter(tails.for_lxml, parsed[name])
    return pl.DataFrame(columns).with_row_index("line", HEADER_LINES + 1)


def _parse_lines(tails: pl.Series, start: str, file: str) -> pl.DataFrame | None:
    """These lines as lxml reads them, if it finds nothing wrong."""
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
    """The text before `</loc>`, and the bytes from there on. Those mean nothing if that text is not ASCII."""
    end = pl.lit(text.str.find("</loc>", literal=True))
    both = pl.select(before=pl.lit(text).str.head(end), rest=pl.lit(text).cast(pl.Binary).bin.slice(end))
    return both["before"], both["rest"]
