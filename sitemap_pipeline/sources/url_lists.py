"""Reads a source's rows from a text file that has one URL or path on each line."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import polars as pl

from sitemap_pipeline.errors import SourceError
from sitemap_pipeline.sources import remarks
from sitemap_pipeline.sources.feed import BATCH_ROWS, Feed
from sitemap_pipeline.sources.frames import present
from sitemap_pipeline.sources.tally import REJECTED
from sitemap_pipeline.sources.text_lines import read_lines

URL_START = r"(?i)^(/|[a-z]+:/|www\.)"
"""How a URL or a path starts. It is loose, so that a mistyped URL is rejected as a row and stops no run."""
HEADING = f"{REJECTED}a heading, or a path that does not start with /"

_MOST_HEADING_LINES = 3
# A tab or a line break, a second URL, or a date after a comma is no part of one URL.
SEVERAL_VALUES = r"(?i)[\t\n]|^[^?]*(?:[,;]https?://| /)| https?://|[,;] ?[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[ T,;]|$)"


def read_list(feed: Feed, path: Path, *, encoding: str | None) -> None:
    for rows in listed_urls(path, encoding):
        feed.emit(rows)


def listed_urls(path: Path, encoding: str | None) -> Iterator[pl.DataFrame]:
    """Yields batches with the column `url`.

    Blank lines and comments are not rows. Up to three lines above the first URL are a heading, and are marked as left
    out. Any other line that is not one URL or path is an error.
    """
    lines = read_lines(path, encoding)
    first_number, has_rows = 1, False
    while batch := list(islice(lines, BATCH_ROWS)):
        rows = _without_comments(batch, first_number)
        first_number += len(batch)
        is_url = rows["url"].str.contains(URL_START)
        heading_lines = 0
        if not has_rows and is_url.any():
            heading_lines = min(is_url.arg_true()[0], _MOST_HEADING_LINES)
        has_rows = has_rows or not rows.is_empty()
        _refuse_other_text(path.name, rows[heading_lines:], is_url[heading_lines:])
        if heading_lines:
            reason = pl.when(pl.int_range(pl.len()) < heading_lines).then(pl.lit(HEADING))
            rows = rows.with_columns(reason.alias(remarks.LEFT_OUT))
        yield rows.drop("line")


def _without_comments(lines: list[str], first_number: int) -> pl.DataFrame:
    """Gives the `line` number and the `url` of each line that is neither blank nor a comment."""
    urls = present(pl.Series(lines).str.replace(r"\s#.*", "")).str.strip_chars('"')
    rows = pl.DataFrame({"url": urls}).with_row_index("line", first_number)
    return rows.filter(pl.col("url").is_not_null() & ~pl.col("url").str.starts_with("#"))


def _refuse_other_text(file: str, rows: pl.DataFrame, is_url: pl.Series) -> None:
    wrong_rows = rows.filter(~is_url | rows["url"].str.contains(SEVERAL_VALUES))
    if wrong_rows.height:
        line, text = wrong_rows.row(0)
        raise SourceError(
            f'{file}:{line}: "{text[:80]}" is not one URL or path. Start it with / or https://, '
            "or with # for a comment. A file with columns must be named .csv."
        )
