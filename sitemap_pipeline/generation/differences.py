"""Which URLs were added, removed and changed between two manifests. Chunks that both have are not read."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from sitemap_pipeline.parallel import in_parallel
from sitemap_pipeline.publication.manifest import Chunk, Manifest
from sitemap_pipeline.publication.pointer import Changes
from sitemap_pipeline.spill import Hashes, among, buckets
from sitemap_pipeline.store import Store
from sitemap_pipeline.validation.summaries import published_entries, published_hashes

KINDS = ("added", "removed", "changed")


@dataclass(frozen=True)
class Difference:
    store: Store
    only_old: list[Chunk]
    only_new: list[Chunk]
    hashes: dict[str, Hashes]
    """The sorted URL hashes of each kind of change."""

    @property
    def counts(self) -> Changes:
        return Changes(**{kind: len(hashes) for kind, hashes in self.hashes.items()})

    def urls(self, kind: str) -> Iterator[pl.Series]:
        wanted = self.hashes[kind]
        for chunk in (self.only_old if kind == "removed" else self.only_new) if len(wanted) else []:
            if among(np.sort(published_hashes(self.store, chunk)["url"].to_numpy()), wanted).any():
                entries = published_entries(self.store, chunk)
                yield entries["loc"].filter(among(entries["url"].to_numpy(), wanted))


def compare(store: Store, old: Manifest, new: Manifest) -> Difference:
    only_old, only_new = _not_in(old, new), _not_in(new, old)
    expected = sum(chunk.urls for chunk in only_old + only_new)
    found: dict[str, list[Hashes]] = {kind: [np.empty(0, np.uint64)] for kind in KINDS}
    with buckets(width=2, expected=expected) as records:
        for side, chunks in enumerate((only_old, only_new)):
            for hashes in in_parallel(lambda chunk: published_hashes(store, chunk), chunks, threads=store.threads):
                # The lowest bit of the text's hash gives way to the side.
                records.add(hashes["url"].to_numpy(), hashes["text"].to_numpy() << 1 | side)
        for bucket in records:
            order = bucket[:, 0].argsort()
            url, text = bucket[:, 0][order], bucket[:, 1][order]
            paired = url[1:] == url[:-1]
            alone = ~(np.append(paired, False) | np.insert(paired, 0, False))[: len(url)]
            found["added"].append(url[alone & (text & 1 == 1)])
            found["removed"].append(url[alone & (text & 1 == 0)])
            found["changed"].append(url[1:][paired & (text[1:] >> 1 != text[:-1] >> 1)])
    return Difference(store, only_old, only_new, {kind: np.concatenate(found[kind]) for kind in KINDS})


def _not_in(ours: Manifest, theirs: Manifest) -> list[Chunk]:
    known = {chunk.digest for chunk in theirs.chunks}
    return [chunk for chunk in ours.chunks if chunk.digest not in known and not chunk.news]
