"""What a page's `<url>` entry is made of. Its size and its text both follow from one list of pieces.

There is one shortcut here, and docs/performance.md gives what it saves. Cultures that have the same rows get the same
groups of pieces, which are then measured and written once for all of them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sitemap_pipeline.chunks.lineup import Mask, has_value, mask
from sitemap_pipeline.chunks.windows import View, Window
from sitemap_pipeline.config.types import CHOOSER
from sitemap_pipeline.protocol import hreflang, limits, url_columns, xml
from sitemap_pipeline.sources.unique_keys import DUPLICATE

# Raise this with any change to the bytes that the same pages give.
RENDERER_VERSION = 1

Numbers = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Piece:
    """A part of each slot's entry: one value between two fixed texts."""

    before: str
    values: pl.Series
    """Escaped already. A slot whose value is null, or that `only` leaves out, lacks the piece."""
    after: str = ""
    only: Mask | None = None

    def present(self, slots: slice) -> Mask:
        there = has_value(self.values[slots])
        return there if self.only is None else there & self.only[slots]

    def sizes(self) -> Numbers:
        lengths = self.values.str.len_bytes().fill_null(0).to_numpy().astype(np.int64)
        return np.where(self.present(slice(None)), lengths + len(self.before) + len(self.after), 0)


Group = tuple[Piece, ...]
"""Pieces that several cultures may have in common. A group is measured and written once for all of them."""


@dataclass(frozen=True)
class Entries:
    """One culture's entries in a window: each is `start`, the groups' pieces, and the end tag."""

    start: str
    groups: tuple[Group, ...]
    listed: Mask


class EntryMaker:
    """Makes and measures the entries of one window. Cultures that have the same rows get the same groups."""

    def __init__(self, window: Window, *, with_alternates: bool, now: float) -> None:
        self._window = window
        self._cultures = window.cultures
        self._with_alternates = with_alternates
        self._fresh_after = xml.timestamp(now - limits.NEWS_AGE.total_seconds())
        self._fields_by_rows: dict[str, Group] = {}
        self._media_by_rows_and_origin: dict[tuple[str, str], Group] = {}
        self._sizes: dict[Group, Numbers] = {}

    def entries(self, culture: str, *, news: bool) -> Entries:
        view = self._window.view(culture)
        start = xml.ENTRY_START + xml.escape(view.base)
        if not news:
            groups = self._fields(view), self._links, self._media(view, self._cultures[culture].origin)
            return Entries(start, tuple(group for group in groups if group), view.listed)
        # A chooser has no language, and so cannot be an article.
        if "news_date" not in view.rows.columns or culture == CHOOSER:
            return Entries(start, (), np.zeros_like(view.listed))
        fresh = view.listed & mask(view.rows["news_date"] > self._fresh_after)
        return Entries(start, (self._article(view, self._cultures[culture].hreflang),), fresh)

    def sizes(self, entries: Entries) -> Numbers:
        """The bytes of each entry."""
        total = np.full(len(self._window), len(entries.start) + len(xml.ENTRY_END), np.int64)
        for group in entries.groups:
            if group not in self._sizes:
                self._sizes[group] = np.sum([piece.sizes() for piece in group], axis=0)
            total += self._sizes[group]
        return total

    def _fields(self, view: View) -> Group:
        """The rest of the URL, and then the plain values."""
        if view.rows_label not in self._fields_by_rows:
            names = [name for name in ("lastmod", "changefreq", "priority") if name in view.rows.columns]
            self._fields_by_rows[view.rows_label] = (
                Piece("", url_columns.escape(view.rows["path"]), "</loc>"),
                *(Piece(f"<{name}>", view.rows[name], f"</{name}>") for name in names),
            )
        return self._fields_by_rows[view.rows_label]

    def _media(self, view: View, origin: str) -> Group:
        if "media" not in view.rows.columns:
            return ()
        if (view.rows_label, origin) not in self._media_by_rows_and_origin:
            own = {xml.OWN_ORIGIN: origin, xml.OWN_SCHEME: origin.partition("//")[0]}
            media = Piece("", view.rows["media"].str.replace_many(own))
            self._media_by_rows_and_origin[view.rows_label, origin] = (media,)
        return self._media_by_rows_and_origin[view.rows_label, origin]

    def _article(self, view: View, code: str) -> Group:
        name, title = (view.rows[column].str.replace_many(xml.ENTITIES) for column in ("news_name", "news_title"))
        language = xml.element("news:language", hreflang.news_language(code))
        return (
            self._fields(view)[0],
            Piece("<news:news><news:publication><news:name>", name, f"</news:name>{language}</news:publication>"),
            Piece("<news:publication_date>", view.rows["news_date"], "</news:publication_date>"),
            Piece("<news:title>", title, "</news:title></news:news>"),
        )

    @cached_property
    def _links(self) -> Group:
        """The alternates of each page that has two or more URLs. They are the same in all of its entries."""
        if not self._with_alternates or len(self._cultures) < 2:
            return ()
        listed = {name: self._window.view(name).listed for name in self._cultures}
        has_versions = np.sum(list(listed.values()), axis=0) > 1
        targets = [
            (code, name, listed[name])
            for name, culture in self._cultures.items()
            if name != CHOOSER
            for code in culture.codes
        ]
        targets.sort(key=lambda target: hreflang.link_order(target[0]))
        targets += [(hreflang.DEFAULT, name, slots) for name, slots in self._defaults()]
        links = []
        for code, name, slots in targets:
            if (only := slots & has_versions).any():
                view = self._window.view(name)
                before = hreflang.link_start(code) + xml.escape(view.base)
                links.append(Piece(before, self._fields(view)[0].values, hreflang.LINK_END, only))
        return tuple(links)

    def _defaults(self) -> list[tuple[str, Mask]]:
        """The cultures that x-default links name, each with its slots. No slot is there twice.

        That is the page's chooser, or the version that has the chooser's URL, or else the default culture's version.
        """
        found, taken = [], np.zeros(len(self._window), np.bool_)
        if CHOOSER in self._cultures:
            chooser = self._window.view(CHOOSER)
            found.append((CHOOSER, chooser.listed))
            if (repeats := chooser.left_out.get(DUPLICATE)) is not None:
                found += [(name, self._has_choosers_url(name, repeats)) for name in self._cultures if name != CHOOSER]
            taken = np.any([slots for _, slots in found], axis=0)
        defaults = (name for name, culture in self._cultures.items() if culture.is_default)
        return found + [(name, self._window.view(name).listed & ~taken) for name in defaults]

    def _has_choosers_url(self, culture: str, slots: Mask) -> Mask:
        """In which of these slots the culture lists the very URL that the chooser has."""
        same = slots & self._window.view(culture).listed
        same[same] = mask(self._window.urls(culture, same) == self._window.urls(CHOOSER, same))
        return same


def text_of(group: Group, slots: slice) -> pl.Series:
    """The group's text in each of these slots."""
    parts: list[pl.Expr] = []
    for piece in group:
        where_present = pl.when(pl.Series(piece.present(slots)))
        parts += [where_present.then(pl.lit(text)) for text in (piece.before, piece.values[slots], piece.after)]
    return pl.select(pl.concat_str(parts, ignore_nulls=True)).to_series()
