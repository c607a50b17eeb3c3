"""The metrics about each site's publication. Each scrape reads them from the store, at no cost to requests."""

import threading
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from sitemap_pipeline.errors import SitemapError
from sitemap_pipeline.publication.pointer import Pointer
from sitemap_pipeline.publication.site_store import SiteStore

# Prometheus gives a scrape 10 seconds, and one that fails would hide that it is the store which is down.
PATIENCE_SECONDS = 3.0

GAUGES = {
    "sitemap_store_up": "1 if the store was read for this scrape. At 0, the other gauges are as last read.",
    "sitemap_publication_number": "The number of the current publication.",
    "sitemap_publication_timestamp_seconds": "When the current publication was made.",
    "sitemap_checked_timestamp_seconds": "Since when every source has been read by a run that succeeded.",
    "sitemap_interval_seconds": "The setting interval_minutes, in seconds.",
    "sitemap_urls": "The URLs in the current publication.",
}


class _Value(NamedTuple):
    gauge: str
    value: float
    labels: dict[str, str] = {}


class StoreMetrics(Collector):
    """Collects the gauges of some sites. Those of a site that has a name carry it as the label `site`."""

    def __init__(self, site_stores: Sequence[SiteStore]) -> None:
        self._readers = [_Reader(site_store) for site_store in site_stores]
        self._one_scrape_at_a_time = threading.Lock()

    def collect(self) -> list[Metric]:
        metrics = {name: Metric(name, description, "gauge") for name, description in GAUGES.items()}
        deadline = time.monotonic() + PATIENCE_SECONDS
        with self._one_scrape_at_a_time:
            for reader in self._readers:
                reader.begin()
            for reader in self._readers:
                site_label = {"site": reader.site_name} if reader.site_name else {}
                for gauge, value, labels in reader.values(deadline):
                    metrics[gauge].add_sample(gauge, site_label | labels, value)
        return list(metrics.values())


class _Reader:
    """Reads one site's store, one read at a time, on a thread that a hung store cannot keep the process alive with."""

    def __init__(self, site_store: SiteStore) -> None:
        self.site_name = site_store.site.name
        self._site_store = SiteStore(site_store.site, site_store.store.impatient())
        self._thread = threading.Thread()
        self._is_up = False
        self._had_publication = False
        self._last_values: list[_Value] = []

    def begin(self) -> None:
        if not self._thread.is_alive():
            self._is_up = False
            self._thread = threading.Thread(target=self._read, daemon=True)
            self._thread.start()

    def values(self, deadline: float) -> list[_Value]:
        self._thread.join(deadline - time.monotonic())
        return [_Value("sitemap_store_up", int(self._is_up)), *self._last_values]

    def _read(self) -> None:
        try:
            pointer = self._site_store.publications.pointer()
            settings = self._site_store.settings.current()
        except SitemapError:
            return
        if self._had_publication and pointer.current is None:
            # A folder that is no longer mounted reads as an empty store.
            return
        self._last_values = [_Value("sitemap_interval_seconds", 60 * settings.interval_minutes), *_published(pointer)]
        self._had_publication = pointer.current is not None
        self._is_up = True


def _published(pointer: Pointer) -> Iterator[_Value]:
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
