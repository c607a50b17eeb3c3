"""Turns Python values into columns, and columns into text."""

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

_NATIVE = {str: pl.String, int: pl.Int64, float: pl.Float64, bool: pl.Boolean, date: pl.Date, bytes: pl.Binary}
_PANDAS_NULLS = ("NAType", "NaTType")
_DICTS_PER_BATCH = 20_000


def column_names(names: Iterable[str]) -> list[str]:
    found = [column_name(name) for name in names]
    if repeated := [name for name, count in Counter(found).items() if count > 1]:
        raise SourceError(f'it has two columns named "{repeated[0]}". Give each its own name.')
    return found


def from_columns(names: Sequence[str], columns: Iterable[Sequence[Any]]) -> pl.DataFrame:
    return pl.DataFrame([_series(name, values) for name, values in zip(names, columns, strict=True)])


def emit_dicts(feed: Feed, rows: Iterable[Mapping[str, Any]], *, names: Iterable[str] = ()) -> None:
    """Emit rows that may each have other keys. `names` are columns even where no row has them."""
    rows, known = iter(rows), dict.fromkeys(names)
    while batch := list(islice(rows, _DICTS_PER_BATCH)):
        spellings = dict.fromkeys(key for row in batch for key in row)
        if any(column_name(key) != key for key in spellings):
            batch = [dict(zip(column_names(row), row.values(), strict=True)) for row in batch]
        known |= dict.fromkeys(map(column_name, spellings))
        feed.emit(from_columns(list(known), ([row.get(name) for row in batch] for name in known)))


def _series(name: str, values: Sequence[Any]) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) == 1:
        kind = kinds.pop()
        with suppress(TypeError, OverflowError, ValueError):
            if kind in _NATIVE:
                return pl.Series(name, values, dtype=_NATIVE[kind])
            if kind in (bytearray, memoryview):
                return _series(name, [None if value is None else bytes(value) for value in values])
            if kind is datetime and not any(value.tzinfo for value in values if value):
                return pl.Series(name, values, dtype=pl.Datetime("us"))
    return pl.Series(name, [_text(value) for value in values], dtype=pl.String)


def _text(value: Any) -> str | None:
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
    """A column of any type as text, the way that a database's client writes it."""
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
    if has_zone:
        return _time_as_text(times.dt.convert_time_zone("UTC"), has_zone=False) + "Z"
    return times.dt.strftime("%Y-%m-%d %H:%M:%S%.6f").str.strip_chars_end("0").str.strip_suffix(".")


def present(values: pl.Series) -> pl.Series:
    """The column as trimmed text, with a blank value as null."""
    return as_text(values).str.strip_chars().replace("", None)
