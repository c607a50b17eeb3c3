"""The gate's reading of single chunks. One that passed before, and is still stored as it was, is not fetched."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import polars as pl

from sitemap_pipeline.config.site import Robots
from sitemap_pipeline.errors import Damaged
from sitemap_pipeline.parallel import IO_THREADS, in_parallel
from sitemap_pipeline.protocol import robots, url_columns
from sitemap_pipeline.protocol.cultures import Culture, chooser_culture
from sitemap_pipeline.publication.ledger import ChunkCheck
from sitemap_pipeline.publication.manifest import Chunk, Manifest
from sitemap_pipeline.publication.objects import Objects
from sitemap_pipeline.publication.records import Cell, Record, digest_of_json, load
from sitemap_pipeline.validation.document import SitemapDocument
from sitemap_pipeline.validation.file_checks import FileContext, check_file, with_hashes
from sitemap_pipeline.validation.findings import Finding
from sitemap_pipeline.validation.scan import Scanner
from sitemap_pipeline.validation.summaries import Summaries, hasher_of

# Raise this when a rule for single files gets stricter, so that reused chunks meet it too.
RULES_VERSION = 2
# Reading a file takes about five times its size in memory, so large files get fewer threads.
XML_AT_ONCE = 64 << 20


class Inspected(NamedTuple):
    chunk: Chunk
    findings: list[Finding]
    is_readable: bool = True
    """A chunk of pages that is readable has a summary."""


class _EarlyCheck(Record):
    """A chunk was read ahead of the gate, on another machine, and passed."""

    check: ChunkCheck | None = None


class Inspector:
    """Checks the chunks of one manifest, and leaves a summary of each in `summaries`."""

    def __init__(self, objects: Objects, manifest: Manifest, site_robots: Robots, *, now: float) -> None:
        self.summaries = Summaries(objects, hasher_of(manifest))
        self._objects, self._robots, self._now = objects, site_robots, now
        chooser = chooser_culture(manifest.canonical_origin, manifest.base_path)
        self._codes = [code for culture in manifest.cultures.values() for code in culture.codes]
        self._cultures: dict[str, Culture] = {**manifest.cultures, chooser.name: chooser}
        self._ranked = robots.ranked(site_robots)
        self._rules = digest_of_json([RULES_VERSION, site_robots.allow, site_robots.disallow])

    def inspect(self, chunks: list[Chunk]) -> Iterator[Inspected]:
        """Give each chunk with its findings, in any order."""
        # Files that differ only in their culture's base are read in a row, since the scanner then reads one of them.
        siblings = defaultdict(list)
        for chunk, has_passed in zip(chunks, in_parallel(self._has_passed, chunks, threads=IO_THREADS), strict=True):
            if has_passed:
                yield Inspected(chunk, [])
            else:
                size_without_bases = chunk.size - chunk.urls * len(self._cultures[chunk.culture].base)
                siblings[chunk.source, chunk.first_key, size_without_bases].append(chunk)
        largest = max((chunk.size for some in siblings.values() for chunk in some), default=1)
        threads = min(self._objects.store.threads + 1, XML_AT_ONCE // largest + 1)
        for inspected in in_parallel(self._inspect_in_a_row, siblings.values(), threads=threads):
            yield from inspected

    def inspect_early(self, chunks: list[Chunk]) -> Iterator[Inspected]:
        """Inspect some chunks on a worker, and leave word in the store of each that passed, for the gate."""
        for inspected in self.inspect(chunks):
            if not inspected.findings and not inspected.chunk.news:
                self._early_check(inspected.chunk).write(
                    _EarlyCheck(check=self.summaries.checks[inspected.chunk.object_key])
                )
            yield inspected

    def reread(self, chunk: Chunk) -> pl.DataFrame:
        """Return a chunk's whole entries, with their hashes and the file's name."""
        culture = self._cultures[chunk.culture]
        document, _ = Scanner(self._codes).scan(chunk, load(self._objects.store, chunk.object_key), culture)
        urls = self.summaries.hasher.of_urls(document.entries["loc"])
        return with_hashes(document.entries).with_columns(url=urls, file=pl.lit(chunk.name))

    def _has_passed(self, chunk: Chunk) -> bool:
        # News files are small, and what is right in them changes with the time.
        if chunk.news:
            return False
        if chunk.object_key not in self.summaries.checks and self._early_key(chunk) in self._objects.listing("checks"):
            early = self._early_check(chunk).read().check
            if early and early.hashing == self.summaries.hasher.signature:
                self.summaries.checks[chunk.object_key] = early
        check = self.summaries.checks.get(chunk.object_key)
        if check is None or check.rules != self._rules_for(chunk):
            return False
        return self._objects.is_intact(chunk.object_key) and self.summaries.has(chunk)

    def _inspect_in_a_row(self, chunks: Iterable[Chunk]) -> list[Inspected]:
        scanner = Scanner(self._codes)
        return [self._inspect(chunk, scanner) for chunk in chunks]

    def _inspect(self, chunk: Chunk, scanner: Scanner) -> Inspected:
        culture = self._cultures[chunk.culture]
        try:
            document, size = scanner.scan(chunk, load(self._objects.store, chunk.object_key), culture)
        except (Damaged, ValueError) as error:
            cause = str(error).partition(". ")[0].lower()
            return Inspected(chunk, [Finding("unreadable", chunk.name, 0, cause)], is_readable=False)
        findings = list(check_file(document, size, self._file_context(chunk))) or _against_plan(chunk, document, size)
        if not chunk.news:
            entries = document.entries
            if "text" not in entries.columns:
                entries = with_hashes(entries).with_columns(text=pl.lit(0, pl.UInt64))
            self.summaries.save(chunk, culture, entries, rules="" if findings else self._rules_for(chunk))
        return Inspected(chunk, findings)

    def _file_context(self, chunk: Chunk) -> FileContext:
        def disallowed(locs: pl.Series) -> pl.Series:
            return url_columns.disallowed(locs.str.strip_prefix(chunk.origin), self._ranked)

        scope = f"{chunk.origin}{chunk.base_path}/"
        return FileContext(chunk.name, self._now, scope, disallowed if self._robots.disallow else None)

    def _rules_for(self, chunk: Chunk) -> str:
        return digest_of_json([self._rules, chunk.origin, chunk.base_path, chunk.urls, chunk.size])[:24]

    def _early_check(self, chunk: Chunk) -> Cell[_EarlyCheck]:
        return Cell(self._objects.store, self._early_key(chunk), _EarlyCheck())

    @staticmethod
    def _early_key(chunk: Chunk) -> str:
        return chunk.object_key.replace("chunks/", "checks/")


def _against_plan(chunk: Chunk, document: SitemapDocument, size: int) -> list[Finding]:
    """Check that a file with nothing else wrong is the one that its manifest describes."""
    entries = document.entries
    if "text" not in entries.columns:
        return [Finding("schema", chunk.name, 1, "this is not a <urlset> with one entry a line")]
    if entries["news_date"].count() != (entries.height if chunk.news else 0):
        return [Finding("schema", chunk.name, 1, "news articles belong in news files, and nothing else does")]
    if chunk.news and not entries["loc"].is_unique().all():
        return [Finding("duplicate", chunk.name, 1, "an article is listed twice")]
    if (entries.height, size) != (chunk.urls, chunk.size):
        found = f"{entries.height:,} URLs in {size:,} bytes, but {chunk.urls:,} in {chunk.size:,} were planned"
        return [Finding("incomplete", chunk.name, 0, found)]
    return []
