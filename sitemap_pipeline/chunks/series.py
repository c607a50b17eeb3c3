"""A series is the files of one source in one culture, either its pages or its news. This module plans one again.

Only the stretches of a series that hold a changed window are cut again. A stretch takes in one more chunk on each side,
because a chunk that has become thin must join a neighbour. With chunks 1 to 9 and a change in 5, the stretch is 4 to 6.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from sitemap_pipeline.chunks.boundaries import Cutter, Range, Rows, numbered
from sitemap_pipeline.chunks.set_plan import WindowPlan
from sitemap_pipeline.publication.manifest import Chunk


@dataclass(frozen=True)
class _Stretch:
    first_key: str
    end_key: str | None
    """The first key after the stretch, or None if it goes on to the end."""
    cutter: Cutter

    def overlaps(self, window: WindowPlan) -> bool:
        return window.last_key >= self.first_key and (self.end_key is None or window.first_key < self.end_key)


class Series:
    """Ask `needs` of each window, `add` the rows of those that it needs in key order, and then call `finish`."""

    def __init__(
        self, blank: Chunk, published: Sequence[Chunk], changed: Sequence[WindowPlan] | None, *, most_urls: int
    ) -> None:
        """`blank` has the series' source, culture and place. `changed` holds the windows that came, went or differ.

        Where it is not known what changed, `changed` is None. Every chunk is then cut and rendered again, and the
        published ones give only their boundaries and their numbers.
        """
        self.blank = blank
        self._published = sorted(published, key=lambda chunk: chunk.first_key)
        self._changed = None if changed is None else [window for window in changed if self._may_be_in(window)]
        self._stretches: list[_Stretch] = []
        self._untouched: list[Chunk] = []
        if not self._published:
            self._stretches.append(_Stretch("", None, Cutter([], most_urls=most_urls)))
        touched = self._touched()
        for is_touched, group in groupby(range(len(self._published)), key=touched.__contains__):
            positions = list(group)
            if is_touched:
                self._stretches.append(self._stretch(positions[0], positions[-1] + 1, most_urls))
            else:
                self._untouched += [self._published[at] for at in positions]

    def needs(self, window: WindowPlan) -> bool:
        is_unchanged = self._changed is not None and not self._changed
        return (
            not is_unchanged
            and self._may_be_in(window)
            and any(stretch.overlaps(window) for stretch in self._stretches)
        )

    def add(self, window: WindowPlan, rows: Rows) -> None:
        for stretch in self._stretches:
            if stretch.overlaps(window):
                inside = rows if stretch.end_key is None else rows.cut(bisect_left(rows.keys, stretch.end_key))[0]
                stretch.cutter.add(inside.cut(bisect_left(inside.keys, stretch.first_key))[1])

    def finish(self) -> list[Chunk]:
        """Return the series' chunks by number. Those that must be rendered have no object key."""
        ranges = [each for stretch in self._stretches for each in stretch.cutter.finish()]
        published = {_range_of(chunk): chunk for chunk in self._published}
        chunks = list(self._untouched)
        for each in numbered(ranges, taken=(chunk.number for chunk in self._untouched)):
            is_as_it_was = each in published and not self._has_changed(each)
            chunks.append(published[each] if is_as_it_was else self.blank.model_copy(update=each._asdict()))
        return sorted(chunks, key=lambda chunk: chunk.number)

    def _may_be_in(self, window: WindowPlan) -> bool:
        return window.may_list(self.blank.culture, news=self.blank.news)

    def _has_changed(self, keys: Range) -> bool:
        if self._changed is None:
            return True
        return any(window.first_key <= keys.last_key and keys.first_key <= window.last_key for window in self._changed)

    def _touched(self) -> set[int]:
        """Return the positions of the published chunks that must be cut again."""
        if self._changed is None:
            return set(range(len(self._published)))
        starts, touched = [chunk.first_key for chunk in self._published[1:]], set[int]()
        for window in self._changed:
            first, last = bisect_right(starts, window.first_key), bisect_right(starts, window.last_key)
            touched.update(range(max(first - 1, 0), min(last + 2, len(self._published))))
        return touched

    def _stretch(self, start: int, stop: int, most_urls: int) -> _Stretch:
        is_first, is_last = start == 0, stop == len(self._published)
        return _Stretch(
            "" if is_first else self._published[start].first_key,
            None if is_last else self._published[stop].first_key,
            Cutter(self._published[start:stop], most_urls=most_urls, is_whole_series=is_first and is_last),
        )


def _range_of(chunk: Chunk) -> Range:
    return Range(chunk.number, chunk.first_key, chunk.last_key, chunk.urls, chunk.size)
