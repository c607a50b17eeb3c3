"""This module requests a list of pages politely.

It obeys robots.txt, asks for only a few pages at once, and stops asking a site that turns us away or keeps failing.
"""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import cache, partial

from sitemap_pipeline.config.delivery import PageChecks
from sitemap_pipeline.config.types import host_of
from sitemap_pipeline.errors import printable
from sitemap_pipeline.generation.run import Progress
from sitemap_pipeline.protocol import urls
from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.watching.fetching import Fetcher
from sitemap_pipeline.watching.judging import judge_page
from sitemap_pipeline.watching.outcomes import Judgement, Outcome
from sitemap_pipeline.watching.robots_file import RobotsFile, read_robots

AGENT = "sitemap-pipeline-pages"
MOST_UNANSWERED_IN_A_ROW = 20

_OUT_OF_TIME = "the time for the check ran out"


@dataclass(frozen=True)
class Pace:
    """A pace says how fast pages are requested, and for how long."""

    at_once: int
    """The most requests that run at the same time."""
    pause_seconds: float
    """The least time from the start of one request to the start of the next."""
    page_seconds: float
    """The longest that one page may take."""
    allowance_seconds: float
    """The whole round may take this long times its number of pages, or `least_total_seconds` if that is more."""
    least_total_seconds: float = 120


PACE = Pace(at_once=4, pause_seconds=0.05, page_seconds=10, allowance_seconds=0.5)


def visit_own_pages(
    checks: PageChecks, manifest: Manifest, page_urls: Sequence[str], progress: Progress, left_alone: dict[str, str]
) -> dict[str, Judgement]:
    """Judge some of a set's pages. Only the hosts of that set are asked. `Visits` explains `left_alone`."""
    hosts = [host_of(origin) for origin in manifest.origins()]
    with Fetcher(hosts, agent=AGENT, connect_to=checks.connect_to) as fetcher:
        return Visits(fetcher, PACE, cache(partial(read_robots, fetcher)), progress, left_alone).judge(page_urls)


class Visits:
    """This is one round of requests for pages. Make one, and call `judge` once.

    `robots_of` gives an origin's robots.txt. It is called for every page, so it must keep what it has fetched.
    `left_alone` has the origins that get no more requests, each with the reason. The round adds to that dict, so a
    later round that is given the same one leaves them alone too.

    Only the requests run on other threads. The caller's thread starts them and records their judgements.
    """

    def __init__(
        self,
        fetcher: Fetcher,
        pace: Pace,
        robots_of: Callable[[str], RobotsFile],
        progress: Progress,
        left_alone: dict[str, str] | None = None,
    ) -> None:
        self._fetcher = fetcher
        self._pace = pace
        self._robots_of = robots_of
        self._progress = progress
        self._judgements: dict[str, Judgement] = {}
        self._running: set[Future[Judgement]] = set()
        self._left_alone = {} if left_alone is None else left_alone
        self._unanswered_in_a_row: Counter[str] = Counter()
        self._last_start: dict[str, float] = {}
        """When the last request to each origin began, on the monotonic clock."""

    def judge(self, page_urls: Sequence[str]) -> dict[str, Judgement]:
        """Request the pages in this order, and return a judgement for every one, requested or not."""
        seconds = max(self._pace.least_total_seconds, self._pace.allowance_seconds * len(page_urls))
        deadline = time.monotonic() + seconds
        threads = ThreadPoolExecutor(self._pace.at_once)
        try:
            for url in dict.fromkeys(page_urls):
                self._progress(f"{len(self._judgements):,} of {len(page_urls):,} pages checked")
                self._wait_for_requests(may_still_run=self._pace.at_once - 1)
                obstacle = self._wait_or_give_up(url, deadline)
                if obstacle:
                    self._judgements[url] = Judgement(url, Outcome.NOT_REQUESTED, printable(obstacle))
                else:
                    self._running.add(threads.submit(judge_page, self._fetcher, url, seconds=self._pace.page_seconds))
            self._wait_for_requests(may_still_run=0)
        finally:
            # After Ctrl-C nothing waits for a slow page: closing the fetcher ends its request.
            threads.shutdown(wait=False)
        return self._judgements

    def _wait_or_give_up(self, url: str, deadline: float) -> str | None:
        """Wait until a page may be requested and return None, or say why it will not be requested."""
        if obstacle := self._obstacle(url, deadline):
            return obstacle
        origin = _origin_of(url)
        start = self._earliest_start(origin)
        if start > deadline:
            return _OUT_OF_TIME
        time.sleep(max(start - time.monotonic(), 0))
        self._last_start[origin] = time.monotonic()
        # An answer that came during the wait may have turned us away.
        self._record_ended_requests()
        return self._left_alone.get(origin)

    def _obstacle(self, url: str, deadline: float) -> str | None:
        """Say why a page may not be requested, or return None if it may."""
        origin = _origin_of(url)
        if not origin or not self._fetcher.may_ask(url):
            return "the host is not one that was given"
        if time.monotonic() > deadline:
            return _OUT_OF_TIME
        if origin in self._left_alone:
            return self._left_alone[origin]
        robots = self._robots_of(origin)
        if robots.unreadable:
            return f"{robots.url} could not be read: {robots.unreadable}"
        if not robots.allows(url, self._fetcher.agent):
            return f"{robots.url} disallows it for {self._fetcher.agent}"
        return None

    def _earliest_start(self, origin: str) -> float:
        """Give the time at which both our own pause and the origin's Crawl-delay are over."""
        start = 0.0
        if self._last_start:
            start = max(self._last_start.values()) + self._pace.pause_seconds
        if origin in self._last_start:
            crawl_delay = self._robots_of(origin).crawl_delay(self._fetcher.agent)
            start = max(start, self._last_start[origin] + crawl_delay)
        return start

    def _wait_for_requests(self, *, may_still_run: int) -> None:
        """Wait until no more than this many requests are running."""
        self._record_ended_requests()
        while len(self._running) > may_still_run:
            wait(self._running, return_when=FIRST_COMPLETED)
            self._record_ended_requests()

    def _record_ended_requests(self) -> None:
        ended = {request for request in self._running if request.done()}
        self._running -= ended
        for request in ended:
            self._record(request.result())

    def _record(self, judgement: Judgement) -> None:
        """Keep a judgement, and leave its origin alone from now on if it turned us away or keeps failing."""
        origin = _origin_of(judgement.url)
        self._judgements[judgement.url] = judgement
        if judgement.outcome is Outcome.TURNED_AWAY:
            self._left_alone[origin] = f"{origin} asked us to come back later"
        elif judgement.outcome is Outcome.NO_ANSWER:
            self._unanswered_in_a_row[origin] += 1
            if self._unanswered_in_a_row[origin] >= MOST_UNANSWERED_IN_A_ROW:
                self._left_alone[origin] = f"{origin} failed {MOST_UNANSWERED_IN_A_ROW} requests in a row"
        else:
            self._unanswered_in_a_row[origin] = 0


def _origin_of(url: str) -> str:
    """Give a URL's origin, or an empty text if it has no valid one."""
    return urls.split(url)[0] or ""
