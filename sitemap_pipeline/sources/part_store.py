"""Frames of pages in the store, as Parquet."""

import io

import polars as pl

from sitemap_pipeline.bounded_cache import BoundedCache
from sitemap_pipeline.publication.objects import Objects
from sitemap_pipeline.sources.sorting import size_of

CACHED_BYTES = 160 << 20


class PartStore:
    """Saves and loads frames. A build goes over a part up to three times, so the first ones also stay in memory."""

    def __init__(self, objects: Objects) -> None:
        self.objects = objects
        self._cache = BoundedCache[pl.DataFrame](CACHED_BYTES)

    def save(self, pages: pl.DataFrame) -> str:
        """Store a frame and return its object key. The same pages give the same key."""
        pages, data = pages.rechunk(), io.BytesIO()
        pages.write_parquet(data, compression="lz4", statistics=False)
        object_key = self.objects.save("parts", data.getvalue())
        if self.objects.was_written(object_key):
            self._cache.offer(object_key, pages, size_of(pages))
        return object_key

    def load(self, object_key: str) -> pl.DataFrame:
        pages = self._cache.get(object_key)
        if pages is None:
            pages = pl.read_parquet(self.objects.load(object_key)).rechunk()
            self._cache.offer(object_key, pages, size_of(pages))
        return pages.clone()

    def free_memory(self) -> None:
        self._cache.clear()
