"""Which URLs were added, removed and changed between two sets. Files that both have are not read."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sitemap_pipeline.publication.manifest import Chunk, Manifest
from sitemap_pipeline.publication.objects import Objects
from sitemap_pipeline.publication.pointer import Changes
from sitemap_pipeline.spill import Hashes, among, buckets
from sitemap_pipeline.store import Store
from sitemap_pipeline.validation.changed_entries import changed_entries, only_in
from sitemap_pipeline.validation.summaries import Summaries, hasher_of, published_entries

KINDS = ("added", "removed", "changed")

Pair = tuple[str, str]
"""A source and a culture."""


@dataclass
class Difference:
    summaries: Summaries
    only_old: list[Chunk]
    only_new: list[Chunk]
    hashes: dict[str, Hashes] = field(default_factory=dict)
    """The sorted URL hashes of each of the `KINDS`, and under "gained" those that the new set has more often."""
    lost: Counter[Pair] = field(default_factory=Counter)
    """How many of each old source and culture's URLs are nowhere in the new set."""
    moved: Counter[Pair] = field(default_factory=Counter)
    """How many are now listed under another source or culture."""

    @property
    def counts(self) -> Changes:
        return Changes(**{kind: len(self.hashes[kind]) for kind in KINDS})

    def urls(self, kind: str, *, source: str | None = None, culture: str | None = None) -> Iterator[pl.Series]:
        """Give the URLs of one kind of change, a file at a time, from all files or from one source's or culture's."""
        for chunk in self.only_old if kind == "removed" else self.only_new:
            is_asked_for = source in (None, chunk.source) and culture in (None, chunk.culture)
            if not is_asked_for or not len(self.hashes[kind]):
                continue
            # A summary shows cheaply that a file has none.
            if self.summaries.has(chunk) and not self.count_in(chunk, kind):
                continue
            if len(found := self.urls_in(chunk, kind)):
                yield found

    def count_in(self, chunk: Chunk, kind: str) -> int:
        return int(among(np.sort(self.summaries.of(chunk)["url"].to_numpy()), self.hashes[kind]).sum())

    def urls_in(self, chunk: Chunk, kind: str) -> pl.Series:
        locs = published_entries(self.summaries.objects.store, chunk)["loc"]
        return locs.filter(among(self.summaries.hasher.of_urls(locs), self.hashes[kind]))


def compare(store: Store, old: Manifest, new: Manifest, *, summaries: Summaries | None = None) -> Difference:
    """Compare two sets. A file that differs is read, unless `summaries` has its summary."""
    summaries = summaries or Summaries(Objects(store), hasher_of(new))
    difference = Difference(summaries, only_in(old.chunks, new.chunks), only_in(new.chunks, old.chunks))
    chunks = difference.only_old + difference.only_new
    pairs = list(dict.fromkeys((chunk.source, chunk.culture) for chunk in chunks))
    found: dict[str, list[Hashes]] = {kind: [np.empty(0, np.uint64)] for kind in (*KINDS, "gained")}
    with buckets(width=3, expected=sum(chunk.urls for chunk in chunks)) as records:
        for chunk, is_new, summary in changed_entries(summaries, difference.only_old, difference.only_new):
            place = np.full(summary.height, 2 * pairs.index((chunk.source, chunk.culture)) + is_new, np.uint64)
            records.add(summary["url"].to_numpy(), summary["text"].to_numpy(), place)
        for bucket in records:
            if len(bucket):
                urls = _ByUrl.of(bucket)
                for kind, hashes in found.items():
                    hashes.append(urls.hashes[urls.are(kind)])
                difference.lost.update(_count(pairs, urls.old_pair[urls.are("removed")]))
                difference.moved.update(_count(pairs, urls.old_pair[urls.are("moved")]))
    difference.hashes = {kind: np.concatenate(hashes) for kind, hashes in found.items()}
    return difference


@dataclass(frozen=True)
class _ByUrl:
    """The changed entries of one bucket, with one element in each array for each URL."""

    hashes: Hashes
    times_old: NDArray[np.int64]
    times_new: NDArray[np.int64]
    has_other_text: NDArray[np.bool_]
    old_pair: NDArray[np.int64]
    """The number of the source and culture that had it, or -1."""
    new_pair: NDArray[np.int64]

    @classmethod
    def of(cls, records: Hashes) -> "_ByUrl":
        """Each record is a URL's hash, its text's hash, and twice its pair's number, plus 1 if it is new."""
        url, text, place = records[records[:, 0].argsort()].T
        starts = np.flatnonzero(np.concatenate([[True], url[1:] != url[:-1]]))
        pair, is_new = np.divmod(place.astype(np.int64), 2)
        return cls(
            hashes=url[starts],
            times_old=np.add.reduceat(1 - is_new, starts),
            times_new=np.add.reduceat(is_new, starts),
            has_other_text=np.minimum.reduceat(text, starts) != np.maximum.reduceat(text, starts),
            old_pair=np.maximum.reduceat(np.where(is_new, -1, pair), starts),
            new_pair=np.maximum.reduceat(np.where(is_new, pair, -1), starts),
        )

    def are(self, kind: str) -> NDArray[np.bool_]:
        stayed = (self.times_old > 0) & (self.times_new > 0)
        kinds: dict[str, NDArray[np.bool_]] = {
            "added": self.times_old == 0,
            "removed": self.times_new == 0,
            "changed": stayed & self.has_other_text,
            "moved": stayed & (self.old_pair != self.new_pair),
            "gained": self.times_new > self.times_old,
        }
        return kinds[kind]


def _count(pairs: list[Pair], numbers: NDArray[np.int64]) -> dict[Pair, int]:
    return dict(zip(pairs, np.bincount(numbers, minlength=len(pairs)).tolist(), strict=True))
