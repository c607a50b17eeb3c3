"""Finish a part: apply the rules that need more than one row, and store it.

Those rules are hidden branches, rows with the same key, and `lastmod_from`. `unfinished` undoes them, so that a stored
page can be merged again.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl

from sitemap_pipeline.publication.timeline import CLOCK_SLACK_SECONDS
from sitemap_pipeline.sources import change_dates
from sitemap_pipeline.sources.change_dates import CHANGED_AT
from sitemap_pipeline.sources.counting import tally_pages
from sitemap_pipeline.sources.page_columns import AHEAD, HIDDEN_IN, optional
from sitemap_pipeline.sources.part_store import PartStore
from sitemap_pipeline.sources.snapshot import Part, ranges_between
from sitemap_pipeline.sources.sorting import stack
from sitemap_pipeline.sources.tree import BELOW_HIDDEN, HiddenBranches
from sitemap_pipeline.sources.unique_keys import DUPLICATE, plain_key, with_unique_keys

# A read leaves out a date that is more than this ahead.
DAY_SECONDS = 86_400


@dataclass(frozen=True)
class Finisher:
    part_store: PartStore
    now: float
    dates_by_content: bool
    """Whether the source has `lastmod_from`."""
    dated_parts: Sequence[Part] | None
    """The published parts whose `lastmod_from` dates carry over. It is None on a first read."""

    def finished(self, pages: pl.DataFrame, branches: HiddenBranches) -> pl.DataFrame:
        """Take pages in key order, with all the rows of each of their keys."""
        pages = with_unique_keys(branches.hide(without_empty_columns(pages)))
        if self.dates_by_content:
            pages = change_dates.dated(pages, self._dated_pages_beside(pages), now=self.now)
        return without_empty_columns(pages)

    def describe(self, pages: pl.DataFrame, object_key: str, checksum: int | None) -> Part:
        """Make the snapshot's entry for finished pages that are stored under this key."""
        holds_from, holds_until = self._times(pages)
        return Part(
            object_key=object_key,
            first_key=pages["key"][0],
            last_key=pages["key"][-1],
            rows=pages.height,
            checksum=checksum,
            tallies=tally_pages(pages),
            holds_from=holds_from,
            holds_until=holds_until,
        )

    def _dated_pages_beside(self, pages: pl.DataFrame) -> pl.DataFrame | None:
        """Load the published pages with these keys. If any of them is lost, the part is dated like a first read."""
        if self.dated_parts is None:
            return None
        numbers = ranges_between(self.dated_parts, pages["key"][0], pages["key"][-1])
        object_keys = [self.dated_parts[number].object_key for number in numbers]
        if not all(map(self.part_store.objects.is_intact, object_keys)):
            return None
        return stack([pages.clear(), *map(self.part_store.load, object_keys)])

    def _times(self, pages: pl.DataFrame) -> tuple[float | None, float | None]:
        """Return the span of time in which the same rows give these pages. Outside it, other dates lie ahead."""
        changed_at = optional(pages, CHANGED_AT)
        is_shown = changed_at <= change_dates.latest_shown(self.now)
        newest_own, first_own_ahead, newest_change, first_change_ahead = pages.select(
            newest_own=pl.max_horizontal(optional(pages, "lastmod").max(), optional(pages, "news_date").max()),
            first_own_ahead=optional(pages, AHEAD).min(),
            newest_change=pl.when(is_shown).then(changed_at).max(),
            first_change_ahead=pl.when(~is_shown).then(changed_at).min(),
        ).row(0)
        starts = _accepted_from(newest_own, DAY_SECONDS) + _accepted_from(newest_change, CLOCK_SLACK_SECONDS)
        ends = _accepted_from(first_own_ahead, DAY_SECONDS) + _accepted_from(first_change_ahead, CLOCK_SLACK_SECONDS)
        return max(starts, default=None), min(ends, default=None)


def unfinished(pages: pl.DataFrame) -> pl.DataFrame:
    """Return stored pages as they were before they were finished."""
    pages = change_dates.undated(pages).drop(pl.selectors.starts_with(f"{HIDDEN_IN}:"))
    reason = optional(pages, "left_out")
    return pages.with_columns(plain_key(), left_out=pl.when(~reason.is_in([BELOW_HIDDEN, DUPLICATE])).then(reason))


def without_empty_columns(pages: pl.DataFrame) -> pl.DataFrame:
    """Keep the columns that hold anything, in one order, so that the same pages are always the same frame."""
    return pages.select(sorted(column.name for column in pages if column.count() or column.name == "path"))


def _accepted_from(date: str | None, seconds_ahead: float) -> list[float]:
    """Give the time from which a date no longer lies too far ahead, if there is a date."""
    if date is None:
        return []
    return [datetime.fromisoformat(date).replace(tzinfo=UTC).timestamp() - seconds_ahead]
