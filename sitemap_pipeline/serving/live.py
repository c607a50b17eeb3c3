"""Live mode: the steps of a generation, gate included, on a store in memory."""

import asyncio
import logging
import time
from uuid import uuid4

from sitemap_pipeline.errors import SitemapError
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.serving.catalog import Catalog
from sitemap_pipeline.serving.policy import Policy
from sitemap_pipeline.store.memory import MemoryStore

REUSE_SECONDS = 3.0

log = logging.getLogger(__name__)


class Live:
    def __init__(self, home: SiteStore) -> None:
        self._home = SiteStore(home.site, MemoryStore())
        self._catalog: Catalog | None = None
        self._built_for: Policy | None = None
        self._good_until = 0.0
        self._building: asyncio.Task[None] | None = None

    async def catalog(self, policy: Policy) -> Catalog | None:
        """After a failed build, the last good one."""
        if self._building is None or self._building.done():
            if policy is self._built_for and time.monotonic() < self._good_until:
                return self._catalog
            self._building = asyncio.create_task(asyncio.to_thread(self._build, policy))
        await asyncio.shield(self._building)
        return self._catalog

    def _build(self, policy: Policy) -> None:
        # Imported only now, so that published mode loads no SQL driver or dataframe library.
        from sitemap_pipeline.generation import building, reading, releasing
        from sitemap_pipeline.generation.run import Run
        from sitemap_pipeline.generation.sweep import sweep

        home, began = self._home, time.monotonic()
        try:
            run = Run(home, str(uuid4()), policy.settings, home.publications.claim(), policy.saved.scope())
            reads = list(filter(None, (reading.read_source(run, source) for source in run.sources)))
            # From the published boundaries, so that every worker, and the next publication, has the same chunks.
            published = policy.published.manifest if policy.published else None
            candidate = building.build_set(run, reads, layout=building.boundaries(published, policy.settings))
            receipt = releasing.check_set(run, candidate, allow_drop=True).demand_pass()
            if releasing.publish_set(run, receipt) and (publication := home.publications.current()):
                # Each worker knows only when it first built a chunk, and all must give the same index.
                self._catalog = Catalog(home.store, publication, dated=False)
        except SitemapError as error:
            log.warning("The live build failed: %s", error)
        finally:
            home.publications.advance(home.publications.pointer())
            sweep(home, grace=0)
            # A slow build is kept as long as it took, so that a crawl is not mostly rebuilding.
            ended = time.monotonic()
            self._built_for, self._good_until = policy, ended + max(REUSE_SECONDS, ended - began)
