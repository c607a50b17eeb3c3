"""The columns of a frame of pages that are not plain values, and how a page gets its reason for being left out.

A row that makes pages in several cultures has one `path`, `origin` and `left_out`. Where a culture differs from that,
as with a path template of its own, the row also has `path:<culture>`, `origin:<culture>` or `left_out:<culture>`.
"""

import polars as pl

SAME_ORIGIN = ""
"""The `origin` of a path that takes no prefix, and is on its culture's host."""
OTHER_CULTURES = "*"
"""In `left_out:*`, stands for the cultures that use the row's own `path`."""

HIDDEN_IN = "hidden_in"
"""`hidden_in:<culture>` is true for a row below a page that hides its children in that culture only."""

BAD = "bad:"
"""Before a column's name: what is wrong with the row's value in it."""
BAD_VALUE = "bad_value:"
"""Before a column's name: that value, as short text."""
AHEAD = "ahead"
"""The earliest of a row's dates that were left out for lying ahead."""


def in_culture(column: str, culture: str) -> str:
    return f"{column}:{culture}"


def cultures_with(column: str, pages: pl.DataFrame) -> list[str]:
    """The cultures for which these pages have a variant of this column."""
    return [name.partition(":")[2] for name in pages.columns if name.startswith(f"{column}:")]


def optional(pages: pl.DataFrame, column: str) -> pl.Expr:
    """A text column, or nulls where the pages lack it. Frames leave out the columns that are empty in them."""
    return pl.col(column) if column in pages.columns else pl.lit(None, pl.String)


def null_texts(rows: pl.DataFrame) -> pl.Series:
    """A null text for each row."""
    return pl.Series(dtype=pl.String).clear(rows.height)


def leave_out(
    pages: pl.DataFrame, which: pl.Series, reason: str, *, wins: bool = False, culture: str | None = None
) -> pl.DataFrame:
    """Give a reason to these rows, or only to their page in one culture. An earlier one stays, unless this one wins."""
    if not which.any():
        return pages
    column = "left_out" if culture is None else in_culture("left_out", culture)
    old, new = optional(pages, column), pl.when(which).then(pl.lit(reason))
    return pages.with_columns((pl.coalesce(new, old) if wins else pl.coalesce(old, new)).alias(column))
