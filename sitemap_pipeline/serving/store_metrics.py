"""This module gives the gauges about each site's publication. A scrape reads them from the store, not from a worker."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from typing import NamedTuple

from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from sitemap_pipeline.errors import SitemapError
from sitemap_pipeline.publication.pointer import Pointer
from sitemap_pipeline.publication.site_store import SiteStore

# A scrape waits this long for the stores. Prometheus gives up after 10 seconds, and would then get no metric at all,
# not even the one that says that the store is down.
PATIENCE_SECONDS = 3.0

GAUGES = {
    "sitemap_store_up": "1 if the store was read for this scrape. At 0, the other gauges are as last read.",
    "sitemap_publication_number": "The number of the current publication.",
    "sitemap_publication_timestamp_seconds": "When the current publication was made.",
    "sitemap_checked_timestamp_seconds": "When the source that has waited longest was last read successfully.",
    "sitemap_interval_seconds": "The setting interval_minutes, in seconds.",
    "sitemap_urls": "The URLs in the current publication.",
}


class _Value(NamedTuple):
    """This is the value of one of the GAUGES, with its labels other than `site`."""

    gauge: str
    value: float
    labels: dict[str, str] = {}


class StoreMetrics(Collector):
    """This collector gives the gauges of some sites. Those of a site that has a name carry it as the label `site`."""

    def __init__(self, site_stores: Sequence[SiteStore]) -> None:
        self._readers = [_SiteReader(site_store) for site_store in site_stores]

    def collect(self) -> list[Metric]:
        metrics = {name: Metric(name, description, "gauge") for name, description in GAUGES.items()}
        reads = [reader.start_read() for reader in self._readers]
        wait(reads, timeout=PATIENCE_SECONDS)
        for reader, read in zip(self._readers, reads, strict=True):
            is_up = read.done() and read.result()
            site_label = {"site": reader.site_name} if reader.site_name else {}
            for gauge, value, labels in [_Value("sitemap_store_up", int(is_up)), *reader.last_values]:
                metrics[gauge].add_sample(gauge, site_label | labels, value)
        return list(metrics.values())


class _SiteReader:
    """This reads one site's gauges from its store. Scrapes that overlap share a read, so hung reads never pile up."""

    def __init__(self, site_store: SiteStore) -> None:
        self.site_name = site_store.site.name
        self.last_values: list[_Value] = []
        """What the last read that succeeded found."""
        self._site_store = SiteStore(site_store.site, site_store.store.impatient())
        self._had_publication = False
        self._latest_read: Future[bool] | None = None
        self._lock = threading.Lock()

    def start_read(self) -> Future[bool]:
        """Start a read unless one is running, and give that read. Its result tells whether it succeeded."""
        with self._lock:
            if self._latest_read is None or self._latest_read.done():
                self._latest_read = Future()
                # An executor's thread would keep the process from ending while the store hangs. A daemon does not.
                threading.Thread(target=self._run, args=[self._latest_read], daemon=True).start()
            return self._latest_read

    def _run(self, read: Future[bool]) -> None:
        has_succeeded = False
        try:
            has_succeeded = self._update_values()
        finally:
            read.set_result(has_succeeded)

    def _update_values(self) -> bool:
        """Read `last_values` anew. If the store fails, keep them and return False."""
        try:
            pointer = self._site_store.publications.pointer()
            settings = self._site_store.settings.current()
        except SitemapError:
            return False
        if self._had_publication and pointer.current is None:
            # A folder that is no longer mounted reads as an empty store.
            return False
        interval = _Value("sitemap_interval_seconds", 60 * settings.interval_minutes)
        self.last_values = [interval, *_publication_values(pointer)]
        self._had_publication = pointer.current is not None
        return True


def _publication_values(pointer: Pointer) -> Iterator[_Value]:
    """Give the gauges of the current publication, if there is one."""
    entry = pointer.current
    if entry is None:
        return
    yield _Value("sitemap_publication_number", entry.number)
    yield _Value("sitemap_publication_timestamp_seconds", entry.published_at)
    # One source that is refreshed often must not hide that another has stopped.
    read_at = [pointer.read_at.get(source, pointer.checked_at) for source, cultures in entry.counts.items() if cultures]
    yield _Value("sitemap_checked_timestamp_seconds", min(read_at, default=pointer.checked_at))
    for source, by_culture in entry.counts.items():
        for culture, urls in by_culture.items():
            yield _Value("sitemap_urls", urls, {"source": source, "culture": culture})
