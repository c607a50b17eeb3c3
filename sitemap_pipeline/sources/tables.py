"""Rows from CSV and Parquet files, as people and spreadsheets save them."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import polars as pl

from sitemap_pipeline.config.source import Source
from sitemap_pipeline.errors import SourceError
from sitemap_pipeline.sources import remarks
from sitemap_pipeline.sources.csv_header import MOST_TITLE_LINES, Header, Headings
from sitemap_pipeline.sources.feed import BATCH_ROWS, Feed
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


def read_parquet(feed: Feed, path: Path) -> None:
    try:
        rows = pl.scan_parquet(path, glob=False)
        feed.emit(_renamed(rows.head(0).collect()))
        for batch in rows.collect_batches(chunk_size=BATCH_ROWS):
            feed.emit(_renamed(batch))
    except pl.exceptions.PolarsError as error:
        raise SourceError(f"{path.name} is not readable Parquet: {str(error).splitlines()[0]}") from None


def _renamed(batch: pl.DataFrame) -> pl.DataFrame:
    return batch.rename(dict(zip(batch.columns, column_names(batch.columns), strict=True)))


def read_csv(feed: Feed, path: Path, *, source: Source) -> None:
    lines = read_lines(path, source.encoding)
    first_lines = list(islice(lines, MOST_TITLE_LINES))
    headings = Headings(source)
    header = headings.find_header(path.name, first_lines)
    address, usual = headings.address(header), headings.usual(header)
    addresses = _AddressCheck(path.name, must_be_whole="url" in usual)
    for rows in _batches(path.name, header, address, chain(first_lines[header.line :], lines)):
        if address:
            addresses.check(rows[address], rows[_LINE])
        rows = rows.drop(_LINE).with_columns(**usual)
        feed.emit(_with_spoiled_left_out(rows, headings.needed))


class _AddressCheck:
    """Refuses a cell with several URLs, and a bare word among whole paths, which may be a total or a footnote."""

    def __init__(self, file: str, *, must_be_whole: bool) -> None:
        self._file = file
        self._must_be_whole = must_be_whole
        self._first_bare: str | None = None

    def check(self, addresses: pl.Series, lines: pl.Series) -> None:
        has_several = addresses.str.contains(SEVERAL_VALUES)
        if has_several.any():
            at = has_several.arg_true()[0]
            raise SourceError(
                f"{self._file}:{lines[at]}: {addresses[at][:80]!r} is more than one URL or path. Give each its own row."
            )
        is_whole = addresses.str.contains(URL_START)
        self._must_be_whole = self._must_be_whole or is_whole.any()
        if self._first_bare is None and not is_whole.all():
            at = (~is_whole).arg_true()[0]
            self._first_bare = f'{self._file}:{lines[at]}: "{addresses[at][:80]}"'
        if self._must_be_whole and self._first_bare:
            raise SourceError(
                f"{self._first_bare} is not a URL or path. Start it with / or https://, or delete the row. "
                f'If the column "{addresses.name}" does not hold the pages, name the one that does under columns.'
            )


def _with_spoiled_left_out(rows: pl.DataFrame, path_columns: Sequence[str]) -> pl.DataFrame:
    """A spreadsheet saves a failed formula as #N/A and a long number as 4.00638E+12. Neither is part of a URL."""
    if not path_columns:
        return rows
    is_spoiled = rows.select(pl.any_horizontal(rows[name].str.contains(_SPOILED_CELL) for name in path_columns))[:, 0]
    if not is_spoiled.any():
        return rows
    return rows.with_columns(pl.when(is_spoiled).then(pl.lit(SPOILED)).alias(remarks.LEFT_OUT))


def _batches(file: str, header: Header, address: str | None, lines: Iterator[str]) -> Iterator[pl.DataFrame]:
    """The rows that hold anything, with their line numbers. The first batch is empty, and shows the columns."""
    used = [at for at, cell in enumerate(header.cells) if cell.strip()]
    positions = dict(zip(column_names(header.cells[at] for at in used), used, strict=True))
    yield pl.DataFrame(schema=dict.fromkeys([*positions, _LINE], pl.String))
    values = pl.exclude(_LINE)
    repeats_header = pl.all_horizontal(
        pl.nth(number).eq_missing(header.cells[at].strip()) for number, at in enumerate(used)
    )
    rows = _rows(file, header, address, lines)
    while batch := list(islice(rows, _CSV_ROWS)):
        *cells, numbers = zip(*batch, strict=True)
        columns = {name: present(pl.Series(cells[at])) for name, at in positions.items()}
        frame = pl.DataFrame(columns | {_LINE: pl.Series(numbers)})
        frame = frame.filter(pl.any_horizontal(values.is_not_null()) & ~repeats_header)
        yield frame.with_columns(pl.when(~values.is_in(_NULLS)).then(values))


def _rows(file: str, header: Header, address: str | None, lines: Iterator[str]) -> Iterator[list[object]]:
    """Each row's cells, and then its line number."""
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
            if last_line > line and _holds_rows(row, header, address):
                raise SourceError(
                    f"{file}:{line}: a quote in this row is closed only on line {last_line}, and so takes in the rows "
                    'below. Put a value that holds " in double quotes, and write the " in it twice.'
                )
            yield [*row, line]
            line = last_line + 1
    except csv.Error as error:
        raise SourceError(f"{file}:{line}: {error}. Check this row's quotes.") from None


def _holds_rows(row: list[str], header: Header, address: str | None) -> bool:
    """Whether a cell has lines that look like rows of their own, as it does between two stray quotes."""
    for line in (line for cell in row if "\n" in cell for line in cell.split("\n")):
        cells = line.split(header.separator)
        if len(cells) == len(header.cells) and sum(map(bool, cells)) > 1:
            # Without a URL to go by, only tabs tell a row from a sentence.
            is_row = re.match(URL_START, cells[header.names.index(address)]) if address else header.separator == "\t"
            if is_row:
                return True
    return False
