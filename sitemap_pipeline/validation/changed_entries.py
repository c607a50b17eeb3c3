"""The entries that left a set and those that came, from the summaries of the files that differ."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import polars as pl

from sitemap_pipeline.parallel import in_parallel
from sitemap_pipeline.publication.manifest import Chunk
from sitemap_pipeline.validation.summaries import Summaries

# Searching two files for the entries that they share is not worth it for fewer than this.
FEW_ENTRIES = 100

_FilePair = tuple[Chunk | None, Chunk | None]
"""The old and the new file of one name. One of them may not exist."""


class ChangedEntries(NamedTuple):
    """The entries of one file that may have left the set, or come into it."""

    chunk: Chunk
    is_new: bool
    summary: pl.DataFrame


def only_in(ours: Sequence[Chunk], theirs: Sequence[Chunk]) -> list[Chunk]:
    """List our files of pages that the other set does not have under the same name with the same bytes."""
    known = {(chunk.name, chunk.digest) for chunk in theirs}
    return [chunk for chunk in ours if (chunk.name, chunk.digest) not in known and not chunk.news]


def changed_entries(summaries: Summaries, old: Sequence[Chunk], new: Sequence[Chunk]) -> Iterator[ChangedEntries]:
    """Compare the files that only the old set has with those that only the new one has.

    An edited entry comes on both sides. So may an unchanged one, such as one that moved to another file.
    """
    old_by_name = {chunk.name: chunk for chunk in old}
    pairs: list[_FilePair] = [(old_by_name.pop(chunk.name, None), chunk) for chunk in new]
    pairs += [(chunk, None) for chunk in old_by_name.values()]
    siblings = defaultdict(list)
    for pair in pairs:
        siblings[_sibling_key(summaries, pair)].append(pair)
    threads = summaries.objects.store.threads
    for sides in in_parallel(partial(_compare_siblings, summaries), siblings.values(), threads=threads):
        yield from (side for side in sides if side.summary.height)


def _sibling_key(summaries: Summaries, pair: _FilePair) -> tuple[object, ...]:
    """Return the same key for pairs that differ only in their culture's base, and so changed in the same way."""
    old, new = pair
    if old is None or new is None or not (summaries.has(old) and summaries.has(new)):
        return tuple(chunk.name for chunk in pair if chunk)
    before, after = summaries.checks[old.object_key], summaries.checks[new.object_key]
    base_change = before.base_number ^ after.base_number
    return before.url_hashes, before.entry_hashes, after.url_hashes, after.entry_hashes, base_change


def _compare_siblings(summaries: Summaries, pairs: list[_FilePair]) -> list[ChangedEntries]:
    """Compare the first pair. The others have the same changes, with their own base in each URL's hash."""
    first_sides = _compare_files(summaries, pairs[0])
    sides = list(first_sides)
    for pair in pairs[1:]:
        for first, chunk in zip(first_sides, pair, strict=True):
            assert chunk
            first_base, base = (summaries.checks[each.object_key].base_number for each in (first.chunk, chunk))
            summary = first.summary.with_columns(url=pl.col("url") ^ pl.lit(first_base ^ base, pl.UInt64))
            sides.append(ChangedEntries(chunk, first.is_new, summary))
    return sides


def _compare_files(summaries: Summaries, pair: _FilePair) -> list[ChangedEntries]:
    old, new = pair
    if old is None or new is None:
        return [ChangedEntries(chunk, chunk is new, summaries.of(chunk)) for chunk in pair if chunk]
    left, came = _without_those_in_the_same_line(summaries.of(old), summaries.of(new))
    if left.height > FEW_ENTRIES:
        left, came = _without_those_in_any_line(left, came)
    return [ChangedEntries(old, False, left), ChangedEntries(new, True, came)]


def _without_those_in_the_same_line(old: pl.DataFrame, new: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Where entries were only edited, none has moved, and comparing line by line is enough."""
    if old.height != new.height:
        return old, new
    differs = (old["url"] != new["url"]) | (old["text"] != new["text"])
    return old.filter(differs), new.filter(differs)


def _without_those_in_any_line(old: pl.DataFrame, new: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    old_hashes, new_hashes = old["url"] ^ old["text"], new["url"] ^ new["text"]
    # An entry that the new file has twice cancels only once, so that the duplicate shows.
    is_shared = new_hashes.is_in(old_hashes.implode()) & new_hashes.is_first_distinct()
    return old.filter(~old_hashes.is_in(new_hashes.implode())), new.filter(~is_shared)
