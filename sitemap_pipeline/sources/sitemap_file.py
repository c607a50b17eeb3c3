"""Rows from an existing sitemap, or from the files beside an existing index."""

import io
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from lxml import etree

from sitemap_pipeline.config.site import Site
from sitemap_pipeline.errors import SourceError
from sitemap_pipeline.protocol import hreflang, parsing
from sitemap_pipeline.protocol.cultures import hreflang_codes
from sitemap_pipeline.sources.feed import Feed
from sitemap_pipeline.sources.frames import emit_dicts

MAX_BYTES = 256 << 20

Row = dict[str, Any]


def read_sitemap(feed: Feed, path: Path, site: Site) -> None:
    emit_dicts(feed, _Importer(site).rows(path), names=["loc", "key"])


class _Importer:
    def __init__(self, site: Site) -> None:
        self._codes = hreflang_codes(site)
        self._culture_of = cache(self._matching_culture)
        self._listed: set[str] = set()
        self._translated: dict[str, Row] = {}
        self._only_linked: dict[str, Row] = {}

    def rows(self, path: Path) -> Iterator[Row]:
        articles = []
        for row in self._file(path, in_index=False):
            if "news_title" in row:
                articles.append(row)
            else:
                yield row
        # A news file repeats pages without their alternates, and must still come to the same key.
        yield from (row | self._translated.get(row["loc"], {}) for row in articles)
        yield from self._only_linked.values()

    def _file(self, path: Path, *, in_index: bool) -> Iterator[Row]:
        for entry in _entries(path):
            if _name(entry) == "url":
                yield self._page(entry)
            elif in_index:
                raise SourceError(f"{path.name}:{entry.sourceline}: an index may not list another index.")
            else:
                yield from self._file(_beside(path, entry), in_index=True)

    def _page(self, entry: etree._Element) -> Row:
        row: Row = {}
        links: dict[str, str] = {}
        for child in entry.iterchildren(etree.Element):
            name = _name(child)
            if name in ("loc", "lastmod", "changefreq", "priority"):
                row[name] = _text(child)
            elif name == "link" and child.get("rel", "").lower() == "alternate" and child.get("hreflang"):
                links[child.get("hreflang", "").strip()] = child.get("href", "").strip()
            elif name == "image":
                row.setdefault("images", []).append(_text(child.find("{*}loc")))
            elif name == "video":
                row.setdefault("videos", []).append(_video(child))
            elif name == "news":
                row["news_title"] = _text(child.find("{*}title"))
                row["news_date"] = _text(child.find("{*}publication_date"))
                row["news_name"] = _text(child.find("{*}publication/{*}name"))
        row["key"] = row.setdefault("loc", None)
        if row["loc"] is None:
            row["key"] = f"line {entry.sourceline}"
        self._translate(row, {code: href for code, href in links.items() if code.lower() != hreflang.DEFAULT and href})
        return row

    def _translate(self, row: Row, links: dict[str, str]) -> None:
        """A page that the old sitemap names only as an alternate is a translation too."""
        self._only_linked.pop(row["loc"], None)
        self._listed.add(row["loc"])
        cultures: dict[str, str] = {}
        exact_first = sorted(links, key=lambda code: hreflang.canonical(code) not in self._codes.values())
        for code in exact_first:
            if (culture := self._culture_of(code)) and culture not in cultures.values():
                cultures.setdefault(links[code], culture)
        if row["loc"] in links.values() and row["loc"] not in cultures:
            # Its language is not one of the site's. It stays listed, without alternates.
            return
        if cultures:
            self._translated[row["loc"]] = {"key": min(links.values()), "culture": cultures.get(row["loc"])}
            row |= self._translated[row["loc"]]
        for href, culture in cultures.items():
            if href not in self._listed:
                self._only_linked.setdefault(href, {"loc": href, "key": row["key"], "culture": culture})

    def _matching_culture(self, code: str) -> str | None:
        """The culture with this code, else the first with its language if one of the two has no region."""
        code = hreflang.canonical(code) or ""
        exact = [name for name, own in self._codes.items() if own == code]
        near = [name for name, own in self._codes.items() if own.startswith(f"{code}-") or code.startswith(f"{own}-")]
        return next(iter(exact + near), None)


def _entries(path: Path) -> Iterator[etree._Element]:
    try:
        data = parsing.unpacked(parsing.read_file(path, MAX_BYTES), MAX_BYTES)
    except ValueError as error:
        raise SourceError(f"{path.name} cannot be read: {error}.") from None
    data = parsing.declaration_first(data)
    events = etree.iterparse(io.BytesIO(data), tag=("{*}url", "{*}sitemap"), **parsing.SAFE)
    try:
        for _, entry in events:
            if (root := entry.getparent()) is not None and root.getparent() is None:
                yield entry
                entry.clear()
                while entry.getprevious() is not None:
                    del root[0]
    except etree.XMLSyntaxError as error:
        cause = "a bare &. Write it as &amp;." if "EntityRef" in error.msg else error.msg
        raise SourceError(f"{path.name}:{error.lineno or 1}: this is not well-formed XML: {cause}") from None
    if events.root is None or _name(events.root) not in ("urlset", "sitemapindex"):
        raise SourceError(f"{path.name}:1: this is not a sitemap: its root is neither <urlset> nor <sitemapindex>.")


def _beside(index: Path, entry: etree._Element) -> Path:
    where = f"{index.name}:{entry.sourceline}"
    loc = _text(entry.find("{*}loc"))
    if not loc:
        raise SourceError(f"{where}: this <sitemap> has no <loc>.")
    if found := parsing.file_beside(index, loc):
        return found
    raise SourceError(f"{where}: the index lists {loc}, but no file of that name is beside it. Download it there.")


def _video(video: etree._Element) -> Row:
    found: Row = {}
    for child in video.iterchildren(etree.Element):
        name = _name(child)
        if name == "tag":
            found.setdefault(name, []).append(_text(child))
        else:
            found[name] = {"value": _text(child), **child.attrib} if child.attrib else _text(child)
    return found


def _name(element: etree._Element) -> str:
    return str(element.tag).rpartition("}")[2].lower()


def _text(element: etree._Element | None) -> str | None:
    if element is None:
        return None
    return ("".join(element.itertext()) if len(element) else element.text or "").strip() or None
