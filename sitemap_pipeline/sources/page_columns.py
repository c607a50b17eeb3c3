"""This module names the columns of a frame of pages that are not plain values, and has helpers for such frames.

A row that makes pages in several cultures has one `path`, `origin` and `left_out`. `origin` is null unless the row has
an absolute URL, and `left_out` is null unless there is a reason not to list it. Where a culture differs, as with a path
template of its own, the row also has *variants* of those columns:

    key  path            path:de          left_out:de
    1    /products/pump  /produkte/pumpe
    2    /products/hose                   not translated
"""

import polars as pl

SAME_ORIGIN = ""
"""This is the `origin` of a path that takes no prefix, and is on its culture's host."""
OTHER_CULTURES = "*"
"""In `left_out:*`, this stands for the cultures that use the row's own `path`."""

HIDDEN_IN = "hidden_in"
"""`hidden_in:<culture>` is true for a row below a page that hides its children in that culture only."""

BAD = "bad:"
"""A column such as `bad:lastmod` says what is wrong with the row's lastmod."""
BAD_VALUE = "bad_value:"
"""A column such as `bad_value:lastmod` holds that wrong value, as short text."""
AHEAD = "ahead"
"""This column holds the earliest of a row's dates that were left out for lying in the future."""


def in_culture(column: str, culture: str) -> str:
    """Name a column's variant for one culture."""
    return f"{column}:{culture}"


def cultures_with(column: str, pages: pl.DataFrame) -> list[str]:
    """List the cultures for which these pages have a variant of this column."""
    return [name.partition(":")[2] for name in pages.columns if name.startswith(f"{column}:")]


def optional(pages: pl.DataFrame, column: str) -> pl.Expr:
    """Select a text column, or nulls where the pages lack it. Frames leave out the columns that are empty in them."""
    return pl.col(column) if column in pages.columns else pl.lit(None, pl.String)


def null_texts(rows: pl.DataFrame) -> pl.Series:
    """Return a text column with a null for each row."""
    return pl.Series(dtype=pl.String).clear(rows.height)


def leave_out(
    pages: pl.DataFrame, which: pl.Series, reason: str, *, wins: bool = False, culture: str | None = None
) -> pl.DataFrame:
    """Give a reason for being left out to the rows where `which` is true, or only to their pages in one culture.

    A row keeps the reason that it has already, unless this one `wins`.
    """
    if not which.any():
        return pages
    column = "left_out" if culture is None else in_culture("left_out", culture)
    old, new = optional(pages, column), pl.when(which).then(pl.lit(reason))
    return pages.with_columns((pl.coalesce(new, old) if wins else pl.coalesce(old, new)).alias(column))
