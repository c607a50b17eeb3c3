"""A window holds a source's pages for one stretch of keys, and decides which of them each culture lists.

Stored pages know nothing of hosts, prefixes or robots.txt. A window adds those, and so it is the one place that has the
last word on a URL. Building chunks, counting what was left out, `check` and `explain` all ask it.

Each page has a *slot*, its number in key order, which is the same in every culture (see `lineup`). A `View` is what one
culture makes of the slots. With the prefix /de, and a robots.txt that disallows /de/cart:

    slot  key  path    view("en").listed   view("de").listed   view("de").left_out
    0     1    /pump   true                true
    1     2    /cart   true                false               "disallowed by robots.txt"

So `window.urls("de", window.view("de").listed)` gives one URL, https://example.com/de/pump.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from sitemap_pipeline.chunks.lineup import Lineup, Mask, Selection, as_mask
from sitemap_pipeline.config.site import Robots
from sitemap_pipeline.config.types import CHOOSER
from sitemap_pipeline.protocol import limits, robots, url_columns, urls
from sitemap_pipeline.protocol.cultures import Culture
from sitemap_pipeline.sources.page_columns import HIDDEN_IN, OTHER_CULTURES, SAME_ORIGIN, in_culture, optional
from sitemap_pipeline.sources.paths import TOO_LONG
from sitemap_pipeline.sources.tally import REJECTED
from sitemap_pipeline.sources.tree import BELOW_HIDDEN
from sitemap_pipeline.sources.unique_keys import DUPLICATE

FOREIGN = f"{REJECTED}on another origin than its culture's"
OUTSIDE = f"{REJECTED}not below base_path"
TOO_SHORT = f"{REJECTED}shorter than {limits.SHORTEST_URL} characters"
DISALLOWED = "disallowed by robots.txt"
REPLACED = "replaced by another row with its key"
ELSEWHERE = "an absolute URL, which belongs to another culture"

Reasons = Iterator[tuple[str, pl.Series]]
"""Each item is a reason to leave pages out, with the slots that it holds for. A slot is reported under its first."""


@dataclass(frozen=True)
class View:
    """A view is what one culture makes of a window. A listed page's URL is `base` and then its row's path.

    Each row that the culture has, and that its snapshot did not leave out, is either listed or under one reason.
    """

    base: str
    rows: pl.DataFrame
    """There is one row for each slot, with nulls where the culture has none."""
    rows_label: str
    """Views of one window that have the same label have the same rows, so that work on those is done once."""
    listed: Mask
    left_out: dict[str, Mask]
    """This maps each reason to its slots. A REPLACED slot has a second row, which is listed or left out too."""
    borrowed: int
    """This many of the rows belong to a culture that this one falls back to."""


class Window:
    """A window lines up the pages of a stretch of keys. `keys` holds each slot's key, and `len` counts the slots."""

    def __init__(
        self, frames: list[pl.DataFrame], frame_of: Mapping[str, int], cultures: Mapping[str, Culture], rules: Robots
    ) -> None:
        """There is one frame of pages for each snapshot, and `frame_of` tells which one each culture uses."""
        self.cultures = cultures
        self.duplicates: dict[str, Mask] = {}
        """This maps a culture to the slots whose URL another page has. Fill it in before asking for a view."""
        self._frame_of = frame_of
        self._robots = rules
        self._lineup = Lineup(frames)
        self._views: dict[str, View] = {}
        self.keys = self._lineup.keys

    def __len__(self) -> int:
        return len(self.keys)

    def view(self, name: str) -> View:
        """Return the view of the culture with this name. It is made once."""
        if name not in self._views:
            self._views[name] = self._make_view(self.cultures[name])
        return self._views[name]

    def urls(self, name: str, slots: Mask) -> pl.Series:
        """Return the whole URLs that these slots have in a culture, listed or not. A slot without a path gives null."""
        view = self.view(name)
        rows = view.rows.filter(slots)
        origin = optional(rows, "origin")
        is_own = origin.is_null() | origin.is_in(_spellings(self.cultures[name].origin))
        return rows.select(url=pl.when(is_own).then(pl.lit(view.base)).otherwise(origin) + pl.col("path")).to_series()

    def _make_view(self, culture: Culture) -> View:
        """Choose the culture's rows, give them their addresses there, and take out those that a reason holds for."""
        selection = self._lineup.select(culture, self._frame_of[culture.name])
        rows, label, prefix = selection.rows, selection.label, culture.prefix
        if variants := _variants(rows, culture):
            rows, label = _with_own_addresses(rows, variants), f"{label} as {' or '.join(variants)}"
        if _needs_whole_paths(rows, culture):
            rows, label, prefix = _with_whole_paths(rows, culture), f"whole paths of {culture.name}", ""
        listed = selection.has_row
        left_out = {REPLACED: selection.replaced} if selection.replaced.any() else {}
        for reason, found in self._reasons(culture, selection, rows, prefix):
            if not found.any():
                continue
            slots = as_mask(found) & listed
            if slots.any():
                listed = listed & ~slots
                left_out[reason] = left_out[reason] | slots if reason in left_out else slots
        return View(culture.origin + prefix, rows, label, listed, left_out, selection.borrowed)

    def _reasons(self, culture: Culture, selection: Selection, rows: pl.DataFrame, prefix: str) -> Reasons:
        """Yield every reason to leave rows out in this culture. `prefix` is what is still to go before their paths."""
        if "left_out" in rows.columns:
            for reason in rows["left_out"].drop_nulls().unique(maintain_order=True):
                yield reason, rows["left_out"] == reason
        yield from _reasons_of_hidden_branches(rows, culture)
        if _has_origins(rows):
            yield from self._reasons_of_absolute_urls(culture, selection, rows)
        base_length, lengths = len(culture.origin + prefix), rows["path"].str.len_bytes()
        yield TOO_LONG, lengths > limits.LONGEST_URL - base_length
        if base_length < limits.SHORTEST_URL:
            yield TOO_SHORT, lengths < limits.SHORTEST_URL - base_length
        if self._robots.disallow:
            yield DISALLOWED, url_columns.disallowed(rows["path"], robots.ranked(self._robots, prefix))
        if culture.name in self.duplicates:
            yield DUPLICATE, pl.Series(self.duplicates[culture.name])

    def _reasons_of_absolute_urls(self, culture: Culture, selection: Selection, rows: pl.DataFrame) -> Reasons:
        """Yield the reasons that only a row with an `origin` can have."""
        if culture.base_path:
            is_known = rows["origin"].is_in([SAME_ORIGIN, *self._owner_of_origin])
            yield OUTSIDE, is_known & ~rows["path"].str.starts_with(f"{culture.base_path}/")
        # An absolute URL that is the same in every culture is listed once, by the culture that owns its origin.
        is_for_all = optional(rows, "culture").is_null()
        for name in (culture.name, *culture.fallbacks):
            is_for_all &= optional(selection.rows, in_culture("path", name)).is_null()
        owner = pl.col("origin").replace_strict(self._owner_of_origin, default=None, return_dtype=pl.String)
        both = selection.rows.with_columns(rows["origin"])
        yield ELSEWHERE, both.select(is_for_all & (owner != culture.name)).to_series()
        yield FOREIGN, ~rows["origin"].is_in(_spellings(culture.origin))

    @cached_property
    def _owner_of_origin(self) -> dict[str, str]:
        """Map each origin to the first culture on it, which lists the absolute URLs there that have no culture."""
        owners: dict[str, str] = {}
        for culture in self.cultures.values():
            if culture.name != CHOOSER:
                owners.setdefault(culture.origin, culture.name)
                owners.setdefault(urls.without_scheme(culture.origin), culture.name)
        return owners


