"""Reads the entries of an "old" sitemap or index, one that another tool wrote, into columns.

`read_old_file` takes a file's bytes, whatever its layout and namespaces, and gives its values as text, unchecked.

Most entries are "plain": they have a `loc`, and nothing but FIELDS. For speed, XSLT writes those fields of all entries
as a table that Polars reads. Each row starts with the entry's number of children, which shows whether it has more:

    <url><loc>/a</loc><lastmod>2024-03-05</lastmod></url>    2 | /a | 2024-03-05    plain
    <url><loc>/b</loc><image:image>...</image:image></url>   2 | /b |               not plain, so Python reads it
"""

import json
from contextlib import suppress
from functools import lru_cache, partial
from itertools import compress
from typing import Any, NamedTuple
from xml.sax.saxutils import quoteattr

import polars as pl
from lxml import etree

from sitemap_pipeline.errors import SourceError
from sitemap_pipeline.parallel import in_parallel
from sitemap_pipeline.protocol import parsing
from sitemap_pipeline.sources.text_lines import NAME_THE_ENCODING, REMOVE_THE_ENCODING, is_misread_utf8
from sitemap_pipeline.sources.xml_pieces import XmlPiece, pieces

FIELDS = ("loc", "lastmod", "changefreq", "priority")
NEWS = {
    "news_title": "{*}title",
    "news_date": "{*}publication_date",
    "news_name": "{*}publication/{*}name",
    "news_language": "{*}publication/{*}language",
}
LISTS = ("images", "videos", "links")
"""The columns that hold lists of texts. Each video is JSON, and each link is its code, a space and its address."""

# Of the single bytes that XSLT can write, these are the rarest in a sitemap. Parsers turn a line's CR into LF.
_CELL, _ROW = "\x7f", "\r"
# XSLT lists the fields of all entries several times faster than Python can visit them.
_LIST_FIELDS = """
<stylesheet version="1.0" xmlns="http://www.w3.org/1999/XSL/Transform" {declaration}>
  <output method="text" encoding="UTF-8"/>
  <template match="/">
    <for-each select="*/*"><value-of select="count(*)"/>{fields}<text>{row}</text></for-each>
  </template>
</stylesheet>
"""

_Entry = dict[str, Any]
"""One entry's values by column: `line`, and any of FIELDS, NEWS and LISTS."""


class OldFile(NamedTuple):
    """The entries of a sitemap or an index, or of a piece of one."""

    entries: pl.DataFrame
    """A row for each URL, in the columns that hold anything. An index's rows and those with no URL have `line`."""
    is_index: bool


def read_old_file(file: str, data: bytes, encoding: str | None) -> OldFile:
    """Reads the bytes of the file with this name, in the encoding that they declare unless one is given."""
    data = parsing.declaration_first(_as_utf8(file, data, encoding) if encoding else data)
    read_piece = partial(_read_piece, file, "UTF-8" if encoding else None)
    # A syntax error in a piece may only be a cut in the wrong place. The whole file, read below, tells.
    with suppress(etree.XMLSyntaxError):
        read = list(in_parallel(read_piece, pieces(data)))
        return OldFile(pl.concat([each.entries for each in read], how="diagonal"), read[0].is_index)
    try:
        return read_piece(XmlPiece(data))
    except etree.XMLSyntaxError as error:
        raise SourceError(f"{file}:{error.lineno or 1}: {_in_plain_words(error)}") from None


def _as_utf8(file: str, data: bytes, encoding: str) -> bytes:
    try:
        text = data.decode(encoding)
    except UnicodeError:
        raise SourceError(f"{file}:1: this is not {encoding} text. {NAME_THE_ENCODING}") from None
    if is_misread_utf8(text, encoding):
        raise SourceError(f"{file} {REMOVE_THE_ENCODING}")
    return text.encode()


def _read_piece(file: str, encoding: str | None, piece: XmlPiece) -> OldFile:
    """XSLT reads the entries that have only plain fields, and Python the others."""
    parser = etree.XMLParser(encoding=encoding, remove_comments=True, remove_pis=True, **parsing.SAFE)
    root = etree.fromstring(piece.data, parser)
    if _name(root) not in ("urlset", "sitemapindex"):
        raise SourceError(f"{file}:1: this is not a sitemap: its root is neither <urlset> nor <sitemapindex>.")
    is_index = _name(root) == "sitemapindex"
    if not is_index and (stray := root.find("{*}sitemap")) is not None:
        raise SourceError(f"{file}:{_line(stray, piece)}: a <urlset> may not hold <sitemap>. Move it to an index.")
    fields = _plain_fields(root)
    is_plain = fields["is_plain"]
    if is_index:
        # Messages about an index name its lines, which only Python's reading keeps.
        is_plain = pl.repeat(False, len(is_plain), eager=True)
    entries = fields.drop("is_plain").filter(is_plain)
    if not is_plain.all():
        others = compress(root, ~is_plain)
        read = [entry for element in others for entry in _read_entry(element, file, _line(element, piece))]
        entries = pl.concat([entries, _as_columns(read)], how="diagonal")
    filled_columns = [column.name for column in entries if column.count() or column.name == "loc"]
    return OldFile(entries.select(filled_columns), is_index)


def _line(element: etree._Element, piece: XmlPiece) -> int:
    return (element.sourceline or 1) + piece.skipped_lines


