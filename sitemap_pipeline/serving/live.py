"""Live mode: the steps of a generation, gate included, on a store in memory."""

import asyncio
import logging
import time
from uuid import uuid4

from sitemap_pipeline.errors import SitemapError
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.publication.sweep import sweep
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
        from sitemap_pipeline.generation import building, releasing
        from sitemap_pipeline.generation.run import Run

        home, began = self._home, time.monotonic()
        try:
            run = Run(home, str(uuid4()), policy.settings, home.publications.pointer())
            for source in run.sources:
                run.read(source)
            # From the published boundaries, so that every worker, and the next publication, has the same chunks.
            published = policy.published.manifest if policy.published else None
            building.build(run, layout=building.boundaries(published, policy.settings))
            releasing.validate(run, allow_drop=True).demand_pass()
            if releasing.publish(run) and (publication := home.publications.current()):
                # Each worker knows only when it first built a chunk, and all must give the same index.
                self._catalog = Catalog(home.store, publication, dated=False)
        except SitemapError as error:
            log.warning("The live build failed: %s", error)
        finally:
            home.publications.advance(home.publications.pointer())
            sweep(home.publications, home.site.sources, grace=0)
            # A slow build is kept as long as it took, so that a crawl is not mostly rebuilding.
            ended = time.monotonic()
            self._built_for, self._good_until = policy, ended + max(REUSE_SECONDS, ended - began)
