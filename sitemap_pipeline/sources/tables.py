"""Rows from text lists, CSV and Parquet, as people and spreadsheets save them."""

import csv
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import polars as pl

from sitemap_pipeline.errors import SourceError
from sitemap_pipeline.sources.feed import BATCH_ROWS, Feed
from sitemap_pipeline.sources.frames import column_name, column_names, from_columns, present

URL_COLUMNS = ("path", "url", "loc")
MAX_LINE = 1 << 20

_TITLE_LINES = 50
_CSV_ROWS = 30_000
_SEPARATORS = ",;\t|"
_URL_START = r"(?i)^(/|[a-z]+:/|www\.)"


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


def read_list(feed: Feed, path: Path) -> None:
    """One URL a line. Blank lines, comments and a heading above the first URL are not rows."""
    lines, number, started = _lines(path), 1, False
    while batch := list(islice(lines, BATCH_ROWS)):
        rows = pl.DataFrame({"url": present(pl.Series(batch)).str.strip_chars('"')}).with_row_index("line", number)
        number += len(batch)
        rows = rows.filter(~pl.col("url").str.starts_with("#"))
        is_url = pl.col("url").str.contains(_URL_START)
        if not started:
            if rows.height > _TITLE_LINES or rows.select(is_url.any()).item():
                rows = rows.filter(is_url.cum_max() | (pl.int_range(pl.len()) >= 3))
            started = bool(rows.height)
        if (odd := rows.filter(~is_url | pl.col("url").str.contains("\t"))).height:
            line, text = odd.row(0)
            raise SourceError(
                f'{path.name}:{line}: "{text[:80]}" is not one URL or path. Start it with / or https://, '
                "or with # for a comment. A file with columns must be named .csv."
            )
        feed.emit(rows.select("url"))


def read_csv(feed: Feed, path: Path, *, wanted: Collection[str]) -> None:
    """`wanted` are the columns that the path needs; they show which line is the header and what separates cells."""
    lines = _lines(path)
    skipped, separator, header = _find_header(path, lines, wanted)
    used = [at for at, name in enumerate(header) if name.strip()]
    names = column_names(header[at] for at in used)
    feed.emit(from_columns(names, [[]] * len(names)))
    repeats_header = pl.all_horizontal(
        pl.col(name).eq_missing(header[at].strip()) for name, at in zip(names, used, strict=True)
    )
    rows = _rows(path, lines, skipped=skipped, separator=separator, width=len(header))
    address = next((name for name in URL_COLUMNS if name in names and not wanted), None)
    has_whole_paths = False
    while batch := list(islice(rows, _CSV_ROWS)):
        *cells, numbers = zip(*batch, strict=True)
        frame = pl.DataFrame({name: present(pl.Series(cells[at])) for name, at in zip(names, used, strict=True)})
        filled = frame.select(pl.any_horizontal(pl.all().is_not_null()) & ~repeats_header).to_series()
        if address:
            # Among whole paths, a bare word is a total or a footnote as likely as a page.
            is_whole = frame[address].str.contains(_URL_START)
            has_whole_paths = has_whole_paths or is_whole.any()
            if has_whole_paths and (odd := (filled & ~is_whole).arg_true().head(1).to_list()):
                raise SourceError(
                    f'{path.name}:{numbers[odd[0]]}: "{frame[address][odd[0]][:80]}" is not a URL or path like the '
                    "others. Start it with / or https://, or delete the row."
                )
        feed.emit(frame.filter(filled))


def _find_header(path: Path, lines: Iterator[str], wanted: Collection[str]) -> tuple[int, str, list[str]]:
    first = ""
    for number, line in enumerate(islice(lines, _TITLE_LINES), 1):
        first = first or line.strip()
        for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
            with suppress(csv.Error):
                header = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                names = set(map(column_name, header))
                if names >= set(wanted) if wanted else names & set(URL_COLUMNS):
                    return number, separator, header
    needed = " and ".join(wanted) or "path, url or loc"
    raise SourceError(f'{path.name}:1: found no header row with a column named {needed}. It starts "{first[:80]}".')


def _rows(path: Path, lines: Iterator[str], *, skipped: int, separator: str, width: int) -> Iterator[list[object]]:
    """Each row's cells, and then its line number."""
    # Strict, so that a quote that is never closed cannot swallow the rows below it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    done = 0
    try:
        for row in reader:
            if len(row) != width:
                if any(cell.strip() for cell in row[width:]):
                    raise SourceError(
                        f"{path.name}:{skipped + done + 1}: this row has {len(row)} cells, and the header has "
                        f"{width}. Put a value that holds {separator!r} in double quotes."
                    )
                row = (row + [""] * width)[:width]
            yield [*row, skipped + done + 1]
            done = reader.line_num
    except csv.Error as error:
        raise SourceError(f"{path.name}:{skipped + done + 1}: {error}. Check this row's quotes.") from None


def _lines(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(partial(file.readline, MAX_LINE), ""), 1):
                if len(line) == MAX_LINE or "\0" in line:
                    raise SourceError(f"{path.name}:{number}: this is not a line of UTF-8 text under 1 MiB.")
                yield line
    except UnicodeDecodeError:
        with path.open(encoding="utf-8", errors="replace") as file:
            number = next(at for at, line in enumerate(file, 1) if "\ufffd" in line)
        raise SourceError(f"{path.name}:{number}: this is not UTF-8 text. Save the file as UTF-8.") from None
