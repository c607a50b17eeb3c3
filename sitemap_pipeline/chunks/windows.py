"""A source's pages, a stretch of keys at a time, with each culture's URLs and the reason for each one that it lacks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from sitemap_pipeline.chunks.lineup import Lineup, Mask, Selection, mask
from sitemap_pipeline.config.site import Robots
from sitemap_pipeline.config.types import CHOOSER
from sitemap_pipeline.protocol import limits, robots, url_columns
from sitemap_pipeline.protocol.cultures import Culture
from sitemap_pipeline.sources.page_columns import HIDDEN_IN, OTHER_CULTURES, SAME_ORIGIN, in_culture, optional
from sitemap_pipeline.sources.paths import TOO_LONG
from sitemap_pipeline.sources.tally import REJECTED
from sitemap_pipeline.sources.tree import BELOW_HIDDEN
from sitemap_pipeline.sources.unique_keys import DUPLICATE

__all__ = ["Mask", "View", "Window", "mask"]

FOREIGN = f"{REJECTED}on another origin than its culture's"
OUTSIDE = f"{REJECTED}not below base_path"
TOO_SHORT = f"{REJECTED}shorter than {limits.SHORTEST_URL} characters"
DISALLOWED = "disallowed by robots.txt"
REPLACED = "replaced by another row with its key"
ELSEWHERE = "an absolute URL, which belongs to another culture"

Faults = Iterator[tuple[str, pl.Series]]
"""Reasons for leaving pages out, each with the slots that it holds for. The first that holds is the one reported."""


@dataclass(frozen=True)
class View:
    """One culture's side of a window. A URL is `base` and then the row's path.

    Each row that the culture has, and that its snapshot did not leave out, is either listed or under one reason.
    """

    base: str
    rows: pl.DataFrame
    rows_label: str
    """Views of one window that have the same label have the same rows, so that work on those is done once."""
    listed: Mask
    left_out: dict[str, Mask]
    """By reason. A slot that is REPLACED has a second row, which is listed or under a reason of its own."""
    borrowed: int
    """How many of the rows are those of a culture that this one falls back to."""


class Window:
    """The pages of a stretch of keys, lined up so that one slot is one page in every culture."""

    def __init__(
        self, frames: list[pl.DataFrame], frame_of: Mapping[str, int], cultures: Mapping[str, Culture], rules: Robots
    ) -> None:
        """There is one frame of pages for each snapshot, and `frame_of` tells which one each culture uses."""
        self.cultures = cultures
        self.duplicates: dict[str, Mask] = {}
        """By culture, the slots whose URL another page has. The caller fills this in before it asks for a view."""
        self._frame_of = frame_of
        self._robots = rules
        self._lineup = Lineup(frames)
        self._views: dict[str, View] = {}
        self.keys = self._lineup.keys

    def __len__(self) -> int:
        return len(self.keys)

    def view(self, name: str) -> View:
        if name not in self._views:
            self._views[name] = self._view(self.cultures[name])
        return self._views[name]

    def urls(self, name: str, slots: Mask) -> pl.Series:
        """The whole URLs that these slots have in a culture, listed or not. A slot without a path gives null."""
        view = self.view(name)
        rows = view.rows.filter(slots)
        origin = optional(rows, "origin")
        is_own = origin.is_null() | origin.is_in(_spellings(self.cultures[name].origin))
        return rows.select(url=pl.when(is_own).then(pl.lit(view.base)).otherwise(origin) + pl.col("path")).to_series()

    def _view(self, culture: Culture) -> View:
        selection = self._lineup.select(culture, self._frame_of[culture.name])
        rows, label, prefix = selection.rows, selection.label, culture.prefix
        if variants := _variants(rows, culture):
            rows, label = _with_own_addresses(rows, variants), f"{label} as {' or '.join(variants)}"
        if _needs_whole_paths(rows, culture):
            rows, label, prefix = _with_whole_paths(rows, culture), f"whole paths of {culture.name}", ""
        listed = selection.has_row
        left_out = {REPLACED: selection.replaced} if selection.replaced.any() else {}
        for reason, found in self._faults(culture, selection, rows, prefix):
            if found.any() and (slots := mask(found) & listed).any():
                listed = listed & ~slots
                left_out[reason] = left_out[reason] | slots if reason in left_out else slots
        return View(culture.origin + prefix, rows, label, listed, left_out, selection.borrowed)

    def _faults(self, culture: Culture, selection: Selection, rows: pl.DataFrame, prefix: str) -> Faults:
        if "left_out" in rows.columns:
            for reason in rows["left_out"].drop_nulls().unique(maintain_order=True):
                yield reason, rows["left_out"] == reason
        yield from _faults_of_hidden_branches(rows, culture)
        if "origin" in rows.columns and rows["origin"].count():
            yield from self._faults_of_absolute_urls(culture, selection, rows)
        base_length, lengths = len(culture.origin + prefix), rows["path"].str.len_bytes()
        yield TOO_LONG, lengths > limits.LONGEST_URL - base_length
        if base_length < limits.SHORTEST_URL:
            yield TOO_SHORT, lengths < limits.SHORTEST_URL - base_length
        if self._robots.disallow:
            yield DISALLOWED, url_columns.disallowed(rows["path"], robots.ranked(self._robots, prefix))
        if culture.name in self.duplicates:
            yield DUPLICATE, pl.Series(self.duplicates[culture.name])

    def _faults_of_absolute_urls(self, culture: Culture, selection: Selection, rows: pl.DataFrame) -> Faults:
        if culture.base_path:
            is_known = rows["origin"].is_in([SAME_ORIGIN, *self._culture_on])
            yield OUTSIDE, is_known & ~rows["path"].str.starts_with(f"{culture.base_path}/")
        is_for_all = optional(rows, "culture").is_null()
        for name in (culture.name, *culture.fallbacks):
            is_for_all &= optional(selection.rows, in_culture("path", name)).is_null()
        owner = pl.col("origin").replace_strict(self._culture_on, default=None, return_dtype=pl.String)
        both = selection.rows.with_columns(rows["origin"])
        yield ELSEWHERE, both.select(is_for_all & (owner != culture.name)).to_series()
        yield FOREIGN, ~rows["origin"].is_in(_spellings(culture.origin))

    @cached_property
    def _culture_on(self) -> dict[str, str]:
        """By origin, the culture that lists an absolute URL which has none: the first one on that origin."""
        cultures = [culture for culture in reversed(list(self.cultures.values())) if culture.name != CHOOSER]
        return {
            origin: culture.name for culture in cultures for origin in (culture.origin, _schemeless(culture.origin))
        }


def _faults_of_hidden_branches(rows: pl.DataFrame, culture: Culture) -> Faults:
    """A branch that a fallback hides is hidden here too, but for the rows of a nearer culture."""
    chain = [culture.name, *culture.fallbacks]
    for nearer, name in enumerate(chain):
        if (column := in_culture(HIDDEN_IN, name)) in rows.columns:
            is_nearer = optional(rows, "culture").is_in(chain[:nearer]).fill_null(False)
            yield BELOW_HIDDEN, rows.select(pl.col(column) & ~is_nearer).to_series()


def _variants(rows: pl.DataFrame, culture: Culture) -> list[str]:
    """Whose variants of an address these rows have for this culture, nearest first."""
    columns = set(rows.columns)
    names = (culture.name, *culture.fallbacks, OTHER_CULTURES)
    return [name for name in names if columns & {in_culture("path", name), in_culture("left_out", name)}]


def _with_own_addresses(rows: pl.DataFrame, variants: list[str]) -> pl.DataFrame:
    """The rows with `origin`, `path` and `left_out` from the first of these variants that each has."""
    origin, path, reason = optional(rows, "origin"), pl.col("path"), optional(rows, "left_out")
    for name in reversed(variants):
        own_origin, own_path, own_reason = (optional(rows, in_culture(c, name)) for c in ("origin", "path", "left_out"))
        has_path = own_path.is_not_null()
        origin = pl.when(has_path).then(own_origin).otherwise(origin)
        path = pl.coalesce(own_path, path)
        reason = pl.when(has_path | own_reason.is_not_null()).then(own_reason).otherwise(reason)
    return rows.with_columns(origin=origin, path=path, left_out=reason)


def _needs_whole_paths(rows: pl.DataFrame, culture: Culture) -> bool:
    """Whether some URL is not simply the culture's base and then the row's path."""
    if "origin" in rows.columns and rows["origin"].count():
        return True
    return not culture.root_slash and bool(rows["path"].str.contains(r"^/(?:\?|$)").any())


def _with_whole_paths(rows: pl.DataFrame, culture: Culture) -> pl.DataFrame:
    """The rows with the prefix in each path that takes one."""
    path = pl.col("path") if culture.root_slash else pl.col("path").str.replace(r"^/(\?|$)", "${1}")
    return rows.with_columns(
        path=pl.when(optional(rows, "origin").is_null()).then(culture.prefix + path).otherwise("path")
    )


def _spellings(origin: str) -> list[str]:
    """The ways in which a row's `origin` can name this one."""
    return [origin, _schemeless(origin), SAME_ORIGIN]


def _schemeless(origin: str) -> str:
    return origin.partition(":")[2]
