"""In live mode, requests share one build of the set, and get the last good one while a build fails or hangs."""

import asyncio
import logging
import time
from math import inf

from sitemap_pipeline.config.site import Site
from sitemap_pipeline.errors import SitemapError
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.serving.catalog import Catalog
from sitemap_pipeline.serving.policy import Policy
from sitemap_pipeline.store.memory import MemoryStore

# A build is reused for at least this long.
REUSE_SECONDS = 3.0

# A request waits for a build until this long after the build began. It waits the longer, the worse the answer that
# it would get instead: an earlier build, the publication, or a 503.
PATIENCE_SECONDS = 5.0
PATIENCE_BEFORE_PUBLISHED_SECONDS = 8.0
PATIENCE_BEFORE_NOTHING_SECONDS = 30.0
# robots.txt has a good answer without a build, and a proxy may not wait long for it.
ROBOTS_PATIENCE_SECONDS = 2.0

log = logging.getLogger(__name__)


class LiveBuilds:
    """One site's live builds in one worker. They are the publications of a store in memory."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._in_memory = SiteStore(self._site, MemoryStore())
        self._published_number: int | None = None
        """The number of the publication in the site's real store that these builds came after."""
        self._catalog: Catalog | None = None
        """The last good build."""
        self._built_for: Policy | None = None
        self._good_until = 0.0
        """Until then, and while the policy is still `_built_for`, a request begins no new build."""
        self._usual_seconds = 0.0
        """The time of the fastest good build. A slower one may have waited for a lock."""
        self._building: asyncio.Task[None] | None = None
        self._began = 0.0
        self._problem: str | None = None

    async def catalog(self, policy: Policy) -> Catalog | None:
        """Return the newest good build, or None if there has been none since the site's last publication."""
        return await self._newest(policy, longest_wait=inf)

    async def catalog_for_robots_txt(self, policy: Policy) -> Catalog | None:
        """Do as `catalog` does, but wait only briefly for a build."""
        return await self._newest(policy, longest_wait=ROBOTS_PATIENCE_SECONDS)

    async def _newest(self, policy: Policy, *, longest_wait: float) -> Catalog | None:
        """Begin a build if one is due, and wait for the one that is running."""
        if self._building is None or self._building.done():
            if policy is self._built_for and time.monotonic() < self._good_until:
                return self._catalog
            self._follow_publication(policy)
            self._began = time.monotonic()
            self._building = asyncio.create_task(asyncio.to_thread(self._build, policy))
        seconds = self._began + min(self._patience(policy), longest_wait) - time.monotonic()
        if seconds > 0:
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
        """Make one build, in a thread. One that fails leaves the last good one in place."""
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
