"""Read a chunk in our own layout, one entry a line, without building a tree of all of it.

A grammar accepts the lines that are plainly right. It allows strictly less than `document.parse` does, and it never
rejects: lxml and the schemas judge the file's envelope, its first entry, and every line that the grammar did not
accept. If they object, they read the whole file to say where.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import polars as pl

from sitemap_pipeline.protocol import dates, hreflang, limits, parsing, url_columns, urls, xml
from sitemap_pipeline.protocol.cultures import Culture
from sitemap_pipeline.publication.manifest import Chunk
from sitemap_pipeline.sources.values import FREQUENCIES
from sitemap_pipeline.validation.document import HOST, Document, parse

HEADER_LINES = xml.URLSET_START.count(b"\n")

_LINES_PER_PARSE = 5000
_DEFAULT_LINK = hreflang.link_start(hreflang.DEFAULT)
_PLAIN = urls.characters(urls.IN_REFERENCE.replace("&", "").replace("'", ""))
_PATH = f"/(?:[{_PLAIN}]|{urls.ESCAPE}|&amp;|&apos;)*"
_URL = HOST + _PATH
# The shortest image takes more than 50 bytes, so a line under this cannot hold too many.
_LONGEST_PLAIN_LINE = 50 * limits.IMAGES_PER_PAGE


def lines_of(data: bytes) -> pl.Series:
    """The entries of a file in our layout."""
    return pl.read_lines(data).to_series()[HEADER_LINES:-1].rechunk()


def entries_of(lines: pl.Series) -> pl.DataFrame:
    """`entry`, `loc` and `text` of lines that are known to be right."""
    locs, rests = _split(lines.str.strip_prefix(xml.ENTRY_START))
    return pl.DataFrame({"entry": lines, "loc": url_columns.unescape(locs), "text": rests.hash()})


@dataclass(frozen=True)
class _Tails:
    """A file's lines without the start that they all have: `<url><loc>` and a base URL."""

    text: pl.Series
    size: int
    """Of the file, without those starts."""
    paths: pl.Series
    link_ends: pl.Series
    """How a link to each page ends."""
    columns: dict[str, pl.Series]
    default: pl.Series
    """The x-default link from its URL on."""
    doubted: pl.Series
    """Where the grammar did not accept the line."""

    def file(self, start: str) -> Iterator[bytes]:
        """The file whose entries are these, each with this start."""
        return chain([xml.URLSET_START], url_columns.joined(self.text, start, "\n"), [xml.URLSET_END])


class Scanner:
    """Give it a source's files for different cultures in a row, and from one thread. They are often the same but
    for the start of each line, and once that is shown byte for byte, the rest needs no second reading."""

    def __init__(self, codes: Iterable[str]) -> None:
        """`codes` are the hreflang codes to expect. Each may come once, in order."""
        valid = {code for code in codes if hreflang.canonical(code) == code}
        ordered = sorted({*valid, hreflang.DEFAULT}, key=hreflang.link_order)
        links = "".join(f"(?:{hreflang.link_start(code)}{_URL}{hreflang.LINK_END})?" for code in ordered)
        self._grammar = (
            f"^{_PATH}</loc>(?:<lastmod>{dates.WRITTEN}</lastmod>)?"
            f"(?:<changefreq>(?:{'|'.join(FREQUENCIES)})</changefreq>)?"
            rf"(?:<priority>(?:0\.[0-9]{{1,17}}|1\.0)</priority>)?{links}"
            f"(?:<image:image><image:loc>{_URL}</image:loc></image:image>)*</url>$"
        )
        self._last: _Tails | None = None

    def scan(self, chunk: Chunk, stored: bytes, culture: Culture) -> tuple[Document, int]:
        """What a chunk's gzip bytes hold, and its size. Raises ValueError if they are not whole.

        If the file is in our layout, its entries also have `text`, a hash of all that follows the URL.
        """
        last, start = self._last, _start(culture.base)
        is_sibling = last and start and parsing.inflates_to(stored, last.file(start))
        if last and is_sibling and (entries := _entries(last, culture.base, culture.hreflang, chunk.name)) is not None:
            return Document("urlset", entries), last.size + len(last.text) * len(start)
        self._last = last = None
        data = parsing.gunzip_own(stored, chunk.size)
        # An absolute URL need not have its culture's prefix.
        for base in (culture.base, culture.origin) if data.endswith(b"\n" + xml.URLSET_END) else ():
            if (start := _start(base)) and (tails := self._tails(data, start)):
                if (entries := _entries(tails, base, culture.hreflang, chunk.name)) is not None:
                    self._last = tails
                    return Document("urlset", entries), len(data)
                break
        return parse(data, chunk.name), len(data)

    def _tails(self, data: bytes, start: str) -> _Tails | None:
        if not data.startswith(xml.URLSET_START + start.encode()):
            return None
        try:
            lines = lines_of(data)
        except pl.exceptions.PolarsError:  # not UTF-8
            return None
        if not lines.str.starts_with(f"{start}/").all():
            return None
        text = lines.str.slice(len(start))
        del lines
        plain = text.str.contains(self._grammar) & (text.str.len_bytes() < _LONGEST_PLAIN_LINE)
        paths, rests = _split(text)
        links, hashes = _links(rests if plain.all() else pl.select(pl.when(plain).then(rests))[:, 0]), rests.hash()
        del rests
        columns = {"links": links, "alternates": links.hash(), "all_links": links.str.count_matches("<", literal=True)}
        columns |= {"news_date": text.clear(len(text)), "text": hashes}
        default = _cut(links, links.str.find(_DEFAULT_LINK, literal=True) + len(_DEFAULT_LINK), links.str.len_bytes())
        size = len(xml.URLSET_START + xml.URLSET_END) + len(text) + int(text.str.len_bytes().cast(pl.Int64).sum())
        link_ends = paths + hreflang.LINK_END if columns["all_links"].max() else paths
        return _Tails(text, size, url_columns.unescape(paths), link_ends, columns, default, (~plain).arg_true())


