"""A timeline holds all of a publication that depends on when it was published, and on what came before it."""

from bisect import bisect_right
from collections import defaultdict

from sitemap_pipeline.publication.manifest import Chunk, Manifest
from sitemap_pipeline.publication.records import Record, Value

RETIRED_SECONDS = 3600
# Clocks differ a little, and a burst of publications takes a second each. Beyond this, a clock was wrong.
CLOCK_SLACK_SECONDS = 600


class Retired(Value):
    """A file name that an index of the last hour had, and that still answers, with this chunk."""

    chunk: Chunk
    changed_at: int
    until: int


class Timeline(Record):
    changed_at: dict[str, int] = {}
    """When each file's bytes last changed for crawlers, by its name."""
    retired: list[Retired] = []


def is_in_future(time: float, now: float) -> bool:
    """Tell whether a stored time came from a clock that was ahead. Nothing may wait for such a time."""
    return time > now + CLOCK_SLACK_SECONDS


def change_times(old: Manifest | None, timeline: Timeline, new: Manifest, *, now: int) -> dict[str, int]:
    """Date each new file: one with the same name and bytes as before keeps its time."""
    before = {(chunk.name, chunk.digest): timeline.changed_at[chunk.name] for chunk in old.chunks} if old else {}
    return {chunk.name: min(before.get((chunk.name, chunk.digest), now), now) for chunk in new.chunks}


def retired_files(old: Manifest, timeline: Timeline, new: Manifest, *, lost_urls: bool, now: int) -> list[Retired]:
    """List the names that the new set lacks, and that a crawler may still hold in an older index.

    Such a name keeps its bytes while no URL leaves the set. Once one does, the old bytes might list it, so the name
    answers with the new file that took over its keys. If its source and culture have no file left, it ends at once.

    Say that file 2 became thin and joined file 1. If its pages only moved, `-2.xml` goes on as it was for an hour. If
    some were deleted, `-2.xml` answers with the new `-1.xml`.
    """
    names = {chunk.name for chunk in new.chunks}
    successors: dict[tuple[str, str, bool, str], list[Chunk]] = defaultdict(list)
    for chunk in sorted(new.chunks, key=lambda chunk: chunk.first_key):
        successors[_series(chunk)].append(chunk)
    until = now + RETIRED_SECONDS
    earlier = [each for each in timeline.retired if now < each.until <= until + CLOCK_SLACK_SECONDS]
    just_now = [Retired(chunk=chunk, changed_at=timeline.changed_at[chunk.name], until=until) for chunk in old.chunks]
    retired = []
    for each in earlier + just_now:
        series = successors[_series(each.chunk)]
        if each.chunk.name in names or not series:
            continue
        if lost_urls:
            at = bisect_right(series, each.chunk.first_key, key=lambda chunk: chunk.first_key)
            successor = series[max(at - 1, 0)].model_copy(update={"number": each.chunk.number})
            each = Retired(chunk=successor, changed_at=now, until=each.until)
        retired.append(each)
    return retired


def _series(chunk: Chunk) -> tuple[str, str, bool, str]:
    return chunk.source, chunk.culture, chunk.news, chunk.origin + chunk.base_path
