"""A watcher reads a site's pointer and settings for the app. Requests share each read; a failed one changes nothing."""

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

# What was read is used for this long before the store is read again.
FRESH_SECONDS = 1.0
# A request waits for a read until this long after the read began.
PATIENCE_SECONDS = 3.0
# Two reads are at least this far apart, however many requests ask for files that do not exist.
SHORTEST_GAP_SECONDS = 0.05

log = logging.getLogger(__name__)


class Watcher:
    """Keeps one site's `policy` up to date with its store. The app calls `refresh` once `fresh_until` has passed."""

    def __init__(self, site_store: SiteStore) -> None:
        self.site_store = SiteStore(site_store.site, site_store.store.impatient(), clock=site_store.clock)
        self._last_read = LastReadFile(site_store)
        self.remembered_policy = self._policy_of_last_read()
        """What an earlier process last read. It decides robots.txt until this one finds something in the store."""
        self.policy = self.remembered_policy or Policy(site_store.site, site_store.site.settings, Saved(), None)
        self.has_read = False
        """Until the store has been read, the policy is good for robots.txt only."""
        self._problem: str | None = None
        """Why the last read failed. It is None after one that succeeded."""
        self._read_began = self._read_ended = -FRESH_SECONDS
        self._reading: asyncio.Task[None] | None = None
        # A thread of its own, so that slow chunk reads never hold up a change of settings.
        self._thread = ThreadPoolExecutor(1)

    @property
    def fresh_until(self) -> float:
        return self._read_ended + FRESH_SECONDS

    async def refresh(self) -> bool:
        """Join the read that is running, or begin one. Return whether it succeeded while it was worth waiting for."""
        if self._reading is None or self._reading.done():
            self._reading = asyncio.create_task(self._read_soon())
            self._read_began = time.monotonic()
        reading = self._reading
        if (patience := self._read_began + PATIENCE_SECONDS - time.monotonic()) > 0:
            await asyncio.wait([reading], timeout=patience)
        return reading.done() and self._problem is None

    async def read_from_now(self) -> bool:
        """Do as `refresh` does, with a read that begins after this call. An earlier one may have missed a change."""
        if self._reading and not self._reading.done():
            await self.refresh()
        return await self.refresh()

    async def _read_soon(self) -> None:
        await asyncio.sleep(self._read_ended + SHORTEST_GAP_SECONDS - time.monotonic())
        try:
            self.policy = await asyncio.get_running_loop().run_in_executor(self._thread, self._read)
            self.has_read = True
            self._problem = None
            if _holds_anything(self.policy):
                self.remembered_policy = None
        except SitemapError as error:
            if self._problem != str(error):
                log.warning("%s", error)
            self._problem = str(error)
        finally:
            self._read_ended = time.monotonic()

    def _read(self) -> Policy:
        """Read the store, and return its policy. That is the same object as before if nothing has changed."""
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
        """Return the catalog of a publication. `known` is the one that is served now, and is reused if it can be."""
        if entry is None:
            return None
        if known and known.publication.entry == entry:
            if time.time() < known.outdated_at:
                return known
            return Catalog(self.site_store.store, known.publication)
        # A damaged manifest must not stop the switches from working, or robots.txt from being served.
        publication = self.site_store.publications.readable(entry)
        return Catalog(self.site_store.store, publication) if publication else known

    def _policy_of_last_read(self) -> Policy | None:
        site, last_read = self.site_store.site, self._last_read.read()
        if last_read is None:
            return None
        publication = last_read.publication
        catalog = Catalog(self.site_store.store, publication) if publication else None
        with suppress(ConfigError):
            return Policy(site, parse_settings(site, last_read.saved.values), last_read.saved, catalog)
        return None


def _holds_anything(policy: Policy) -> bool:
    """Tell whether a policy came from a store with a publication or saved settings.

    A folder that is not mounted reads as an empty store, so emptiness is never trusted over what was there.
    """
    return policy.published is not None or policy.saved.version > 0
