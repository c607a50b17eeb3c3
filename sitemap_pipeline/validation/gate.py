"""Check a whole stored set. Nothing that the renderer says is trusted: every new chunk is read back from the store."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import polars as pl

from sitemap_pipeline.chunks.hash_lists import repeated_urls
from sitemap_pipeline.errors import Damaged
from sitemap_pipeline.publication.manifest import Chunk, Manifest
from sitemap_pipeline.validation.changed_entries import changed_entries
from sitemap_pipeline.validation.differences import Difference, compare
from sitemap_pipeline.validation.findings import Finding
from sitemap_pipeline.validation.inspector import Inspector
from sitemap_pipeline.validation.set_checks import check_across_files, unreturned_alternates
from sitemap_pipeline.validation.summaries import Summaries

CHECKS = {
    "stored_intact": "Every file is in the store, whole, with the bytes that it is named for.",
    "valid_xml": "Every file is well-formed and follows the schemas, with encoded URLs and W3C dates.",
    "within_limits": "No file, URL or page is over the protocol's limits.",
    "in_scope": "Every URL is on its file's origin, and robots.txt allows it.",
    "no_duplicates": "No URL is listed twice.",
    "hreflang_reciprocal": "Every version of a page lists the same alternates, itself included.",
    "complete": "Every enabled source and culture is there, and the set is not empty.",
    "rejected_rows": "No source had all its rows rejected, or over 100 and over 5% of them.",
    "drop_guard": "No source, culture or set lost too many of its URLs, at once or over the last 7 days.",
}


class StoredCheck(NamedTuple):
    findings: list[Finding]
    difference: Difference | None
    """How the set differs from the current publication. It is None if there is none, or if either is damaged."""
    unreadable: list[str]
    """The object keys of the chunks that are missing or damaged."""


def check_stored(
    inspector: Inspector, manifest: Manifest, current: Manifest | None, *, progress: Callable[[int], None]
) -> StoredCheck:
    """Check each chunk, and then the rules across them. `progress` is told how many files are done."""
    summaries = inspector.summaries
    # The current publication passed the rules across a set. With its summaries, only what differs needs checking.
    is_known = current is not None and all(chunk.news or summaries.has(chunk) for chunk in current.chunks)
    inspected = {}
    for each in inspector.inspect(manifest.chunks):
        inspected[each.chunk.name] = each
        progress(len(inspected))
    findings = [finding for chunk in manifest.chunks for finding in inspected[chunk.name].findings]
    readable = [chunk for chunk in manifest.chunks if inspected[chunk.name].is_readable and not chunk.news]
    difference = None
    if current and all(each.is_readable for each in inspected.values()):
        difference = _difference(summaries, current, manifest, is_known=is_known)
    checked_difference = difference if is_known else None
    if _may_break_a_set_rule(summaries, readable, checked_difference):

        def all_summaries() -> Iterator[tuple[Chunk, pl.DataFrame]]:
            return ((chunk, summaries.of(chunk)) for chunk in readable)

        findings += check_across_files(all_summaries, inspector.reread, expected=manifest.urls)
    return StoredCheck(
        findings, difference, [each.chunk.object_key for each in inspected.values() if not each.is_readable]
    )


def _difference(summaries: Summaries, current: Manifest, manifest: Manifest, *, is_known: bool) -> Difference | None:
    try:
        return compare(summaries.objects.store, current, manifest, summaries=summaries)
    except (Damaged, ValueError):
        # A published file that has no summary and cannot be read must not stop the run that replaces it.
        if is_known:
            raise
        return None


def _may_break_a_set_rule(summaries: Summaries, chunks: list[Chunk], difference: Difference | None) -> bool:
    """Look for a repeated URL, or an alternate that is not returned.

    Given the difference from a set that has neither, only the entries in that difference are looked at.
    """
    gained = difference.hashes["gained"] if difference else None
    if len(repeated_urls(summaries.objects, summaries.hash_lists(chunks), candidates=gained)):
        return True
    old, new = (difference.only_old, difference.only_new) if difference else ([], chunks)
    old, new = ([chunk for chunk in side if summaries.checks[chunk.object_key].has_links] for side in (old, new))
    changes = ((each.summary, each.is_new) for each in changed_entries(summaries, old, new))
    return len(unreturned_alternates(changes, expected=sum(chunk.urls for chunk in old + new))) > 0
