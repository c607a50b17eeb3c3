"""Frames of pages in the store, as Parquet."""

import io

import polars as pl

from sitemap_pipeline.publication.objects import Objects
from sitemap_pipeline.sources.sorting import size_of

KEPT_BYTES = 160 << 20


class Parts:
    """Saves and loads frames. A build goes over a part up to three times, so the first ones also stay in memory."""

    def __init__(self, objects: Objects) -> None:
        self.objects = objects
        self._kept: dict[str, pl.DataFrame] = {}
        self._kept_bytes = 0

    def save(self, pages: pl.DataFrame) -> str:
        """Store a frame and return its object key. The same pages give the same key."""
        pages, data = pages.rechunk(), io.BytesIO()
        pages.write_parquet(data, compression="lz4", statistics=False)
        key = self.objects.save("parts", data.getvalue())
        if self.objects.was_written(key):
            self._keep(key, pages)
        return key

    def load(self, key: str) -> pl.DataFrame:
        pages = self._kept.get(key)
        if pages is None:
            pages = pl.read_parquet(self.objects.load(key)).rechunk()
            self._keep(key, pages)
        return pages.clone()

    def forget(self) -> None:
        """Free the memory, once a build is done."""
        self._kept.clear()
        self._kept_bytes = 0

    def _keep(self, key: str, pages: pl.DataFrame) -> None:
        if self._kept_bytes + size_of(pages) <= KEPT_BYTES:
            self._kept_bytes += size_of(pages)
            self._kept[key] = pages
