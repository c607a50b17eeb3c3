"""This module applies a source's `include`, `exclude` and `overrides`, which choose pages by their path.

A rule that matches a row's own path holds for its page in every culture. One that matches only the path of a culture's
own template holds for that culture alone. For a page at /products/pump and, in German, at /produkte/pumpe, excluding
`/products/` leaves out both, and excluding `/produkte/` only the German one.
"""

from collections.abc import Callable

import polars as pl

from sitemap_pipeline.config.source import Source
from sitemap_pipeline.protocol import robots, url_columns, urls
from sitemap_pipeline.sources import values
from sitemap_pipeline.sources.page_columns import OTHER_CULTURES, cultures_with, in_culture, leave_out, null_texts
from sitemap_pipeline.sources.prefixes import Prefixes
from sitemap_pipeline.sources.tree import BELOW_HIDDEN

HIDDEN = "hidden"
EXCLUDED = "excluded"
NOT_INCLUDED = "not included"


class PathRules:
    """These are the rules of one source, for one batch of pages. The methods take and give columns of that batch."""

    def __init__(self, source: Source, prefixes: Prefixes, pages: pl.DataFrame) -> None:
        self._source = source
        self._paths = pages["path"]
        self._translated_paths: dict[str, pl.Series] = {}
        if source.include or source.exclude or source.overrides:
            self._paths = url_columns.comparable(prefixes.paths_for_rules(pages, pages["culture"]))
            for culture in cultures_with("path", pages):
                variant = pages.select(origin=in_culture("origin", culture), path=in_culture("path", culture))
                paths = prefixes.paths_for_rules(variant, null_texts(pages).fill_null(culture))
                self._translated_paths[culture] = url_columns.comparable(paths)

    def overridden(self, name: str, found: pl.Series, read: Callable[[str], str | None]) -> pl.Series:
        """Return the rows' values for a key such as `priority`, with those of `overrides` in their place.

        `read` turns an override's value into the text that the column holds.
        """
        by_path = self._overrides(name, read)
        if not by_path:
            return found
        for paths in [*self._translated_paths.values(), self._paths]:
            found = paths.replace_strict(by_path, default=None, return_dtype=pl.String).fill_null(found)
        return found

    def leave_out_unwanted(self, pages: pl.DataFrame, hidden: pl.Series) -> pl.DataFrame:
        """Leave out the pages that are hidden, excluded or not included. `hidden` holds the rows' own flags."""
        if by_path := self._overrides("hidden", values.flag):
            hidden = self._paths.replace_strict(by_path, default=None, return_dtype=pl.String).fill_null(hidden)
        pages = leave_out(pages, hidden == "yes", HIDDEN)
        if self._source.exclude:
            pages = leave_out(pages, _matches(self._paths, self._source.exclude), EXCLUDED)
        hidden_paths = [path for path, flag in by_path.items() if flag == "yes"]
        for culture, paths in self._translated_paths.items():
            pages = leave_out(pages, paths.is_in(hidden_paths), HIDDEN, culture=culture)
            pages = leave_out(pages, _matches(paths, self._source.exclude), EXCLUDED, culture=culture)
            pages = leave_out(pages, self._below_overrides(paths), BELOW_HIDDEN, culture=culture)
        if self._source.include:
            pages = self._leave_out_not_included(pages)
        if self._source.overrides and pages["origin"].count():
            # `tree` hides the other rows later. It cannot find these, whose stored paths still hold their prefix.
            pages = leave_out(pages, self._below_overrides(self._paths) & pages["origin"].is_not_null(), BELOW_HIDDEN)
        return pages

    def _leave_out_not_included(self, pages: pl.DataFrame) -> pl.DataFrame:
        """Leave out the pages that `include` does not match. A translated path that matches keeps its culture's
        page.
        """
        is_included = in_any_culture = _matches(self._paths, self._source.include)
        for culture, paths in self._translated_paths.items():
            here = is_included | _matches(paths, self._source.include)
            pages = leave_out(pages, ~here & paths.is_not_null(), NOT_INCLUDED, culture=culture)
            in_any_culture = in_any_culture | here
        pages = leave_out(pages, ~in_any_culture, NOT_INCLUDED)
        return leave_out(pages, in_any_culture & ~is_included, NOT_INCLUDED, culture=OTHER_CULTURES)

    def _below_overrides(self, paths: pl.Series) -> pl.Series:
        """Tell which paths lie below an override that has `hide_children`."""
        parents = _comparable([path for path, override in self._source.overrides.items() if override.hide_children])
        return url_columns.matches_any(paths, [f"{pl.escape_regex(path.rstrip('/'))}/[^?]" for path in parents])

    def _overrides(self, name: str, read: Callable[[str], str | None]) -> dict[str, str | None]:
        """Map each path whose override has this key, such as `priority`, to its value there."""
        given = {path: getattr(override, name) for path, override in self._source.overrides.items()}
        values_given = {path: value for path, value in given.items() if value is not None}
        paths = _comparable(list(values_given))
        by_path = {path: read(str(value)) for path, value in zip(paths, values_given.values(), strict=True)}
        # `/b` and `/b/` are one page to whoever writes an override, unless both are written.
        respelled = {path[:-1] if path.endswith("/") else f"{path}/": value for path, value in by_path.items()}
        return respelled | by_path


def _comparable(written: list[str]) -> list[str]:
    """Spell paths from the site file as the rows' paths are spelled here. They are not patterns, so `*` is plain."""
    if not written:
        return []
    return url_columns.comparable(pl.Series([urls.encode(path) for path in written])).to_list()


def _matches(paths: pl.Series, patterns: list[str]) -> pl.Series:
    """Tell which paths match one of these robots.txt patterns."""
    return url_columns.matches_any(paths, [regex for pattern in patterns for regex in robots.regexes(pattern)])
