"""Work on more hashes than fit in memory, by spilling them to temporary files in buckets."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]

BUCKET_BYTES = 96 << 20


class Buckets:
    """Takes records of 64-bit numbers with `add`, and gives them back, once, a bucket at a time.

    A record's first number is a hash, whose highest bits choose its bucket. So all records with one hash come back
    together, and the buckets come in the order of their hashes. Records that fit in one bucket never touch the disk.
    """

    def __init__(self, folder: Path, *, width: int, expected: int) -> None:
        """Each record has `width` numbers, and at most about `expected` records will be added."""
        self._width = width
        record_bytes = 8 * width
        self._files = [folder / str(number) for number in range(expected * record_bytes // BUCKET_BYTES + 1)]
        room = expected if len(self._files) == 1 else BUCKET_BYTES // (2 * record_bytes)
        self._held = np.empty((max(room, 16), width), np.uint64)
        self._count = 0
        self._has_spilled = False

    def add(self, *columns: Hashes) -> None:
        """Add records that are given as one array for each of their numbers."""
        while len(columns[0]):
            if self._count == len(self._held):
                self._spill()
            taken = min(len(columns[0]), len(self._held) - self._count)
            for at, column in enumerate(columns):
                self._held[self._count : self._count + taken, at] = column[:taken]
            self._count += taken
            columns = tuple(column[taken:] for column in columns)

    def __iter__(self) -> Iterator[Hashes]:
        """Give each bucket as an array with a row for each record."""
        if not self._has_spilled:
            yield self._take_held()
            return
        self._spill()
        for path in self._files:
            yield np.fromfile(path, np.uint64).reshape(-1, self._width)

    def repeated(self) -> Hashes:
        """Return the hashes that were added more than once, sorted."""
        found = []
        for records in self:
            hashes = records[:, 0]
            hashes.sort()
            repeats = hashes[1:][hashes[1:] == hashes[:-1]]
            # A hash that was added three times is among the repeats twice.
            is_first = np.ones(len(repeats), np.bool_)
            is_first[1:] = repeats[1:] != repeats[:-1]
            found.append(repeats[is_first])
        return np.concatenate(found)

    def _take_held(self) -> Hashes:
        records = self._held[: self._count]
        self._count = 0
        return records

    def _spill(self) -> None:
        records = self._take_held()
        self._has_spilled = True
        bucket = (((records[:, 0] >> 32) * len(self._files)) >> 32).astype(np.uint16)
        ends = np.bincount(bucket, minlength=len(self._files)).cumsum()
        groups = np.split(records.take(bucket.argsort(kind="stable"), axis=0), ends[:-1])
        for path, group in zip(self._files, groups, strict=True):
            with path.open("ab") as file:
                group.tofile(file)


@contextmanager
def buckets(*, width: int = 1, expected: int) -> Iterator[Buckets]:
    """Give Buckets in a temporary folder, which goes when the block ends."""
    with TemporaryDirectory(prefix="sitemap-") as folder:
        yield Buckets(Path(folder), width=width, expected=expected)


def among(hashes: Hashes, wanted: Hashes) -> NDArray[np.bool_]:
    """Tell which of the hashes are in the sorted array `wanted`."""
    if not len(wanted):
        return np.zeros(len(hashes), np.bool_)
    found: NDArray[np.bool_] = wanted.take(wanted.searchsorted(hashes), mode="clip") == hashes
    return found
