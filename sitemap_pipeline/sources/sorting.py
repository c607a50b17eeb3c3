"""Sort any number of pages by key in bounded memory: sorted runs go to disk in blocks, which are then merged."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO

import polars as pl

RUN_BYTES = 224 << 20
BLOCKS_PER_RUN = 128


@dataclass(frozen=True)
class _Block:
    first_key: str
    offset: int
    length: int
    size: int


def size_of(frame: pl.DataFrame) -> int:
    """Polars counts a string's text but not its 16-byte view."""
    return int(frame.estimated_size()) + 16 * frame.height * frame.width


def stack(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Batches leave out the columns that are empty in them."""
    return pl.concat(frames, how="diagonal")


def sorted_by_key(batches: Iterable[pl.DataFrame]) -> Generator[pl.DataFrame, None, None]:
    """Sorted frames in key order, with each key in only one. All input is read before the first is given."""
    with TemporaryFile(prefix="sitemap-") as file:
        blocks: list[_Block] = []
        run: list[pl.DataFrame] = []
        size = 0
        for batch in batches:
            run.append(batch)
            size += size_of(batch)
            if size >= RUN_BYTES:
                blocks += _write(file, _sorted(run))
                size = 0
        if blocks:
            blocks += _write(file, _sorted(run)) if run else []
            yield from _merged(file, sorted(blocks, key=lambda block: block.first_key))
        elif run:
            yield _sorted(run)


def _sorted(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Empties the list, so that the unsorted rows are freed."""
    frame = stack(frames)
    frames.clear()
    # With a second column Polars sorts encoded rows, which is three times as fast as comparing texts.
    return frame if frame["key"].is_sorted() else frame.sort("key", pl.int_range(pl.len()))


def _write(file: IO[bytes], run: pl.DataFrame) -> Iterator[_Block]:
    for block in run.iter_slices(run.height // BLOCKS_PER_RUN + 1):
        data = block.write_ipc(None).getvalue()
        yield _Block(block["key"][0], file.tell(), len(data), size_of(block))
        file.write(data)


def _merged(file: IO[bytes], blocks: list[_Block]) -> Iterator[pl.DataFrame]:
    held: list[pl.DataFrame] = []
    size = carried = 0
    for block, following in zip(blocks, [*blocks[1:], None], strict=True):
        file.seek(block.offset)
        held.append(pl.read_ipc(file.read(block.length)))
        size += block.size
        if following is None:
            yield _sorted(held)
        elif size >= max(RUN_BYTES // 4, carried):
            # No block that is still on disk has a key below the next one's first.
            frame = _sorted(held)
            done = frame["key"].search_sorted(following.first_key, side="left")
            # A copy, since a slice would keep every earlier block's text alive.
            held.append(pl.read_ipc(frame[done:].write_ipc(None).getvalue()))
            size, carried = 0, size_of(held[0])
            yield frame[:done]
