"""Group more hashed records than fit in memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]

BUCKET_BYTES = 96 << 20


class Buckets:
    """Records of 64-bit numbers. Those with the same first number come back in the same bucket."""

    def __init__(self, folder: Path, *, width: int, expected: int) -> None:
        self._width = width
        self._files = [folder / str(number) for number in range(expected * width * 8 // BUCKET_BYTES + 1)]
        room = expected if len(self._files) == 1 else BUCKET_BYTES // (2 * width * 8)
        self._held, self._count = np.empty((max(room, 16), width), np.uint64), 0
        self._spilled = False

    def add(self, *columns: Hashes) -> None:
        while len(columns[0]):
            if self._count == len(self._held):
                self._spill()
            free = self._held[self._count :][: len(columns[0])]
            for at, column in enumerate(columns):
                free[:, at] = column[: len(free)]
            columns, self._count = tuple(column[len(free) :] for column in columns), self._count + len(free)

    def __iter__(self) -> Iterator[Hashes]:
        """Once only."""
        if not self._spilled:
            yield self._take()
            return
        self._spill()
        for path in self._files:
            yield np.fromfile(path, np.uint64).reshape(-1, self._width)

    def _take(self) -> Hashes:
        records, self._count = self._held[: self._count], 0
        return records

    def _spill(self) -> None:
        records, self._spilled = self._take(), True
        bucket = (((records[:, 0] >> 32) * len(self._files)) >> 32).astype(np.uint16)
        ends = np.bincount(bucket, minlength=len(self._files)).cumsum()
        groups = np.split(records.take(bucket.argsort(kind="stable"), axis=0), ends[:-1])
        for path, group in zip(self._files, groups, strict=True):
            with path.open("ab") as file:
                group.tofile(file)

    def repeated(self) -> Hashes:
        """The first numbers that were added more than once, sorted."""
        found = [np.empty(0, np.uint64)]
        for records in self:
            hashes = records[:, 0]
            hashes.sort()
            again = hashes[1:][hashes[1:] == hashes[:-1]]
            found.append(again[np.diff(again, prepend=~again[:1]) != 0])
        return np.concatenate(found)


@contextmanager
def buckets(*, width: int = 1, expected: int) -> Iterator[Buckets]:
    with TemporaryDirectory(prefix="sitemap-") as folder:
        yield Buckets(Path(folder), width=width, expected=expected)


def among(hashes: Hashes, wanted: Hashes) -> NDArray[np.bool_]:
    """Which hashes are in a sorted array."""
    if not len(wanted):
        return np.zeros(len(hashes), np.bool_)
    found: NDArray[np.bool_] = wanted.take(wanted.searchsorted(hashes), mode="clip") == hashes
    return found
