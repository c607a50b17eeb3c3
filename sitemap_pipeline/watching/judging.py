"""Request one page, and tell whether it belongs in a sitemap."""

import re
from collections.abc import Iterator
from urllib.parse import unquote_to_bytes, urljoin

from lxml import etree

from sitemap_pipeline.errors import printable
from sitemap_pipeline.protocol import parsing, urls
from sitemap_pipeline.watching.fetching import REDIRECTS, Fetcher, Reply, Unreachable
from sitemap_pipeline.watching.outcomes import Judgement, Outcome
from sitemap_pipeline.watching.robots_file import CRAWLER

PAGE_BYTES = 5 << 20
# These say that the URL names no page. Any other failure may be the server's, or meant for us alone.
GONE = (400, 404, 410, 414, 451)

_DIRECTIVES_WITH_A_VALUE = ("max-snippet", "max-image-preview", "max-video-preview", "unavailable_after")


def judge_page(fetcher: Fetcher, url: str, *, seconds: float) -> Judgement:
    """Judge a page by one request. A redirect is reported and not followed, so only listed pages are ever fetched."""
    try:
        reply = fetcher.get(url, limit=PAGE_BYTES + 1, cut=True, follow=False, seconds=seconds, text_only=True)
    except Unreachable as error:
        outcome, reason = Outcome.NO_ANSWER, str(error)
    else:
        outcome, reason = _by_content(reply) if reply.status == 200 else _by_status(reply)
    return Judgement(url, outcome, printable(" ".join(reason.split())))


def _by_status(reply: Reply) -> tuple[Outcome, str]:
    reason = f"it answers {reply.status}"
    if reply.status in REDIRECTS:
        return Outcome.BAD, f"{reason} and redirects to {reply.headers.get('location', 'nowhere')[:200]}"
    if reply.status in GONE:
        return Outcome.BAD, reason
    if reply.status == 429 or (reply.status == 503 and "retry-after" in reply.headers):
        return Outcome.TURNED_AWAY, reason
    return Outcome.NO_ANSWER, reason


def _by_content(reply: Reply) -> tuple[Outcome, str]:
    try:
        fault = next(_faults(reply), None)
    except (ValueError, LookupError, etree.LxmlError) as error:
        return Outcome.NO_ANSWER, f"it could not be read: {str(error)[:200]}"
    if fault:
        return Outcome.BAD, fault
    if len(reply.body) > PAGE_BYTES:
        return Outcome.NO_ANSWER, f"it does not end within {PAGE_BYTES >> 20} MiB"
    return Outcome.GOOD, ""


def _faults(reply: Reply) -> Iterator[str]:
    if any(map(_says_noindex, reply.headers.get_list("x-robots-tag"))):
        yield "it is marked noindex"
    if reply.canonical is not None and not _is_same_url(urljoin(reply.url, reply.canonical), reply.url):
        yield f"it names {reply.canonical[:200]} as its canonical URL"
    if reply.body and "html" in reply.headers.get("content-type", "html").lower():
        parser = etree.HTMLParser(no_network=True, encoding=reply.charset or "utf-8")
        page = etree.fromstring(parsing.unpacked(reply.body, PAGE_BYTES), parser)
        if page is not None:
            yield from _faults_in_html(page, reply.url)


def _faults_in_html(page: etree._Element, url: str) -> Iterator[str]:
    base_tag = page.find("head/base[@href]")
    base = url if base_tag is None else urljoin(url, base_tag.get("href", "").strip())
    for tag in page.iter("meta"):
        if tag.get("name", "").strip().lower() in ("robots", CRAWLER.lower()) and _says_noindex(tag.get("content", "")):
            yield "it is marked noindex"
    # Crawlers read these two only in the head. One inside <noscript> is not for them.
    for tag in page.iterfind("head/meta[@http-equiv]"):
        target = re.match(r"""(?i)\s*\d+\s*[;,]\s*url\s*=\s*['"]?([^'"]+)""", tag.get("content", ""))
        is_refresh = tag.get("http-equiv", "").lower() == "refresh"
        if is_refresh and target and not _is_same_url(urljoin(base, target[1].strip()), url):
            yield f"it redirects to {target[1][:200]} with a refresh tag"
    for tag in page.iterfind("head/link[@href]"):
        canonical = tag.get("href", "").strip()
        if "canonical" in tag.get("rel", "").lower().split() and not _is_same_url(urljoin(base, canonical), url):
            yield f"it names {canonical[:200]} as its canonical URL"


def _says_noindex(directives: str) -> bool:
    """Read a robots tag or header. A crawler's name, as in "bingbot: noindex", holds for all that follows it."""
    is_for_us = True
    for directive in directives.lower().split(","):
        if named := re.match(r"\s*([a-z][\w-]*)\s*:(.*)", directive):
            if named[1] in _DIRECTIVES_WITH_A_VALUE:
                continue
            is_for_us, directive = named[1] == CRAWLER.lower(), named[2]
        if is_for_us and {"noindex", "none"} & set(re.split(r"[\s;]+", directive)):
            return True
    return False


def _is_same_url(one: str, other: str) -> bool:
    """Compare as crawlers do: the host's case, a default port, a fragment and the spelling of escapes do not count."""
    (one_origin, one_path), (other_origin, other_path) = urls.split(one), urls.split(other)
    return one_origin == other_origin and unquote_to_bytes(one_path) == unquote_to_bytes(other_path)
