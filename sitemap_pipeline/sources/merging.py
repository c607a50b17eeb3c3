"""Merge a read into its parent snapshot. Only the key ranges that the read touches are normalised and written again.

A full read and a cursor read take the same path, and differ only in what they replace:

- a full read replaces each range whose checksum differs, so it also finds deletions;
- a cursor read replaces the keys that it returned, and keeps the other pages of their ranges.

The pages of the touched ranges are sorted, cut into parts and finished. The parent's other parts are kept as they are.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from sitemap_pipeline.config.source import Source
from sitemap_pipeline.parallel import in_parallel
from sitemap_pipeline.protocol.url_hashes import hash_signature
from sitemap_pipeline.sources import change_dates
from sitemap_pipeline.sources.changed_rows import WaitingRows, row_hashes
from sitemap_pipeline.sources.finishing import Finisher, unfinished, without_empty_columns
from sitemap_pipeline.sources.frames import column_name
from sitemap_pipeline.sources.pages import Normaliser
from sitemap_pipeline.sources.part_cutting import cut_into_parts
from sitemap_pipeline.sources.snapshot import Part, Snapshot, range_numbers
from sitemap_pipeline.sources.sorting import sorted_by_key, stack
from sitemap_pipeline.sources.tree import HIDING_PAGES, HiddenBranches, hiding_pages
from sitemap_pipeline.sources.unique_keys import plain_key
from sitemap_pipeline.spill import Hashes

ROW_HASH = "row_hash"
"""A column of the pages that this read made, until their part is finished. Pages from the parent have none."""

# A cursor reads back for late commits, so most of what it returns is known. Up to this many pages are compared with
# the parent's first, and a range in which they are all known is left alone.
FEW_PAGES = 50_000


class Merged(NamedTuple):
    parts: list[Part]
    hiding_pages: str | None
    """The object key of the list of pages that hide their children, if there are any."""


class Merge:
    """One merge. Call either `full_read` or `cursor_read`, once.

    All of a read's pages must have come before the first part is finished, because a page that hides its children can
    come after them. The sort sees to that: it gives nothing until it has taken everything.
    """

    def __init__(
        self,
        source: Source,
        normaliser: Normaliser,
        finisher: Finisher,
        parent: Snapshot | None,
        tick: Callable[[], None],
    ) -> None:
        """`parent` is the published snapshot, if it has this read's recipe. What `tick` raises stops the merge."""
        self._source, self._normaliser, self._finisher, self._tick = source, normaliser, finisher, tick
        self._part_store = finisher.part_store
        self._parent = parent
        self._old_parts = parent.parts if parent else []
        self._old_by_first_key = {part.first_key: part for part in self._old_parts}
        self._old_hiding = pl.DataFrame(schema=HIDING_PAGES)
        if parent and parent.hiding_pages:
            self._old_hiding = self._part_store.load(parent.hiding_pages)
        # These are brought up to date while the read's pages go by.
        self._touched_ranges: set[int] = set()
        self._kept_hiding = self._old_hiding
        self._new_hiding: list[pl.DataFrame] = []
        self._hidden = self._branches(self._old_hiding)

    def full_read(self, batches: Iterable[pl.DataFrame]) -> Merged:
        if not self._old_parts:
            return self._merge(self._pages((rows, row_hashes(rows)) for rows in batches), is_full_read=True)
        return self._merge(self._pages_of_changed_ranges(batches), is_full_read=True)

    def cursor_read(self, batches: Iterable[pl.DataFrame]) -> Merged:
        return self._merge(self._pages_of_changed_keys(batches), is_full_read=False)

    def _merge(self, pages: Iterator[pl.DataFrame], *, is_full_read: bool) -> Merged:
        written = []
        with closing(sorted_by_key(self._with_newly_hidden_or_shown(pages))) as frames:
            cut = cut_into_parts(frames, self._old_parts)
            for part in in_parallel(
                partial(self._finish, is_full_read), cut, threads=self._part_store.objects.store.threads
            ):
                written.append(part)
                self._tick()
        kept = [part for number, part in enumerate(self._old_parts) if number not in self._touched_ranges]
        return Merged(sorted(kept + written, key=lambda part: part.first_key), self._save_hiding())

    def _pages_of_changed_ranges(self, batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        with WaitingRows(self._old_parts) as waiting:
            for rows in batches:
                if rows.height:
                    waiting.add(rows, self._normaliser.row_keys(rows))
                else:
                    self._normaliser(rows)  # a missing column is an error even where there is no row
            outdated = {number for number, part in enumerate(self._old_parts) if not self._still_holds(part)}
            self._touched_ranges = waiting.differing() | outdated
            ranges = range_numbers(self._old_parts, self._old_hiding["key"])
            self._kept_hiding = self._old_hiding.filter(~np.isin(ranges, list(self._touched_ranges)))
            for pages in self._pages(waiting.replay(self._touched_ranges)):
                self._tick()
                yield pages

    def _pages_of_changed_keys(self, batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """Give the pages that the cursor returned, and then the parent's pages of each range that they touch."""
        for pages in self._without_known_ranges(self._pages((rows, row_hashes(rows)) for rows in batches)):
            if self._old_parts:
                self._touched_ranges.update(np.unique(range_numbers(self._old_parts, pages["key"])).tolist())
            yield pages
        yield from map(self._old_pages, sorted(self._touched_ranges))

    def _without_known_ranges(self, all_pages: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        held: list[pl.DataFrame] = []
        for pages in all_pages:
            held.append(pages)
            if not self._old_parts or sum(map(len, held)) > FEW_PAGES:
                yield from held
                yield from all_pages
                return
        if held:
            pages = stack(held)
            by_range = pages.group_by(pl.Series("range", range_numbers(self._old_parts, pages["key"])))
            groups = [(number, pages) for (number,), pages in by_range]
            are_known = in_parallel(lambda group: self._has_these_pages(*group), groups)
            yield from (pages for (_, pages), is_known in zip(groups, are_known, strict=True) if not is_known)

    def _has_these_pages(self, number: int, pages: pl.DataFrame) -> bool:
        stored = self._part_store.load(self._old_parts[number].object_key)
        stored = unfinished(stored.filter(plain_key().is_in(pages["key"].implode())))
        old, new = without_empty_columns(stored), without_empty_columns(pages.drop(ROW_HASH))
        return old.schema == new.schema and old.sort(old.columns).equals(new.sort(new.columns))

    def _with_newly_hidden_or_shown(self, pages: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """A page that begins or ceases to hide its children can change any range, so then all are finished again."""
        yield from pages
        before, self._hidden = self._hidden, self._branches(self._all_hiding())
        if not self._hidden.roots.equals(before.roots):
            others = sorted(set(range(len(self._old_parts))) - self._touched_ranges)
            self._touched_ranges.update(others)
            yield from map(self._old_pages, others)

    def _pages(self, batches: Iterable[tuple[pl.DataFrame, Hashes]]) -> Iterator[pl.DataFrame]:
        """Turn batches of rows and their hashes into pages, and note which pages now hide their children."""
        for pages in in_parallel(lambda batch: self._normalise(*batch), batches):
            if self._kept_hiding.height:
                self._kept_hiding = self._kept_hiding.join(pages.select("key"), on="key", how="anti")
            self._new_hiding.append(hiding_pages(pages))
            yield pages

    def _normalise(self, rows: pl.DataFrame, hashes: Hashes) -> pl.DataFrame:
        pages = self._normaliser(rows).with_columns(pl.Series(ROW_HASH, hashes))
        if self._source.lastmod_from:
            columns = self._normaliser.named(rows).select(map(column_name, self._source.lastmod_from))
            pages = pages.with_columns(change_dates.content_hashes(columns.get_columns()))
        return pages

    def _old_pages(self, number: int) -> pl.DataFrame:
        self._tick()
        return unfinished(self._part_store.load(self._old_parts[number].object_key))

    def _finish(self, is_full_read: bool, pages: pl.DataFrame) -> Part:
        hashes = pages.get_column(ROW_HASH, default=pl.Series(dtype=pl.UInt64).clear(pages.height))
        pages = self._finisher.finished(_without_replaced(pages, hashes).drop(ROW_HASH, strict=False), self._hidden)
        old = self._old_by_first_key.get(pages["key"][0])
        object_key = self._save(pages, old)
        checksum = None
        if is_full_read and hashes.count():
            checksum = int(hashes.to_numpy().sum(dtype=np.uint64))
        elif old and (old.object_key == object_key or (not hashes.count() and old.rows == pages.height)):
            # It has the parent's rows. Where a cursor brought others, the next full read finds the checksum.
            checksum = old.checksum
        return self._finisher.describe(pages, object_key, checksum)

    def _save(self, pages: pl.DataFrame, old: Part | None) -> str:
        """Another version of Polars may write the same pages as other bytes. They then keep the key that they had."""
        is_upgraded = self._parent and self._parent.written_by != pl.__version__
        can_compare = old and is_upgraded and self._part_store.objects.is_intact(old.object_key)
        if old and can_compare and self._part_store.load(old.object_key).equals(pages):
            return old.object_key
        return self._part_store.save(pages)

    def _still_holds(self, part: Part) -> bool:
        is_comparable = self._parent is not None and self._parent.hashing == hash_signature()
        return (
            is_comparable and part.holds_at(self._finisher.now) and self._part_store.objects.is_intact(part.object_key)
        )

    def _all_hiding(self) -> pl.DataFrame:
        return pl.concat([self._kept_hiding, *self._new_hiding]).sort(list(HIDING_PAGES))

    def _branches(self, hiding: pl.DataFrame) -> HiddenBranches:
        return HiddenBranches(hiding, [path for path, each in self._source.overrides.items() if each.hide_children])

    def _save_hiding(self) -> str | None:
        hiding = self._all_hiding()
        if self._parent and hiding.equals(self._old_hiding):
            return self._parent.hiding_pages
        return self._part_store.save(hiding) if hiding.height else None


def _without_replaced(pages: pl.DataFrame, hashes: pl.Series) -> pl.DataFrame:
    """Drop the parent's pages of each key that this read has too. Only this read's pages have a hash."""
    if hashes.count() in (0, pages.height):
        return pages
    is_read = hashes.is_not_null()
    return pages.filter(is_read | ~pages["key"].is_in(pages["key"].filter(is_read).implode()))
