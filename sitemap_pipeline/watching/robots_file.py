"""This module fetches an origin's robots.txt and reads it as a crawler does.

Page checks use its rules. An audit also reports its findings, and follows its Sitemap lines.
"""

import re
from dataclasses import dataclass, field

from protego import Protego

from sitemap_pipeline.protocol import limits, parsing
from sitemap_pipeline.publication.public_names import ROBOTS_PATH
from sitemap_pipeline.validation.findings import Finding
from sitemap_pipeline.watching.fetching import Fetcher, OffLimits, Reply, Unreachable, excerpt

REFERENCE_CRAWLER = "Googlebot"
"""Where a site has other rules for each crawler, it is judged by those for this one."""
FETCH_SECONDS = 15


@dataclass
class RobotsFile:
    """This is what one origin's robots.txt says, and what is wrong with it."""

    url: str
    rules: Protego | None = None
    """The parsed rules, or None if the file disallows nothing and asks for no delay."""
    sitemaps: list[tuple[int, str]] = field(default_factory=list)
    """The line number and the URL of each Sitemap line."""
    findings: list[Finding] = field(default_factory=list)
    unreadable: str | None = None
    """Why its rules are not known. A crawler then requests no page. A file that does not exist allows everything."""

    def allows(self, url: str, agent: str = REFERENCE_CRAWLER) -> bool:
        try:
            return self.rules is None or self.rules.can_fetch(url, agent)
        except ValueError:  # not a URL, which has a finding of its own
            return True

    def crawl_delay(self, agent: str) -> float:
        """Give the seconds that an agent is asked to wait between requests."""
        if self.rules is None:
            return 0
        return self.rules.crawl_delay(agent) or 0

    def note(self, rule: str, message: str, *, line: int = 1) -> None:
        """Add a finding about this file."""
        self.findings.append(Finding(rule, self.url, line, message))


def read_robots(fetcher: Fetcher, origin: str) -> RobotsFile:
    """Fetch and read an origin's robots.txt. A failure raises nothing, and shows in the result's `unreadable`."""
    robots = RobotsFile(origin + ROBOTS_PATH)
    try:
        reply = fetcher.get(robots.url, limit=limits.ROBOTS_BYTES + 1, cut=True, seconds=FETCH_SECONDS)
    except Unreachable as error:
        robots.unreadable = str(error)
        robots.note("not-followed" if isinstance(error, OffLimits) else "robots", robots.unreadable)
        return robots
    if reply.status >= 500 or reply.status == 429:
        robots.unreadable = f"it answers {reply.status}, which tells crawlers to crawl nothing"
        robots.note("robots", robots.unreadable)
    elif reply.status != 200:
        robots.note("robots-advice", f"it answers {reply.status}, so crawlers learn of no sitemap from it")
    else:
        _read_body(robots, origin, reply)
    return robots


def _read_body(robots: RobotsFile, origin: str, reply: Reply) -> None:
    try:
        # A bucket sends a file that was stored compressed as it is, whatever the request accepts.
        body = parsing.unpacked(reply.body, limits.ROBOTS_BYTES)
    except ValueError as error:
        robots.unreadable = str(error)
        robots.note("robots", robots.unreadable)
        return
    if len(body) > limits.ROBOTS_BYTES:
        robots.note("robots", "it is over 500 KiB, and crawlers read no further")
    if not reply.headers.get("content-type", "").lower().startswith("text/plain"):
        robots.note("robots-advice", "it is not served as text/plain")
    text = body.decode("utf-8-sig", errors="replace")
    lines = text.splitlines()
    for number, line in enumerate(lines, 1):
        _read_line(robots, origin, number, line)
    # Without rules, an audit is spared from matching each of its URLs against them.
    if any(re.match(r"(?i)\s*(disallow|crawl-delay)\s*:\s*\S", line) for line in lines):
        robots.rules = Protego.parse(text)


def _read_line(robots: RobotsFile, origin: str, number: int, line: str) -> None:
    """Note what is wrong with one line, and keep its URL if it is a Sitemap line."""
    if "\ufffd" in line:
        robots.note("robots", "this line is not UTF-8", line=number)
    without_comment = line.partition("#")[0]
    name, _, value = without_comment.partition(":")
    name, value = name.strip().lower(), value.strip()
    if name == "host":
        robots.note("robots-advice", "no search engine reads a Host line", line=number)
    elif name == "sitemap":
        if not re.match("(?i)https?://", value):
            robots.note("robots", f'the Sitemap line "{excerpt(value)}" is not an absolute URL', line=number)
        robots.sitemaps.append((number, f"{origin}{value}" if value.startswith("/") else value))
