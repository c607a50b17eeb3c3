"""Check a whole stored set. Nothing that the renderer says is trusted: every chunk is read back."""

from collections.abc import Callable, Iterator

import polars as pl

from sitemap_pipeline.publication.manifest import Chunk, Manifest
from sitemap_pipeline.validation.findings import Finding
from sitemap_pipeline.validation.index_checks import check_indexes
from sitemap_pipeline.validation.inspector import Inspector
from sitemap_pipeline.validation.set_checks import check_set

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


def check_stored(inspector: Inspector, manifest: Manifest, *, progress: Callable[[int], None]) -> list[Finding]:
    found: dict[str, list[Finding]] = {}

    def summaries() -> Iterator[tuple[Chunk, pl.DataFrame]]:
        for chunk, findings, summary, _ in inspector.inspect(manifest.chunks):
            found[chunk.name] = findings
            progress(len(found))
            if summary is not None and not chunk.news:
                yield chunk, summary

    across = list(check_set(summaries, inspector.reread, expected=manifest.urls))
    return (
        [finding for findings in found.values() for finding in findings]
        + across
        + list(check_indexes(manifest, inspector.rules, now=inspector.now))
    )
