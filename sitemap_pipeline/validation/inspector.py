"""Check one stored chunk."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256
from itertools import chain
from typing import NamedTuple

import polars as pl

from sitemap_pipeline.config.site import Robots
from sitemap_pipeline.config.types import CHOOSER
from sitemap_pipeline.errors import Damaged
from sitemap_pipeline.parallel import IO_THREADS, in_parallel
from sitemap_pipeline.protocol import robots, url_columns
from sitemap_pipeline.protocol.cultures import Culture, chooser_culture
from sitemap_pipeline.publication.manifest import Chunk
from sitemap_pipeline.publication.records import load
from sitemap_pipeline.store import Store
from sitemap_pipeline.validation.document import Document
from sitemap_pipeline.validation.file_checks import Place, check_file, with_hashes
from sitemap_pipeline.validation.findings import Finding
from sitemap_pipeline.validation.scan import Scanner
from sitemap_pipeline.validation.summaries import load_summary, save_summary, summary_of

# Raise this when a rule for single files gets stricter, so that reused chunks meet it too.
RULES_VERSION = 1
# Reading a file takes about five times its size in memory, so large files get fewer threads.
XML_AT_ONCE = 64 << 20


class Inspected(NamedTuple):
    chunk: Chunk
    findings: list[Finding]
    summary: pl.DataFrame | None
    """None if the stored bytes could not be read."""
    is_new: bool = True


class Inspector:
    def __init__(self, store: Store, rules: Robots, cultures: Mapping[str, Culture], *, now: float) -> None:
        self.store, self.rules, self.now = store, rules, now
        self._cultures = cultures
        self._ranked = robots.ranked(rules)

    def inspect(self, chunks: Iterable[Chunk]) -> Iterator[Inspected]:
        """Each chunk with its findings and its summary, in any order."""
        alike = defaultdict(list)
        for chunk in chunks:
            beside_bases = chunk.size - chunk.urls * len(self._culture_of(chunk).base)
            alike[chunk.source, chunk.first_key, beside_bases].append(chunk)

        def in_a_row(chunks: list[Chunk]) -> list[Inspected]:
            scanner = self._scanner()
            return [self._inspect(chunk, scanner) for chunk in chunks]

        largest = max((chunk.size for chunks in alike.values() for chunk in chunks), default=1)
        threads = min(self.store.threads + 1, XML_AT_ONCE // largest + 1)
        found = chain.from_iterable(in_parallel(in_a_row, alike.values(), threads=threads))
        return in_parallel(self._remember, found, threads=IO_THREADS)

    def _remember(self, found: Inspected) -> Inspected:
        if found.is_new and found.summary is not None and not found.findings and not found.chunk.news:
            save_summary(self.store, found.chunk, found.summary, passed=self._rules_for(found.chunk))
        return found

    def _inspect(self, chunk: Chunk, scanner: Scanner) -> Inspected:
        try:
            stored = load(self.store, chunk.key)
            # News files are small, and what is right in them changes with the time.
            summary = None if chunk.news else load_summary(self.store, chunk, passed=self._rules_for(chunk))
            if summary is not None:
                return Inspected(chunk, [], summary, is_new=False)
            document, size = scanner.scan(chunk, stored, self._culture_of(chunk))
        except (Damaged, ValueError) as error:
            return Inspected(chunk, [Finding("unreadable", chunk.name, 0, str(error).partition(". ")[0].lower())], None)
        entries = with_hashes(document.entries)
        findings = list(check_file(document, size, self._place(chunk)))
        return Inspected(chunk, findings or _against_plan(chunk, document, size), summary_of(entries))

    def reread(self, chunk: Chunk) -> pl.DataFrame:
        document, _ = self._scanner().scan(chunk, load(self.store, chunk.key), self._culture_of(chunk))
        return with_hashes(document.entries).with_columns(file=pl.lit(chunk.name))

    def _scanner(self) -> Scanner:
        return Scanner(code for culture in self._cultures.values() for code in culture.codes)

    def _culture_of(self, chunk: Chunk) -> Culture:
        if chunk.culture == CHOOSER:
            return chooser_culture(chunk.origin, chunk.base_path)
        return self._cultures[chunk.culture]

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
