"""Find the key ranges whose rows have changed since the parent snapshot, without normalising or sorting any row.

Each row is hashed as the source gave it, and the hashes in a range are added up. A sum does not depend on the order of
the rows, so a range whose sum is that of the parent's part has the same rows. The rows wait in a temporary file until
all the sums are known, and only those of the other ranges are handed on.
"""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from tempfile import SpooledTemporaryFile
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sitemap_pipeline.sources.frames import as_text
from sitemap_pipeline.sources.snapshot import Part, range_numbers
from sitemap_pipeline.spill import Hashes

IN_MEMORY_BYTES = 32 << 20

_RANGE = "row range"
_HASH = "row hash"


def row_hashes(rows: pl.DataFrame) -> Hashes:
    """Hash each row with its columns' names and types."""
    hashes = (
        _plain(rows).hash_rows().to_numpy() ^ np.frombuffer(sha256(repr(rows.schema).encode()).digest(), np.uint64)[0]
    )
    # Polars may combine the columns linearly. Two rows could then swap a value and leave the sum as it was.
    hashes = (hashes ^ hashes >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    hashes = (hashes ^ hashes >> 27) * np.uint64(0x94D049BB133111EB)
    mixed: Hashes = hashes ^ hashes >> 31
    return mixed


class _Batch(NamedTuple):
    offset: int
    length: int
    ranges: NDArray[np.int64]


class WaitingRows:
    """Takes all of a source's rows with `add`. Then `differing` names the changed ranges, and `replay` gives theirs."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts = parts
        self._sums = np.zeros(len(parts), np.uint64)
        self._file = SpooledTemporaryFile(IN_MEMORY_BYTES, prefix="sitemap-")  # noqa: SIM115
        self._batches: list[_Batch] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._file.close()

    def add(self, rows: pl.DataFrame, keys: pl.Series) -> None:
        ranges, hashes = range_numbers(self._parts, keys), row_hashes(rows)
        np.add.at(self._sums, ranges, hashes)
        waiting = _plain(rows).with_columns(pl.Series(_RANGE, ranges, pl.UInt32), pl.Series(_HASH, hashes))
        data = waiting.write_ipc(None).getbuffer()
        self._batches.append(_Batch(self._file.tell(), len(data), np.flatnonzero(np.bincount(ranges))))
        self._file.write(data)

    def differing(self) -> set[int]:
        return {number for number, part in enumerate(self._parts) if part.checksum != int(self._sums[number])}

    def replay(self, ranges: Iterable[int]) -> Iterator[tuple[pl.DataFrame, Hashes]]:
        """Give the rows in these ranges, a batch at a time, with their hashes."""
        is_wanted = np.zeros(len(self._parts), np.bool_)
        is_wanted[list(ranges)] = True
        for batch in self._batches:
            if is_wanted[batch.ranges].any():
                self._file.seek(batch.offset)
                rows = pl.read_ipc(self._file.read(batch.length))
                rows = rows.filter(is_wanted[rows[_RANGE].to_numpy()])
                yield rows.drop(_RANGE, _HASH), rows[_HASH].to_numpy()


def _plain(rows: pl.DataFrame) -> pl.DataFrame:
    """Python objects cannot be stored, and categories hash by their place, so both become text."""
    return rows.with_columns(as_text(column) for column in rows if column.dtype in (pl.Object, pl.Categorical, pl.Enum))