def _reasons_of_hidden_branches(rows: pl.DataFrame, culture: Culture) -> Reasons:
    """Yield the rows in branches that this culture or one of its fallbacks hides.

    A fallback's hidden branch does not hide the rows of a nearer culture: if de hides /a, then de-AT still lists its
    own row /a/b.
    """
    chain = [culture.name, *culture.fallbacks]
    for distance, name in enumerate(chain):
        if (column := in_culture(HIDDEN_IN, name)) in rows.columns:
            is_nearer = optional(rows, "culture").is_in(chain[:distance]).fill_null(False)
            yield BELOW_HIDDEN, rows.select(pl.col(column) & ~is_nearer).to_series()


def _variants(rows: pl.DataFrame, culture: Culture) -> list[str]:
    """Name the cultures whose variant columns, such as `path:de`, apply to this culture, nearest first."""
    columns = set(rows.columns)
    names = (culture.name, *culture.fallbacks, OTHER_CULTURES)
    return [name for name in names if columns & {in_culture("path", name), in_culture("left_out", name)}]


def _with_own_addresses(rows: pl.DataFrame, variants: list[str]) -> pl.DataFrame:
    """Replace each row's `origin`, `path` and `left_out` by those of the first of these variants that it has."""
    origin, path, reason = optional(rows, "origin"), pl.col("path"), optional(rows, "left_out")
    for name in reversed(variants):
        own_origin = optional(rows, in_culture("origin", name))
        own_path = optional(rows, in_culture("path", name))
        own_reason = optional(rows, in_culture("left_out", name))
        has_path = own_path.is_not_null()
        origin = pl.when(has_path).then(own_origin).otherwise(origin)
        path = pl.coalesce(own_path, path)
        reason = pl.when(has_path | own_reason.is_not_null()).then(own_reason).otherwise(reason)
    return rows.with_columns(origin=origin, path=path, left_out=reason)


def _has_origins(rows: pl.DataFrame) -> bool:
    return "origin" in rows.columns and rows["origin"].count() > 0


def _needs_whole_paths(rows: pl.DataFrame, culture: Culture) -> bool:
    """Tell whether some URL is not simply the culture's base and then the row's path.

    An absolute URL is not, since it takes no prefix. Nor is the page `/` where its URL is `/de` and not `/de/`.
    """
    if _has_origins(rows):
        return True
    return not culture.root_slash and bool(rows["path"].str.contains(r"^/(?:\?|$)").any())


def _with_whole_paths(rows: pl.DataFrame, culture: Culture) -> pl.DataFrame:
    """Put the culture's prefix into each path that takes one, so that only the origin is left to go before it."""
    path = pl.col("path") if culture.root_slash else pl.col("path").str.replace(r"^/(\?|$)", "${1}")
    return rows.with_columns(
        path=pl.when(optional(rows, "origin").is_null()).then(culture.prefix + path).otherwise("path")
    )


def _spellings(origin: str) -> list[str]:
    """List the ways in which a row's `origin` can name this one."""
    return [origin, urls.without_scheme(origin), SAME_ORIGIN]
