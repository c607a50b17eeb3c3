"""A source's stored pages, as windows."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl

from sitemap_pipeline.chunks.windows import Window, mask
from sitemap_pipeline.config.site import Robots
from sitemap_pipeline.protocol.cultures import Culture
from sitemap_pipeline.publication.work import Snapshot
from sitemap_pipeline.sources.parts import Parts


@dataclass(frozen=True)
class SourcePages:
    """All that decides which of a source's pages are listed."""

    parts: Parts
    name: str
    cultures: Mapping[str, Culture]
    snapshots: Mapping[str, Snapshot]
    robots: Robots
    duplicates: Mapping[str, pl.Series] = field(default_factory=dict)
    """By culture, the sorted keys of pages whose URL another page has."""

    @cached_property
    def distinct(self) -> list[Snapshot]:
        """Usually one. After a backfill of some cultures, the others still have an older one."""
        return list({id(snapshot): snapshot for snapshot in self.snapshots.values()}.values())

    @cached_property
    def starts(self) -> list[str]:
        return sorted({part.first_key for snapshot in self.distinct for part in snapshot.parts})

    def with_chooser(self, chooser: Culture) -> "SourcePages":
        """With the culture that lists language choosers, last of all, if the first culture's snapshot has any."""
        snapshot = next(iter(self.snapshots.values()))
        if chooser.name not in snapshot.tallies:
            return self
        cultures, snapshots = {**self.cultures, chooser.name: chooser}, {**self.snapshots, chooser.name: snapshot}
        return replace(self, cultures=cultures, snapshots=snapshots)

    def without(self, duplicates: pl.DataFrame) -> "SourcePages":
        losers = duplicates.filter(source=self.name).partition_by("culture", as_dict=True)
        return replace(self, duplicates={culture: rows["key"].rechunk() for (culture,), rows in losers.items()})

    def most_urls(self) -> int:
        return sum(snapshot.tally(culture).rows for culture, snapshot in self.snapshots.items())

    def window(self, number: int, *, first: str = "", last: str | None = None) -> "Window":
        first, end = max(first, self.starts[number]), next(iter(self.starts[number + 1 : number + 2]), None)
        frames = []
        for snapshot in self.distinct:
            at = bisect_right(snapshot.parts, first, key=lambda part: part.first_key) - 1
            frame = pl.DataFrame(schema={"key": pl.String, "path": pl.String})
            if at >= 0 and snapshot.parts[at].last_key >= first:
                frame = self.parts.load(snapshot.parts[at])
            frame = frame[bisect_left(frame["key"], first) :]
            frame = frame if end is None else frame[: bisect_left(frame["key"], end)]
            frame = frame if last is None else frame[: bisect_right(frame["key"], last)]
            frames.append(frame)
        numbers = {name: [s is each for s in self.distinct].index(True) for name, each in self.snapshots.items()}
        window = Window(frames, numbers, self.cultures, self.robots)
        for culture, losers in self.duplicates.items() if len(window) else ():
            start = bisect_left(losers, window.keys[0])
            window.duplicates[culture] = mask(window.keys.is_in(losers[start : start + len(window)].implode()))
        return window

    def windows(self, first: str, last: str) -> Iterator["Window"]:
        for number in range(max(bisect_right(self.starts, first) - 1, 0), bisect_right(self.starts, last)):
            yield self.window(number, first=first, last=last)
