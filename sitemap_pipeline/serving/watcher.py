"""A site's settings and pointer as last read. Requests share each read, and a failed one changes nothing."""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor

from sitemap_pipeline.errors import SitemapError, StoreError
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.serving.catalog import Catalog
from sitemap_pipeline.serving.policy import Policy

FRESH_SECONDS = 1.0
PATIENCE_SECONDS = 3.0
SHORTEST_GAP = 0.05

log = logging.getLogger(__name__)


class Watcher:
    def __init__(self, home: SiteStore) -> None:
        self.home = home
        self.policy: Policy | None = None
        self.problem: str | None = None
        self._began = self._ended = -FRESH_SECONDS
        self._reading: asyncio.Task[None] | None = None
        # A thread of its own, so that slow chunk reads never hold up a change of settings.
        self._thread = ThreadPoolExecutor(1)

    @property
    def fresh_until(self) -> float:
        return self._ended + FRESH_SECONDS

    async def refresh(self) -> bool:
        """Wait for a read, unless the store is so slow that the last known state is the better answer."""
        if self._reading is None or self._reading.done():
            self._reading = asyncio.create_task(self._read_soon())
            self._began = time.monotonic()
        if (patience := self._began + PATIENCE_SECONDS - time.monotonic()) > 0:
            await asyncio.wait([self._reading], timeout=patience)
        return self._reading.done() and self.problem is None

    async def look_again(self) -> bool:
        """Read the pointer as it is now: another worker may have served a newer index. False if that failed."""
        if self._reading and not self._reading.done():
            await self.refresh()
        return await self.refresh()

    async def _read_soon(self) -> None:
        await asyncio.sleep(self._ended + SHORTEST_GAP - time.monotonic())
        try:
            self.policy = await asyncio.get_running_loop().run_in_executor(self._thread, self._read)
            self.problem = None
        except SitemapError as error:
            if self.problem != str(error):
                log.warning("%s", error)
            self.problem = str(error)
        finally:
            self._ended = time.monotonic()

    def _read(self) -> Policy:
        home, known = self.home, self.policy
        entry, (settings, saved) = home.publications.pointer().current, home.settings.read()
        catalog = known.published if known else None
        if known and (catalog or known.saved.version) and not entry and not saved.version:
            raise StoreError(f"The store {home.store} has become empty; serving what was last read from it.")
        if entry != (catalog and catalog.publication.entry) or (catalog and catalog.outdated_at <= time.time()):
            # A damaged manifest must not stop the switches from working, or robots.txt from being served.
            publication = home.publications.readable(entry)
            catalog = Catalog(home.store, publication) if publication else catalog if entry else None
        if known and known.saved == saved and known.published is catalog:
            return known
        return Policy(home.site, settings, saved, catalog)
