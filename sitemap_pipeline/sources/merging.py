"""Merge a read into its parent snapshot. Only the key ranges that the read touches are normalised and written again.

A full read and a cursor read take the same path, and differ only in what they replace:

- a full read replaces each range whose checksum differs, so it also finds deletions;
- a cursor read replaces the keys that it returned, and keeps the other pages of their ranges.

The pages of the touched ranges are sorted, cut into parts and finished. Finishing applies the rules that need more than
one row: hidden branches, rows with the same key, and `lastmod_from`. It can be undone, so a stored page can be merged
again.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property

import numpy as np
import polars as pl

from sitemap_pipeline.config.source import Source
from sitemap_pipeline.parallel import in_parallel
from sitemap_pipeline.protocol.url_hashes import hash_signature
from sitemap_pipeline.protocol.xml import timestamp
from sitemap_pipeline.sources import change_dates
from sitemap_pipeline.sources.changed_rows import WaitingRows, range_numbers, row_hashes
from sitemap_pipeline.sources.frames import column_name
from sitemap_pipeline.sources.page_columns import AHEAD, HIDDEN_IN, optional
from sitemap_pipeline.sources.pages import Normaliser
from sitemap_pipeline.sources.part_cutting import cut_into_parts
from sitemap_pipeline.sources.parts import Parts
from sitemap_pipeline.sources.snapshot import Part, Snapshot
from sitemap_pipeline.sources.sorting import sorted_by_key, stack
from sitemap_pipeline.sources.tallies import tally_pages
from sitemap_pipeline.sources.tree import BELOW_HIDDEN, HIDING_PAGES, HiddenBranches, hiding_pages
from sitemap_pipeline.sources.unique_keys import DUPLICATE, plain_key, with_unique_keys
from sitemap_pipeline.spill import Hashes

ROW_HASH = "row_hash"
"""A column of the pages that this read made, until their part is finished. Pages from the parent have none."""


def date_horizon(now: float) -> str:
    """Return the latest date that a read accepts at this time."""
    return timestamp(now + timedelta(days=1).total_seconds())


@dataclass
class Merge:
    """Is used once: call `full_read` or `cursor_read`, which give the new parts, and then `save_hiding_pages`."""

    parts: Parts
    source: Source
    normaliser: Normaliser
    now: float
    parent: Snapshot | None
    """The published snapshot, if it has this read's recipe."""
    dated_parts: Sequence[Part] | None
    """The published parts whose `lastmod_from` dates carry over. It is None on a first read."""
    tick: Callable[[], None]
    """Is called between parts. What it raises stops the merge."""
    _touched: set[int] = field(default_factory=set)
    _hiding: list[pl.DataFrame] = field(default_factory=list)
    _is_full_read: bool = True

    def full_read(self, batches: Iterable[pl.DataFrame]) -> list[Part]:
        return self._merged(self._of_changed_ranges(batches) if self._old_parts else self._of_all(batches))

    def cursor_read(self, batches: Iterable[pl.DataFrame]) -> list[Part]:
        self._is_full_read = False
        return self._merged(self._of_changed_keys(batches))

    def save_hiding_pages(self) -> str | None:
        hiding = self._all_hiding_pages
        if self.parent and hiding.equals(self._old_hiding_pages):
            return self.parent.hiding_pages
        return self.parts.save(hiding) if hiding.height else None

    def _merged(self, pages: Iterator[pl.DataFrame]) -> list[Part]:
        starts = [part.first_key for part in self._old_parts[1:]]
        written = []
        with closing(sorted_by_key(self._with_newly_hidden_or_shown(pages))) as frames:
            for part in in_parallel(
                self._finish, cut_into_parts(frames, starts), threads=self.parts.objects.store.threads
            ):
                written.append(part)
                self.tick()
        kept = [part for number, part in enumerate(self._old_parts) if number not in self._touched]
        return sorted(kept + written, key=lambda part: part.first_key)

    def _of_all(self, batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        for rows in batches:
            yield self._pages(rows, row_hashes(rows))

    def _of_changed_ranges(self, batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        assert self.parent
        with WaitingRows(self._old_parts) as waiting:
            for rows in batches:
                if rows.height:
                    waiting.add(rows, self.normaliser.row_keys(rows))
                else:
                    self.normaliser(rows)  # a missing column is an error even where there is no row
            are_comparable, horizon = self.parent.hashing == hash_signature(), date_horizon(self.now)
            self._touched = waiting.differing() | {
                number
                for number, part in enumerate(self._old_parts)
                if not (are_comparable and part.holds_at(horizon) and self.parts.objects.is_whole(part.key))
            }
            old = self._old_hiding_pages
            self._hiding = [old.filter(~np.isin(range_numbers(self._old_parts, old["key"]), list(self._touched)))]
            for rows, hashes in waiting.replay(self._touched):
                self.tick()
                yield self._pages(rows, hashes)

    def _of_changed_keys(self, batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        self._hiding = [self._old_hiding_pages]
        for rows in batches:
            pages = self._pages(rows, row_hashes(rows))
            self._hiding[0] = self._hiding[0].join(pages.select("key"), on="key", how="anti")
            if self._old_parts:
                self._touched.update(np.unique(range_numbers(self._old_parts, pages["key"])).tolist())
            yield pages
        yield from map(self._unfinished, sorted(self._touched))

    def _with_newly_hidden_or_shown(self, pages: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """A page that begins or ceases to hide its children can change any range, so then all are finished again."""
        yield from pages
        if not self._branches.roots.equals(HiddenBranches(self._old_hiding_pages, self._hiding_overrides).roots):
            others = sorted(set(range(len(self._old_parts))) - self._touched)
            self._touched.update(others)
            yield from map(self._unfinished, others)

    def _pages(self, rows: pl.DataFrame, hashes: Hashes) -> pl.DataFrame:
        pages = self.normaliser(rows).with_columns(pl.Series(ROW_HASH, hashes))
        if self.source.lastmod_from:
            columns = self.normaliser.named(rows).select(map(column_name, self.source.lastmod_from))
            pages = pages.with_columns(change_dates.content_hashes(columns.get_columns()))
        self._hiding.append(hiding_pages(pages))
        return pages

    def _unfinished(self, number: int) -> pl.DataFrame:
        """Load the pages of one of the parent's parts, as they were before they were finished."""
        self.tick()
        pages = change_dates.undated(self.parts.load(self._old_parts[number].key))
        pages = pages.drop(pl.selectors.starts_with(f"{HIDDEN_IN}:"))
        reason = optional(pages, "left_out")
        return pages.with_columns(plain_key(), left_out=pl.when(~reason.is_in([BELOW_HIDDEN, DUPLICATE])).then(reason))

    def _finish(self, pages: pl.DataFrame) -> Part:
        hashes = pages.get_column(ROW_HASH, default=pl.Series(dtype=pl.UInt64).clear(pages.height))
        if 0 < hashes.count() < pages.height:
            is_read = hashes.is_not_null()
            pages = pages.filter(is_read | ~pages["key"].is_in(pages["key"].filter(is_read).implode()))
        pages = _without_empty_columns(pages.drop(ROW_HASH, strict=False))
        pages = with_unique_keys(self._branches.hide(pages))
        if self.source.lastmod_from:
            pages = change_dates.dated(pages, self._dated_pages_beside(pages), now=timestamp(self.now))
        pages = _without_empty_columns(pages)
        old = self._old_by_first_key.get(pages["key"][0])
        key = self._save(pages, old)
        checksum: int | None
        if self._is_full_read and hashes.count():
            checksum = int(hashes.to_numpy().sum(dtype=np.uint64))
        else:
            # A cursor does not give all of a range's rows, so only a part that it left alone keeps its checksum.
            has_the_same_rows = old and (old.key == key or (not hashes.count() and old.rows == pages.height))
            checksum = old.checksum if old and has_the_same_rows else None
        newest = pl.max_horizontal(optional(pages, "lastmod").max(), optional(pages, "news_date").max())
        newest_date, first_date_ahead = pages.select(newest=newest, ahead=optional(pages, AHEAD).min()).row(0)
        return Part(
            key=key,
            first_key=pages["key"][0],
            last_key=pages["key"][-1],
            rows=pages.height,
            checksum=checksum,
            tallies=tally_pages(pages),
            newest_date=newest_date,
            first_date_ahead=first_date_ahead,
        )

    def _save(self, pages: pl.DataFrame, old: Part | None) -> str:
        """Another version of Polars may write the same pages as other bytes. They then keep the key that they had."""
        is_upgraded = self.parent and self.parent.written_by != pl.__version__
        if old and is_upgraded and self.parts.objects.is_whole(old.key) and self.parts.load(old.key).equals(pages):
            return old.key
        return self.parts.save(pages)

    def _dated_pages_beside(self, pages: pl.DataFrame) -> pl.DataFrame | None:
        if self.dated_parts is None:
            return None
        starts = [part.first_key for part in self.dated_parts[1:]]
        first, last = (bisect_right(starts, pages["key"][at]) for at in (0, -1))
        return stack([pages.clear(), *(self.parts.load(part.key) for part in self.dated_parts[first : last + 1])])

    @cached_property
    def _old_parts(self) -> list[Part]:
        return self.parent.parts if self.parent else []

    @cached_property
    def _old_by_first_key(self) -> dict[str, Part]:
        return {part.first_key: part for part in self._old_parts}

    @cached_property
    def _old_hiding_pages(self) -> pl.DataFrame:
        if self.parent and self.parent.hiding_pages:
            return self.parts.load(self.parent.hiding_pages)
        return pl.DataFrame(schema=HIDING_PAGES)

    @cached_property
    def _all_hiding_pages(self) -> pl.DataFrame:
        """It may be asked for only once all rows are read, since a parent page can come after its children."""
        return pl.concat([pl.DataFrame(schema=HIDING_PAGES), *self._hiding]).sort(list(HIDING_PAGES))

    @cached_property
    def _hiding_overrides(self) -> list[str]:
        return [path for path, override in self.source.overrides.items() if override.hide_children]

    @cached_property
    def _branches(self) -> HiddenBranches:
        return HiddenBranches(self._all_hiding_pages, self._hiding_overrides)


def _without_empty_columns(pages: pl.DataFrame) -> pl.DataFrame:
    """Keep the columns that hold anything, in one order, so that the same pages are always the same frame."""
    return pages.select(sorted(column.name for column in pages if column.count() or column.name == "path"))
