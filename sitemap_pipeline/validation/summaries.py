"""What is kept of a chunk that passed the gate, so that it need not be parsed again while it stays intact."""

from hashlib import sha256

import polars as pl
from isal import isal_zlib

from sitemap_pipeline.protocol import parsing
from sitemap_pipeline.publication.manifest import Chunk
from sitemap_pipeline.publication.records import load
from sitemap_pipeline.store import Store
from sitemap_pipeline.validation.scan import entries_of, lines_of

# Polars may hash differently in its next release, and then every summary is void.
_HASHING = f"{pl.__version__} {pl.Series(['probe']).hash()[0]}"


def summary_of(entries: pl.DataFrame) -> pl.DataFrame:
    """Numbers only, and none about alternates where there are none."""
    names = ["url", "text", *["alternates", "own", "all_links"] * bool(entries["all_links"].max())]
    return entries.select(name for name in names if name in entries.columns)


def save_summary(store: Store, chunk: Chunk, summary: pl.DataFrame, *, passed: bytes) -> None:
    """`passed` is a digest of what the chunk was checked against."""
    body = summary.write_ipc(None).getvalue()
    store.put(chunk.summary_key, b"".join([_seal(chunk, body), passed, body]))


def load_summary(store: Store, chunk: Chunk, *, passed: bytes | None = None) -> pl.DataFrame | None:
    found = store.get(chunk.summary_key)
    if found is None or passed not in (None, found.data[32:64]):
        return None
    body = found.data[64:]
    return pl.read_ipc(body) if found.data[:32] == _seal(chunk, body) else None


def read_chunk(store: Store, chunk: Chunk) -> bytes:
    return parsing.gunzip_own(load(store, chunk.key), chunk.size)


def published_entries(store: Store, chunk: Chunk) -> pl.DataFrame:
    """`loc` and `entry` of a chunk that has passed the gate, with the `url` and `text` that its summary has."""
    entries = entries_of(lines_of(read_chunk(store, chunk)))
    return entries.with_columns(url=entries["loc"].hash())


def published_hashes(store: Store, chunk: Chunk) -> pl.DataFrame:
    found = load_summary(store, chunk)
    return (published_entries(store, chunk) if found is None else found).select("url", "text")


def _seal(chunk: Chunk, body: bytes) -> bytes:
    return sha256(f"{chunk.digest} {_HASHING} {len(body)} {isal_zlib.crc32(body)}".encode()).digest()
