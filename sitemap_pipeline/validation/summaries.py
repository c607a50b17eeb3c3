"""A summary is the hashes of a chunk's entries, kept so that the checks across a set need not read the chunk again.

Its columns are `url`, `text` (all of the entry that follows the URL) and, where the chunk has links, `alternates` (the
set of links), `own` (how many name the entry itself) and `all_links`. It is stored as two objects that are named by
their content, so files that differ only in their culture's base share them.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from sitemap_pipeline.chunks.hash_lists import HashList
from sitemap_pipeline.protocol import parsing
from sitemap_pipeline.protocol.cultures import Culture, chooser_culture
from sitemap_pipeline.protocol.url_hashes import UrlHasher
from sitemap_pipeline.publication.ledger import ChunkCheck, Ledger
from sitemap_pipeline.publication.manifest import Chunk, Manifest
from sitemap_pipeline.publication.objects import Objects
from sitemap_pipeline.publication.records import load
from sitemap_pipeline.store import Store
from sitemap_pipeline.validation.scan import entries_of, lines_of

LINK_COLUMNS = ("alternates", "own", "all_links")


def hasher_of(manifest: Manifest) -> UrlHasher:
    return UrlHasher([*manifest.cultures.values(), chooser_culture(manifest.canonical_origin, manifest.base_path)])


def published_entries(store: Store, chunk: Chunk) -> pl.DataFrame:
    """Read a chunk that has passed the gate. Each row has the `entry` as XML, its `loc`, and the hash `text`."""
    return entries_of(lines_of(parsing.gunzip_own(load(store, chunk.object_key), chunk.size)))


class Summaries:
    """The summaries of chunks under one hasher. It starts with those in the ledger of its `objects`."""

    def __init__(self, objects: Objects, hasher: UrlHasher) -> None:
        self.objects = objects
        self.hasher = hasher
        self.checks = {key: each for key, each in objects.ledger.checks.items() if each.hashing == hasher.signature}
        """By the chunk's object key."""

    def has(self, chunk: Chunk) -> bool:
        check = self.checks.get(chunk.object_key)
        return (
            check is not None
            and self.objects.is_intact(check.url_hashes)
            and self.objects.is_intact(check.entry_hashes)
        )

    def save(self, chunk: Chunk, culture: Culture, entries: pl.DataFrame, *, rules: str) -> ChunkCheck:
        """Summarise a chunk's entries. `rules` is a digest of what it passed, or empty."""
        base_number = self.hasher.number(culture.base)
        relative = self.hasher.of_urls(entries["loc"], likely_base=culture.base) ^ np.uint64(base_number)
        has_links = bool(entries["all_links"].max())
        details = entries.select("text", *LINK_COLUMNS) if has_links else entries.select("text")
        check = self.checks[chunk.object_key] = ChunkCheck(
            rules=rules,
            hashing=self.hasher.signature,
            base_number=base_number,
            url_hashes=self.objects.save("hashes", relative.tobytes()),
            url_count=entries.height,
            entry_hashes=self.objects.save("summaries", details.rechunk().write_ipc(None).getvalue()),
            has_links=has_links,
        )
        return check

    def of(self, chunk: Chunk) -> pl.DataFrame:
        """Return a chunk's summary. Without a stored one the chunk is read, which gives only `url` and `text`."""
        if not self.has(chunk):
            entries = published_entries(self.objects.store, chunk)
            return entries.select("text", url=self.hasher.of_urls(entries["loc"], likely_base=chunk.origin))
        check = self.checks[chunk.object_key]
        urls = HashList(check.url_hashes, 0, check.url_count, ()).load(self.objects) ^ np.uint64(check.base_number)
        return pl.read_ipc(self.objects.load(check.entry_hashes)).with_columns(url=urls)

    def hash_lists(self, chunks: Iterable[Chunk]) -> list[HashList]:
        """Return the stored URL hashes of chunks that have a summary, with one list for those that share theirs."""
        base_numbers: dict[tuple[str, int], list[int]] = {}
        for check in (self.checks[chunk.object_key] for chunk in chunks):
            base_numbers.setdefault((check.url_hashes, check.url_count), []).append(check.base_number)
        return [HashList(key, 0, count, tuple(numbers)) for (key, count), numbers in base_numbers.items()]


def summaries_in(store: Store, manifest: Manifest, ledgers: Sequence[Ledger]) -> Summaries:
    """Open the summaries that these ledgers name, if they were hashed as this manifest's URLs are."""
    ledger = Ledger(
        versions={key: version for each in ledgers for key, version in each.versions.items()},
        checks={key: check for each in ledgers for key, check in each.checks.items()},
    )
    return Summaries(Objects(store, ledger=ledger), hasher_of(manifest))
