"""A source's stored pages, read a window at a time.

A window holds the row keys from the start of one part to the start of the next. Usually all cultures use one
snapshot, and a window is one part. After a run of only some cultures the others still use an older snapshot, and a
window may then have a piece of a part from each.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from sitemap_pipeline.chunks.lineup import Mask
from sitemap_pipeline.chunks.set_plan import WindowPlan
from sitemap_pipeline.chunks.windows import Window
from sitemap_pipeline.config.site import Robots
from sitemap_pipeline.protocol.cultures import Culture
from sitemap_pipeline.publication.records import digest_of, digest_of_json
from sitemap_pipeline.sources.part_store import PartStore
from sitemap_pipeline.sources.snapshot import Part, Snapshot


@dataclass(frozen=True)
class SourcePages:
    """All that decides which of a source's pages are listed."""

    part_store: PartStore
    name: str
    cultures: Mapping[str, Culture]
    snapshots: Mapping[str, Snapshot]
    """By culture."""
    robots: Robots
    duplicates: Mapping[int, str] = field(default_factory=dict)
    """By the window's number, the object key of its slots whose URL another page has."""

    @cached_property
    def starts(self) -> list[str]:
        """The first key of each window."""
        return sorted({part.first_key for snapshot in self.snapshots.values() for part in snapshot.parts})

    def distinct_snapshots(self) -> list[Snapshot]:
        distinct: list[Snapshot] = []
        for snapshot in self.snapshots.values():
            if snapshot not in distinct:
                distinct.append(snapshot)
        return distinct

    def without_duplicates(self, windows: Sequence[WindowPlan]) -> "SourcePages":
        """Return these pages with windows that know their duplicates, and so leave them out."""
        return replace(self, duplicates={at: each.duplicates for at, each in enumerate(windows) if each.duplicates})

    def window(self, number: int) -> Window:
        parts = self._parts_in(number)
        # Cultures whose snapshots share the part share one frame.
        frames: list[pl.DataFrame] = []
        frame_of: dict[str, int] = {}
        frame_numbers: dict[str | None, int] = {}
        for culture, part in parts.items():
            object_key = None if part is None else part.object_key
            if object_key not in frame_numbers:
                frame_numbers[object_key] = len(frames)
                frames.append(self._frame(number, part))
            frame_of[culture] = frame_numbers[object_key]
        window = Window(frames, frame_of, self.cultures, self.robots)
        if number in self.duplicates:
            bits = np.frombuffer(self.part_store.objects.load(self.duplicates[number]), np.uint8)
            masks = np.unpackbits(bits.reshape(len(self.cultures), -1), axis=1, count=len(window)).astype(np.bool_)
            window.duplicates.update(zip(self.cultures, masks, strict=True))
        return window

    def save_duplicates(self, slots: int, masks: Mapping[str, Mask]) -> str:
        """Store a window's duplicates, by culture, and return the object key that `duplicates` takes."""
        rows = [masks.get(culture, np.zeros(slots, np.bool_)) for culture in self.cultures]
        return self.part_store.objects.save("hashes", np.packbits(rows, axis=1).tobytes())

    def numbers_between(self, first_key: str, last_key: str) -> range:
        """Return the numbers of the windows that hold the keys from the first to the last."""
        return range(max(bisect_right(self.starts, first_key) - 1, 0), bisect_right(self.starts, last_key))

    def fingerprint(self, number: int, shape: str) -> str:
        """Digest a window's pages, without loading them, together with a digest of what shapes their entries."""
        parts, end = self._parts_in(number), self._end(number)
        is_cut_short = end is not None and any(part and part.last_key >= end for part in parts.values())
        digests = {culture: digest_of(part.object_key) for culture, part in parts.items() if part}
        return digest_of_json([shape, self.starts[number], end if is_cut_short else None, digests])[:32]

    def _parts_in(self, number: int) -> dict[str, Part | None]:
        """Give each culture the part of its snapshot that reaches into a window, if one does."""
        start, found = self.starts[number], {}
        for culture, snapshot in self.snapshots.items():
            at = bisect_right(snapshot.parts, start, key=lambda part: part.first_key) - 1
            found[culture] = snapshot.parts[at] if at >= 0 and snapshot.parts[at].last_key >= start else None
        return found

    def _frame(self, number: int, part: Part | None) -> pl.DataFrame:
        if part is None:
            return pl.DataFrame(schema={"key": pl.String, "path": pl.String})
        frame, end = self.part_store.load(part.object_key), self._end(number)
        stop = frame.height if end is None else bisect_left(frame["key"], end)
        return frame[bisect_left(frame["key"], self.starts[number]) : stop]

    def _end(self, number: int) -> str | None:
        return self.starts[number + 1] if number + 1 < len(self.starts) else None
