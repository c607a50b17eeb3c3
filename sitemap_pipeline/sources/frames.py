"""Python values to columns, and columns to text."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from enum import Enum
from itertools import islice
from typing import Any

import polars as pl

from sitemap_pipeline.errors import SourceError
from sitemap_pipeline.sources.feed import Feed

_NATIVE = {str: pl.String, int: pl.Int64, float: pl.Float64, bool: pl.Boolean, date: pl.Date}
_DICTS_PER_BATCH = 20_000


def column_name(name: str) -> str:
    return "_".join(name.lower().split())


def column_names(names: Iterable[str]) -> list[str]:
    found = [column_name(name) for name in names]
    if repeated := [name for name, count in Counter(found).items() if count > 1]:
        raise SourceError(f'it has two columns named "{repeated[0]}". Give each its own name.')
    return found


def from_columns(names: Sequence[str], columns: Iterable[Sequence[Any]]) -> pl.DataFrame:
    return pl.DataFrame([_series(name, values) for name, values in zip(names, columns, strict=True)])


def emit_dicts(feed: Feed, rows: Iterable[Mapping[str, Any]], *, names: Iterable[str] = ()) -> None:
    """Rows may each have other keys; `names` are columns even where no row has them."""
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
            if kind is datetime and not any(value.tzinfo for value in values if value):
                return pl.Series(name, values, dtype=pl.Datetime("us"))
    return pl.Series(name, [_text(value) for value in values], dtype=pl.String)


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, Enum):
        return _text(value.value)
    if isinstance(value, list | tuple | dict | bool):
        return json.dumps(value, default=str)
    if isinstance(value, bytes | memoryview):
        return _binary(bytes(value))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def _binary(value: bytes) -> str:
    """MariaDB keeps both text and UUID keys in binary columns."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.hex()


def as_text(values: pl.Series) -> pl.Series:
    """A whole number is written without `.0`, which data frames add to a column that has gaps."""
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if values.dtype.is_nested() or values.dtype in (pl.Binary, pl.Object):
        return pl.Series(values.name, [_text(value) for value in values.to_list()], dtype=pl.String)
    return values.cast(pl.String)


def present(values: pl.Series) -> pl.Series:
    """As trimmed text, with a blank value as null."""
    return as_text(values).str.strip_chars().replace("", None)
