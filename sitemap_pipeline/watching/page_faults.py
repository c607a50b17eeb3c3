"""This module finds what keeps a page that answers 200 out of a search engine's index.

There are three such faults: the page says noindex, it redirects with a refresh tag, or it names another canonical URL.
"""

import re
from collections.abc import Iterator
from urllib.parse import unquote_to_bytes, urljoin

from lxml import etree

from sitemap_pipeline.protocol import parsing, urls
from sitemap_pipeline.watching.fetching import Reply, excerpt, may_be_html
from sitemap_pipeline.watching.robots_file import REFERENCE_CRAWLER

PAGE_BYTES = 5 << 20
"""The most that is read of one page."""

_NOINDEX = "it is marked noindex"
# These look like a crawler's name, because a colon follows them. "max-image-preview: none" does not mean noindex.
_DIRECTIVES_WITH_A_VALUE = ("max-snippet", "max-image-preview", "max-video-preview", "unavailable_after")
# The content of a refresh tag is a delay and then a target: "0; url=/new", "0; url='/new'" or "0; /new".
_REFRESH = re.compile(r"""(?i)\s*[\d.]+\s*[;,]\s*(?:url\s*=\s*)?['"]?(?P<target>[^'"]*)""")
# HTML lets a page name its character set in a meta tag within its first 1,024 bytes.
_META_CHARSET = re.compile(rb"""(?i)<meta\s[^>]*charset\s*=\s*['"]?(?P<name>[\w-]+)['"\s/>;]""")
_META_CHARSET_BYTES = 1024


def faults_of(reply: Reply) -> Iterator[str]:
    """Give each fault as a clause, such as "it is marked noindex". Those in the headers come first.

    A page that cannot be unpacked, decoded or parsed raises ValueError, LookupError or LxmlError.
    """
    if any(_says_noindex(header) for header in reply.headers.get_list("x-robots-tag")):
        yield _NOINDEX
    if reply.canonical is not None:
        yield from _canonical_fault(reply.canonical, base=reply.url, page_url=reply.url)
    if reply.body and may_be_html(reply.headers):
        html = parsing.unpacked(reply.body, PAGE_BYTES)
        page = etree.fromstring(html, etree.HTMLParser(no_network=True, encoding=reply.charset or _charset_in(html)))
        if page is not None:
            yield from _faults_in_html(page, reply.url)


def _charset_in(html: bytes) -> str:
    declared = _META_CHARSET.search(html[:_META_CHARSET_BYTES])
    return declared["name"].decode() if declared else "utf-8"


def _faults_in_html(page: etree._Element, page_url: str) -> Iterator[str]:
    base_tag = page.find("head/base[@href]")
    base = page_url if base_tag is None else urljoin(page_url, base_tag.get("href", "").strip())
    for tag in page.iter("meta"):
        is_for_us = tag.get("name", "").strip().lower() in ("robots", REFERENCE_CRAWLER.lower())
        if is_for_us and _says_noindex(tag.get("content", "")):
            yield _NOINDEX
    # Crawlers read the next two kinds of tag only directly in the head. One inside <noscript> is not for them.
    for tag in page.iterfind("head/meta[@http-equiv]"):
        target = _refresh_target(tag)
        if target and not _is_same_url(urljoin(base, target), page_url):
            yield f"it redirects to {excerpt(target)} with a refresh tag"
    for tag in page.iterfind("head/link[@href]"):
        if "canonical" in tag.get("rel", "").lower().split():
            yield from _canonical_fault(tag.get("href", "").strip(), base=base, page_url=page_url)


def _refresh_target(meta_tag: etree._Element) -> str:
    """Give the URL to which a meta tag sends the browser. It is empty for a tag that sends it nowhere."""
    if meta_tag.get("http-equiv", "").lower() != "refresh":
        return ""
    found = _REFRESH.match(meta_tag.get("content", ""))
    return found["target"].strip() if found else ""


def _canonical_fault(canonical: str, *, base: str, page_url: str) -> Iterator[str]:
    """Give a fault unless `canonical`, which may be relative to `base`, is the page's own URL."""
    if not _is_same_url(urljoin(base, canonical), page_url):
        yield f"it names {excerpt(canonical)} as its canonical URL"


def _says_noindex(directives: str) -> bool:
    """Read a robots tag or header. A crawler's name holds for all that follows it, up to the next name.

    So "nofollow, noindex" and "googlebot: none" say noindex, and "otherbot: nofollow, noindex" does not.
    """
    is_for_us = True
    for directive in directives.lower().split(","):
        if named := re.match(r"\s*(?P<name>[a-z][\w-]*)\s*:(?P<rest>.*)", directive):
            if named["name"] in _DIRECTIVES_WITH_A_VALUE:
                continue
            is_for_us = named["name"] == REFERENCE_CRAWLER.lower()
            directive = named["rest"]
        words = re.split(r"[\s;]+", directive)
        if is_for_us and ("noindex" in words or "none" in words):
            return True
    return False


def _is_same_url(one: str, other: str) -> bool:
    """Compare as crawlers do: the host's case, a default port, a fragment and the spelling of escapes do not count."""
    one_origin, one_path = urls.split(one)
    other_origin, other_path = urls.split(other)
    return one_origin == other_origin and unquote_to_bytes(one_path) == unquote_to_bytes(other_path)
