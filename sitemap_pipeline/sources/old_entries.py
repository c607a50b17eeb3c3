"""Reads the entries of someone else's sitemap or index into columns, whatever its layout and namespaces."""

import json
from collections.abc import Iterator
from functools import lru_cache
from itertools import compress
from pathlib import Path
from typing import Any
from xml.sax.saxutils import quoteattr

import polars as pl
from lxml import etree

from sitemap_pipeline.errors import SourceError
from sitemap_pipeline.protocol import parsing
from sitemap_pipeline.sources.text_lines import NAME_THE_ENCODING, REMOVE_THE_ENCODING, is_misread_utf8

FIELDS = ("loc", "lastmod", "changefreq", "priority")
NEWS = {
    "news_title": "{*}title",
    "news_date": "{*}publication_date",
    "news_name": "{*}publication/{*}name",
    "news_language": "{*}publication/{*}language",
}
LISTS = ("images", "videos", "links")
"""Each video is JSON, and each link is its code, a space and its address."""

_ROOTS = ("{*}urlset", "{*}sitemapindex")
_BLOCK_BYTES = 2 << 20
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

Entry = dict[str, Any]


class OldFile:
    """A sitemap or an index. `is_index` is known once `entries` has been called."""

    def __init__(self, path: Path, data: bytes, encoding: str | None) -> None:
        self.path = path
        self.is_index = False
        self._data = data
        self._encoding = encoding

    def entries(self) -> pl.DataFrame:
        """A row for each URL, in the columns that hold anything. An index's rows and those with no URL have `line`."""
        batches = [pl.DataFrame(schema={"loc": pl.String})]
        try:
            batches += self._batches()
        except etree.XMLSyntaxError as error:
            raise SourceError(f"{self.path.name}:{error.lineno or 1}: {_explained(error)}") from None
        return pl.concat(batches, how="diagonal")

    def _batches(self) -> Iterator[pl.DataFrame]:
        """The parser gets a block at a time, and the entries that it has finished leave the tree."""
        data = parsing.declaration_first(self._recoded())
        parser = etree.XMLPullParser(
            events=["start"],
            tag=_ROOTS,
            encoding="UTF-8" if self._encoding else None,
            remove_comments=True,
            remove_pis=True,
            **parsing.SAFE,
        )
        root = None
        for start in range(0, len(data), _BLOCK_BYTES):
            if root is not None:
                yield self._batch(root, is_finished=False)
                del root[:-1]
            parser.feed(data[start : start + _BLOCK_BYTES])
            for _, element in parser.read_events():
                if element.getparent() is None:
                    root = element
        root = parser.close()
        if _name(root) not in ("urlset", "sitemapindex"):
            raise SourceError(
                f"{self.path.name}:1: this is not a sitemap: its root is neither <urlset> nor <sitemapindex>."
            )
        yield self._batch(root, is_finished=True)

    def _recoded(self) -> bytes:
        if not self._encoding:
            return self._data
        try:
            text = self._data.decode(self._encoding)
        except UnicodeError:
            raise SourceError(f"{self.path.name}:1: this is not {self._encoding} text. {NAME_THE_ENCODING}") from None
        if is_misread_utf8(text, self._encoding):
            raise SourceError(f"{self.path.name} {REMOVE_THE_ENCODING}")
        return text.encode()

    def _batch(self, root: etree._Element, *, is_finished: bool) -> pl.DataFrame:
        """The root's entries, but for a last one that the parser is still in. Python reads those that are not plain."""
        self.is_index = _name(root) == "sitemapindex"
        if not self.is_index and (stray := root.find("{*}sitemap")) is not None:
            raise SourceError(
                f"{self.path.name}:{stray.sourceline}: a <urlset> may not hold <sitemap>. Move it to an index."
            )
        fields = _plain_fields(root)
        if not is_finished:
            fields = fields.head(-1)
        is_plain = fields["is_plain"] & (not self.is_index)
        batch = fields.drop("is_plain").filter(is_plain)
        if not is_plain.all():
            read = [entry for element in compress(root, ~is_plain) for entry in self._entry(element)]
            batch = pl.concat([batch, _as_columns(read)], how="diagonal")
        return batch.select(column.name for column in batch if column.count() or column.name == "loc")

    def _entry(self, element: etree._Element) -> list[Entry]:
        """One entry's values. An element with several `loc` gives an entry for each, and an extension none."""
        if any(inner.find("{*}loc") is not None for inner in element.iterdescendants("{*}url", "{*}sitemap")):
            raise SourceError(
                f"{self.path.name}:{element.sourceline}: <{_name(element)}> has entries inside it. "
                "Put each directly below the root."
            )
        if _name(element) not in ("url", "sitemap", "loc") and not any(map(_is_page_address, element)):
            return []
        entry: Entry = {}
        locs = []
        for child in element.iterchildren(etree.Element):
            name = _name(child)
            if name == "link":
                entry.setdefault("links", []).append(_link(child))
            elif _is_page_address(child):
                locs.append(_text(child))
            elif name in ("image", "loc"):
                places = child.findall("{*}loc") or [child]
                entry.setdefault("images", []).extend(map(_text, places))
            elif name == "video":
                entry.setdefault("videos", []).append(_video(child))
            elif name == "news":
                entry |= {column: _text(child.find(path)) for column, path in NEWS.items()}
            elif name in FIELDS:
                entry[name] = _text(child)
        # Some generators write the address with no <loc> around it.
        locs = locs or [(element.text or "").strip() or None]
        if self.is_index or None in locs:
            entry["line"] = element.sourceline
        return [entry | {"loc": loc} for loc in locs]


