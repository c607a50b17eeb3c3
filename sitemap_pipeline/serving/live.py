"""Live mode: requests share one build of the set, and get the last good one while a build fails or hangs."""

import asyncio
import logging
import time
from math import inf

from sitemap_pipeline.errors import SitemapError
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.serving.catalog import Catalog
from sitemap_pipeline.serving.policy import Policy
from sitemap_pipeline.store.memory import MemoryStore

REUSE_SECONDS = 3.0

# How long after a build began a request still waits for it, by what it would get instead.
PATIENCE_SECONDS = 5.0
PATIENCE_BEFORE_PUBLISHED_SECONDS = 8.0
PATIENCE_BEFORE_NOTHING_SECONDS = 30.0

log = logging.getLogger(__name__)


class Live:
    """One site's live builds in one worker. They are the publications of a store in memory."""

    def __init__(self, site_store: SiteStore) -> None:
        self._site = site_store.site
        self._in_memory = SiteStore(self._site, MemoryStore())
        self._published_number: int | None = None
        self._catalog: Catalog | None = None
        self._built_for: Policy | None = None
        self._good_until = 0.0
        self._usual_seconds = 0.0
        """The time of the fastest good build. A slower one may have waited for a lock."""
        self._building: asyncio.Task[None] | None = None
        self._began = 0.0
        self._problem: str | None = None

    async def catalog(self, policy: Policy) -> Catalog | None:
        """The newest good build. It is None if there has been none since the site's last publication."""
        if self._building is None or self._building.done():
            if policy is self._built_for and time.monotonic() < self._good_until:
                return self._catalog
            self._follow_publication(policy)
            self._began = time.monotonic()
            self._building = asyncio.create_task(asyncio.to_thread(self._build, policy))
        if (seconds := self._began + self._patience(policy) - time.monotonic()) > 0:
            await asyncio.wait([self._building], timeout=seconds)
        return self._catalog if self._published_number == _published_number(policy) else None

    def _follow_publication(self, policy: Policy) -> None:
        """Start afresh after a run or a restore, which is newer than our builds and may have accepted a loss."""
        if self._published_number != _published_number(policy):
            self._published_number = _published_number(policy)
            self._in_memory = SiteStore(self._site, MemoryStore())
            self._catalog = None

    def _patience(self, policy: Policy) -> float:
        if self._catalog:
            return max(PATIENCE_SECONDS, 2 * self._usual_seconds)
        return PATIENCE_BEFORE_PUBLISHED_SECONDS if policy.published else PATIENCE_BEFORE_NOTHING_SECONDS

    def _build(self, policy: Policy) -> None:
        # Imported only now, so that published mode loads no SQL driver or dataframe library.
        from sitemap_pipeline.serving.live_build import build_live

        began = time.monotonic()
        try:
            if publication := build_live(self._in_memory, policy):
                # Each worker knows only when it first built a chunk, and all must give the same index.
                self._catalog = Catalog(self._in_memory.store, publication, dated=False)
            self._usual_seconds = min(self._usual_seconds or inf, time.monotonic() - began)
            self._problem = None
        except SitemapError as error:
            if self._problem != str(error):
                log.warning("The live build failed, so crawlers get the last good set, if there is one. %s", error)
            self._problem = str(error)
        finally:
            # A build is kept as long as a good one takes, so that a crawl is not mostly rebuilding.
            self._good_until = time.monotonic() + max(REUSE_SECONDS, self._usual_seconds)
            self._built_for = policy


def _published_number(policy: Policy) -> int | None:
    return policy.published.publication.entry.number if policy.published else None
