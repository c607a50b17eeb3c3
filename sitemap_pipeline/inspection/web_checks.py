"""What only a crawler sees: robots.txt, the answers' headers, and the listed pages themselves."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from urllib.parse import urljoin

from lxml import etree
from protego import Protego

from sitemap_pipeline.inspection.fetching import Fetcher, OffLimits, Reply, Unreachable
from sitemap_pipeline.protocol import limits, parsing, urls
from sitemap_pipeline.validation.findings import Finding

CRAWLER = "Googlebot"
PAGE_BYTES = 2 << 20


@dataclass
class RobotsFile:
    url: str
    rules: Protego | None = None
    """None if nothing is disallowed."""
    sitemaps: list[tuple[int, str]] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def allows(self, url: str, agent: str = CRAWLER) -> bool:
        try:
            return self.rules is None or self.rules.can_fetch(url, agent)
        except ValueError:  # not a URL, which has a finding of its own
            return True


def read_robots(fetcher: Fetcher, origin: str) -> RobotsFile:
    found = RobotsFile(f"{origin}/robots.txt")

    def note(rule: str, line: int, message: str) -> RobotsFile:
        found.findings.append(Finding(rule, found.url, line, message))
        return found

    try:
        reply = fetcher.get(found.url, limit=limits.ROBOTS_BYTES + 1, cut=True)
    except Unreachable as error:
        return note("not-followed" if isinstance(error, OffLimits) else "robots", 1, str(error))
    if reply.status >= 500 or reply.status == 429:
        return note("robots", 1, f"it answers {reply.status}, which tells crawlers to crawl nothing")
    if reply.status != 200:
        return note("robots-advice", 1, f"it answers {reply.status}, so crawlers learn of no sitemap from it")
    if len(reply.body) > limits.ROBOTS_BYTES:
        note("robots", 1, "it is over 500 KiB, and crawlers read no further")
    if not reply.headers.get("content-type", "").lower().startswith("text/plain"):
        note("robots-advice", 1, "it is not served as text/plain")
    text = reply.body.decode("utf-8-sig", errors="replace")
    for number, line in enumerate(text.splitlines(), 1):
        name, _, value = (part.strip() for part in line.partition("#")[0].partition(":"))
        if "\ufffd" in line:
            note("robots", number, "this line is not UTF-8")
        if name.lower() == "host":
            note("robots-advice", number, "no search engine reads a Host line")
        elif name.lower() == "sitemap":
            if not re.match("(?i)https?://", value):
                note("robots", number, f'the Sitemap line "{value[:200]}" is not an absolute URL')
            found.sitemaps.append((number, f"{origin}{value}" if value.startswith("/") else value))
    if re.search(r"(?im)^\s*(disallow|crawl-delay)\s*:[ \t]*\S", text):
        found.rules = Protego.parse(text)
    return found


def check_answer(fetcher: Fetcher, file: str, reply: Reply) -> Iterator[Finding]:
    """`reply` is the answer to a request that asked for no compression."""
    headers = reply.headers
    if reply.url != file:
        yield Finding("http", file, 1, f"it redirects to {reply.url[:200]}")
    if headers.get("content-encoding", "identity") != "identity":
        yield Finding("compressed-only", file, 1, "it is sent compressed to a client that did not ask for that")
    elif not re.search("xml|gzip|text/plain|octet-stream", kind := headers.get("content-type", "nothing")):
        yield Finding("http", file, 1, f"it is served as {kind[:80]}")
    with suppress(KeyError, ValueError, TypeError):
        if parsedate_to_datetime(headers["last-modified"]) > parsedate_to_datetime(headers["date"]):
            yield Finding("http", file, 1, "its Last-Modified is later than its Date")
    with suppress(Unreachable):
        etag = headers.get("etag")
        if etag and fetcher.get(reply.url, limit=1, cut=True, headers={"If-None-Match": etag}).status != 304:
            yield Finding("http", file, 1, "its own ETag in If-None-Match does not give a 304")
        zipped = fetcher.get(reply.url, limit=1, cut=True, headers={"Accept-Encoding": "gzip"}).headers
        if zipped.get("content-encoding") != headers.get("content-encoding"):
            if "accept-encoding" not in zipped.get("vary", "").lower():
                yield Finding("http", file, 1, "it is gzipped on request, without Vary: Accept-Encoding")
            if etag and zipped.get("etag") == etag and not etag.startswith("W/"):
                yield Finding("http", file, 1, "its gzip and its plain form have the same strong ETag")


def check_page(fetcher: Fetcher, url: str) -> Iterator[str]:
    """A redirect is reported and not followed: only listed pages are ever fetched."""
    try:
        reply = fetcher.get(url, limit=PAGE_BYTES, cut=True, follow=False)
    except Unreachable as error:
        yield f"{url}: {error}"
        return
    if reply.status != 200:
        target = f" and redirects to {reply.headers['location'][:200]}" if "location" in reply.headers else ""
        yield f"{url} answers {reply.status}{target}"
        return
    directives = reply.headers.get_list("x-robots-tag")
    canonicals = re.findall(r'(?i)<([^>]*)>\s*;\s*rel="?canonical', reply.headers.get("link", ""))
    if "html" in reply.headers.get("content-type", "html"):
        with suppress(ValueError, etree.LxmlError):
            page = etree.fromstring(parsing.unpacked(reply.body, PAGE_BYTES), etree.HTMLParser(no_network=True))
            for tag in () if page is None else page.iter("meta", "link"):
                if tag.get("name", "").lower() in ("robots", CRAWLER.lower()):
                    directives.append(tag.get("content", ""))
                elif "canonical" in tag.get("rel", "").lower().split():
                    canonicals.append(tag.get("href", ""))
    if any(re.search(r"(?i)\bnoindex\b|(^|,)\s*none\s*($|,)", each) for each in directives):
        yield f"{url} is marked noindex"
    for canonical in canonicals[:1]:
        with suppress(ValueError):
            if urls.split(urljoin(url, canonical.strip())) != urls.split(url):
                yield f"{url} names {canonical[:200]} as its canonical URL"
