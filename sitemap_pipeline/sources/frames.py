"""Turns Python values into Polars columns, and columns of any type into text."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from itertools import islice
from typing import Any

import polars as pl

from sitemap_pipeline.config.types import column_name as column_name
from sitemap_pipeline.errors import SourceError
from sitemap_pipeline.sources.binary import BinaryColumns
from sitemap_pipeline.sources.feed import Feed

_POLARS_TYPES = {str: pl.String, int: pl.Int64, float: pl.Float64, bool: pl.Boolean, date: pl.Date, bytes: pl.Binary}
_PANDAS_NULLS = ("NAType", "NaTType")
_DICTS_PER_BATCH = 20_000


def column_names(names: Iterable[str]) -> list[str]:
    """Give our spelling of each column's name. Two names that are then the same are an error."""
    found = [column_name(name) for name in names]
    if repeated := [name for name, count in Counter(found).items() if count > 1]:
        raise SourceError(f'it has two columns named "{repeated[0]}". Give each its own name.')
    return found


def from_columns(names: Sequence[str], columns: Iterable[Sequence[Any]]) -> pl.DataFrame:
    """Make a frame from one sequence of Python values for each name."""
    return pl.DataFrame([_series(name, values) for name, values in zip(names, columns, strict=True)])


def emit_dicts(feed: Feed, rows: Iterable[Mapping[str, Any]], *, names: Iterable[str] = ()) -> None:
    """Emit dicts as rows. They may each have other columns, and `names` are columns even where no row has them."""
    rows = iter(rows)
    known_names = dict.fromkeys(names)  # a set that keeps its order
    while batch := list(islice(rows, _DICTS_PER_BATCH)):
        given_names = dict.fromkeys(name for row in batch for name in row)
        if any(column_name(name) != name for name in given_names):
            batch = [dict(zip(column_names(row), row.values(), strict=True)) for row in batch]
        known_names |= dict.fromkeys(map(column_name, given_names))
        feed.emit(from_columns(list(known_names), ([row.get(name) for row in batch] for name in known_names)))


def _series(name: str, values: Sequence[Any]) -> pl.Series:
    """Make a column. Values that are all of one type that Polars can hold keep it, and any others become text."""
    types = set(map(type, values)) - {type(None)}
    if len(types) == 1:
        only_type = types.pop()
        with suppress(TypeError, OverflowError, ValueError):  # such as for a number of over 64 bits
            if only_type in _POLARS_TYPES:
                return pl.Series(name, values, dtype=_POLARS_TYPES[only_type])
            if only_type in (bytearray, memoryview):
                return _series(name, [None if value is None else bytes(value) for value in values])
            if only_type is datetime and not any(value.tzinfo for value in values if value):
                return pl.Series(name, values, dtype=pl.Datetime("us"))
    return pl.Series(name, [_text(value) for value in values], dtype=pl.String)


def _text(value: Any) -> str | None:
    """Write one Python value as text. Lists and dicts become JSON, and any spelling of "no value" becomes None."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, Enum):
        return _text(value.value)
    if isinstance(value, list | tuple | dict | bool):
        return json.dumps(value, default=_text)
    if isinstance(value, bytes | bytearray | memoryview):
        return str(as_text(pl.Series([bytes(value)])).item())
    if isinstance(value, Decimal):
        return f"{value:f}"
    if (isinstance(value, float) and math.isnan(value)) or type(value).__name__ in _PANDAS_NULLS:
        return None
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers
        return _text(value.tolist())
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def as_text(values: pl.Series) -> pl.Series:
    """Write a column of any type as text, the way that a database's client writes it."""
    if values.dtype == pl.Binary:
        return BinaryColumns().as_text(values.to_frame()).to_series()
    if isinstance(values.dtype, pl.Datetime):
        return _time_as_text(values, has_zone=values.dtype.time_zone is not None)
    if values.dtype.is_float():
        # Data frames turn whole numbers into floats where a column has gaps.
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if values.dtype.is_nested() or values.dtype in (pl.Duration, pl.Object):
        return pl.Series(values.name, [_text(value) for value in values.to_list()], dtype=pl.String)
    return values.cast(pl.String)


def _time_as_text(times: pl.Series, *, has_zone: bool) -> pl.Series:
    """Write times as `2024-03-05 09:00:00.5`, with no needless zeros. One with a zone is in UTC, and ends with Z."""
    if has_zone:
        return _time_as_text(times.dt.convert_time_zone("UTC"), has_zone=False) + "Z"
    return times.dt.strftime("%Y-%m-%d %H:%M:%S%.6f").str.strip_chars_end("0").str.strip_suffix(".")


def present(values: pl.Series) -> pl.Series:
    """Give the column as trimmed text, with a blank value as null."""
    return as_text(values).str.strip_chars().replace("", None)
