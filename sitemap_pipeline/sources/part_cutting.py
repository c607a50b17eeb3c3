"""Cut a sorted stream of pages into parts, so that the parent snapshot's key ranges stay as they are."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from sitemap_pipeline.sources.snapshot import Part
from sitemap_pipeline.sources.sorting import size_of, stack

PART_ROWS = 50_000
PART_BYTES = 16 << 20
# A part is cut only once it is this much too large, or each new row in a full one would leave a tiny part behind.
SLACK = 1.5


def cut_into_parts(frames: Iterable[pl.DataFrame], old_parts: Sequence[Part]) -> Iterator[pl.DataFrame]:
    """Give parts of bounded size. None crosses the range of an old part, and none divides the rows of a key."""
    starts = [part.first_key for part in old_parts[1:]]
    held: pl.DataFrame | None = None
    for frame in frames:
        held = frame if held is None else stack([held, frame])
        while held.height:
            in_range = _rows_in_first_range(held, starts)
            full = _rows_of_a_full_part(held[:in_range])
            if in_range == held.height and in_range <= SLACK * full:
                break  # the next frame may go on with this range
            rows = in_range if in_range <= SLACK * full else bisect_right(held["key"], held["key"][full - 1])
            yield held[:rows]
            held = held[rows:]
    if held is not None and held.height:
        yield held


def _rows_in_first_range(pages: pl.DataFrame, starts: Sequence[str]) -> int:
    following = bisect_right(starts, pages["key"][0])
    return bisect_left(pages["key"], starts[following]) if following < len(starts) else pages.height


def _rows_of_a_full_part(pages: pl.DataFrame) -> int:
    rows = PART_ROWS
    while rows > 1 and size_of(pages[:rows]) > PART_BYTES:
        rows //= 2
    return rows
