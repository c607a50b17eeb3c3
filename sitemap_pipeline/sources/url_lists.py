"""Rows from a text file that has one URL or path on each line."""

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
HEADING = f"{REJECTED}a heading, or a path that does not start with /"

_MOST_HEADING_LINES = 3
# A tab or a line break, a second URL, or a date after a comma is no part of one URL.
SEVERAL_VALUES = r"(?i)[\t\n]|^[^?]*(?:[,;]https?://| /)| https?://|[,;] ?[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[ T,;]|$)"


def read_list(feed: Feed, path: Path, *, encoding: str | None) -> None:
    for rows in listed_urls(path, encoding):
        feed.emit(rows)


def listed_urls(path: Path, encoding: str | None) -> Iterator[pl.DataFrame]:
    """Batches with the column `url`. Blank lines and comments are not rows, and a heading is a row that is rejected."""
    lines = read_lines(path, encoding)
    first_number, has_rows = 1, False
    while batch := list(islice(lines, BATCH_ROWS)):
        urls = present(pl.Series(batch).str.replace(r"\s#.*", "")).str.strip_chars('"')
        rows = pl.DataFrame({"url": urls}).with_row_index("line", first_number)
        rows = rows.filter(~pl.col("url").str.starts_with("#"))
        first_number += len(batch)
        is_url = rows["url"].str.contains(URL_START)
        heading_lines = 0
        if not has_rows and is_url.any():
            heading_lines = min(is_url.arg_true()[0], _MOST_HEADING_LINES)
        has_rows = has_rows or not rows.is_empty()
        is_odd = ~is_url | rows["url"].str.contains(SEVERAL_VALUES)
        odd = rows[heading_lines:].filter(is_odd[heading_lines:])
        if odd.height:
            line, text = odd.row(0)
            raise SourceError(
                f'{path.name}:{line}: "{text[:80]}" is not one URL or path. Start it with / or https://, '
                "or with # for a comment. A file with columns must be named .csv."
            )
        if heading_lines:
            reason = pl.when(pl.int_range(pl.len()) < heading_lines).then(pl.lit(HEADING))
            rows = rows.with_columns(reason.alias(remarks.LEFT_OUT))
        yield rows.drop("line")
