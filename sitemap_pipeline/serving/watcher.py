"""A site's settings and pointer as last read. Requests share each read, and a failed one changes nothing."""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from sitemap_pipeline.config.loading import parse_settings
from sitemap_pipeline.errors import ConfigError, SitemapError, StoreError
from sitemap_pipeline.publication.pointer import LogEntry
from sitemap_pipeline.publication.saved_settings import Saved
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.serving.catalog import Catalog
from sitemap_pipeline.serving.last_read import LastRead, LastReadFile
from sitemap_pipeline.serving.policy import Policy

FRESH_SECONDS = 1.0
PATIENCE_SECONDS = 3.0
SHORTEST_GAP = 0.05

log = logging.getLogger(__name__)


class Watcher:
    """Keeps one site's policy up to date with its store."""

    def __init__(self, site_store: SiteStore) -> None:
        self.site_store = SiteStore(site_store.site, site_store.store.impatient(), clock=site_store.clock)
        self._last_read = LastReadFile(site_store)
        self.remembered = self._remembered_policy()
        """What an earlier process last read. It decides robots.txt until this one finds something in the store."""
        self.policy = self.remembered or Policy(site_store.site, site_store.site.settings, Saved(), None)
        self.has_read = False
        """Until the store has been read, the policy is good for robots.txt only."""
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
        reading = self._reading
        if (patience := self._began + PATIENCE_SECONDS - time.monotonic()) > 0:
            await asyncio.wait([reading], timeout=patience)
        return reading.done() and self.problem is None

    async def look_again(self) -> bool:
        """Read the pointer as it is now: another worker may have served a newer index. False if that failed."""
        if self._reading and not self._reading.done():
            await self.refresh()
        return await self.refresh()

    async def _read_soon(self) -> None:
        await asyncio.sleep(self._ended + SHORTEST_GAP - time.monotonic())
        try:
            self.policy = await asyncio.get_running_loop().run_in_executor(self._thread, self._read)
            self.has_read = True
            self.problem = None
            if _holds_anything(self.policy):
                self.remembered = None
        except SitemapError as error:
            if self.problem != str(error):
                log.warning("%s", error)
            self.problem = str(error)
        finally:
            self._ended = time.monotonic()

    def _read(self) -> Policy:
        known = self.policy if self.has_read else None
        entry = self.site_store.publications.pointer().current
        settings, saved = self.site_store.settings.read()
        if known and _holds_anything(known) and entry is None and saved.version == 0:
            raise StoreError(f"The store {self.site_store.store} has become empty; serving what was last read from it.")
        catalog = self._catalog_of(entry, known.published if known else None)
        if known and known.saved == saved and known.published is catalog:
            return known
        policy = Policy(self.site_store.site, settings, saved, catalog)
        if _holds_anything(policy):
            self._last_read.write(LastRead.of(saved, catalog.publication if catalog else None))
        return policy

    def _catalog_of(self, entry: LogEntry | None, known: Catalog | None) -> Catalog | None:
        if entry is None:
            return None
        if known and known.publication.entry == entry:
            if time.time() < known.outdated_at:
                return known
            return Catalog(self.site_store.store, known.publication)
        # A damaged manifest must not stop the switches from working, or robots.txt from being served.
        publication = self.site_store.publications.readable(entry)
        return Catalog(self.site_store.store, publication) if publication else known

    def _remembered_policy(self) -> Policy | None:
        site, last_read = self.site_store.site, self._last_read.read()
        if last_read is None:
            return None
        publication = last_read.publication
        catalog = Catalog(self.site_store.store, publication) if publication else None
        with suppress(ConfigError):
            return Policy(site, parse_settings(site, last_read.saved.values), last_read.saved, catalog)
        return None


def _holds_anything(policy: Policy) -> bool:
    """A folder that is not mounted reads as an empty store, so emptiness is never trusted over what was there."""
    return policy.published is not None or policy.saved.version > 0
