"""Finds a CSV file's header, and with it what separates the cells and which columns make a page's URL."""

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
_USUAL_FOR_URL = ("address", "top_pages", "page", "page_url")
_USUAL_FOR_LASTMOD = ("last_modified", "last-modified", "lastmodified")
_SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class Header:
    """A line of a CSV file, read as its header."""

    line: int
    separator: str
    cells: list[str]

    @property
    def names(self) -> list[str]:
        return [column_name(cell) for cell in self.cells]

    def first_of(self, names: Sequence[str]) -> str | None:
        return next((name for name in names if name in self.names), None)


class Headings:
    """The columns that a source looks for in a CSV file, by the file's own names for them."""

    def __init__(self, source: Source) -> None:
        self._renamed = {column_name(ours): column_name(theirs) for ours, theirs in source.columns.items()}
        self._has_template = source.path is not None
        needed = [column_name(name) for name in source.placeholders]
        if not self._has_template:
            needed = [name for name in URL_COLUMNS if name in self._renamed][:1]
        self.needed = [self._renamed.get(name, name) for name in needed]

    def find_header(self, file: str, lines: Sequence[str]) -> Header:
        """The header among a file's first lines. A title may stand above it, but no row."""
        readings = list(_readings(lines))
        # A line that holds a URL is a row, or part of a title.
        candidates = [each for each in readings if not any(re.match("(?i)https?://", cell) for cell in each.cells)]
        if self.needed:
            headers = [each for each in candidates if set(self.needed) <= set(each.names)]
        else:
            headers = [each for each in candidates if each.first_of(URL_COLUMNS)]
            headers += [each for each in candidates if each.first_of(_USUAL_FOR_URL)]
        if not headers:
            raise SourceError(self._no_header(file, readings))
        if address := self.address(headers[0]):
            _refuse_rows_above(file, headers[0], address, readings)
        return headers[0]

    def address(self, header: Header) -> str | None:
        """The column that holds each page's whole path or URL, unless a template makes it."""
        if self._has_template:
            return None
        return header.first_of([*self.needed, *URL_COLUMNS, *_USUAL_FOR_URL])

    def usual(self, header: Header) -> dict[str, str]:
        """For `url` and `lastmod`, the column that stands in for it under another tool's heading."""
        found = {}
        address = self.address(header)
        if address in _USUAL_FOR_URL and not self.needed:
            found["url"] = address
        lastmod = header.first_of(_USUAL_FOR_LASTMOD)
        if lastmod and "lastmod" not in (*header.names, *self._renamed) and lastmod not in self._renamed.values():
            found["lastmod"] = lastmod
        return found

    def _no_header(self, file: str, readings: Sequence[Header]) -> str:
        needed = " and ".join(self.needed) or "path, url or loc"
        problem = f"{file}:1: found no header row with a column named {needed}."
        filled = [each for each in readings if "".join(each.cells).strip()]
        if not filled:
            return f"{problem} The file is empty."
        first = filled[0]
        shown = f'It starts "{first.separator.join(first.cells)[:80]}".'
        if any(re.match(URL_START, cell) for cell in first.cells):
            return f"{problem} {shown} Add a header row, and give the source columns: if it uses other names."
        theirs = next((name for name in self.needed if name not in first.names), "path")
        ours = next((name for name, renamed in self._renamed.items() if renamed == theirs), theirs)
        return f"{problem} {shown} Say which column that is, as in columns: {{{ours}: {first.cells[0][:40]}}}."


def _readings(lines: Sequence[str]) -> Iterator[Header]:
    """Each line as each separator would split it, the most frequent separator first."""
    for number, line in enumerate(lines, 1):
        present = sorted((each for each in _SEPARATORS if each in line), key=line.count, reverse=True)
        for separator in present or [","]:
            with suppress(csv.Error):
                yield Header(number, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))


def _refuse_rows_above(file: str, header: Header, address: str, readings: Sequence[Header]) -> None:
    """Sorting a sheet with its header moves the header down, and the rows above it must not pass for a title."""
    at = header.names.index(address)
    for above in readings:
        is_alike = above.separator == header.separator and len(above.cells) == len(header.cells)
        if above.line < header.line and is_alike and re.match(URL_START, above.cells[at]):
            raise SourceError(
                f"{file}:{above.line}: this row stands above the header on line {header.line}. Move the header up."
            )
