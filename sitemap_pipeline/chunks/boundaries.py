"""Where one chunk ends and the next begins.

Key ranges carry over from the current publication and are kept like the leaves of a B-tree: a range that overflows is
halved, and one under half full joins its neighbour. So one row changes at most two chunks, and none is thin.

With at most 4 URLs a file, and the files [a b c d] and [k l m]:

    adding e          gives  [a b c] [d e] [k l m]      the first file overflowed, and was halved
    removing l and m  gives  [a b c] [d k]              [k] was thin and joined [a b c d], which was then halved
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

import numpy as np
import polars as pl

from sitemap_pipeline.chunks.entries import Numbers
from sitemap_pipeline.protocol import limits, xml
from sitemap_pipeline.publication.manifest import Chunk

_ENVELOPE_BYTES = len(xml.URLSET_START) + len(xml.URLSET_END)
# Halving by bytes can miss the middle by one entry. Such a half must not count as thin in the next run.
_THIN_BYTES = 0.42


class Range(NamedTuple):
    """The keys of one planned file."""

    number: int
    """The file's number in its name. It is 0 for a new file, until `numbered` gives it one."""
    first_key: str
    last_key: str
    urls: int
    size: int


@dataclass(frozen=True)
class Rows:
    """Consecutive entries, as their row keys and their sizes."""

    keys: pl.Series
    offsets: Numbers
    """The bytes before each row and after the last, from any starting value."""
    numbers: tuple[int, ...] = ()
    """The numbers of the published chunks that held these keys, kept for reuse."""

    @classmethod
    def of(cls, keys: pl.Series, sizes: Numbers) -> "Rows":
        return cls(keys, np.concatenate([[0], sizes.cumsum()]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def size(self) -> int:
        return int(self.offsets[-1] - self.offsets[0])

    def cut(self, at: int) -> tuple["Rows", "Rows"]:
        """Divide the rows before this position. The head keeps the first number, and the tail the others."""
        head = Rows(self.keys[:at], self.offsets[: at + 1], self.numbers[:1])
        return head, Rows(self.keys[at:], self.offsets[at:], self.numbers[1:])

    def __add__(self, other: "Rows") -> "Rows":
        numbers = self.numbers + other.numbers
        if not len(self) or not len(other):
            return replace(self if len(self) else other, numbers=numbers)
        offsets = np.concatenate([self.offsets, other.offsets[1:] - other.offsets[0] + self.offsets[-1]])
        return Rows(pl.concat([self.keys, other.keys]), offsets, numbers)


_NO_ROWS = Rows.of(pl.Series(dtype=pl.String), np.empty(0, np.int64))


class Cutter:
    """Cuts the rows of consecutive published chunks into ranges again. Call `add` in key order, and then `finish`.

    It holds at most about three files' worth of rows.
    """

    def __init__(self, published: Sequence[Chunk | Range], *, most_urls: int, is_whole_series: bool = True) -> None:
        """`is_whole_series` says that these are all the rows of a source and culture, and not just a stretch."""
        self._most_urls, self._most_bytes = most_urls, limits.BYTES_PER_FILE - _ENVELOPE_BYTES
        self._ahead = deque(sorted(published, key=lambda chunk: chunk.first_key))
        # The rows so far of the published range that is being read.
        self._open = self._next_range()
        # The last range that was closed. It waits in case the next one is thin and joins it.
        self._held = _NO_ROWS
        # All rows of a whole series, for as long as they would fit in one file. They then are one file, number 1.
        self._single_file: Rows | None = _NO_ROWS if is_whole_series else None
        self._ranges: list[Range] = []

    def add(self, rows: Rows) -> None:
        if self._single_file is not None:
            rows = self._single_file + rows
            self._single_file = rows if self._fits(rows) else None
            if self._single_file is not None:
                return
        while self._ahead and (at := bisect_left(rows.keys, self._ahead[0].first_key)) < len(rows):
            inside, rows = rows.cut(at)
            self._extend(inside)
            self._close(self._open)
            self._open = self._next_range()
        self._extend(rows)

    def finish(self) -> list[Range]:
        self._close(self._open if self._single_file is None else replace(self._single_file, numbers=(1,)))
        self._emit(self._held)
        return self._ranges

    def _next_range(self) -> Rows:
        return replace(_NO_ROWS, numbers=(self._ahead.popleft().number,) if self._ahead else ())

    def _extend(self, rows: Rows) -> None:
        self._open += rows
        while not self._fits(self._open, files=2):
            full, self._open = self._open.cut(self._longest_head(self._open))
            self._close(full)

    def _close(self, rows: Rows) -> None:
        if not len(rows):
            return
        if self._is_thin(self._held) or self._is_thin(rows):
            rows = self._held + rows
        else:
            self._emit(self._held)
        while not self._fits(rows):
            head, rows = rows.cut(self._cut_point(rows))
            self._emit(head)
        self._held = rows

    def _cut_point(self, rows: Rows) -> int:
        """Return the position nearest to the middle at which the head fits, and if possible the tail too."""
        longest = self._longest_head(rows)
        shortest = max(len(rows) - self._most_urls, int(rows.offsets.searchsorted(rows.offsets[-1] - self._most_bytes)))
        by_bytes = int(rows.offsets.searchsorted(rows.offsets[0] + rows.size // 2))
        middle = (len(rows) + 1) // 2 if len(rows) > self._most_urls else by_bytes
        return min(max(middle, shortest), longest)

    def _longest_head(self, rows: Rows) -> int:
        fitting = int(rows.offsets.searchsorted(rows.offsets[0] + self._most_bytes, side="right")) - 1
        return max(1, min(self._most_urls, fitting))

    def _fits(self, rows: Rows, *, files: int = 1) -> bool:
        return len(rows) <= 1 or (len(rows) <= files * self._most_urls and rows.size <= files * self._most_bytes)

    def _is_thin(self, rows: Rows) -> bool:
        return 2 * len(rows) < self._most_urls and rows.size < _THIN_BYTES * self._most_bytes

    def _emit(self, rows: Rows) -> None:
        if len(rows):
            number = min(rows.numbers, default=0)
            self._ranges.append(Range(number, rows.keys[0], rows.keys[-1], len(rows), rows.size + _ENVELOPE_BYTES))


def numbered(ranges: Sequence[Range], *, taken: Iterable[int] = ()) -> list[Range]:
    """Give each new range the lowest number that no other range has, and that is not `taken`."""
    in_use = {*taken, *(each.number for each in ranges)}
    free = (number for number in count(1) if number not in in_use)
    return [each if each.number else each._replace(number=next(free)) for each in ranges]
