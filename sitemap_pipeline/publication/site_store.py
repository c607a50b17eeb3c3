"""A site together with its store: what every command, job and server starts from."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from sitemap_pipeline.config.loading import load_site
from sitemap_pipeline.config.site import Site
from sitemap_pipeline.errors import ConfigError
from sitemap_pipeline.protocol import limits, robots
from sitemap_pipeline.protocol.cultures import hreflang_codes
from sitemap_pipeline.publication.lock import RunLock
from sitemap_pipeline.publication.pointer_cell import PointerCell
from sitemap_pipeline.publication.publications import Publications
from sitemap_pipeline.publication.saved_settings import SavedSettings
from sitemap_pipeline.publication.work import Work
from sitemap_pipeline.store import Store, open_store


class SiteStore:
    def __init__(self, site: Site, store: Store, *, clock: Callable[[], float] = time.time) -> None:
        self.site = site
        self.store = store
        self.clock = clock
        pointer_cell = PointerCell(site, store)
        self.settings = SavedSettings(site, store, pointer_cell)
        self.publications = Publications(store, pointer_cell, self.settings, clock)
        self.lock = RunLock(store, clock=clock)
        self.work = Work(store)


def open_site(file: Path) -> SiteStore:
    """Read and check a site file. The store is not touched yet."""
    site = load_site(file)
    hreflang_codes(site)
    if len(robots.text(site.robots, sitemaps=site.robots.extra_sitemaps).encode()) > limits.ROBOTS_BYTES - 10_000:
        raise ConfigError(f"{site.where('robots')}: robots.txt would be over 500 KiB, and crawlers read no further.")
    return SiteStore(site, open_store(site))


def open_sites(files: Sequence[Path]) -> list[SiteStore]:
    sites = [open_site(file) for file in files]
    names = [each.site.identifier for each in sites]
    for each, name in zip(sites, names, strict=True):
        if names.count(name) > 1:
            raise ConfigError(f"{each.site.where('name')}: sites that run together each need a different name.")
    return sites
