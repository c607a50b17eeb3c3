"""Check a whole stored set. Nothing that the renderer says is trusted: every chunk is read back."""

from collections.abc import Callable, Iterator

import polars as pl
from protego import Protego

from sitemap_pipeline.protocol import robots
from sitemap_pipeline.publication.manifest import Chunk, Manifest
from sitemap_pipeline.validation.document import parse
from sitemap_pipeline.validation.file_checks import Place, check_file
from sitemap_pipeline.validation.findings import Finding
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
    "drop_guard": "No source and culture of 100 URLs or more lost over max_drop_percent of them.",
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
        [finding for findings in found.values() for finding in findings] + across + list(_indexes(inspector, manifest))
    )


def _indexes(inspector: Inspector, manifest: Manifest) -> Iterator[Finding]:
    indexes = list(manifest.indexes())
    if len({chunk.name for chunk in manifest.chunks}) < len(manifest.chunks):
        yield Finding("duplicate", "sitemap.xml", 0, "two files have the same name")
    for index in indexes:
        data = index.render({chunk.name: int(inspector.now) for chunk in index.chunks})
        yield from check_file(parse(data, index.name), len(data), Place(index.name, inspector.now))
    if inspector.rules.disallow:
        files = [each.url for each in indexes] + [each.url for each in manifest.chunks]
        rules = Protego.parse(robots.text(inspector.rules, sitemaps=[], files=manifest.paths()))
        for url in files:
            if not rules.can_fetch(url, "*"):
                yield Finding("disallowed", url, 0, "robots.txt disallows this sitemap file")
