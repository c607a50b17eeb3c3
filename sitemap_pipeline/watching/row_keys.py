"""Find the rows behind some listed URLs, among the rows of their own files only."""

from collections.abc import Mapping
from contextlib import suppress

import polars as pl

from sitemap_pipeline.errors import Damaged
from sitemap_pipeline.generation.building import source_pages
from sitemap_pipeline.publication.manifest import Chunk, Manifest
from sitemap_pipeline.publication.objects import Objects
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.sources import keys
from sitemap_pipeline.sources.part_store import PartStore


def row_keys(site_store: SiteStore, manifest: Manifest, source: str, chunk_of: Mapping[str, Chunk]) -> dict[str, str]:
    """Give each URL's row key as people write it. A URL whose stored rows are damaged gets none."""
    found: dict[str, str] = {}
    if not chunk_of:
        return found
    with suppress(Damaged):
        of_source = manifest.model_copy(update={"snapshots": {source: manifest.snapshots[source]}})
        (pages,) = source_pages(site_store.site, PartStore(Objects(site_store.store)), of_source)
        for chunk in {chunk.name: chunk for chunk in chunk_of.values()}.values():
            wanted = [url for url, its_chunk in chunk_of.items() if its_chunk.name == chunk.name]
            for window in map(pages.window, pages.numbers_between(chunk.first_key, chunk.last_key)):
                view = window.view(chunk.culture)
                rows = pl.DataFrame({"url": view.base + view.rows["path"], "key": window.keys}).filter(view.listed)
                for url, row_key in rows.filter(pl.col("url").is_in(wanted)).iter_rows():
                    found.setdefault(url, keys.shown(row_key))
    return found
