"""A source's pages, a stretch of keys at a time, lined up so that one row is one page in every culture."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sitemap_pipeline.config.site import Robots
from sitemap_pipeline.protocol import limits, robots, url_columns
from sitemap_pipeline.protocol.cultures import Culture
from sitemap_pipeline.publication.work import REJECTED
from sitemap_pipeline.sources.paths import TOO_LONG
from sitemap_pipeline.sources.sorting import stack
from sitemap_pipeline.sources.unique_keys import DUPLICATE

Mask = NDArray[np.bool_]

FOREIGN = f"{REJECTED}on another origin than its culture's"
TOO_SHORT = f"{REJECTED}shorter than {limits.SHORTEST_URL} characters"
DISALLOWED = "disallowed by robots.txt"


def mask(values: pl.Series) -> Mask:
    return values.fill_null(False).to_numpy()


def has_value(values: pl.Series) -> Mask:
    return mask(values.is_not_null()) if values.has_nulls() else np.ones(len(values), np.bool_)


@dataclass(frozen=True)
class View:
    """One culture's side of a window. A URL is `base` and then the row's path."""

    base: str
    rows: pl.DataFrame
    """Cultures that have the same rows share one frame, so that work on it is done once."""
    listed: Mask
    left_out: dict[str, Mask]


class Window:
    def __init__(
        self, frames: list[pl.DataFrame], frame_of: Mapping[str, int], cultures: Mapping[str, Culture], rules: Robots
    ) -> None:
        """There is one frame of pages for each snapshot, and `frame_of` tells which one each culture uses."""
        self.cultures = cultures
        self.duplicates: dict[str, Mask] = {}
        """By culture, the rows whose URL another page has. The caller fills this in before it asks for a view."""
        self._frame_of = frame_of
        self._robots = rules
        self._views: dict[str, View] = {}
        self._shared: dict[int, pl.DataFrame] = {}
        self._rows = frames[0]
        self._is_plain = len(frames) == 1 and not {"culture", "origin"} & set(frames[0].columns)
        if self._is_plain:
            self.keys = self._rows["key"]
            return
        self._rows = stack(frame.with_columns(snapshot=pl.lit(at, pl.UInt8)) for at, frame in enumerate(frames))
        if len(frames) > 1:
            self._rows = self._rows.sort("key")
        self._slots = self._rows["key"].rle_id().to_numpy()
        self.keys = self._rows["key"].filter(np.diff(self._slots.astype(np.int64), prepend=-1) > 0)

    def __len__(self) -> int:
        return len(self.keys)

    def view(self, name: str) -> View:
        if name not in self._views:
            self._views[name] = self._view(self.cultures[name])
        return self._views[name]

    def _view(self, culture: Culture) -> View:
        rows = self._rows if self._is_plain else self._rows_of(culture)
        listed, prefix = has_value(rows["path"]), culture.prefix
        faults: dict[str, pl.Series] = {}
        if "origin" in rows.columns and rows["origin"].count():
            # An absolute URL gets no prefix, so here the other paths take theirs now.
            faults[FOREIGN] = ~rows["origin"].is_in(_spellings(culture.origin))
            path = pl.when(pl.col("origin").is_null()).then(prefix + pl.col("path")).otherwise("path")
            rows, prefix = rows.with_columns(path=path), ""
        base = culture.origin + prefix
        lengths = rows["path"].str.len_bytes()
        faults[TOO_LONG] = lengths > limits.LONGEST_URL - len(base)
        if len(base) < limits.SHORTEST_URL:
            faults[TOO_SHORT] = lengths < limits.SHORTEST_URL - len(base)
        if self._robots.disallow:
            faults[DISALLOWED] = url_columns.disallowed(rows["path"], robots.ranked(self._robots, prefix))
        if culture.name in self.duplicates:
            faults[DUPLICATE] = pl.Series(self.duplicates[culture.name])
        left_out = {}
        for reason, found in faults.items():
            if found.any() and (new := mask(found) & listed).any():
                left_out[reason], listed = new, listed & ~new
        return View(base, rows, listed, left_out)

    def _rows_of(self, culture: Culture) -> pl.DataFrame:
        rows = self._rows
        snapshot = self._frame_of[culture.name]
        common = mask(rows["snapshot"] == snapshot)
        own = common & mask(rows["culture"] == culture.name) if "culture" in rows.columns else common & False
        if "culture" in rows.columns:
            common = common & ~has_value(rows["culture"])
        if "origin" in rows.columns:
            absolute = common & has_value(rows["origin"])
            own, common = own | absolute & mask(self._homes == culture.name), common & ~absolute
        is_shared = not own.any()
        if is_shared and snapshot in self._shared:
            return self._shared[snapshot]
        at = np.full(len(self), -1)
        # A row of the culture's own takes the place of one that has the same key and no culture.
        for chosen in (common, own):
            at[self._slots[chosen]] = np.flatnonzero(chosen)
        found = rows.drop("key", "snapshot").select(pl.all().gather(pl.Series(at).cast(pl.UInt32, strict=False)))
        return self._shared.setdefault(snapshot, found) if is_shared else found

    @cached_property
    def _homes(self) -> pl.Series:
        """Where an absolute URL without a culture is listed: in the first culture on its origin."""
        cultures = list(self.cultures.values())
        homes = {origin: culture.name for culture in reversed(cultures) for origin in _spellings(culture.origin)}
        return self._rows["origin"].replace_strict(homes, default=cultures[0].name, return_dtype=pl.String)


def _spellings(origin: str) -> list[str]:
    return [origin, origin.partition(":")[2]]
