"""This module chooses a sample of the rows of some files. It needs only their sizes, and reads nothing.

Each file belongs to a group, such as a culture, and each group gets a share of the sample. A group's rows are counted
through all its files, and cut into as many stretches as its share. A sample takes one row of every stretch. Samples are
numbered by their `turn`, and the next turn takes the next row of every stretch.

For example, a share of 3 cuts 12 rows into three stretches. Each starts at a random place, and wraps round at its end:

    stretch   0 1 2 3 | 4 5 6 7 | 8 9 10 11
    turn 0        2   | 4       |        11
    turn 1          3 |   5     | 8
    turn 2    0       |     6   |   9

So a sample is spread over all the files, and while their sizes stay the same, turn after turn reaches every row.
"""

import heapq
from bisect import bisect_right
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import accumulate, zip_longest
from random import Random
from typing import NamedTuple, TypeVar

T = TypeVar("T")


class Pick(NamedTuple):
    """A pick is one row of one file. Both are counted from 0."""

    file: int
    row: int


class _Share(NamedTuple):
    """A share says how many rows to take from one group, and at which turn of that group."""

    group: int
    rows: int
    turn: int


class _Taken(NamedTuple):
    """This is the item that a turn takes from one stretch."""

    item: int
    laps: int
    """How often the turns have wrapped round the stretch. It goes up by one each time that this item is taken."""


def choose(files: Sequence[tuple[Hashable, int]], count: int, *, turn: int, evenly: bool) -> list[Pick]:
    """Choose `count` rows, or all if there are fewer. `files` gives each file's group and its number of rows.

    Every group gets a row before any gets a second. The rest are shared `evenly`, or else by the groups' sizes. The
    groups alternate in the result, so that its beginning is a fair sample too.
    """
    file_sizes_by_group: dict[Hashable, dict[int, int]] = {}
    for file, (group, size) in enumerate(files):
        if size:
            file_sizes_by_group.setdefault(group, {})[file] = size
    groups = list(file_sizes_by_group.values())
    picks_by_group = []
    for share in _shares([sum(file_sizes.values()) for file_sizes in groups], count, turn=turn, evenly=evenly):
        picks = _pick_from_group(groups[share.group], share)
        # Where a check is cut short, it must not be the last rows that are missed each time.
        Random(turn).shuffle(picks)
        picks_by_group.append(picks)
    return in_turns(picks_by_group)


def rows_by_file(picks: Iterable[Pick]) -> dict[int, list[int]]:
    """Group picks by their file, so that each file is read once."""
    rows: dict[int, list[int]] = {}
    for pick in picks:
        rows.setdefault(pick.file, []).append(pick.row)
    return rows


def in_turns(lists: Iterable[Sequence[T]]) -> list[T]:
    """Give the first item of each list, then the second of each, and so on: [a, b, c] and [x] give [a, x, b, c]."""
    return [item for items in zip_longest(*lists) for item in items if item is not None]


def _shares(group_sizes: Sequence[int], count: int, *, turn: int, evenly: bool) -> list[_Share]:
    """Divide a sample of `count` rows among the groups."""
    if count < len(group_sizes):
        # There are too few rows for every group to get one, so the groups are themselves sampled. A group's own turn
        # goes up only when it is chosen, or it would skip the same rows for ever.
        chosen = _one_of_each_stretch(len(group_sizes), count, turn, seed=0)
        return [_Share(group=taken.item, rows=1, turn=taken.laps) for taken in chosen]
    # Rows are handed out one at a time, each to the group that has least so far and is not yet used up.
    counts = [0] * len(group_sizes)
    least_first = [(0.0, group) for group in range(len(group_sizes))]
    for _ in range(min(count, sum(group_sizes))):
        _, group = heapq.heappop(least_first)
        counts[group] += 1
        if counts[group] < group_sizes[group]:
            so_far = counts[group] if evenly else counts[group] / group_sizes[group]
            heapq.heappush(least_first, (so_far, group))
    return [_Share(group, its_count, turn) for group, its_count in enumerate(counts)]


def _pick_from_group(size_by_file: Mapping[int, int], share: _Share) -> list[Pick]:
    """Take a group's share of its rows, which are counted through all its files, and find the file of each."""
    files = list(size_by_file)
    first_rows = [0, *accumulate(size_by_file.values())]
    picks = []
    # With a seed for each group, cultures that have the same rows are sampled at different ones.
    for taken in _one_of_each_stretch(sum(size_by_file.values()), share.rows, share.turn, seed=share.group):
        position = bisect_right(first_rows, taken.item) - 1
        picks.append(Pick(files[position], taken.item - first_rows[position]))
    return picks


def _one_of_each_stretch(size: int, stretches: int, turn: int, *, seed: int) -> list[_Taken]:
    """Cut `range(size)` into stretches of about one length, and take this turn's item from each."""
    random = Random(seed)
    taken = []
    for stretch in range(stretches):
        start = stretch * size // stretches
        length = (stretch + 1) * size // stretches - start
        # If all stretches began at the same place, a fault in every second row could be all or none of a sample.
        first_place = int(random.random() * length)
        laps, place = divmod(first_place + turn, length)
        taken.append(_Taken(start + place, laps))
    return taken
