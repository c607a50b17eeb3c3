"""Find the stored rows that make a URL. A window judges each of them, just as it does when chunks are built."""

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
from sitemap_pipeline.protocol import robots
from sitemap_pipeline.protocol.cultures import Culture
from sitemap_pipeline.sources import keys
from sitemap_pipeline.sources.addresses import NOT_TRANSLATED
from sitemap_pipeline.sources.page_columns import cultures_with, in_culture, optional
from sitemap_pipeline.sources.prefixes import HOLDS_PREFIX
from sitemap_pipeline.sources.snapshot import Part, Snapshot
from sitemap_pipeline.sources.tally import UNKNOWN_CULTURE
from sitemap_pipeline.sources.tree import BELOW_HIDDEN

_MOST_CANDIDATES = 300
_IS_CANDIDATE = "is the candidate"
_THE_SLOT = np.ones(1, np.bool_)


class RowReport(TypedDict):
    """One row's page in one culture."""

    url: str
    source: str
    culture: str
    key: str
    left_out: str | None
    hidden_by: list[str]
    """The pages above it that have hide_children, each with where that is said."""


class RowSearch:
    """A search of one source for the rows that make a URL, one that is alike, or its translation."""

    def __init__(self, pages: SourcePages, overrides: Mapping[str, Override], origin: str, path: str) -> None:
        self._pages, self._overrides = pages, overrides
        self._url = origin + path
        prefixes = {"", *(start for each in pages.cultures.values() for start in (each.prefix, each.base_path))}
        rests = [path[len(prefix) :] for prefix in prefixes if path.lower().startswith(prefix.lower())]
        # A home page with a query, such as /de?a, has the path /?a.
        self._paths = [f"/{_loose(rest).removeprefix('/')}".rstrip("/") + end for rest in rests for end in ("", "/")]

    def rows(self) -> Iterator[RowReport]:
        for snapshot in self._pages.distinct_snapshots():
            found = (page for pages in in_parallel(self._candidates, snapshot.parts) for page in pages)
            for page in islice(found, _MOST_CANDIDATES):
                yield from self._reports(snapshot, page)

    def _candidates(self, part: Part) -> list[pl.DataFrame]:
        """For each row with a fitting path, all rows that have its key, with that one marked."""
        rows = self._pages.part_store.load(part.key)
        columns = ["path", *(in_culture("path", culture) for culture in cultures_with("path", rows))]
        fits = rows.select(pl.any_horizontal(pl.col(columns).str.to_lowercase().is_in(self._paths))).to_series()
        return [
            rows.with_columns((pl.int_range(pl.len()) == position).alias(_IS_CANDIDATE)).filter(
                key=rows["key"][position]
            )
            for position in fits.arg_true().head(_MOST_CANDIDATES)
        ]

    def _reports(self, snapshot: Snapshot, page: pl.DataFrame) -> Iterator[RowReport]:
        """What became of a page's marked row in each culture in which it has the URL."""
        row = page.filter(_IS_CANDIDATE)
        stored_reason, culture_name = row.select(optional(row, "left_out"), c=optional(row, "culture")).row(0)
        # By itself and without its reason, the row shows the URL that it would have in each culture.
        unjudged = row.drop("left_out", strict=False)
        alone = self._window(unjudged.drop("culture") if culture_name == UNKNOWN_CULTURE else unjudged)
        together, reported = self._window(page), set()
        for name, culture in self._pages.cultures.items():
            reasons = _reasons(alone, name)
            if self._pages.snapshots[name] is not snapshot or not (reasons or alone.view(name).listed[0]):
                continue
            reason = stored_reason or _reason_among_rows(together, name)
            url = alone.urls(name, _THE_SLOT)[0]
            if reason == HOLDS_PREFIX:
                url = self._meant_url(culture, row["path"][0]) or url
            untranslated_url = culture.base + (row["path"][0] or "")
            if reason == NOT_TRANSLATED:
                url = untranslated_url
            is_near = is_alike(url or "", self._url) or (untranslated_url == self._url and _is_path(row))
            if ELSEWHERE in reasons or url in reported or not is_near:
                continue
            reported.add(url)
            yield RowReport(
                url=url,
                source=self._pages.name,
                culture=name,
                key=keys.shown(row["key"][0]),
                left_out=reason,
                hidden_by=self._parents(snapshot, row, culture) if reason == BELOW_HIDDEN else [],
            )

    def _window(self, rows: pl.DataFrame) -> Window:
        return Window([rows], dict.fromkeys(self._pages.cultures, 0), self._pages.cultures, self._pages.robots)

    def _meant_url(self, culture: Culture, path: str) -> str | None:
        """The URL that is sought, if a path that holds its prefix was meant to be it."""
        meant = (culture.origin + path, culture.origin + culture.base_path + path)
        return self._url if self._url in meant else None

    def _parents(self, snapshot: Snapshot, row: pl.DataFrame, culture: Culture) -> list[str]:
        """The pages above this row that hide their children."""
        paths = [row[column][0] or "" for column in row.columns if column.partition(":")[0] == "path"]
        found = [
            f"{parent} (in overrides)"
            for parent, override in self._overrides.items()
            if override.hide_children and any(_is_below(path, parent) for path in paths)
        ]
        for parents in in_parallel(partial(self._hiding_rows, culture=culture), snapshot.parts):
            found += [
                f"{parent} (row {keys.shown(row_key)})"
                for row_key, parent in parents
                if _is_below(paths[0], parent) and not any(each.startswith(f"{parent} ") for each in found)
            ]
        return found

    def _hiding_rows(self, part: Part, *, culture: Culture) -> list[tuple[str, str]]:
        """The key and path of each row that hides its children in this culture or its fallbacks."""
        rows = self._pages.part_store.load(part.key)
        if "hide_children" not in rows.columns:
            return []
        own = optional(rows, "culture")
        rows = rows.filter(
            pl.col("hide_children") & (own.is_null() | own.is_in([culture.name, *culture.fallbacks]))
        ).drop_nulls("path")
        return list(zip(rows["key"], rows["path"], strict=True))


def _reasons(window: Window, culture: str) -> list[str]:
    """Why a window of one page does not list a row of it in this culture."""
    return list(window.view(culture).left_out)


def _reason_among_rows(window: Window, culture: str) -> str | None:
    """Why the marked row of a window's one page is not listed, now that it stands beside the page's other rows."""
    if not window.view(culture).rows[_IS_CANDIDATE][0]:
        return REPLACED
    return next((reason for reason in _reasons(window, culture) if reason != REPLACED), None)


def _is_path(row: pl.DataFrame) -> bool:
    return "origin" not in row.columns or row["origin"][0] is None


def is_alike(one: str, other: str) -> bool:
    """Whether two URLs differ at most in letter case and a last slash."""
    return _loose(one) == _loose(other)


def _is_below(path: str, parent: str) -> bool:
    path, parent = robots.normal(path.partition("?")[0]), robots.normal(parent)
    return path.removesuffix("/").startswith(parent.removesuffix("/") + "/")


def _loose(url: str) -> str:
    return url.lower().rstrip("/")
