"""This module describes the `<url>` entries of a window's pages, so that they can be measured and written.

Planning needs each entry's size, and rendering needs its text. Both follow from one list of pieces, so they cannot
disagree. An entry is one line, which is taken apart here:

    <url><loc>https://example.com/de          the culture's `start`
    /pump</loc>                               a piece   } the group of fields
    <lastmod>2024-03-01</lastmod>             a piece   }
    <xhtml:link ... href=".../pump"/>         a piece   } the group of links
    <xhtml:link ... href=".../de/pump"/>      a piece   }
    <image:image>...</image:image>            a piece   } the group of media
    </url>

A piece holds its values for all of the window's slots at once, a slot being one page.

There is one shortcut here, and docs/performance.md gives what it saves. Cultures that have the same rows get the same
groups, which are then measured and written once for all of them. Above, English would differ only in its `start`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sitemap_pipeline.chunks.lineup import Mask, as_mask, has_value
from sitemap_pipeline.chunks.windows import View, Window
from sitemap_pipeline.config.types import CHOOSER
from sitemap_pipeline.protocol import hreflang, url_columns, xml
from sitemap_pipeline.sources.unique_keys import DUPLICATE

# Raise this with any change to the bytes that the same pages give.
RENDERER_VERSION = 1

Numbers = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Piece:
    """A piece is one part of each slot's entry: a value between two fixed texts, which are ASCII."""

    before: str
    values: pl.Series
    """The values are escaped already. A slot whose value is null, or that `only` leaves out, lacks the piece."""
    after: str = ""
    only: Mask | None = None

    def present(self, slots: slice) -> Mask:
        """Tell which of these slots have the piece."""
        there = has_value(self.values[slots])
        return there if self.only is None else there & self.only[slots]

    def sizes(self) -> Numbers:
        """Return the piece's bytes in each slot, which are 0 where it is lacking."""
        lengths = self.values.str.len_bytes().fill_null(0).to_numpy().astype(np.int64)
        return np.where(self.present(slice(None)), lengths + len(self.before) + len(self.after), 0)


Group = tuple[Piece, ...]
"""A group is a run of pieces that several cultures may have in common. Pieces are equal only to themselves."""


@dataclass(frozen=True)
class Entries:
    """These are a culture's entries in a window. A listed slot has `start`, the groups' pieces and the end tag."""

    start: str
    groups: tuple[Group, ...]
    listed: Mask