def _read_entry(element: etree._Element, file: str, line: int) -> list[_Entry]:
    """Reads one child of the root. It gives an entry for each of its `loc`, and none if it is an extension."""
    if any(inner.find("{*}loc") is not None for inner in element.iterdescendants("{*}url", "{*}sitemap")):
        raise SourceError(f"{file}:{line}: <{_name(element)}> has entries inside it. Put each directly below the root.")
    if _name(element) not in ("url", "sitemap", "loc") and not any(map(_is_page_address, element)):
        return []
    entry: _Entry = {"line": line}
    locs = []
    for child in element.iterchildren(etree.Element):
        name = _name(child)
        if name == "link":
            entry.setdefault("links", []).append(_link_as_text(child))
        elif _is_page_address(child):
            locs.append(_text(child))
        elif name in ("image", "loc"):
            places = child.findall("{*}loc") or [child]
            entry.setdefault("images", []).extend(map(_text, places))
        elif name == "video":
            entry.setdefault("videos", []).append(_video_as_json(child))
        elif name == "news":
            entry |= {column: _text(child.find(path)) for column, path in NEWS.items()}
        elif name in FIELDS:
            entry[name] = _text(child)
    # Some generators write the address with no <loc> around it.
    locs = locs or [(element.text or "").strip() or None]
    return [entry | {"loc": loc} for loc in locs]


def _plain_fields(root: etree._Element) -> pl.DataFrame:
    """Gives a row for each child of the root, with the text of its FIELDS and whether it `is_plain`."""
    used = [name for name in FIELDS if name == "loc" or next(root.iter(f"{{*}}{name}"), None) is not None]
    table = bytes(_field_lister(etree.QName(root).namespace, used)(root))  # type: ignore[call-overload]
    count = len(root)
    if not count or (table.count(_CELL.encode()), table.count(_ROW.encode())) != (count * len(used), count):
        # There are no entries, or a value holds one of the separators and the table cannot be trusted.
        return pl.select(loc=pl.lit(None, pl.String), is_plain=pl.repeat(False, count))
    schema = {"children": pl.UInt32} | dict.fromkeys(used, pl.String)
    fields = pl.read_csv(table, schema=schema, has_header=False, separator=_CELL, eol_char=_ROW, quote_char=None)
    trimmed = pl.col(used).str.strip_chars()
    fields = fields.with_columns(pl.when(trimmed != "").then(trimmed))
    has_no_more = pl.sum_horizontal(pl.col(used).is_not_null()) == pl.col("children")
    return fields.select(*used, is_plain=has_no_more & pl.col("loc").is_not_null())


def _field_lister(namespace: str | None, names: list[str]) -> etree.XSLT:
    """Builds the XSLT that writes the table of these fields, for a file in this namespace."""
    prefix = "own:" if namespace else ""
    selects = "".join(f'{_CELL}<value-of select="{prefix}{name}"/>' for name in names)
    declaration = f"xmlns:own={quoteattr(namespace)}" if namespace else ""
    return etree.XSLT(etree.XML(_LIST_FIELDS.format(declaration=declaration, fields=selects, row=f"&#{ord(_ROW)};")))


def _as_columns(entries: list[_Entry]) -> pl.DataFrame:
    """Makes a table of entries. Lists pass through one text a row, from which Polars builds them far faster."""
    columns = {"line": pl.Series([entry.get("line") for entry in entries], dtype=pl.Int64)}
    for name in (*FIELDS, *NEWS):
        columns[name] = pl.Series([entry.get(name) for entry in entries], dtype=pl.String)
    for name in LISTS:
        texts = ["\0".join(filter(None, entry.get(name, ()))) or None for entry in entries]
        columns[name] = pl.Series(texts, dtype=pl.String).str.split("\0")
    return pl.DataFrame(columns)


def _is_page_address(element: etree._Element) -> bool:
    """Whether this is a `loc`, in whatever namespace, other than an image's."""
    return _name(element) == "loc" and "sitemap-image" not in str(element.tag)


def _link_as_text(link: etree._Element) -> str | None:
    code, href = link.get("hreflang", "").replace(" ", ""), link.get("href", "").strip()
    is_alternate = link.get("rel", "alternate").strip().lower() == "alternate"
    return f"{code} {href}" if is_alternate and code and href else None


def _video_as_json(video: etree._Element) -> str:
    found: dict[str, Any] = {}
    for child in video.iterchildren(etree.Element):
        name = _name(child)
        if name == "tag":
            found.setdefault(name, []).append(_text(child))
        else:
            found[name] = {"value": _text(child), **child.attrib} if child.attrib else _text(child)
    return json.dumps(found, ensure_ascii=False)


def _name(element: etree._Element) -> str:
    return _local_name(str(element.tag))


@lru_cache(maxsize=256)
def _local_name(tag: str) -> str:
    return tag.rpartition("}")[2].lower()


def _text(element: etree._Element | None) -> str | None:
    if element is None:
        return None
    return ("".join(element.itertext()) if len(element) else element.text or "").strip() or None


def _in_plain_words(error: etree.XMLSyntaxError) -> str:
    if "EntityRef" in error.msg:
        return "this is not well-formed XML: a bare &. Write it as &amp;."
    if "encoding" in error.msg.lower():
        return f"this is not text in the encoding that the file declares. {NAME_THE_ENCODING}"
    return f"this is not well-formed XML: {error.msg}"