def _plain_fields(root: etree._Element) -> pl.DataFrame:
    """For each child of the root, the text of its FIELDS. It `is_plain` if it has a `loc`, and nothing but those."""
    used = [name for name in FIELDS if name == "loc" or next(root.iter(f"{{*}}{name}"), None) is not None]
    table = bytes(_field_lister(etree.QName(root).namespace, used)(root))  # type: ignore[call-overload]
    count = len(root)
    if not count or (table.count(_CELL.encode()), table.count(_ROW.encode())) != (count * len(used), count):
        # A value holds one of the separators.
        return pl.select(loc=pl.lit(None, pl.String), is_plain=pl.repeat(False, count))
    schema = {"children": pl.UInt32} | dict.fromkeys(used, pl.String)
    fields = pl.read_csv(table, schema=schema, has_header=False, separator=_CELL, eol_char=_ROW, quote_char=None)
    trimmed = pl.col(used).str.strip_chars()
    fields = fields.with_columns(pl.when(trimmed != "").then(trimmed))
    has_no_more = pl.sum_horizontal(pl.col(used).is_not_null()) == pl.col("children")
    return fields.select(*used, is_plain=has_no_more & pl.col("loc").is_not_null())


def _field_lister(namespace: str | None, names: list[str]) -> etree.XSLT:
    prefix = "own:" if namespace else ""
    selects = "".join(f'{_CELL}<value-of select="{prefix}{name}"/>' for name in names)
    declaration = f"xmlns:own={quoteattr(namespace)}" if namespace else ""
    return etree.XSLT(etree.XML(_LIST_FIELDS.format(declaration=declaration, fields=selects, row=f"&#{ord(_ROW)};")))


def _as_columns(entries: list[Entry]) -> pl.DataFrame:
    """Polars makes a column of lists far faster from one text for each row than from Python's lists."""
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


def _link(link: etree._Element) -> str | None:
    code, href = link.get("hreflang", "").replace(" ", ""), link.get("href", "").strip()
    is_alternate = link.get("rel", "alternate").strip().lower() == "alternate"
    return f"{code} {href}" if is_alternate and code and href else None


def _video(video: etree._Element) -> str:
    found: Entry = {}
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


def _explained(error: etree.XMLSyntaxError) -> str:
    if "EntityRef" in error.msg:
        return "this is not well-formed XML: a bare &. Write it as &amp;."
    if "encoding" in error.msg.lower():
        return f"this is not text in the encoding that the file declares. {NAME_THE_ENCODING}"
    return f"this is not well-formed XML: {error.msg}"
