"""A snapshot's pages in the store, as Parquet parts."""

import io

import polars as pl

from sitemap_pipeline.publication.records import load, save
from sitemap_pipeline.publication.work import Part
from sitemap_pipeline.sources.sorting import size_of
from sitemap_pipeline.store import Store

KEPT_BYTES = 160 << 20


class Parts:
    """A build goes over every part three times, so the first ones that were saved also stay in memory."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._kept: dict[str, pl.DataFrame] = {}
        self._sizes: list[int] = []

    def save(self, label: int, pages: pl.DataFrame) -> Part:
        pages, data = pages.rechunk(), io.BytesIO()
        pages.write_parquet(data, compression="lz4", statistics=False)
        key = save(self.store, "parts", label, data.getvalue())
        self._sizes.append(size_of(pages))
        if sum(self._sizes) <= KEPT_BYTES:
            self._kept[key] = pages
        return Part(key=key, first_key=pages["key"][0], last_key=pages["key"][-1], rows=pages.height)

    def load(self, part: Part) -> pl.DataFrame:
        kept = self._kept.get(part.key)
        return pl.read_parquet(load(self.store, part.key)) if kept is None else kept.clone()

    def forget(self) -> None:
        self._kept.clear()
