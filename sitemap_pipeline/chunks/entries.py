"""What a page's `<url>` entry is made of. Its size, its digest and its text all follow from one list of pieces."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from hashlib import sha256
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sitemap_pipeline.chunks.windows import Mask, Window, has_value, mask
from sitemap_pipeline.protocol import hreflang, limits, url_columns, xml

# Raise this with any change to the bytes that the same pages give.
RENDERER_VERSION = 1

T = TypeVar("T")
Numbers = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Piece:
    before: str
    values: pl.Series
    """Escaped already. A row whose value is null, or that `only` leaves out, lacks the piece."""
    after: str = ""
    only: Mask | None = None

    def present(self, rows: slice) -> Mask:
        there = has_value(self.values[rows])
        return there if self.only is None else there & self.only[rows]


Group = tuple[Piece, ...]
"""Pieces that several cultures may have in common. A group is measured and written once for all of them."""


@dataclass(frozen=True)
class Entries:
    """One culture's entries in a window: each is `start`, the groups' pieces, and the end tag."""

    start: str
    groups: tuple[Group, ...]
    listed: Mask


class EntryMaker:
    def __init__(self, window: Window, *, with_alternates: bool, now: float) -> None:
        self._window = window
        self._cultures = window.cultures
        self._with_alternates = with_alternates
        self._fresh_after = xml.timestamp(now - limits.NEWS_AGE.total_seconds())
        self._memo: dict[object, Any] = {}

    def entries(self, culture: str, *, news: bool) -> Entries:
        view = self._window.view(culture)
        start = xml.ENTRY_START + xml.escape(view.base)
        if not news:
            groups = self._fields(view.rows), self._links, self._media(view.rows, self._cultures[culture].origin)
            return Entries(start, tuple(filter(None, groups)), view.listed)
        if "news_date" not in view.rows.columns:
            return Entries(start, (), np.zeros_like(view.listed))
        fresh = view.listed & mask(view.rows["news_date"] > self._fresh_after)
        name, title = (view.rows[column].str.replace_many(xml.ENTITIES) for column in ("news_name", "news_title"))
        language = xml.element("news:language", hreflang.news_language(self._cultures[culture].hreflang))
        article = (
            self._fields(view.rows)[0],
            Piece("<news:news><news:publication><news:name>", name, f"</news:name>{language}</news:publication>"),
            Piece("<news:publication_date>", view.rows["news_date"], "</news:publication_date>"),
            Piece("<news:title>", title, "</news:title></news:news>"),
        )
        return Entries(start, (article,), fresh)

    def sizes(self, entries: Entries) -> Numbers:
        """Bytes of each entry."""
        return self._total(entries, self._size) + len(entries.start) + len(xml.ENTRY_END)

    def digests(self, entries: Entries) -> Numbers:
        """A hash of all that shapes each entry, found without writing it."""
        return self._total(entries, self._digest) + _salt(entries.start)

    def _size(self, piece: Piece) -> Numbers:
        lengths = self._once(("length", id(piece.values)), lambda: piece.values.str.len_bytes().fill_null(0).to_numpy())
        return lengths.astype(np.int64) + len(piece.before) + len(piece.after)

    def _digest(self, piece: Piece) -> Numbers:
        hashes = self._once(("hash", id(piece.values)), lambda: piece.values.hash().to_numpy().view(np.int64))
        # Each place has an odd factor of its own, so that values cannot swap places unseen.
        salt = _salt(piece.before + piece.after)
        mixed: Numbers = (hashes ^ salt) * (salt | 1)
        return mixed

    def _total(self, entries: Entries, measure: Callable[[Piece], Numbers]) -> Numbers:
        def add(group: Group) -> Numbers:
            total = np.zeros(len(self._window), np.int64)
            for piece in group:
                total += measure(piece) * piece.present(slice(None))
            return total

        totals = (self._once((measure.__name__, group), partial(add, group)) for group in entries.groups)
        return sum(totals, np.zeros(len(self._window), np.int64))

    def _fields(self, rows: pl.DataFrame) -> Group:
        def make() -> Group:
            names = [name for name in ("lastmod", "changefreq", "priority") if name in rows.columns]
            loc = Piece("", url_columns.escape(rows["path"]), "</loc>")
            return loc, *(Piece(f"<{name}>", rows[name], f"</{name}>") for name in names)

        return self._once(("fields", id(rows)), make)

    def _media(self, rows: pl.DataFrame, origin: str) -> Group:
        if "media" not in rows.columns:
            return ()
        own = {xml.OWN_ORIGIN: origin, xml.OWN_SCHEME: origin.partition("//")[0]}
        return self._once(("media", id(rows), origin), lambda: (Piece("", rows["media"].str.replace_many(own)),))

    @cached_property
    def _links(self) -> Group:
        if not self._with_alternates or len(self._cultures) < 2:
            return ()
        translated = np.sum([self._window.view(name).listed for name in self._cultures], axis=0) > 1
        codes = {culture.hreflang: name for name, culture in self._cultures.items()}
        if default := next((name for name, culture in self._cultures.items() if culture.is_default), None):
            codes[hreflang.DEFAULT] = default
        links = []
        for code in sorted(codes, key=hreflang.link_order):
            view = self._window.view(codes[code])
            before = hreflang.link_start(code) + xml.escape(view.base)
            links.append(Piece(before, self._fields(view.rows)[0].values, hreflang.LINK_END, view.listed & translated))
        return tuple(links)

    def _once(self, key: object, make: Callable[[], T]) -> T:
        if key not in self._memo:
            self._memo[key] = make()
        found: T = self._memo[key]
        return found


def text_of(group: Group, rows: slice) -> pl.Series:
    parts: list[pl.Expr] = []
    for piece in group:
        there = piece.present(rows)
        whole = [pl.lit(piece.before), pl.lit(piece.values[rows]), pl.lit(piece.after)]
        parts += whole if there.all() else [pl.when(pl.Series(there)).then(pl.concat_str(whole))]
    return pl.select(pl.concat_str(parts, ignore_nulls=True)).to_series()


def _salt(text: str) -> np.int64:
    return np.int64(int.from_bytes(sha256(text.encode()).digest()[:8], signed=True))
