"""Reads a source's rows from a CSV file, as people and spreadsheets save one.

`csv_header` finds the header and the separator. Every cell below it is read as text. Damage that could lose a row or
make a wrong URL, such as a stray quote, is an error that names the line.
"""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import polars as pl

from sitemap_pipeline.config.source import Source
from sitemap_pipeline.errors import SourceError
from sitemap_pipeline.sources import remarks
from sitemap_pipeline.sources.csv_header import MOST_TITLE_LINES, Header, WantedColumns
from sitemap_pipeline.sources.feed import Feed
from sitemap_pipeline.sources.frames import column_names, present
from sitemap_pipeline.sources.tally import REJECTED
from sitemap_pipeline.sources.text_lines import read_lines
from sitemap_pipeline.sources.url_lists import SEVERAL_VALUES, URL_START

SPOILED = f"{REJECTED}a spreadsheet's error or rounded number in the path"

_CSV_ROWS = 30_000
_LINE = "line number"
# What database clients export for no value.
_NULLS = ["NULL", r"\N"]
# A spreadsheet's errors, such as #N/A and #REF! in any language, and its rounded numbers.
_SPOILED_CELL = r"^(?:#N[/.]?[A-Z]|#[\p{Lu}¡¿/0_]+[!?]|[0-9](?:[.,][0-9]+)?E\+[0-9]{2})$"


def read_csv(feed: Feed, path: Path, *, source: Source) -> None:
    """Emits the file's rows to the feed, in batches whose columns are named after the header."""
    lines = read_lines(path, source.encoding)
    first_lines = list(islice(lines, MOST_TITLE_LINES))
    wanted = WantedColumns(source)
    header = wanted.find_header(path.name, first_lines)
    url_column, aliases = wanted.url_column(header), wanted.aliases(header)
    # A heading such as "Page" could also stand above titles, so such a column must prove that it holds URLs.
    url_check = _UrlColumnCheck(path.name, must_be_whole="url" in aliases)
    for rows in _batches(path.name, header, url_column, chain(first_lines[header.line :], lines)):
        if url_column:
            url_check.check(rows[url_column], rows[_LINE])
        rows = rows.drop(_LINE).with_columns(pl.col(theirs).alias(ours) for ours, theirs in aliases.items())
        feed.emit(_with_spoiled_left_out(rows, wanted.required))


class _UrlColumnCheck:
    """Checks the column that holds each page's URL or path. Give it every batch of one file, in order.

    A value is "whole" if it starts like `/shoes` or `https://`, and "bare" if it is like `shoes`. A column may be all
    bare. But a bare value among whole ones, in whichever batch, is likely a total or a footnote, and is an error.
    So is a cell with several URLs.
    """

    def __init__(self, file: str, *, must_be_whole: bool) -> None:
        self._file = file
        self._must_be_whole = must_be_whole
        self._first_bare: str | None = None

    def check(self, values: pl.Series, lines: pl.Series) -> None:
        has_several = values.str.contains(SEVERAL_VALUES)
        if has_several.any():
            at = has_several.arg_true()[0]
            raise SourceError(
                f"{self._file}:{lines[at]}: {values[at][:80]!r} is more than one URL or path. Give each its own row."
            )
        is_whole = values.str.contains(URL_START)
        self._must_be_whole = self._must_be_whole or is_whole.any()
        if self._first_bare is None and not is_whole.all():
            at = (~is_whole).arg_true()[0]
            self._first_bare = f'{self._file}:{lines[at]}: "{values[at][:80]}"'
        if self._must_be_whole and self._first_bare:
            raise SourceError(
                f"{self._first_bare} is not a URL or path. Start it with / or https://, or delete the row. "
                f'If the column "{values.name}" does not hold the pages, name the one that does under columns.'
            )


def _with_spoiled_left_out(rows: pl.DataFrame, path_columns: Sequence[str]) -> pl.DataFrame:
    """Marks as left out each row whose path would hold a failed formula (#N/A) or a rounded number (4.00638E+12)."""
    if not path_columns:
        return rows
    is_spoiled = rows.select(pl.any_horizontal(rows[name].str.contains(_SPOILED_CELL) for name in path_columns))[:, 0]
    if not is_spoiled.any():
        return rows
    return rows.with_columns(pl.when(is_spoiled).then(pl.lit(SPOILED)).alias(remarks.LEFT_OUT))


def _batches(file: str, header: Header, url_column: str | None, lines: Iterator[str]) -> Iterator[pl.DataFrame]:
    """Yields the rows that hold anything, with their line numbers. The first batch is empty, to show the columns."""
    # A column without a heading is ignored.
    used = [at for at, cell in enumerate(header.cells) if cell.strip()]
    positions = dict(zip(column_names(header.cells[at] for at in used), used, strict=True))
    yield pl.DataFrame(schema=dict.fromkeys([*positions, _LINE], pl.String))
    values = pl.exclude(_LINE)
    repeats_header = pl.all_horizontal(
        pl.nth(number).eq_missing(header.cells[at].strip()) for number, at in enumerate(used)
    )
    rows = _rows(file, header, url_column, lines)
    while batch := list(islice(rows, _CSV_ROWS)):
        *cells_by_column, line_numbers = zip(*batch, strict=True)
        columns = {name: present(pl.Series(cells_by_column[at])) for name, at in positions.items()}
        frame = pl.DataFrame(columns | {_LINE: pl.Series(line_numbers)})
        frame = frame.filter(pl.any_horizontal(values.is_not_null()) & ~repeats_header)
        yield frame.with_columns(pl.when(~values.is_in(_NULLS)).then(values))


def _rows(file: str, header: Header, url_column: str | None, lines: Iterator[str]) -> Iterator[list[object]]:
    """Yields a list for each row: a cell for each of the header's, and last the number of the row's first line."""
    # Strict, so that a quote that is never closed cannot swallow the rows below it.
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
    width = len(header.cells)
    line = header.line + 1
    try:
        for row in reader:
            if len(row) != width:
                if any(cell.strip() for cell in row[width:]):
                    raise SourceError(
                        f"{file}:{line}: this row has {len(row)} cells, and the header has {width}. "
                        f"Put a value that holds {header.separator!r} in double quotes."
                    )
                row = (row + [""] * width)[:width]
            last_line = header.line + reader.line_num
            if last_line > line and _has_swallowed_rows(row, header, url_column):
                raise SourceError(
                    f"{file}:{line}: a quote in this row is closed only on line {last_line}, and so takes in the rows "
                    'below. Put a value that holds " in double quotes, and write the " in it twice.'
                )
            yield [*row, line]
            line = last_line + 1
    except csv.Error as error:
        raise SourceError(f"{file}:{line}: {error}. Check this row's quotes.") from None


def _has_swallowed_rows(row: list[str], header: Header, url_column: str | None) -> bool:
    """Whether a cell has lines that look like rows of their own, as it does between two stray quotes."""
    inner_lines = [line for cell in row if "\n" in cell for line in cell.split("\n")]
    return any(_looks_like_row(line, header, url_column) for line in inner_lines)


def _looks_like_row(line: str, header: Header, url_column: str | None) -> bool:
    cells = line.split(header.separator)
    filled_cells = [cell for cell in cells if cell]
    if len(cells) != len(header.cells) or len(filled_cells) < 2:
        return False
    if url_column:
        return re.match(URL_START, cells[header.names.index(url_column)]) is not None
    # Without a URL to go by, only tabs tell a row from a sentence.
    return header.separator == "\t"
