"""A host's robots.txt as a crawler reads it, with what is wrong with it."""

import re
from dataclasses import dataclass, field

from protego import Protego

from sitemap_pipeline.protocol import limits
from sitemap_pipeline.validation.findings import Finding
from sitemap_pipeline.watching.fetching import Fetcher, OffLimits, Unreachable

CRAWLER = "Googlebot"
SECONDS = 15


@dataclass
class RobotsFile:
    """One origin's robots.txt."""

    url: str
    rules: Protego | None = None
    """None if nothing is disallowed."""
    sitemaps: list[tuple[int, str]] = field(default_factory=list)
    """The number and the URL of each Sitemap line."""
    findings: list[Finding] = field(default_factory=list)
    unreadable: str | None = None
    """Why its rules are not known. A crawler then requests no page. A file that does not exist allows everything."""

    def allows(self, url: str, agent: str = CRAWLER) -> bool:
        try:
            return self.rules is None or self.rules.can_fetch(url, agent)
        except ValueError:  # not a URL, which has a finding of its own
            return True

    def crawl_delay(self, agent: str) -> float:
        return (self.rules.crawl_delay(agent) if self.rules else None) or 0

    def note(self, rule: str, message: str, *, line: int = 1) -> None:
        self.findings.append(Finding(rule, self.url, line, message))


def read_robots(fetcher: Fetcher, origin: str) -> RobotsFile:
    found = RobotsFile(f"{origin}/robots.txt")
    try:
        reply = fetcher.get(found.url, limit=limits.ROBOTS_BYTES + 1, cut=True, seconds=SECONDS)
    except Unreachable as error:
        found.unreadable = str(error)
        found.note("not-followed" if isinstance(error, OffLimits) else "robots", found.unreadable)
        return found
    if reply.status >= 500 or reply.status == 429:
        found.unreadable = f"it answers {reply.status}, which tells crawlers to crawl nothing"
        found.note("robots", found.unreadable)
    elif reply.status != 200:
        found.note("robots-advice", f"it answers {reply.status}, so crawlers learn of no sitemap from it")
    else:
        if len(reply.body) > limits.ROBOTS_BYTES:
            found.note("robots", "it is over 500 KiB, and crawlers read no further")
        if not reply.headers.get("content-type", "").lower().startswith("text/plain"):
            found.note("robots-advice", "it is not served as text/plain")
        _read_lines(found, origin, reply.body.decode("utf-8-sig", errors="replace"))
    return found


def _read_lines(found: RobotsFile, origin: str, text: str) -> None:
    lines = text.splitlines()
    for number, line in enumerate(lines, 1):
        name, _, value = (part.strip() for part in line.partition("#")[0].partition(":"))
        if "\ufffd" in line:
            found.note("robots", "this line is not UTF-8", line=number)
        if name.lower() == "host":
            found.note("robots-advice", "no search engine reads a Host line", line=number)
        elif name.lower() == "sitemap":
            if not re.match("(?i)https?://", value):
                found.note("robots", f'the Sitemap line "{value[:200]}" is not an absolute URL', line=number)
            found.sitemaps.append((number, f"{origin}{value}" if value.startswith("/") else value))
    if any(re.match(r"(?i)\s*(disallow|crawl-delay)\s*:\s*\S", line) for line in lines):
        found.rules = Protego.parse(text)
