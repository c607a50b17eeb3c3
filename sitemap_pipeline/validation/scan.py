"""Read a chunk in our own layout, one entry a line, without building a tree of all of it.

The grammar never rejects: lxml and the schemas judge the file's envelope, its first entry, and every line that the
grammar did not accept. If they object, they read the whole file to say where.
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
    locs, rests = _split(lines.str.strip_prefix(xml.ENTRY_START))
    return pl.DataFrame({"entry": lines, "loc": url_columns.unescape(locs), "text": rests.hash()})


class _Links:
    """Of every line, or of one that stands for all."""

    def __init__(self, links: pl.Series, paths: pl.Series) -> None:
        self._links, self._ends = links, (paths + hreflang.LINK_END).cast(pl.Binary)

    def to_itself(self, base: str, codes: Iterable[str]) -> pl.Series:
        """Only a link under the file's own codes, or x-default, counts here. Counting too few cannot hide a fault."""
        count = pl.zeros(len(self._links), pl.UInt32, eager=True)
        for code in {*codes, hreflang.DEFAULT}:
            start = hreflang.link_start(code) + xml.escape(base)
            at = self._links.str.find(start, literal=True) + len(start)
            count += (cut(self._links, at, at + self._ends.bin.size()) == self._ends).fill_null(False).cast(pl.UInt32)
        return count


@dataclass(frozen=True)
class _Tails:
    """A file's lines without the start that they all have: `<url><loc>` and a base URL."""

    text: pl.Series
    size: int
    """Of the file, without those starts."""
    paths: pl.Series
    columns: dict[str, pl.Series]
    links: _Links | None
    judged: pl.Series
    """The lines for lxml: the first, and those that the grammar did not accept."""
    all_accepted: bool

    def file(self, start: str) -> Iterator[bytes]:
        """The file whose entries are these, each with this start."""
        return chain([xml.URLSET_START], url_columns.joined(self.text, start, "\n"), [xml.URLSET_END])


class Scanner:
    """Give it a source's files for different cultures in a row, and from one thread. They are often the same but
    for the start of each line, and once that is shown byte for byte, the rest needs no second reading."""

    def __init__(self, codes: Iterable[str]) -> None:
        self._grammar = Grammar(codes)
        self._last: _Tails | None = None

    def scan(self, chunk: Chunk, stored: bytes, culture: Culture) -> tuple[Document, int]:
        """What a chunk's gzip bytes hold, and its size. Raises ValueError if they are not whole.

        If the file is in our layout, its entries also have `text`, a hash of all that follows the URL.
        """
        last, start = self._last, _start(culture.base)
        is_sibling = last and start and parsing.inflates_to(stored, last.file(start))
        if last and is_sibling and (entries := _entries(last, culture.base, culture.codes, chunk.name)) is not None:
            return Document("urlset", entries), last.size + len(last.text) * len(start)
        self._last = last = None
        lines, size = _own_lines(parsing.gunzip_own(stored, chunk.size))
        # An absolute URL need not have its culture's prefix.
        for base in (culture.base, culture.origin) if len(lines) else ():
            if (start := _start(base)) and lines.str.starts_with(f"{start}/").all():
                tails = self._tails(lines.str.slice(len(start)))
                if (entries := _entries(tails, base, culture.codes, chunk.name)) is not None:
                    self._last = tails
                    return Document("urlset", entries), size
                break
        return parse(parsing.gunzip_own(stored, size), chunk.name), size

    def _tails(self, text: pl.Series) -> _Tails:
        paths, rests = _split(text)
        accepted, links, alike = self._grammar.read(text, paths, rests)
        columns = {"links": links, "alternates": links.hash(), "all_links": links.str.count_matches("<", literal=True)}
        columns |= {"news_date": text.clear(len(text)), "text": rests.hash()}
        size = len(xml.URLSET_START + xml.URLSET_END) + len(text) + int(text.str.len_bytes().cast(pl.Int64).sum())
        rows = 1 if alike else len(text)
        own = _Links(links[:rows], paths[:rows]) if columns["all_links"].max() else None
        judged = (~accepted).scatter(0, True).arg_true()
        return _Tails(text, size, url_columns.unescape(paths), columns, own, judged, accepted.all())


def _own_lines(data: bytes) -> tuple[pl.Series, int]:
    """The lines inside our envelope, if the file has it, and the file's size. Its bytes can then be freed."""
    if data.startswith(xml.URLSET_START) and data.endswith(b"\n" + xml.URLSET_END):
        with suppress(pl.exceptions.PolarsError):  # not UTF-8
            return lines_of(data), len(data)
    return pl.Series(dtype=pl.String), len(data)


def _start(base: str) -> str:
    """What each line starts with; nothing if the base is not plainly right."""
    return xml.ENTRY_START + xml.escape(base) if re.fullmatch(URL, f"{xml.escape(base)}/") else ""


def _entries(tails: _Tails, base: str, codes: Iterable[str], file: str) -> pl.DataFrame | None:
    judged = _judged(tails.text.gather(tails.judged), _start(base), file)
    if judged is None:
        return None
    columns = {"loc": base + tails.paths, **tails.columns}
    own = tails.links.to_itself(base, codes) if tails.links else columns["all_links"]
    columns["own"] = own.new_from_index(0, len(tails.text)) if len(own) == 1 else own
    if not tails.all_accepted:
        judged = judged.with_columns(alternates=judged["links"].hash())
        columns |= {
            name: columns[name].clone().scatter(tails.judged, judged[name]) for name in columns if name != "text"
        }
    return pl.DataFrame(columns).with_row_index("line", HEADER_LINES + 1)


def _judged(tails: pl.Series, start: str, file: str) -> pl.DataFrame | None:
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


def _split(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """What stands before `</loc>`, and the rest."""
    end = pl.lit(text.str.find("</loc>", literal=True))
    both = pl.select(before=pl.lit(text).str.head(end), rest=pl.lit(text).str.slice(end))
    return both["before"], both["rest"]