class EntryMaker:
    """This makes and measures the entries of one window. Cultures that have the same rows get the same groups."""

    def __init__(self, window: Window, *, with_alternates: bool, fresh_after: str) -> None:
        """An article is in the news if it is dated after the timestamp `fresh_after`."""
        self._window = window
        self._cultures = window.cultures
        self._with_alternates = with_alternates
        self._fresh_after = fresh_after
        self._fields_by_rows: dict[str, Group] = {}
        self._media_by_rows_and_origin: dict[tuple[str, str], Group] = {}
        self._sizes: dict[Group, Numbers] = {}

    def entries(self, culture: str, *, news: bool) -> Entries:
        """Describe a culture's entries for its ordinary files or, with `news`, for its news files."""
        view = self._window.view(culture)
        start = xml.ENTRY_START + xml.escape(view.base)
        if not news:
            groups = self._fields(view), self._links, self._media(view, self._cultures[culture].origin)
            return Entries(start, tuple(group for group in groups if group), view.listed)
        # A chooser has no language, and so cannot be an article.
        if "news_date" not in view.rows.columns or culture == CHOOSER:
            return Entries(start, (), np.zeros_like(view.listed))
        fresh = view.listed & as_mask(view.rows["news_date"] > self._fresh_after)
        return Entries(start, (self._article(view, self._cultures[culture].hreflang),), fresh)

    def sizes(self, entries: Entries) -> Numbers:
        """Return the bytes of each slot's entry, whether it is listed or not."""
        total = np.full(len(self._window), len(entries.start) + len(xml.ENTRY_END), np.int64)
        for group in entries.groups:
            if group not in self._sizes:
                self._sizes[group] = np.sum([piece.sizes() for piece in group], axis=0)
            total += self._sizes[group]
        return total

    def _fields(self, view: View) -> Group:
        """Return the group that holds the rest of the URL, and then the plain values."""
        if view.rows_label not in self._fields_by_rows:
            names = [name for name in ("lastmod", "changefreq", "priority") if name in view.rows.columns]
            self._fields_by_rows[view.rows_label] = (
                Piece("", url_columns.escape(view.rows["path"]), "</loc>"),
                *(Piece(f"<{name}>", view.rows[name], f"</{name}>") for name in names),
            )
        return self._fields_by_rows[view.rows_label]

    def _path(self, view: View) -> Piece:
        """Return the piece that holds the escaped paths and closes `<loc>`."""
        return self._fields(view)[0]

    def _media(self, view: View, origin: str) -> Group:
        """Return the group of images and videos. They are XML already, but for the marks of the page's own origin."""
        if "media" not in view.rows.columns:
            return ()
        if (view.rows_label, origin) not in self._media_by_rows_and_origin:
            own = {xml.OWN_ORIGIN: origin, xml.OWN_SCHEME: origin.partition("//")[0]}
            media = Piece("", view.rows["media"].str.replace_many(own))
            self._media_by_rows_and_origin[view.rows_label, origin] = (media,)
        return self._media_by_rows_and_origin[view.rows_label, origin]

    def _article(self, view: View, code: str) -> Group:
        """Return the one group of a news entry, for a culture with this hreflang code."""
        name, title = (view.rows[column].str.replace_many(xml.ENTITIES) for column in ("news_name", "news_title"))
        language = xml.element("news:language", hreflang.news_language(code))
        return (
            self._path(view),
            Piece("<news:news><news:publication><news:name>", name, f"</news:name>{language}</news:publication>"),
            Piece("<news:publication_date>", view.rows["news_date"], "</news:publication_date>"),
            Piece("<news:title>", title, "</news:title></news:news>"),
        )

    @cached_property
    def _links(self) -> Group:
        """Return the group of alternates. Each page with two or more URLs has them, the same in all of its entries."""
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
                links.append(Piece(before, self._path(view).values, hreflang.LINK_END, only))
        return tuple(links)

    def _defaults(self) -> list[tuple[str, Mask]]:
        """List the cultures that x-default links name, each with its slots. No slot is there twice.

        A page's x-default is its language chooser. If that was left out as a duplicate, it is the version that has the
        chooser's URL. Without either, it is the default culture's version.
        """
        found: list[tuple[str, Mask]] = []
        taken = np.zeros(len(self._window), np.bool_)
        if CHOOSER in self._cultures:
            chooser = self._window.view(CHOOSER)
            found.append((CHOOSER, chooser.listed))
            if DUPLICATE in chooser.left_out:
                repeats = chooser.left_out[DUPLICATE]
                found += [(name, self._has_choosers_url(name, repeats)) for name in self._cultures if name != CHOOSER]
            taken = np.any([slots for _, slots in found], axis=0)
        for name, culture in self._cultures.items():
            if culture.is_default:
                found.append((name, self._window.view(name).listed & ~taken))
        return found

    def _has_choosers_url(self, culture: str, slots: Mask) -> Mask:
        """Tell in which of these slots the culture lists the very URL that the chooser has."""
        compared = slots & self._window.view(culture).listed
        is_same = np.zeros_like(compared)
        is_same[compared] = as_mask(self._window.urls(culture, compared) == self._window.urls(CHOOSER, compared))
        return is_same


def text_of(group: Group, slots: slice) -> pl.Series:
    """Write the group's text for each of these slots."""
    parts: list[pl.Expr] = []
    for piece in group:
        where_present = pl.when(pl.Series(piece.present(slots)))
        parts += [where_present.then(pl.lit(text)) for text in (piece.before, piece.values[slots], piece.after)]
    return pl.select(pl.concat_str(parts, ignore_nulls=True)).to_series()
