"""Read a chunk in our own layout, one entry a line, without building a tree of all of it.

A grammar accepts the lines that are plainly right. It allows strictly less than `document.parse` does, and it never
rejects: lxml and the schemas judge the file's envelope, its first entry, and every line that the grammar did not
accept. If they object, they read the whole file to say where.
"""

from collections.abc import Iterable
from functools import lru_cache

import polars as pl

from sitemap_pipeline.protocol import dates, hreflang, limits, url_columns, urls, xml
from sitemap_pipeline.sources.values import FREQUENCIES
from sitemap_pipeline.validation.document import HOST, Document, parse

_LINES_PER_PARSE = 5000
_HEADER_LINES = xml.URLSET_START.count(b"\n")
_PLAIN = urls.characters(urls.IN_REFERENCE.replace("&", "").replace("'", ""))
_URL = f"{HOST}/(?:[{_PLAIN}]|{urls.ESCAPE}|&amp;|&apos;)*"


@lru_cache(maxsize=8)
def _grammar(codes: tuple[str, ...]) -> str:
    """Each code may come once, in order, so a line that matches has no repeated or unknown code."""
    valid = [code for code in codes if hreflang.canonical(code) == code]
    ordered = sorted({*valid, hreflang.DEFAULT}, key=hreflang.link_order)
    links = "".join(f"(?:{hreflang.link_start(code)}{_URL}{hreflang.LINK_END})?" for code in ordered)
    return (
        f"^{xml.ENTRY_START}{_URL}</loc>(?:<lastmod>{dates.WRITTEN}</lastmod>)?"
        f"(?:<changefreq>(?:{'|'.join(FREQUENCIES)})</changefreq>)?"
        rf"(?:<priority>(?:0\.[0-9]{{1,17}}|1\.0)</priority>)?{links}"
        f"(?:<image:image><image:loc>{_URL}</image:loc></image:image>)*</url>$"
    )


def lines_of(data: bytes) -> pl.Series:
    """The entries of a file in our layout."""
    return pl.read_lines(data).to_series()[_HEADER_LINES:-1]


def locs_of(lines: pl.Series) -> pl.Series:
    start = len(xml.ENTRY_START)
    return url_columns.unescape(_slice(lines, start, lines.str.find("</loc>", literal=True) - start))


def scan(data: bytes, file: str, codes: Iterable[str]) -> tuple[Document, pl.Series | None]:
    """The document, and its entries as text if it is in our layout."""
    if data.startswith(xml.URLSET_START) and data.endswith(b"\n" + xml.URLSET_END):
        try:
            lines = lines_of(data)
        except pl.exceptions.PolarsError:  # not UTF-8
            return parse(data, file), None
        if len(lines) and (entries := _entries(lines, file, tuple(codes))) is not None:
            return Document("urlset", entries), lines
    return parse(data, file), None


def _entries(lines: pl.Series, file: str, codes: tuple[str, ...]) -> pl.DataFrame | None:
    # A line this short cannot hold too many images.
    plain = lines.str.contains(_grammar(codes)) & (lines.str.len_bytes() < 50 * limits.IMAGES_PER_PAGE)
    doubted = (~plain).scatter(0, True).arg_true()
    parsed = []
    for start in range(0, len(doubted), _LINES_PER_PARSE):
        some = lines.gather(doubted[start : start + _LINES_PER_PARSE])
        # A comment or the like could reach past its line and hide the accepted lines after it.
        if not (some.str.contains("^<url><loc>.*</url>$") & ~some.str.contains("<[!?]")).all():
            return None
        document = parse(xml.URLSET_START + some.str.join("\n").item().encode() + b"\n" + xml.URLSET_END, file)
        if document.findings or document.entries.height != len(some):
            return None
        parsed.append(document.entries)

    links = pl.Series([""]).new_from_index(0, len(lines))
    if (first := lines.str.find("<xhtml:link", literal=True)).count():
        # Links end where the images begin, or else the entry.
        end = lines.str.find("<image:image>", literal=True).fill_null(lines.str.len_bytes() - len("</url>"))
        links = _slice(lines, first, end.cast(pl.Int64) - first).fill_null("")
    columns = {"loc": locs_of(lines), "links": links, "news_date": lines.clear(len(lines))}
    judged = pl.concat(parsed)
    if len(doubted) > 1 or not plain[0]:
        columns = {name: column.scatter(doubted, judged[name]) for name, column in columns.items()}
    return pl.DataFrame(columns).with_row_index("line", _HEADER_LINES + 1)


def _slice(lines: pl.Series, start: int | pl.Series, length: pl.Series) -> pl.Series:
    """By bytes, which is what `find` counts, and without a copy."""
    cut = pl.lit(lines).cast(pl.Binary).bin.slice(pl.lit(start), pl.lit(length).clip(lower_bound=0))
    return pl.select(cut.cast(pl.String)).to_series()
