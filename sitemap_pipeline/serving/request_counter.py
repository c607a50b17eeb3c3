"""This module counts one worker's requests, in the files that prometheus-client shares among processes."""

import asyncio
from collections import defaultdict
from itertools import product

from prometheus_client import Counter

from sitemap_pipeline.serving.crawlers import FAMILIES, crawler_of

FLUSH_SECONDS = 0.05
_USUAL_STATUSES = (200, 304, 404, 410, 503)


class RequestCounter:
    """This tallies requests in a dict, and adds them to the metric `sitemap_requests_total` FLUSH_SECONDS later.

    Adding each one by itself would take a lock and write to a file, which is a large part of what a 304 costs.
    """

    def __init__(self) -> None:
        self._metric = Counter(
            "sitemap_requests", "Requests that the public app answered.", ["crawler", "status"], registry=None
        )
        self._pending: defaultdict[tuple[bytes, int], int] = defaultdict(int)
        """The requests that are not yet in the metric, by user agent and status."""
        # Prometheus sees no increase in a series that first appears at 1, and would miss a crawler's first visit.
        # Naming a series makes it appear at 0.
        for family, status in product(FAMILIES, _USUAL_STATUSES):
            self._metric.labels(family, status)

    def count(self, user_agent: bytes, status: int) -> None:
        """Count one request. Call this on the worker's event loop."""
        if not self._pending:
            asyncio.get_running_loop().call_later(FLUSH_SECONDS, self._flush)
        self._pending[user_agent, status] += 1

    def _flush(self) -> None:
        pending, self._pending = self._pending, defaultdict(int)
        for (user_agent, status), requests in pending.items():
            self._metric.labels(crawler_of(user_agent), status).inc(requests)
