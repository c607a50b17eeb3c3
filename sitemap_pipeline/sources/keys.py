"""A page's key, as text that sorts the same whatever type the database gave."""

import re

import polars as pl

from sitemap_pipeline.sources.frames import as_text

_BETWEEN_COLUMNS = "\x1f"
TIE_BREAK = "\x00"


def sortable(columns: list[pl.Series], *, fallback: pl.Series) -> pl.Series:
    """Each row's key. A row whose key columns are all null or blank names no page, and gets the fallback."""
    if not columns:
        return fallback.fill_null("")
    parts = [_in_number_order(column) for column in columns]
    if len(columns) == 1 and columns[0].dtype.is_integer():
        return parts[0].fill_null(fallback).fill_null("")
    joined = pl.concat_str([part.fill_null("") for part in parts], separator=_BETWEEN_COLUMNS)
    has_key = pl.any_horizontal(part.str.contains(r"^\s*\S") for part in parts)
    return pl.select(pl.when(has_key).then(joined).otherwise(fallback).fill_null("")).to_series()


def _in_number_order(column: pl.Series) -> pl.Series:
    """A number's length goes before it as a control character. New ids then sort last, into the last chunk."""
    text = as_text(column)
    if column.dtype.is_integer():
        is_number = column >= 0
    else:
        is_number, text = text.str.contains("^[0-9]+$"), text.str.replace_all(TIE_BREAK, "", literal=True)
    marks = pl.when(is_number).then(pl.lit(text).str.len_bytes().clip(upper_bound=20)).otherwise(0)
    return pl.Series(["", *map(chr, range(1, 21))]).gather(pl.select(marks).to_series()) + text


def shown(key: str) -> str:
    """A key as its columns' values, for a message."""
    parts = key.partition(TIE_BREAK)[0].split(_BETWEEN_COLUMNS)
    return ", ".join(re.sub(r"^[\x01-\x14](?=\d)", "", part) for part in parts)[:200] or "(no key)"