def _start(base: str) -> str:
    """What each line starts with; nothing if the base is not plainly right."""
    return xml.ENTRY_START + xml.escape(base) if re.fullmatch(_URL, f"{xml.escape(base)}/") else ""


def _entries(tails: _Tails, base: str, code: str, file: str) -> pl.DataFrame | None:
    chosen = pl.concat([pl.Series([0], dtype=pl.UInt32), tails.doubted]).unique(maintain_order=True)
    judged = _judged(_start(base) + tails.text.gather(chosen), file)
    if judged is None:
        return None
    columns = {"loc": base + tails.paths, **tails.columns}
    columns["own"] = _own(tails, base, code) if columns["all_links"].max() else columns["all_links"]
    if len(tails.doubted):
        judged = judged.with_columns(alternates=judged["links"].hash())
        columns |= {name: columns[name].clone().scatter(chosen, judged[name]) for name in columns if name != "text"}
    return pl.DataFrame(columns).with_row_index("line", HEADER_LINES + 1)


def _own(tails: _Tails, base: str, code: str) -> pl.Series:
    """Only a link under the file's own code, or x-default, counts here. Counting too few cannot hide a fault."""
    links, own, base = tails.columns["links"], hreflang.link_start(code) + xml.escape(base), xml.escape(base)
    at = links.str.find(own, literal=True) + len(own)
    by_code = _cut(links, at, at + tails.link_ends.str.len_bytes()) == tails.link_ends
    by_default = tails.default.str.starts_with(f"{base}/")
    if by_default.any():
        by_default &= tails.default.str.strip_prefix(base) == tails.link_ends
    return by_code.fill_null(False).cast(pl.UInt32) + by_default.fill_null(False).cast(pl.UInt32)


def _judged(lines: pl.Series, file: str) -> pl.DataFrame | None:
    """These lines as lxml reads them, if it finds nothing wrong."""
    parsed = []
    for start in range(0, len(lines), _LINES_PER_PARSE):
        some = lines[start : start + _LINES_PER_PARSE]
        # A comment or the like could reach past its line and hide the accepted lines after it.
        if not (some.str.ends_with("</url>") & ~some.str.contains("<[!?]")).all():
            return None
        document = parse(xml.URLSET_START + some.str.join("\n").item().encode() + b"\n" + xml.URLSET_END, file)
        if document.findings or document.entries.height != len(some):
            return None
        parsed.append(document.entries)
    return pl.concat(parsed)


def _split(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """What stands before `</loc>`, and the rest."""
    end = pl.lit(text.str.find("</loc>", literal=True))
    both = pl.select(before=pl.lit(text).str.head(end), rest=pl.lit(text).str.slice(end))
    return both["before"], both["rest"]


def _links(rests: pl.Series) -> pl.Series:
    first = rests.str.find("<xhtml:link", literal=True)
    if not first.count():
        return pl.Series([""]).new_from_index(0, len(rests))
    # Links end where the images begin, or else the entry.
    end = rests.str.find("<image:image>", literal=True).fill_null(rests.str.len_bytes() - len("</url>"))
    return _cut(rests, first, end).fill_null("")


def _cut(text: pl.Series, start: pl.Series, end: pl.Series) -> pl.Series:
    """By bytes, which is faster than by characters. Only for text that the grammar accepted, which is ASCII."""
    length = (pl.lit(end).cast(pl.Int64) - pl.lit(start)).clip(0)
    return pl.select(pl.lit(text).cast(pl.Binary).bin.slice(pl.lit(start), length).cast(pl.String))[:, 0]
