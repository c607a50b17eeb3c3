"""Finds a CSV file's header, and with it what separates the cells and which columns make a page's URL.

Each of the first lines is split by each separator that it holds. The header is the first such split that has the
columns which the source needs. Here that is line 2 split by `;`, and `Address` stands in for `url`:

    Export of 5 March, all pages
    Address;Last Modified
    https://example.com/a;2024-03-05
"""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from sitemap_pipeline.config.source import Source
from sitemap_pipeline.config.types import column_name
from sitemap_pipeline.errors import SourceError
from sitemap_pipeline.sources.url_lists import URL_START

URL_COLUMNS = ("path", "url", "loc")
MOST_TITLE_LINES = 50

# What Screaming Frog, Search Console and the like call these columns.
_URL_ALIASES = ("address", "top_pages", "page", "page_url")
_LASTMOD_ALIASES = ("last_modified", "last-modified", "lastmodified")
_SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class Header:
    """One line of a CSV file, split by one separator. It is the header, or a candidate for it."""

    line: int
    separator: str
    cells: list[str]

    @property
    def names(self) -> list[str]:
        """The cells as column names, which is how they are compared."""
        return [column_name(cell) for cell in self.cells]

    def first_of(self, names: Sequence[str]) -> str | None:
        """Gives the first of these column names that the line has, if any."""
        return next((name for name in names if name in self.names), None)


class WantedColumns:
    """Knows which columns a source looks for in a CSV file, and finds them in the file's first lines.

    `required` has the file's names for the columns without which no URL can be made: those of the path template, or
    the one that the source's `columns` gives for the URL. If it is empty, any usual heading for a URL will do.
    """

    def __init__(self, source: Source) -> None:
        self._renamed = {column_name(ours): column_name(theirs) for ours, theirs in source.columns.items()}
        self._has_template = source.path is not None
        needed = [column_name(name) for name in source.placeholders]
        if not self._has_template:
            needed = [name for name in URL_COLUMNS if name in self._renamed][:1]
        self.required = [self._renamed.get(name, name) for name in needed]

    def find_header(self, file: str, lines: Sequence[str]) -> Header:
        """Finds the header among a file's first lines. A title may stand above it, but no row."""
        splits = list(_splits(lines))
        # A line that holds a URL is a row, or part of a title.
        candidates = [each for each in splits if not any(re.match("(?i)https?://", cell) for cell in each.cells)]
        if self.required:
            headers = [each for each in candidates if set(self.required) <= set(each.names)]
        else:
            headers = [each for each in candidates if each.first_of(URL_COLUMNS)]
            headers += [each for each in candidates if each.first_of(_URL_ALIASES)]
        if not headers:
            raise SourceError(self._no_header_message(file, splits))
        if url_column := self.url_column(headers[0]):
            _refuse_rows_above(file, headers[0], url_column, splits)
        return headers[0]

    def url_column(self, header: Header) -> str | None:
        """Names the column that holds each page's whole path or URL. There is none if a template makes the path."""
        if self._has_template:
            return None
        return header.first_of([*self.required, *URL_COLUMNS, *_URL_ALIASES])

    def aliases(self, header: Header) -> dict[str, str]:
        """Maps `url` and `lastmod` to the columns that stand in for them, as in `{"url": "top_pages"}`."""
        found = {}
        url_column = self.url_column(header)
        if url_column in _URL_ALIASES and not self.required:
            found["url"] = url_column
        lastmod = header.first_of(_LASTMOD_ALIASES)
        has_own_lastmod = "lastmod" in header.names or "lastmod" in self._renamed
        if lastmod and not has_own_lastmod and lastmod not in self._renamed.values():
            found["lastmod"] = lastmod
        return found

    def _no_header_message(self, file: str, splits: Sequence[Header]) -> str:
        needed = " and ".join(self.required) or "path, url or loc"
        problem = f"{file}:1: found no header row with a column named {needed}."
        filled = [each for each in splits if "".join(each.cells).strip()]
        if not filled:
            return f"{problem} The file is empty."
        first = filled[0]
        shown = f'It starts "{first.separator.join(first.cells)[:80]}".'
        if any(re.match(URL_START, cell) for cell in first.cells):
            return f"{problem} {shown} Add a header row, and give the source columns: if it uses other names."
        theirs = next((name for name in self.required if name not in first.names), "path")
        ours = next((name for name, renamed in self._renamed.items() if renamed == theirs), theirs)
        return f"{problem} {shown} Say which column that is, as in columns: {{{ours}: {first.cells[0][:40]}}}."


def _splits(lines: Sequence[str]) -> Iterator[Header]:
    """Yields each line as each separator in it would split it, the most frequent separator first."""
    for number, line in enumerate(lines, 1):
        present = sorted((each for each in _SEPARATORS if each in line), key=line.count, reverse=True)
        for separator in present or [","]:
            with suppress(csv.Error):
                yield Header(number, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))


def _refuse_rows_above(file: str, header: Header, url_column: str, splits: Sequence[Header]) -> None:
    """Sorting a sheet with its header moves the header down, and the rows above it must not pass for a title."""
    at = header.names.index(url_column)
    for above in splits:
        is_alike = above.separator == header.separator and len(above.cells) == len(header.cells)
        if above.line < header.line and is_alike and re.match(URL_START, above.cells[at]):
            raise SourceError(
                f"{file}:{above.line}: this row stands above the header on line {header.line}. Move the header up."
            )
