"""Read any sitemap or index with lxml, against our schemas, and check what a schema cannot say of one entry."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

import polars as pl
from lxml import etree

from sitemap_pipeline.protocol import dates, hreflang, limits, parsing, urls, xml
from sitemap_pipeline.validation.findings import Finding, capped

# `links` is an entry's alternates as we write them, so that equal sets are equal text. `own` counts those that name
# the entry itself, and `all_links` all of them.
ENTRIES = {
    "line": pl.UInt32,
    "loc": pl.String,
    "links": pl.String,
    "own": pl.UInt32,
    "all_links": pl.UInt32,
    "lastmod": pl.String,
    "news_date": pl.String,
}

_XHTML, _IMAGE, _VIDEO, _NEWS = (f"{{{uri}}}" for uri in xml.NAMESPACES.values())
_OWN = f"{{{xml.SITEMAP}}}"
_LOC, _LASTMOD = f"{_OWN}loc", f"{_OWN}lastmod"
_VIDEO_PLACES = f"{_VIDEO}content_loc", f"{_VIDEO}player_loc"
_VIDEO_DATES = f"{_VIDEO}publication_date", f"{_VIDEO}expiration_date"
BARE_AMPERSAND = re.compile(rb"&(?!#?\w+;)")
HOST = r"[Hh][Tt][Tt][Pp][Ss]?://(?:[A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(?::[0-9]+)?"
_ENCODED = re.compile(rf"{HOST}(?:[/?](?:[{urls.characters(urls.IN_REFERENCE)}]++|{urls.ESCAPE})*+)?")
_W3C_DATE = re.compile(dates.W3C)

_is_code = lru_cache(maxsize=1024)(lambda code: code == hreflang.DEFAULT or hreflang.canonical(code) is not None)


@dataclass
class Document:
    kind: str = ""
    """urlset or sitemapindex; empty if the file is neither."""
    entries: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=ENTRIES))
    findings: list[Finding] = field(default_factory=list)


def parse(data: bytes, file: str, *, keep: Callable[[str], bool] | None = None) -> Document:
    """With `keep`, only the pages whose URL it accepts are looked at."""
    try:
        root = etree.fromstring(data, etree.XMLParser(remove_comments=True, **parsing.SAFE))
    except etree.XMLSyntaxError as error:
        return Document(findings=[_syntax_finding(data, file, error)])
    reader = _Reader(file)
    kind = root.tag.rpartition("}")[2]
    if kind not in ("urlset", "sitemapindex"):
        reader.note("schema", root, f"the root is <{kind}>, not <urlset> or <sitemapindex>")
        return Document(findings=reader.findings)
    if root.tag != _OWN + kind:
        reader.note("namespace", root, f"<{kind}> is not in the namespace {xml.SITEMAP}")
        return Document(findings=reader.findings)
    encoding = root.getroottree().docinfo.encoding or "UTF-8"
    if encoding.upper() not in ("UTF-8", "UTF8", "US-ASCII"):
        reader.findings.append(Finding("encoding", file, 1, f"the file is in {encoding}"))
    if any(str(getattr(before, "target", "")) == "xml-stylesheet" for before in root.itersiblings(preceding=True)):
        reader.findings.append(Finding("styling", file, 1, "the file names a style sheet"))
    if keep and len(root):
        for page in [page for page in root.iterchildren(f"{_OWN}url") if not keep(page.findtext(_LOC, "").strip())]:
            root.remove(page)
        if not len(root):
            return Document(kind, findings=reader.findings)
    schema = parsing.schema()
    if not schema.validate(root):
        for each in schema.error_log:
            message = re.sub(r"\{http[^}]*\}", "", each.message).rstrip(". ")[:300]
            reader.findings.append(Finding("schema", file, each.line, message))
    rows = [reader.entry(entry) for entry in root.iterchildren(f"{_OWN}url", f"{_OWN}sitemap")]
    entries = pl.DataFrame(rows, schema=ENTRIES, orient="row").drop_nulls("loc")
    return Document(kind, entries, capped(reader.findings))


class _Reader:
    def __init__(self, file: str) -> None:
        self.file = file
        self.findings: list[Finding] = []

    def note(self, rule: str, element: etree._Element, message: str) -> None:
        self.findings.append(Finding(rule, self.file, element.sourceline or 1, message))

    def entry(self, entry: etree._Element) -> tuple[object, ...]:
        line, loc, lastmod, news_date, images = entry.sourceline, None, None, None, 0
        links: dict[str, str] = {}
        for child in entry.iterchildren(etree.Element):
            tag = str(child.tag)
            if tag == _LOC:
                line, loc = child.sourceline, self._url(child)
            elif tag == _LASTMOD:
                lastmod = self._date(child)
            elif tag.startswith(_OWN):
                continue
            elif tag == f"{_XHTML}link":
                self._link(child, links)
            elif tag == f"{_IMAGE}image":
                images += 1
                for place in child.iterchildren(f"{_IMAGE}loc"):
                    self._url(place)
            elif tag == f"{_VIDEO}video":
                self._video(child, loc)
            elif tag == f"{_NEWS}news":
                date = child.find(f"{_NEWS}publication_date")
                news_date = "" if date is None else self._date(date)
            elif tag.rpartition("}")[2] in ("link", "image", "video", "news"):
                self.note("namespace", child, f"{tag} is not in the namespace that search engines read")
            else:
                self.note("unknown-extension", child, f"{tag} is not part of the protocol")
        if images > limits.IMAGES_PER_PAGE:
            self.note("limit", entry, f"{images:,} images on one page, and the limit is {limits.IMAGES_PER_PAGE:,}")
        if not links:
            return line, loc, "", 0, 0, lastmod, news_date
        text = "".join(links[code] for code in sorted(links, key=hreflang.link_order))
        return line, loc, text, text.count(f'href="{xml.escape(loc or "")}"'), len(links), lastmod, news_date

    def _link(self, link: etree._Element, links: dict[str, str]) -> None:
        code = link.get("hreflang")
        if code is None or link.get("rel") != "alternate":
            return
        href = self._url(link, "href")
        if "_" in code or not _is_code(code.lower()):
            hint = f"; try {suggestion}" if (suggestion := hreflang.suggest(code)) else ""
            self.note("hreflang-code", link, f'"{code[:40]}" is not an hreflang code{hint}')
        elif code.lower() in links:
            self.note("hreflang-code", link, f'"{code}" appears twice on one page')
        links[code.lower()] = _link_start(code) + xml.escape(href) + hreflang.LINK_END

    def _video(self, video: etree._Element, loc: str | None) -> None:
        for child in video.iterchildren(f"{_VIDEO}thumbnail_loc", *_VIDEO_PLACES, *_VIDEO_DATES):
            if child.tag in _VIDEO_DATES:
                self._date(child)
            elif self._url(child) == loc and child.tag in _VIDEO_PLACES:
                self.note("video", child, "a video's location is the page itself")

    def _url(self, element: etree._Element, attribute: str | None = None) -> str:
        url = ((element.get(attribute) if attribute else element.text) or "").strip()
        if not _ENCODED.fullmatch(url):
            if re.match("(?i)https?://[^/]", url):
                self.note("url-encoding", element, f'"{url[:200]}" has a character that URLs may not have')
            else:
                self.note("relative-url", element, f'"{url[:200]}" is not an absolute URL')
        return url

    def _date(self, element: etree._Element) -> str:
        date = (element.text or "").strip()
        if not _W3C_DATE.fullmatch(date):
            self.note("date", element, f'"{date[:200]}" is not a W3C date')
        return date


@lru_cache(maxsize=1024)
def _link_start(code: str) -> str:
    return hreflang.link_start(hreflang.canonical(code) or xml.escape(code.lower()))


def _syntax_finding(data: bytes, file: str, error: etree.XMLSyntaxError) -> Finding:
    line = error.lineno or 1
    message = re.sub(r", line \d+, column \d+", "", error.msg or "no XML").strip().rstrip(".")
    is_reference = re.search("EntityRef|xmlParseEntityRef", message)
    if is_reference and BARE_AMPERSAND.search(data):
        return Finding("ampersand", file, line, "a bare & makes the whole file unreadable")
    if "declaration allowed only at the start" in message:
        message = "something stands before the XML declaration, if only a blank line"
    return Finding("encoding" if "encoding" in message.lower() else "xml", file, line, message)
