"""Read a chunk in our own layout, one entry a line, without building a tree of all of it.

A grammar accepts the lines that are plainly right. It allows strictly less than `document.parse` does, and it never
rejects: lxml and the schemas judge the file's envelope, its first entry, and every line that the grammar did not
accept. If they object, they read the whole file to say where.
"""

from collections.abc import Iterable
from hashlib import sha256

import polars as pl

from sitemap_pipeline.protocol import dates, hreflang, limits, url_columns, urls, xml
from sitemap_pipeline.sources.values import FREQUENCIES
from sitemap_pipeline.validation.document import HOST, Document, parse

HEADER_LINES = xml.URLSET_START.count(b"\n")

_LINES_PER_PARSE = 5000
_PLAIN = urls.characters(urls.IN_REFERENCE.replace("&", "").replace("'", ""))
_URL = f"{HOST}/(?:[{_PLAIN}]|{urls.ESCAPE}|&amp;|&apos;)*"
# The shortest image takes more than 50 bytes, so a line under this cannot hold too many.
_LONGEST_PLAIN_LINE = 50 * limits.IMAGES_PER_PAGE


def lines_of(data: bytes) -> pl.Series:
    """The entries of a file in our layout."""
    return pl.read_lines(data).to_series()[HEADER_LINES:-1]


def entries_of(lines: pl.Series) -> pl.DataFrame:
    """`entry`, `loc` and `text` of lines that are known to be right."""
    locs, rests = _split(lines)
    return pl.DataFrame({"entry": lines, "loc": url_columns.unescape(locs), "text": rests.hash()})


class Scanner:
    def __init__(self, codes: Iterable[str]) -> None:
        """`codes` are the hreflang codes to expect. Each may come once, in order."""
        valid = {code for code in codes if hreflang.canonical(code) == code}
        ordered = sorted({*valid, hreflang.DEFAULT}, key=hreflang.link_order)
        links = "".join(f"(?:{hreflang.link_start(code)}{_URL}{hreflang.LINK_END})?" for code in ordered)
        self._after_loc = (
            f"^</loc>(?:<lastmod>{dates.WRITTEN}</lastmod>)?(?:<changefreq>(?:{'|'.join(FREQUENCIES)})</changefreq>)?"
            rf"(?:<priority>(?:0\.[0-9]{{1,17}}|1\.0)</priority>)?{links}"
            f"(?:<image:image><image:loc>{_URL}</image:loc></image:image>)*</url>$"
        )
        self._accepted: set[bytes] = set()

    def scan(self, data: bytes, file: str) -> Document:
        """The entries of a file in our layout also have `text`, a hash of all that follows the URL."""
        if data.startswith(xml.URLSET_START) and data.endswith(b"\n" + xml.URLSET_END):
            try:
                lines = lines_of(data)
            except pl.exceptions.PolarsError:  # not UTF-8
                return parse(data, file)
            if len(lines) and (entries := self._entries(lines, file)) is not None:
                return Document("urlset", entries)
        return parse(data, file)

    def _entries(self, lines: pl.Series, file: str) -> pl.DataFrame | None:
        locs, rests = _split(lines)
        plain = lines.str.starts_with(xml.ENTRY_START) & locs.str.contains(f"^{_URL}$")
        hashes = rests.hash()
        # Files of other cultures often differ only in each <loc>, and the same text needs no second reading.
        if (digest := sha256(hashes.to_numpy().tobytes()).digest()) not in self._accepted:
            accepted = rests.str.contains(self._after_loc) & (rests.str.len_bytes() < _LONGEST_PLAIN_LINE)
            if accepted.fill_null(False).all():
                self._accepted.add(digest)
            plain &= accepted
        doubted = (~plain.fill_null(False)).scatter(0, True).arg_true()
        judged = _judged(lines.gather(doubted), file)
        if judged is None:
            return None
        columns = {"loc": url_columns.unescape(locs), "links": _links(rests), "news_date": lines.clear(len(lines))}
        if not plain.fill_null(False).all():
            columns = {name: column.scatter(doubted, judged[name]) for name, column in columns.items()}
        return pl.DataFrame({**columns, "text": hashes}).with_row_index("line", HEADER_LINES + 1)


def _judged(lines: pl.Series, file: str) -> pl.DataFrame | None:
    """These lines as lxml reads them, if it finds nothing wrong."""
    parsed = []
    for start in range(0, len(lines), _LINES_PER_PARSE):
        some = lines[start : start + _LINES_PER_PARSE]
        # A comment or the like could reach past its line and hide the accepted lines after it.
        is_whole = some.str.starts_with(xml.ENTRY_START) & some.str.ends_with("</url>")
        if not (is_whole & ~some.str.contains_any(["<!", "<?"])).all():
            return None
        document = parse(xml.URLSET_START + some.str.join("\n").item().encode() + b"\n" + xml.URLSET_END, file)
        if document.findings or document.entries.height != len(some):
            return None
        parsed.append(document.entries)
    return pl.concat(parsed)


def _split(lines: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The text of each <loc>, and all that follows it."""
    end = pl.lit(lines.str.find("</loc>", literal=True))
    start = len(xml.ENTRY_START)
    # `slice` counts characters and `find` bytes. They agree in every URL that the grammar accepts.
    loc, rest = pl.lit(lines).str.slice(start, end.clip(start) - start), pl.lit(lines).str.slice(end)
    return pl.select(loc).to_series(), pl.select(rest).to_series()


def _links(rests: pl.Series) -> pl.Series:
    first = rests.str.find("<xhtml:link", literal=True)
    if not first.count():
        return pl.Series([""]).new_from_index(0, len(rests))
    # Links end where the images begin, or else the entry.
    end = rests.str.find("<image:image>", literal=True).fill_null(rests.str.len_bytes() - len("</url>"))
    links = pl.lit(rests).cast(pl.Binary).bin.slice(pl.lit(first), (pl.lit(end).cast(pl.Int64) - first).clip(0))
    return pl.select(links.cast(pl.String, strict=False).fill_null("")).to_series()
