r"""Writes a row's key as one text, which sorts the same whatever type the source gave it.

Pages are kept in the order of their keys. As plain text, 10 would sort before 9, and new ids would land in every chunk.
So a whole number gets its count of digits before it, as a control character, and new ids go into the last chunk:

    9 or "9"     "\x019"
    10           "\x0210"
    "pump"       "pump"
    10, "pump"   "\x0210\x1fpump"
"""

import re

import polars as pl

from sitemap_pipeline.sources.frames import as_text

_BETWEEN_COLUMNS = "\x1f"
TIE_BREAK = "\x00"
"""Where rows share a key, `unique_keys` adds this and then each row's address. No key holds it otherwise."""

# The mark for a number of n digits is at place n. Place 0 is for what is no number, and longer numbers share the last.
_MOST_DIGITS = 20
_LENGTH_MARKS = ["", *map(chr, range(1, _MOST_DIGITS + 1))]
_LENGTH_MARK = re.compile(rf"^[{''.join(_LENGTH_MARKS)}](?=\d)")
_LONGEST_SHOWN = 200


def sortable(columns: list[pl.Series], *, fallback: pl.Series) -> pl.Series:
    """Give each row's key from its key columns. A row in which they are all null or blank gets its `fallback`."""
    if not columns:
        return fallback.fill_null("")
    parts = [_in_number_order(column) for column in columns]
    if len(columns) == 1 and columns[0].dtype.is_integer():
        # This is the usual key. It cannot be blank, so the search for blanks is saved.
        return parts[0].fill_null(fallback).fill_null("")
    joined = pl.concat_str([part.fill_null("") for part in parts], separator=_BETWEEN_COLUMNS)
    has_key = pl.any_horizontal(part.str.contains(r"^\s*\S") for part in parts)
    return pl.select(pl.when(has_key).then(joined).otherwise(fallback).fill_null("")).to_series()


def _in_number_order(column: pl.Series) -> pl.Series:
    """Write a column as text, with a length mark before each whole number that is not negative."""
    text = as_text(column)
    if column.dtype.is_integer():
        is_number = column >= 0
    else:
        is_number = text.str.contains("^[0-9]+$")
        text = text.str.replace_all(TIE_BREAK, "", literal=True)
    digits = pl.when(is_number).then(pl.lit(text).str.len_bytes().clip(upper_bound=_MOST_DIGITS)).otherwise(0)
    return pl.Series(_LENGTH_MARKS).gather(pl.select(digits).to_series()) + text


def shown(row_key: str) -> str:
    """Write a key for a message, as its columns' values: `10, pump`."""
    parts = row_key.partition(TIE_BREAK)[0].split(_BETWEEN_COLUMNS)
    return ", ".join(_LENGTH_MARK.sub("", part) for part in parts)[:_LONGEST_SHOWN] or "(no key)"
