"""Choose a sample of the rows of some files, from their sizes alone.

The rows are cut into as many stretches as the sample has pages, and each turn takes the next row of every stretch. So a
sample is spread over all the files, and while the sizes stay the same, turn after turn reaches every row.
"""

import heapq
from bisect import bisect_right
from collections.abc import Hashable, Iterable, Sequence
from itertools import accumulate, zip_longest
from random import Random
from typing import NamedTuple, TypeVar

T = TypeVar("T")


class Pick(NamedTuple):
    """One row of one file, both counted from 0."""

    file: int
    row: int


def choose(files: Sequence[tuple[Hashable, int]], count: int, *, turn: int, evenly: bool) -> list[Pick]:
    """Choose `count` rows, or all if there are fewer. `files` gives each file's group and its number of rows.

    Every group gets a row before any gets a second. The rest are shared `evenly`, or else by the groups' sizes. The
    groups take turns in the result, so that its beginning is a fair sample too.
    """
    by_group: dict[Hashable, list[int]] = {}
    for number, (group, rows) in enumerate(files):
        if rows:
            by_group.setdefault(group, []).append(number)
    groups = list(by_group.values())
    if count < len(groups):
        # A group is chosen once in each round of turns, and goes on to its next row only then.
        chosen = [(at, 1, rounds) for at, rounds in _one_of_each_stretch(len(groups), count, turn, seed=0)]
    else:
        shares = _shares([sum(files[number][1] for number in group) for group in groups], count, evenly)
        chosen = [(at, share, turn) for at, share in enumerate(shares)]
    picks = []
    for group_number, share, group_turn in chosen:
        numbers = groups[group_number]
        starts = [0, *accumulate(files[number][1] for number in numbers)]
        rows_of_group = [row for row, _ in _one_of_each_stretch(starts[-1], share, group_turn, seed=group_number)]
        # Where a check is cut short, it must not be the last rows that are missed each time.
        Random(turn).shuffle(rows_of_group)
        places = [bisect_right(starts, row) - 1 for row in rows_of_group]
        picks.append([Pick(numbers[at], row - starts[at]) for at, row in zip(places, rows_of_group, strict=True)])
    return in_turns(picks)


def rows_by_file(picks: Iterable[Pick]) -> dict[int, list[int]]:
    rows: dict[int, list[int]] = {}
    for pick in picks:
        rows.setdefault(pick.file, []).append(pick.row)
    return rows


def in_turns(lists: Iterable[Sequence[T]]) -> list[T]:
    """Give the first item of each list, then the second of each, and so on."""
    return [item for items in zip_longest(*lists) for item in items if item is not None]


def _shares(sizes: Sequence[int], count: int, evenly: bool) -> list[int]:
    """Hand out `count` one at a time, each to the group that has least so far. No group gets more than its size."""
    shares = [0] * len(sizes)
    waiting = [(0.0, at) for at in range(len(sizes))]
    for _ in range(min(count, sum(sizes))):
        _, at = heapq.heappop(waiting)
        shares[at] += 1
        if shares[at] < sizes[at]:
            heapq.heappush(waiting, (shares[at] if evenly else shares[at] / sizes[at], at))
    return shares


def _one_of_each_stretch(size: int, count: int, turn: int, *, seed: int) -> list[tuple[int, int]]:
    """Cut `range(size)` into stretches. Give this turn's number in each, and how often the turns have gone round it."""
    # Each stretch begins at a place of its own, or a fault in every second row could be all or none of a sample.
    # With a seed for each group, cultures that have the same rows are sampled at different ones.
    offsets = Random(seed)
    found = []
    for stretch in range(count):
        start, end = stretch * size // count, (stretch + 1) * size // count
        rounds, place = divmod(turn + int(offsets.random() * (end - start)), end - start)
        found.append((start + place, rounds))
    return found
