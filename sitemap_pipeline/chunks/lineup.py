"""This module chooses the row that makes each page in each culture.

Rows with the same key are one page. The pages are numbered in key order, and a page's number is its *slot*. A culture
uses its own row, else that of its nearest fallback, else the row that has no culture. If de-AT falls back to de:

    rows                         slot  key   en      de        de-AT
    key 1, no culture, /pump     0     1     /pump   /pumpe    /pumpe
    key 1, de,         /pumpe
    key 2, no culture, /hose     1     2     /hose   /hose     (none)
    key 2, de-AT,      hidden
    key 3, de,         /agb      2     3     (none)  /agb      /agb

Each column on the right is a `Selection`. As key 2 shows, a row that was left out is never used but still takes its
place, so that no other row makes up for a hidden page.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sitemap_pipeline.config.types import CHOOSER
from sitemap_pipeline.protocol.cultures import Culture
from sitemap_pipeline.sources.page_columns import null_texts
from sitemap_pipeline.sources.sorting import stack

Mask = NDArray[np.bool_]
"""One flag for each slot, or for each row."""
Positions = NDArray[np.int64]
"""Row numbers, in which `_NO_ROW` stands for none."""

# As an index this reads the last row's flag. That does no harm below, where either value leaves `_NO_ROW` in place.
_NO_ROW = -1


def as_mask(values: pl.Series) -> Mask:
    """Turn a Polars column of flags into a mask. A null counts as false."""
    return values.fill_null(False).to_numpy()


def has_value(values: pl.Series) -> Mask:
    """Tell which of the values are not null."""
    return as_mask(values.is_not_null()) if values.has_nulls() else np.ones(len(values), np.bool_)


@dataclass(frozen=True)
class Selection:
    """A selection holds the rows that one culture uses, one for each slot. Where it has none, every column is null."""

    label: str
    """Selections of one lineup that have the same label have the same rows."""
    rows: pl.DataFrame
    has_row: Mask
    replaced: Mask
    """This is true in the slots whose row without a culture gave way to a row with one."""
    borrowed: int = 0
    """This many of the rows belong to a culture that this one falls back to."""


class Lineup:
    """A lineup gives the rows of some frames their slots, and `select` then chooses each culture's rows.

    Each frame holds one snapshot's rows for the same stretch of keys, in key order. `keys` holds each slot's key.
    """

    def __init__(self, frames: list[pl.DataFrame]) -> None:
        self._shared_by_frame: dict[int, Selection] = {}
        # In this usual case there is nothing to choose, and the frame serves every culture as it is.
        self._has_one_row_a_slot = len(frames) == 1 and "culture" not in frames[0].columns
        if self._has_one_row_a_slot:
            self._rows = _without_left_out(frames[0])
            self.keys = self._rows["key"]
        else:
            self._rows, self._is_in_frame = _merged(frames)
            row_keys = self._rows["key"]
            starts_a_slot = row_keys.ne_missing(row_keys.shift())
            self._slot_of_row = np.cumsum(as_mask(starts_a_slot)) - 1
            self.keys = row_keys.filter(starts_a_slot)

    def select(self, culture: Culture, frame: int) -> Selection:
        """Choose this culture's rows from the frame with this number. The chooser culture has only rows of its own."""
        nowhere = np.zeros(len(self.keys), np.bool_)
        is_chooser = culture.name == CHOOSER
        if self._has_one_row_a_slot:
            return Selection("all", self._rows, has_row=nowhere if is_chooser else ~nowhere, replaced=nowhere)
        lenders = [name for name in culture.fallbacks if (frame, name) in self._positions]
        if is_chooser or lenders or (frame, culture.name) in self._positions:
            return self._with_own_rows(culture, frame, lenders)
        if frame not in self._shared_by_frame:
            chosen = self._usable(self._by_slot(frame, None))
            self._shared_by_frame[frame] = Selection(
                f"all of {frame}", self._gather(chosen), has_row=chosen != _NO_ROW, replaced=nowhere
            )
        return self._shared_by_frame[frame]

    def _with_own_rows(self, culture: Culture, frame: int, lenders: list[str]) -> Selection:
        """Choose for a culture that has rows of its own, or can borrow some. `lenders` are its fallbacks that have
        rows.
        """
        own = chosen = self._by_slot(frame, culture.name)
        for lender in lenders:
            lent = self._by_slot(frame, lender)
            # A row with an origin is not borrowed: it takes no prefix, so both cultures would get the same URL.
            chosen = np.where((chosen == _NO_ROW) & ~self._has_origin[lent], lent, chosen)
        borrowed = 0
        if lenders:
            borrowed = int(((own == _NO_ROW) & (self._usable(chosen) != _NO_ROW)).sum())
        replaced = np.zeros(len(self.keys), np.bool_)
        if culture.name != CHOOSER and (frame, None) in self._positions:
            shared = self._usable(self._by_slot(frame, None))
            replaced = (shared != _NO_ROW) & (chosen != _NO_ROW)
            chosen = np.where(chosen == _NO_ROW, shared, chosen)
        chosen = self._usable(chosen)
        return Selection(culture.name, self._gather(chosen), chosen != _NO_ROW, replaced, borrowed)

    def _by_slot(self, frame: int, culture: str | None) -> Positions:
        """Find each slot's row with this culture. Where there are several, one that is not left out is preferred."""
        found = np.full(len(self.keys), _NO_ROW)
        if (positions := self._positions.get((frame, culture))) is not None:
            is_left_out = self._is_left_out[positions]
            left_out, usable = positions[is_left_out], positions[~is_left_out]
            found[self._slot_of_row[left_out]] = left_out
            found[self._slot_of_row[usable]] = usable
        return found

    def _usable(self, positions: Positions) -> Positions:
        """Replace the positions of rows that were left out by `_NO_ROW`."""
        return np.where(self._is_left_out[positions], _NO_ROW, positions)

    def _gather(self, positions: Positions) -> pl.DataFrame:
        indexes = pl.Series(positions).cast(pl.UInt32, strict=False)  # _NO_ROW becomes null
        return self._values[indexes]

    @cached_property
    def _values(self) -> pl.DataFrame:
        return self._rows.drop("key", "left_out", strict=False)

    @cached_property
    def _positions(self) -> dict[tuple[int, str | None], Positions]:
        """Map a frame's number and a culture, or None, to the positions of those rows, if there are any."""
        cultures = self._rows["culture"] if "culture" in self._rows.columns else null_texts(self._rows)
        masks = {name: as_mask(cultures.eq_missing(name)) for name in cultures.unique()}
        return {
            (frame, name): positions
            for frame, is_in_frame in enumerate(self._is_in_frame)
            for name, is_in_culture in masks.items()
            if len(positions := np.flatnonzero(is_in_frame & is_in_culture))
        }

    @cached_property
    def _is_left_out(self) -> Mask:
        return self._has("left_out")

    @cached_property
    def _has_origin(self) -> Mask:
        return self._has("origin")

    def _has(self, column: str) -> Mask:
        """Tell which rows have a value in this column."""
        return has_value(self._rows[column]) if column in self._rows.columns else np.zeros(self._rows.height, np.bool_)


def _without_left_out(rows: pl.DataFrame) -> pl.DataFrame:
    if "left_out" not in rows.columns:
        return rows
    return rows.filter(pl.col("left_out").is_null()).drop("left_out")


def _merged(frames: list[pl.DataFrame]) -> tuple[pl.DataFrame, list[Mask]]:
    """Return all rows in key order, and for each frame a mask of the rows that came from it."""
    if len(frames) == 1:
        return frames[0], [np.ones(frames[0].height, np.bool_)]
    rows = stack(frame.with_columns(frame=pl.lit(number)) for number, frame in enumerate(frames)).sort("key")
    return rows.drop("frame"), [as_mask(rows["frame"] == number) for number in range(len(frames))]
