"""Which URLs were added, removed and changed between two manifests. Chunks that both have are not read."""

from collections import Counter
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

Pair = tuple[str, str]
"""A source and a culture."""


@dataclass(frozen=True)
class Difference:
    store: Store
    only_old: list[Chunk]
    only_new: list[Chunk]
    hashes: dict[str, Hashes]
    """The sorted URL hashes of each kind of change."""
    lost: Counter[Pair]
    """How many of each old source and culture's URLs are nowhere in the new set."""
    moved: Counter[Pair]
    """How many are now listed under another source or culture."""

    @property
    def counts(self) -> Changes:
        return Changes(**{kind: len(hashes) for kind, hashes in self.hashes.items()})

    def urls(self, kind: str, *, source: str | None = None, culture: str | None = None) -> Iterator[pl.Series]:
        """Give the URLs of one kind of change, a file at a time, from all files or from one source's or culture's."""
        wanted = self.hashes[kind]
        for chunk in self.only_old if kind == "removed" else self.only_new:
            if not len(wanted) or source not in (None, chunk.source) or culture not in (None, chunk.culture):
                continue
            if among(np.sort(published_hashes(self.store, chunk)["url"].to_numpy()), wanted).any():
                entries = published_entries(self.store, chunk)
                yield entries["loc"].filter(among(entries["url"].to_numpy(), wanted))


def compare(store: Store, old: Manifest, new: Manifest) -> Difference:
    only_old, only_new = _not_in(old, new), _not_in(new, old)
    pairs = list(dict.fromkeys((chunk.source, chunk.culture) for chunk in only_old + only_new))
    found: dict[str, list[Hashes]] = {kind: [np.empty(0, np.uint64)] for kind in KINDS}
    lost: Counter[Pair] = Counter()
    moved: Counter[Pair] = Counter()
    with buckets(width=3, expected=sum(chunk.urls for chunk in only_old + only_new)) as records:
        for side, chunks in enumerate((only_old, only_new)):
            summaries = in_parallel(lambda chunk: published_hashes(store, chunk), chunks, threads=store.threads)
            for chunk, hashes in zip(chunks, summaries, strict=True):
                place = np.full(hashes.height, pairs.index((chunk.source, chunk.culture)) << 1 | side, np.uint64)
                records.add(hashes["url"].to_numpy(), hashes["text"].to_numpy(), place)
        for bucket in records:
            url, text, place = bucket[bucket[:, 0].argsort(kind="stable")].T
            paired = url[1:] == url[:-1]
            alone = ~(np.append(paired, False) | np.insert(paired, 0, False))[: len(url)]
            found["added"].append(url[alone & (place & 1 == 1)])
            found["removed"].append(url[alone & (place & 1 == 0)])
            found["changed"].append(url[1:][paired & (text[1:] != text[:-1])])
            pair = (place >> 1).astype(np.int64)
            for counter, some in (
                (lost, pair[alone & (place & 1 == 0)]),
                (moved, pair[:-1][paired & (pair[1:] != pair[:-1])]),
            ):
                counter.update(dict(zip(pairs, np.bincount(some).tolist(), strict=False)))
    return Difference(store, only_old, only_new, {kind: np.concatenate(found[kind]) for kind in KINDS}, lost, moved)


def _not_in(ours: Manifest, theirs: Manifest) -> list[Chunk]:
    known = {(chunk.source, chunk.culture, chunk.digest) for chunk in theirs.chunks}
    return [c for c in ours.chunks if (c.source, c.culture, c.digest) not in known and not c.news]
