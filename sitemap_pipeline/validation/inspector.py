"""Check one stored chunk."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256
from itertools import chain

import polars as pl

from sitemap_pipeline.config.site import Robots
from sitemap_pipeline.errors import Damaged
from sitemap_pipeline.parallel import in_parallel
from sitemap_pipeline.protocol import parsing, robots, url_columns
from sitemap_pipeline.protocol.cultures import Culture
from sitemap_pipeline.publication.manifest import Chunk
from sitemap_pipeline.publication.records import load
from sitemap_pipeline.store import Store
from sitemap_pipeline.validation.document import Document
from sitemap_pipeline.validation.file_checks import Place, check_file, with_hashes
from sitemap_pipeline.validation.findings import Finding
from sitemap_pipeline.validation.scan import Scanner
from sitemap_pipeline.validation.summaries import load_summary, read_chunk, save_summary, summary_of

# Raise this when a rule for single files gets stricter, so that reused chunks meet it too.
RULES_VERSION = 1


Inspected = tuple[Chunk, list[Finding], pl.DataFrame | None]


class Inspector:
    def __init__(self, store: Store, rules: Robots, cultures: Mapping[str, Culture], *, now: float) -> None:
        self.store, self.rules, self.now = store, rules, now
        self._cultures = cultures
        self._ranked = robots.ranked(rules)

    def inspect(self, chunks: Iterable[Chunk]) -> Iterator[Inspected]:
        """Each chunk with its findings and its summary, in any order."""
        alike = defaultdict(list)
        for chunk in chunks:
            beside_bases = chunk.size - chunk.urls * len(self._cultures[chunk.culture].base)
            alike[chunk.source, chunk.first_key, beside_bases].append(chunk)

        def in_a_row(chunks: list[Chunk]) -> list[Inspected]:
            scanner = self._scanner()
            return [(chunk, *self._inspect(chunk, scanner)) for chunk in chunks]

        return chain.from_iterable(in_parallel(in_a_row, alike.values(), threads=self.store.threads))

    def _inspect(self, chunk: Chunk, scanner: Scanner) -> tuple[list[Finding], pl.DataFrame | None]:
        """What is wrong with the stored bytes, and their summary if they could be read."""
        try:
            stored = load(self.store, chunk.key)
            # News files are small, and what is right in them changes with the time.
            summary = None if chunk.news else load_summary(self.store, chunk, passed=self._rules_for(chunk))
            if summary is not None:
                return [], summary
            data = parsing.gunzip_own(stored, chunk.size)
        except (Damaged, ValueError) as error:
            return [Finding("unreadable", chunk.name, 0, str(error).partition(". ")[0].lower())], None
        document = scanner.scan(data, chunk.name, self._cultures[chunk.culture])
        entries = with_hashes(document.entries)
        findings = list(check_file(document, len(data), self._place(chunk)))
        findings = findings or _against_plan(chunk, document, len(data))
        if not findings and not chunk.news:
            save_summary(self.store, chunk, summary_of(entries), passed=self._rules_for(chunk))
        return findings, summary_of(entries)

    def reread(self, chunk: Chunk) -> pl.DataFrame:
        entries = self._scanner().scan(read_chunk(self.store, chunk), chunk.name, self._cultures[chunk.culture]).entries
        return with_hashes(entries).with_columns(file=pl.lit(chunk.name))

    def _scanner(self) -> Scanner:
        return Scanner(culture.hreflang for culture in self._cultures.values())

    def _place(self, chunk: Chunk) -> Place:
        def disallowed(locs: pl.Series) -> pl.Series:
            return url_columns.disallowed(locs.str.strip_prefix(chunk.origin), self._ranked)

        return Place(chunk.name, self.now, f"{chunk.origin}/", disallowed if self.rules.disallow else None)

    def _rules_for(self, chunk: Chunk) -> bytes:
        against = [RULES_VERSION, self.rules.allow, self.rules.disallow, chunk.origin, chunk.urls, chunk.size]
        return sha256(json.dumps(against).encode()).digest()


def _against_plan(chunk: Chunk, document: Document, size: int) -> list[Finding]:
    entries = document.entries
    if "text" not in entries.columns:
        return [Finding("schema", chunk.name, 1, "this is not a <urlset> with one entry a line")]
    if entries["news_date"].count() != entries.height * chunk.news:
        return [Finding("schema", chunk.name, 1, "news articles belong in news files, and nothing else does")]
    if chunk.news and not entries["loc"].is_unique().all():
        return [Finding("duplicate", chunk.name, 1, "an article is listed twice")]
    if (entries.height, size) != (chunk.urls, chunk.size):
        found = f"{entries.height:,} URLs in {size:,} bytes, but {chunk.urls:,} in {chunk.size:,} were planned"
        return [Finding("incomplete", chunk.name, 0, found)]
    return []
