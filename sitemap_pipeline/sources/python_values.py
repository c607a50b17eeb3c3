"""Emits what Python code hands over as rows: dicts, pandas and Polars frames, and anything that speaks Arrow."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

import polars as pl

from sitemap_pipeline.errors import SourceError
from sitemap_pipeline.sources.feed import BATCH_ROWS, Feed
from sitemap_pipeline.sources.frames import column_names, emit_dicts, from_columns


def emit_value(feed: Feed, value: object, giver: str) -> None:
    """Emit a table, or each of a series of dicts and tables. `giver` names where it came from, for messages."""
    if _is_table(value):
        for frame in _frames(value):
            # An empty frame is emitted too, since it has the columns.
            for start in range(0, max(frame.height, 1), BATCH_ROWS):
                feed.emit(frame.slice(start, BATCH_ROWS))
    elif isinstance(value, Mapping):
        # Dagster loads a partitioned asset as a dict of its partitions' values.
        for partition in value.values():
            emit_value(feed, partition, giver)
    elif isinstance(value, Iterable) and not isinstance(value, str | bytes):
        for are_dicts, items in groupby(value, lambda item: isinstance(item, Mapping)):
            if are_dicts:
                emit_dicts(feed, items)
            else:
                for item in items:
                    emit_value(feed, item, giver)
    else:
        raise SourceError(
            f"{giver} gave a {type(value).__name__} where rows should be. "
            "Give a list of dicts, a pandas or Polars DataFrame or an Arrow table, or yield them."
        )


def _is_table(value: object) -> bool:
    speaks_arrow = hasattr(type(value), "__arrow_c_stream__") or hasattr(type(value), "__arrow_c_array__")
    return speaks_arrow or isinstance(value, pl.LazyFrame) or _is_pandas(value)


def _is_pandas(value: object) -> bool:
    """Tell whether this is a pandas frame, without importing pandas. Whoever made such a frame has imported it."""
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def _frames(table: Any) -> Iterator[pl.DataFrame]:
    """Give a table as Polars frames, with our spelling of its columns' names. A stream is not held in memory."""
    frames: Iterable[pl.DataFrame]
    if _is_pandas(table):
        frames = [_from_pandas(table)]
    elif isinstance(table, pl.LazyFrame):
        frames = table.collect_batches(chunk_size=BATCH_ROWS)
    elif isinstance(table, pl.DataFrame) or not hasattr(table, "__arrow_c_stream__"):
        frames = [pl.DataFrame(table)]
    else:
        frames = _from_arrow_stream(table)
    for frame in frames:
        yield frame.rename(dict(zip(frame.columns, column_names(frame.columns), strict=True)))


def _from_arrow_stream(table: Any) -> Iterator[pl.DataFrame]:
    # It is slow to import, and most sources never need it.
    import pyarrow

    with pyarrow.RecordBatchReader.from_stream(table) as batches:
        for batch in batches:
            yield pl.DataFrame(batch)


def _from_pandas(table: Any) -> pl.DataFrame:
    """Convert a pandas frame, with a named index as a column. It goes by columns, as Arrow refuses mixed types."""
    if index_names := [name for name in table.index.names if name is not None and name not in table.columns]:
        table = table.reset_index(index_names)
    columns = []
    for name, (_, values) in zip(column_names(map(str, table.columns)), table.items(), strict=True):
        if values.dtype == object:
            columns.append(from_columns([name], [values.tolist()]).to_series())
        else:
            columns.append(pl.Series(name, values))
    return pl.DataFrame(columns)
