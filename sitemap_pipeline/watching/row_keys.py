"""This module finds the source's row behind a listed URL, so that a report can say which row to mend.

A sitemap file holds no row keys. So the stored rows in its range of keys are made into URLs again, and matched.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

import polars as pl

from sitemap_pipeline.chunks.source_pages import SourcePages
from sitemap_pipeline.errors import Damaged
from sitemap_pipeline.generation.building import source_pages
from sitemap_pipeline.publication.manifest import Chunk, Manifest
from sitemap_pipeline.publication.objects import Objects
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.sources import keys
from sitemap_pipeline.sources.part_store import PartStore


def find_row_keys(
    site_store: SiteStore, manifest: Manifest, source: str, chunk_by_url: Mapping[str, Chunk]
) -> dict[str, str]:
    """Give each URL's row key as people write it. If the stored rows are damaged, some URLs get none."""
    if not chunk_by_url:
        return {}
    row_key_by_url: dict[str, str] = {}
    chunks = {chunk.name: chunk for chunk in chunk_by_url.values()}
    only_this_source = manifest.model_copy(update={"snapshots": {source: manifest.snapshots[source]}})
    with suppress(Damaged):
        (pages,) = source_pages(site_store.site, PartStore(Objects(site_store.store)), only_this_source)
        for chunk in chunks.values():
            wanted_urls = [url for url, its_chunk in chunk_by_url.items() if its_chunk.name == chunk.name]
            for url, row_key in _urls_with_row_keys(pages, chunk, wanted_urls):
                row_key_by_url.setdefault(url, keys.shown(row_key))
    return row_key_by_url


def _urls_with_row_keys(pages: SourcePages, chunk: Chunk, wanted_urls: Collection[str]) -> Iterator[tuple[str, str]]:
    """Look for some of a chunk's URLs in each window, or batch of rows, that its range of keys touches."""
    for number in pages.numbers_between(chunk.first_key, chunk.last_key):
        window = pages.window(number)
        view = window.view(chunk.culture)
        rows = pl.DataFrame({"url": view.base + view.rows["path"], "row_key": window.keys}).filter(view.listed)
        yield from rows.filter(pl.col("url").is_in(wanted_urls)).iter_rows()
