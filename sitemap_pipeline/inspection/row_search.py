"""This module finds the stored rows that make a URL, for `explain`.

Stored rows hold paths and not URLs, so the search has two steps. First it takes each prefix off the URL, and looks for
*candidates*: rows that have one of the paths which remain. For /de/Pump those are /de/pump and /pump, in any letter
case and with or without a last slash. Then a `Window` judges each candidate, just as it does when chunks are built.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice
from typing import TypedDict

import numpy as np
import polars as pl

from sitemap_pipeline.chunks.source_pages import SourcePages
from sitemap_pipeline.chunks.windows import ELSEWHERE, REPLACED, Window
from sitemap_pipeline.config.source import Override
from sitemap_pipeline.parallel import in_parallel
from sitemap_pipeline.protocol import urls
from sitemap_pipeline.protocol.cultures import Culture
from sitemap_pipeline.sources import keys
from sitemap_pipeline.sources.addresses import NOT_TRANSLATED
from sitemap_pipeline.sources.page_columns import cultures_with, in_culture, optional
from sitemap_pipeline.sources.prefixes import HOLDS_PREFIX
from sitemap_pipeline.sources.snapshot import Part, Snapshot
from sitemap_pipeline.sources.tally import UNKNOWN_CULTURE
from sitemap_pipeline.sources.tree import BELOW_HIDDEN, lies_below

_MOST_CANDIDATES = 300
# This column marks the candidate among the rows that have its key.
_IS_CANDIDATE = "is the candidate"
# A window of one page has one slot.
_THE_SLOT = np.ones(1, np.bool_)


class RowReport(TypedDict):
    """This tells what became of one row's page in one culture."""

    url: str
    source: str
    culture: str
    key: str
    left_out: str | None
    hidden_by: list[str]
    """These are the pages above it that have hide_children, each with where that is said."""


class RowSearch:
    """This searches one source for the rows that make a URL, one that is alike, or its translation."""

    def __init__(self, pages: SourcePages, overrides: Mapping[str, Override], origin: str, path: str) -> None:
        self._pages, self._overrides = pages, overrides
        self._url = origin + path
        self._paths = _paths_to_look_for(path, pages.cultures)

    def rows(self) -> Iterator[RowReport]:
        """Yield a report for each such row and culture. Only the first few hundred candidates of a snapshot are
        judged.
        """
        for snapshot in self._pages.distinct_snapshots():
            found = (page for pages in in_parallel(self._candidates, snapshot.parts) for page in pages)
            for page in islice(found, _MOST_CANDIDATES):
                yield from self._reports(snapshot, page)

    def _candidates(self, part: Part) -> list[pl.DataFrame]:
        """Return a frame for each candidate in a part. It has all rows with the candidate's key, and marks that one."""
        rows = self._pages.part_store.load(part.object_key)
        columns = ["path", *(in_culture("path", culture) for culture in cultures_with("path", rows))]
        fits = rows.select(pl.any_horizontal(pl.col(columns).str.to_lowercase().is_in(self._paths))).to_series()
        return [
            rows.with_columns((pl.int_range(pl.len()) == position).alias(_IS_CANDIDATE)).filter(
                key=rows["key"][position]
            )
            for position in fits.arg_true().head(_MOST_CANDIDATES)
        ]

    def _reports(self, snapshot: Snapshot, page: pl.DataFrame) -> Iterator[RowReport]:
        """Tell what became of a page's candidate, in each culture in which it has the URL or one near it."""
        row = page.filter(_IS_CANDIDATE)
        stored_reason = _value(row, "left_out")
        alone, together = self._window(_unjudged(row)), self._window(page)
        reported_urls = set()
        for name, culture in self._pages.cultures.items():
            if self._pages.snapshots[name] is not snapshot or not _uses_the_row(alone, name):
                continue
            reason = stored_reason or _reason_among_rows(together, name)
            url = self._url_of(row, alone, culture, reason)
            if url is None or url in reported_urls or not self._is_near(url, row, culture):
                continue
            reported_urls.add(url)
            yield RowReport(
                url=url,
                source=self._pages.name,
                culture=name,
                key=keys.shown(row["key"][0]),
                left_out=reason,
                hidden_by=self._parents(snapshot, row, culture) if reason == BELOW_HIDDEN else [],
            )

    def _url_of(self, row: pl.DataFrame, alone: Window, culture: Culture, reason: str | None) -> str | None:
        """Return the URL that a row has in a culture, or that it was meant to have if it makes no proper one."""
        if reason == NOT_TRANSLATED:
            return _untranslated_url(row, culture)
        if reason == HOLDS_PREFIX:
            path = row["path"][0]
            if self._url in (culture.origin + path, culture.origin + culture.base_path + path):
                return self._url
        url: str | None = alone.urls(culture.name, _THE_SLOT)[0]
        return url

    def _is_near(self, url: str, row: pl.DataFrame, culture: Culture) -> bool:
        """Tell whether a row's URL is alike to the one that is sought, or is a translation of it."""
        if is_alike(url, self._url):
            return True
        return _value(row, "origin") is None and _untranslated_url(row, culture) == self._url

    def _window(self, rows: pl.DataFrame) -> Window:
        return Window([rows], dict.fromkeys(self._pages.cultures, 0), self._pages.cultures, self._pages.robots)

    def _parents(self, snapshot: Snapshot, row: pl.DataFrame, culture: Culture) -> list[str]:
        """Name the pages above this row that hide their children, each with where that is said."""
        path = row["path"][0] or ""
        paths = [path, *(row[in_culture("path", name)][0] or "" for name in cultures_with("path", row))]
        if _value(row, "origin") is not None:
            # An absolute URL's path holds its prefix, and an override's does not.
            paths.append(path.removeprefix(culture.prefix))
        found = {
            parent: "in overrides"
            for parent, override in self._overrides.items()
            if override.hide_children and any(lies_below(each, pl.Series([urls.encode(parent)]))[0] for each in paths)
        }
        for hiding_rows in in_parallel(partial(self._hiding_rows_above, path, culture), snapshot.parts):
            for row_key, parent in hiding_rows:
                found.setdefault(parent, f"row {keys.shown(row_key)}")
        return [f"{parent} ({where})" for parent, where in found.items()]

    def _hiding_rows_above(self, path: str, culture: Culture, part: Part) -> list[tuple[str, str]]:
        """Return the key and path of each row of a part that hides this path, in this culture or its fallbacks."""
        rows = self._pages.part_store.load(part.object_key)
        if "hide_children" not in rows.columns:
            return []
        row_culture = optional(rows, "culture")
        applies = row_culture.is_null() | row_culture.is_in([culture.name, *culture.fallbacks])
        rows = rows.filter(pl.col("hide_children") & applies).drop_nulls("path")
        if rows.is_empty():
            return []
        rows = rows.filter(lies_below(path, rows["path"]))
        return list(zip(rows["key"], rows["path"], strict=True))


