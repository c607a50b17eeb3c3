"""This module counts the pages that their snapshot has, and that a window leaves out of some culture after all.

Rows that were left out while the source was read, such as hidden ones, are counted in the snapshot and not here.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import polars as pl

from sitemap_pipeline.chunks.lineup import Mask
from sitemap_pipeline.chunks.windows import ELSEWHERE, Window
from sitemap_pipeline.sources.counting import example, shows_examples
from sitemap_pipeline.sources.page_columns import optional
from sitemap_pipeline.sources.tally import EXAMPLES_PER_REASON, REJECTED, Tally

# A source with more windows than this keeps one example a reason in each, so that its plan stays small.
FEW_WINDOWS = 10


class LeftOut(NamedTuple):
    """This is what one window leaves out, for the source as a whole and for each culture."""

    total: Tally
    """A rejected row counts once here. A duplicate or disallowed URL counts in each culture."""
    by_culture: dict[str, Tally]
    """Here `rows` counts the rows that a culture borrows from one that it falls back to."""


def count_left_out(window: Window, *, windows: int) -> LeftOut:
    """Count each reason's slots in every culture's view. `windows` is how many windows the source has."""
    most_examples = EXAMPLES_PER_REASON if windows <= FEW_WINDOWS else 1
    total, by_culture = Tally(), defaultdict[str, Tally](Tally)
    # A row without a culture may be rejected in several. These are the slots in which the total has counted it.
    shared_rejected = np.zeros(len(window), np.bool_)
    for culture in window.cultures:
        view = window.view(culture)
        if view.borrowed:
            by_culture[culture] += Tally(rows=view.borrowed)
        for reason, slots in view.left_out.items():
            by_culture[culture] += _tally(window, culture, reason, slots, most_examples)
            if reason.startswith(REJECTED):
                is_shared = _has_no_culture(view.rows)
                slots = slots & ~(shared_rejected & is_shared)
                shared_rejected |= slots & is_shared
            # An absolute URL that another culture lists is not lost to the source.
            if reason != ELSEWHERE and slots.any():
                total += _tally(window, culture, reason, slots, most_examples)
    return LeftOut(total, dict(by_culture))


def _has_no_culture(rows: pl.DataFrame) -> Mask:
    return rows.with_columns(is_shared=optional(rows, "culture").is_null())["is_shared"].to_numpy()


def _tally(window: Window, culture: str, reason: str, slots: Mask, most_examples: int) -> Tally:
    """Count these slots under one reason, with the first few as examples if that reason shows any."""
    shown = np.zeros_like(slots)
    if shows_examples(reason):
        shown[np.flatnonzero(slots)[:most_examples]] = True
    pairs = zip(window.keys.filter(pl.Series(shown)), window.urls(culture, shown), strict=True)
    return Tally(left_out={reason: int(slots.sum())}, examples=[example(key, reason, url) for key, url in pairs])
