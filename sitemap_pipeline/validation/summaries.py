"""Check a stored chunk, and keep a summary of it so that it need not be parsed again while it stays intact."""

import io
import json
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

import polars as pl

from sitemap_pipeline.config.site import Robots
from sitemap_pipeline.errors import Damaged
from sitemap_pipeline.protocol import limits, parsing, robots, url_columns
from sitemap_pipeline.publication.manifest import Chunk
from sitemap_pipeline.publication.records import load
from sitemap_pipeline.store import Store
from sitemap_pipeline.validation.document import Document
from sitemap_pipeline.validation.file_checks import Place, check_file, check_self_links, with_hashes
from sitemap_pipeline.validation.findings import Finding
from sitemap_pipeline.validation.scan import lines_of, locs_of, scan

# Raise this when a rule for single files gets stricter, so that reused chunks meet it too.
RULES_VERSION = 1

_COLUMNS = ["url", "text", "alternates", "own", "others"]


def read_chunk(store: Store, chunk: Chunk) -> bytes:
    return parsing.gunzip(load(store, chunk.key), limits.BYTES_PER_FILE)


def published_entries(store: Store, chunk: Chunk) -> pl.DataFrame:
    """`loc` and `entry` of a chunk that has passed the gate, with the hashes that a summary has of them."""
    lines = lines_of(read_chunk(store, chunk))
    locs = locs_of(lines)
    return pl.DataFrame({"loc": locs, "entry": lines, "url": locs.hash(), "text": lines.hash()})


def published_hashes(store: Store, chunk: Chunk) -> pl.DataFrame:
    """`url` and `text`, from the summary if there is one."""
    found = _load(store, chunk, None)
    return (published_entries(store, chunk) if found is None else found).select("url", "text")


@dataclass(frozen=True)
class Inspector:
    store: Store
    rules: Robots
    codes: tuple[str, ...]
    now: float

    def inspect(self, chunk: Chunk) -> tuple[list[Finding], pl.DataFrame | None]:
        """What is wrong with the stored bytes, and their summary if they could be read."""
        try:
            stored = load(self.store, chunk.key)
        except Damaged as error:
            return [Finding("unreadable", chunk.name, 0, str(error).partition(".")[0].lower())], None
        # News files are small, and what is right in them changes with the time.
        if not chunk.news and (summary := self.summary(chunk)) is not None:
            return [], summary
        try:
            data = parsing.gunzip(stored, limits.BYTES_PER_FILE)
        except ValueError as error:
            return [
                Finding("limit" if type(error) is parsing.TooLarge else "unreadable", chunk.name, 0, str(error))
            ], None
        document, lines = scan(data, chunk.name, self.codes)
        entries = with_hashes(document.entries)
        findings = [*check_file(document, len(data), self._place(chunk)), *check_self_links(entries, chunk.name)]
        findings = findings or self._against_plan(chunk, document, len(data), in_layout=lines is not None)
        summary = entries.with_columns(text=(entries["loc"] if lines is None else lines).hash()).select(_COLUMNS)
        if not findings and not chunk.news:
            self._save(chunk, summary)
        return findings, summary

    def summary(self, chunk: Chunk) -> pl.DataFrame | None:
        return _load(self.store, chunk, self._passed(chunk))

    def reread(self, chunk: Chunk) -> pl.DataFrame:
        entries = scan(read_chunk(self.store, chunk), chunk.name, self.codes)[0].entries
        return with_hashes(entries).with_columns(file=pl.lit(chunk.name))

    def _against_plan(self, chunk: Chunk, document: Document, size: int, *, in_layout: bool) -> list[Finding]:
        entries = document.entries
        if document.kind != "urlset" or not in_layout:
            return [Finding("schema", chunk.name, 1, "this is not a <urlset> with one entry a line")]
        if entries["news_date"].count() != entries.height * chunk.news:
            return [Finding("schema", chunk.name, 1, "news articles belong in news files, and nothing else does")]
        if chunk.news and not entries["loc"].is_unique().all():
            return [Finding("duplicate", chunk.name, 1, "an article is listed twice")]
        if (entries.height, size) != (chunk.urls, chunk.size):
            found = f"{entries.height:,} URLs in {size:,} bytes, but {chunk.urls:,} in {chunk.size:,} were planned"
            return [Finding("incomplete", chunk.name, 0, found)]
        return []

    def _place(self, chunk: Chunk) -> Place:
        def disallowed(locs: pl.Series) -> pl.Series:
            return url_columns.disallowed(locs.str.strip_prefix(chunk.origin), self._ranked)

        return Place(chunk.name, self.now, f"{chunk.origin}/", disallowed if self.rules.disallow else None)

    @cached_property
    def _ranked(self) -> robots.Ranked:
        return robots.ranked(self.rules)

    def _passed(self, chunk: Chunk) -> bytes:
        """A digest of what the chunk was checked against."""
        against = [RULES_VERSION, self.rules.allow, self.rules.disallow, chunk.origin, chunk.urls, chunk.size]
        return sha256(json.dumps(against).encode()).digest()

    def _save(self, chunk: Chunk, summary: pl.DataFrame) -> None:
        data = io.BytesIO()
        summary.write_parquet(data, compression="uncompressed", statistics=False)
        body = self._passed(chunk) + data.getvalue()
        self.store.put(chunk.summary_key, _seal(chunk, body) + body)


def _seal(chunk: Chunk, body: bytes) -> bytes:
    # Polars may hash differently in its next release, and then the summary is void.
    return sha256(f"{chunk.digest}{pl.__version__}{pl.Series([chunk.digest]).hash()[0]}".encode() + body).digest()


def _load(store: Store, chunk: Chunk, passed: bytes | None) -> pl.DataFrame | None:
    found = store.get(chunk.summary_key)
    if found and found.data[:32] == _seal(chunk, found.data[32:]) and passed in (None, found.data[32:64]):
        return pl.read_parquet(found.data[64:])
    return None