def _paths_to_look_for(path: str, cultures: Mapping[str, Culture]) -> list[str]:
    """List, in lower case, the stored paths that could make a URL with this path."""
    prefixes = {""}
    for culture in cultures.values():
        prefixes |= {culture.prefix, culture.base_path}
    found = []
    for prefix in prefixes:
        if path.lower().startswith(prefix.lower()):
            # A culture's root with a query, such as /de?a, has the path /?a.
            rest = _loose("/" + path[len(prefix) :].removeprefix("/"))
            found += [rest, f"{rest}/"]
    return found


def _unjudged(row: pl.DataFrame) -> pl.DataFrame:
    """Take from a row what left it out when it was read, so that a window shows the URLs that it would have."""
    row = row.drop("left_out", strict=False)
    return row.drop("culture") if _value(row, "culture") == UNKNOWN_CULTURE else row


def _uses_the_row(alone: Window, culture: str) -> bool:
    """Tell whether the only row of a window is this culture's to list or to leave out."""
    view = alone.view(culture)
    return bool(view.listed[0] or view.left_out) and ELSEWHERE not in view.left_out


def _untranslated_url(row: pl.DataFrame, culture: Culture) -> str:
    return culture.base + (_value(row, "path") or "")


def _reason_among_rows(window: Window, culture: str) -> str | None:
    """Tell why a candidate is not listed, now that it stands beside its page's other rows. None means that it is."""
    if not window.view(culture).rows[_IS_CANDIDATE][0]:
        return REPLACED
    return next((reason for reason in window.view(culture).left_out if reason != REPLACED), None)


def _value(row: pl.DataFrame, column: str) -> str | None:
    """Return the text that a single row has in a column which it may lack."""
    return row[column][0] if column in row.columns else None


def is_alike(one: str, other: str) -> bool:
    """Tell whether two URLs differ at most in letter case and a last slash."""
    return _loose(one) == _loose(other)


def _loose(url: str) -> str:
    return url.lower().rstrip("/")
