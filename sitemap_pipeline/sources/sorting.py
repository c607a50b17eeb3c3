"""Sort any number of pages by their key, in bounded memory.

Pages are gathered until they fill a load. Each load is sorted and written to a temporary file in blocks. The blocks of
all loads are then read back in the order of their first keys: once a block is in memory, every page below the next
block's first key is there too, and can be handed on.
"""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO

import polars as pl

LOAD_BYTES = 224 << 20
BLOCKS_PER_LOAD = 128


@dataclass(frozen=True)
class _Block:
    """A sorted frame in the temporary file."""

    first_key: str
    offset: int
    length: int
    size_in_memory: int


def size_of(frame: pl.DataFrame) -> int:
    """Estimate a frame's bytes in memory. Polars counts a string's text, but not the 16 bytes that point to it."""
    return int(frame.estimated_size()) + 16 * frame.height * frame.width


def stack(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Put frames of pages below one another. Each may lack the columns that are empty in it."""
    return pl.concat(frames, how="diagonal")


def sorted_by_key(batches: Iterable[pl.DataFrame]) -> Generator[pl.DataFrame, None, None]:
    """Give sorted frames in key order, with each key in only one. All input is read before the first is given."""
    with TemporaryFile(prefix="sitemap-") as file:
        blocks: list[_Block] = []
        load: list[pl.DataFrame] = []
        size = 0
        for batch in batches:
            load.append(batch)
            size += size_of(batch)
            if size >= LOAD_BYTES:
                blocks += _write(file, _take_sorted(load))
                size = 0
        if blocks and load:
            blocks += _write(file, _take_sorted(load))
        if blocks:
            yield from _merged(file, sorted(blocks, key=lambda block: block.first_key))
        elif load:
            yield _take_sorted(load)


def _take_sorted(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Return the frames as one sorted frame. The list is emptied, so that the unsorted rows are freed."""
    frame = stack(frames)
    frames.clear()
    # With a second column Polars sorts encoded rows, which is three times as fast as comparing texts.
    return frame if frame["key"].is_sorted() else frame.sort("key", pl.int_range(pl.len()))


def _write(file: IO[bytes], load: pl.DataFrame) -> Iterator[_Block]:
    for block in load.iter_slices(load.height // BLOCKS_PER_LOAD + 1):
        data = block.write_ipc(None).getvalue()
        yield _Block(block["key"][0], file.tell(), len(data), size_of(block))
        file.write(data)


def _merged(file: IO[bytes], blocks: list[_Block]) -> Iterator[pl.DataFrame]:
    held: list[pl.DataFrame] = []
    size = carried = 0
    for block, following in zip(blocks, [*blocks[1:], None], strict=True):
        file.seek(block.offset)
        held.append(pl.read_ipc(file.read(block.length)))
        size += block.size_in_memory
        if following is None:
            yield _take_sorted(held)
        elif size >= max(LOAD_BYTES // 4, carried):
            frame = _take_sorted(held)
            complete = frame["key"].search_sorted(following.first_key, side="left")
            # The rest is carried on as a copy, since a slice would keep every earlier block's text alive.
            held.append(pl.read_ipc(frame[complete:].write_ipc(None).getvalue()))
            size, carried = 0, size_of(held[0])
            yield frame[:complete]
