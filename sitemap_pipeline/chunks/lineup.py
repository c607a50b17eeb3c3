"""Which row makes each page in each culture. Rows with one key are one page, and take one slot."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sitemap_pipeline.config.types import CHOOSER
from sitemap_pipeline.protocol.cultures import Culture
from sitemap_pipeline.sources.page_columns import nothing
from sitemap_pipeline.sources.sorting import stack

Mask = NDArray[np.bool_]
Positions = NDArray[np.int64]

_NO_ROW = -1


def mask(values: pl.Series) -> Mask:
    return values.fill_null(False).to_numpy()


def has_value(values: pl.Series) -> Mask:
    return mask(values.is_not_null()) if values.has_nulls() else np.ones(len(values), np.bool_)


@dataclass(frozen=True)
class Selection:
    """The rows that one culture uses, one for each slot. Where it has none, every column is null."""

    label: str
    """Selections of one lineup that have the same label have the same rows."""
    rows: pl.DataFrame
    has_row: Mask
    replaced: Mask
    """The slots whose row for all cultures gave way to a row with a culture."""
    borrowed: int = 0
    """How many of the rows are those of a culture that this one falls back to."""


class Lineup:
    """The pages of one or more snapshots, side by side in key order.

    A culture uses its own row, else that of its nearest fallback, else the row for all cultures. A row that was left
    out is never used, but it still takes its place: a page that is hidden in German is not made up for by another row.
    """

    def __init__(self, frames: list[pl.DataFrame]) -> None:
        self._shared: dict[int, Selection] = {}
        self._has_one_row_a_slot = len(frames) == 1 and "culture" not in frames[0].columns
        if self._has_one_row_a_slot:
            self._rows = frames[0]
            if "left_out" in self._rows.columns:
                self._rows = self._rows.filter(pl.col("left_out").is_null()).drop("left_out")
            self.keys = self._rows["key"]
            return
        self._rows, self._snapshots = frames[0], [np.ones(frames[0].height, np.bool_)]
        if len(frames) > 1:
            rows = stack(frame.with_columns(snapshot=pl.lit(at)) for at, frame in enumerate(frames)).sort("key")
            self._rows = rows.drop("snapshot")
            self._snapshots = [mask(rows["snapshot"] == at) for at in range(len(frames))]
        row_keys = self._rows["key"]
        starts_a_slot = row_keys.ne_missing(row_keys.shift())
        self._slots = np.cumsum(mask(starts_a_slot)) - 1
        self.keys = row_keys.filter(starts_a_slot)

    def select(self, culture: Culture, snapshot: int) -> Selection:
        """The rows of this culture, from the frame with this number."""
        nowhere = np.zeros(len(self.keys), np.bool_)
        is_chooser = culture.name == CHOOSER
        if self._has_one_row_a_slot:
            return Selection("all", self._rows, nowhere if is_chooser else ~nowhere, nowhere)
        lenders = [name for name in culture.fallbacks if (snapshot, name) in self._positions]
        if is_chooser or lenders or (snapshot, culture.name) in self._positions:
            return self._with_own_rows(culture, snapshot, lenders)
        if snapshot not in self._shared:
            chosen = self._usable(self._by_slot(snapshot, None))
            self._shared[snapshot] = Selection(f"all of {snapshot}", self._gather(chosen), chosen != _NO_ROW, nowhere)
        return self._shared[snapshot]

    def _with_own_rows(self, culture: Culture, snapshot: int, lenders: list[str]) -> Selection:
        own = chosen = self._by_slot(snapshot, culture.name)
        for lender in lenders:
            lent = self._by_slot(snapshot, lender)
            # A URL that takes no prefix would be the same one in both cultures.
            chosen = np.where((chosen == _NO_ROW) & ~self._has_origin[lent], lent, chosen)
        borrowed = int(((own == _NO_ROW) & (self._usable(chosen) != _NO_ROW)).sum()) if lenders else 0
        replaced = np.zeros(len(self.keys), np.bool_)
        if culture.name != CHOOSER and (snapshot, None) in self._positions:
            shared = self._usable(self._by_slot(snapshot, None))
            replaced = (shared != _NO_ROW) & (chosen != _NO_ROW)
            chosen = np.where(chosen == _NO_ROW, shared, chosen)
        chosen = self._usable(chosen)
        return Selection(culture.name, self._gather(chosen), chosen != _NO_ROW, replaced, borrowed)

    def _by_slot(self, snapshot: int, culture: str | None) -> Positions:
        """For each slot, the position of its row in this culture. A row that is not left out is preferred."""
        found = np.full(len(self.keys), _NO_ROW)
        if (positions := self._positions.get((snapshot, culture))) is not None:
            is_left_out = self._is_left_out[positions]
            for some in (positions[is_left_out], positions[~is_left_out]):
                found[self._slots[some]] = some
        return found

    def _usable(self, positions: Positions) -> Positions:
        return np.where(self._is_left_out[positions], _NO_ROW, positions)

    def _gather(self, positions: Positions) -> pl.DataFrame:
        indexes = pl.Series(positions).cast(pl.UInt32, strict=False)  # _NO_ROW becomes null
        return self._values[indexes]

    @cached_property
    def _values(self) -> pl.DataFrame:
        return self._rows.drop("key", "left_out", strict=False)

    @cached_property
    def _positions(self) -> dict[tuple[int, str | None], Positions]:
        """By snapshot and culture, the positions of its rows."""
        cultures = self._rows["culture"] if "culture" in self._rows.columns else nothing(self._rows)
        masks = {name: mask(cultures.eq_missing(name)) for name in cultures.unique()}
        return {
            (snapshot, name): positions
            for snapshot, is_in_snapshot in enumerate(self._snapshots)
            for name, is_in_culture in masks.items()
            if len(positions := np.flatnonzero(is_in_snapshot & is_in_culture))
        }

    @cached_property
    def _is_left_out(self) -> Mask:
        return self._has("left_out")

    @cached_property
    def _has_origin(self) -> Mask:
        return self._has("origin")

    def _has(self, column: str) -> Mask:
        return has_value(self._rows[column]) if column in self._rows.columns else np.zeros(self._rows.height, np.bool_)
