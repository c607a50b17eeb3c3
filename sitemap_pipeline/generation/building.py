"""From the latest snapshots to a candidate set: plan, render what is new, assemble."""

import io
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from uuid import uuid4

import polars as pl

from sitemap_pipeline.chunks.duplicates import find_duplicates
from sitemap_pipeline.chunks.planning import Options, plan_source
from sitemap_pipeline.chunks.rendering import in_batches, render
from sitemap_pipeline.chunks.source_pages import SourcePages
from sitemap_pipeline.config.settings import Settings
from sitemap_pipeline.errors import Damaged
from sitemap_pipeline.generation.run import Run
from sitemap_pipeline.parallel import in_parallel
from sitemap_pipeline.protocol import limits
from sitemap_pipeline.protocol.cultures import Culture
from sitemap_pipeline.publication.manifest import Chunk, Manifest
from sitemap_pipeline.publication.records import Record, digest_of, is_intact, load, object_key, save
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.publication.work import Candidate, Snapshot, Tally
from sitemap_pipeline.sources.parts import Parts
from sitemap_pipeline.sources.snapshots import recipe

SHARE_BYTES = 128 << 20
MOST_SHARES = 100


class Plan(Record):
    manifest: Manifest
    """Its chunks that are still to render have no key."""
    duplicates: str | None
    activity: dict[str, Tally]
    now: float

    def batches(self) -> list[list[Chunk]]:
        """The work to do, in pieces that can be done anywhere and in any order."""
        by_source: dict[str, list[Chunk]] = {}
        for chunk in self.manifest.chunks:
            if not chunk.key:
                by_source.setdefault(chunk.source, []).append(chunk)
        return [batch for chunks in by_source.values() for batch in in_batches(chunks)]

    def shares(self) -> list[list[list[Chunk]]]:
        """The batches, in lots large enough to be worth a step on another machine."""
        shares: list[list[list[Chunk]]] = []
        batches, size = self.batches(), 0
        wanted = max(SHARE_BYTES, sum(chunk.size for batch in batches for chunk in batch) // MOST_SHARES)
        for batch in batches:
            if not shares or size >= wanted:
                shares.append([])
                size = 0
            shares[-1].append(batch)
            size += sum(chunk.size for chunk in batch)
        return shares


def boundaries(manifest: Manifest | None, settings: Settings) -> list[Chunk]:
    """The chunks whose key ranges carry over. Another file size starts afresh."""
    return manifest.chunks if manifest and manifest.urls_per_file == settings.urls_per_file else []


def build(run: Run, *, layout: Sequence[Chunk] | None = None) -> Candidate:
    planned = plan(run, layout=layout)
    return assemble(run, planned, render_batches(run, planned, planned.batches()))


def plan(run: Run, *, layout: Sequence[Chunk] | None = None) -> Plan:
    """`layout` gives the boundaries to carry over, if not the current publication's."""
    home, settings, now = run.home, run.settings, run.home.clock()
    current = run.current.manifest if run.current else None
    snapshots = latest_snapshots(home, run.sources)
    run.progress("looking for duplicates")
    sources = source_pages(home, run.reads.parts, run.cultures, snapshots)
    duplicates, stored = find_duplicates(sources), None
    if duplicates.height:
        data = io.BytesIO()
        duplicates.write_parquet(data, compression="lz4", statistics=False)
        stored = save(home.store, "tasks", uuid4().hex, data.getvalue())

    previous = boundaries(current, settings) if layout is None else layout
    run.progress("planning files")
    options = Options(settings.urls_per_file, settings.hreflang, now)
    plans = {source.name: plan_source(source.without(duplicates), previous, options) for source in sources}

    known = {chunk.fingerprint: chunk.key for chunk in current.chunks} if current else {}

    def reused(chunk: Chunk) -> Chunk:
        key = known.get(chunk.fingerprint)
        return chunk.model_copy(update={"key": key}) if key and is_intact(home.store, key) else chunk

    oldest = min(filter(None, (each.oldest_article for each in plans.values())), default=None)
    expires = oldest and (datetime.fromisoformat(oldest).replace(tzinfo=UTC) + limits.NEWS_AGE).timestamp()
    assert settings.canonical_origin
    manifest = Manifest(
        canonical_origin=settings.canonical_origin,
        cultures=run.cultures,
        urls_per_file=settings.urls_per_file,
        snapshots=snapshots,
        chunks=list(
            in_parallel(reused, [c for each in plans.values() for c in each.chunks], threads=home.store.threads)
        ),
        news_expires_at=int(expires) if expires else None,
    )
    return Plan(manifest=manifest, duplicates=stored, activity={n: each.activity for n, each in plans.items()}, now=now)


def render_batches(run: Run, planned: Plan, batches: Sequence[Sequence[Chunk]]) -> dict[str, str]:
    """Render and store some of a plan's batches. Returns each chunk's key by its name."""
    store, manifest = run.home.store, planned.manifest
    if not batches:
        return {}
    duplicates = pl.read_parquet(load(store, planned.duplicates)) if planned.duplicates else None
    pages = source_pages(run.home, run.reads.parts, run.cultures, manifest.snapshots)
    sources = {each.name: each if duplicates is None else each.without(duplicates) for each in pages}
    options = Options(manifest.urls_per_file, run.settings.hreflang, planned.now)
    # The same bytes keep their key, which also mends a published chunk that was damaged.
    published = {chunk.digest: chunk.key for chunk in run.current.manifest.chunks} if run.current else {}

    def store_file(data: bytes) -> str:
        key = object_key("chunks", run.pointer.sequence, data)
        key = published.get(digest_of(key), key)
        store.put(key, data)
        return key

    rendered = in_parallel(lambda batch: render(sources[batch[0].source], batch, options), batches)
    stored = in_parallel(store_file, (data for files in rendered for data in files), threads=store.threads)
    chunks, keys = [chunk for batch in batches for chunk in batch], {}
    for chunk, key in zip(chunks, stored, strict=True):
        keys[chunk.name] = key
        run.progress(f"{len(keys):,} of {len(chunks):,} files written")
    return keys


def assemble(run: Run, planned: Plan, written: Mapping[str, str]) -> Candidate:
    run.reads.parts.forget()
    chunks = [c if c.key else c.model_copy(update={"key": written[c.name]}) for c in planned.manifest.chunks]
    manifest = planned.manifest.model_copy(update={"chunks": chunks})
    candidate = Candidate(
        manifest=save(run.home.store, "manifests", run.pointer.sequence, manifest.encode()),
        sequence=run.pointer.sequence,
        recipe=run.recipe,
        built_at=planned.now,
        files_written=len(written),
        activity=planned.activity,
    )
    run.home.work.candidate.write(candidate)
    return candidate


def latest_snapshots(home: SiteStore, sources: Mapping[str, Sequence[str]]) -> dict[str, dict[str, str]]:
    """By source and culture, the key of the latest snapshot, unless it is gone or the source has changed since."""

    def of_source(source: str) -> dict[str, str]:
        latest = home.work.latest(source).read().snapshots
        keys = {culture: latest[culture][1] for culture in sources[source] if culture in latest}
        usable = set()
        for key in set(keys.values()):
            with suppress(Damaged):
                if Snapshot.load(home.store, key).recipe == recipe(home.site, source):
                    usable.add(key)
        return {culture: key for culture, key in keys.items() if key in usable}

    return dict(zip(sources, in_parallel(of_source, sources, threads=home.store.threads), strict=True))


def source_pages(
    home: SiteStore,
    parts: Parts,
    cultures: Mapping[str, Culture],
    snapshots: Mapping[str, Mapping[str, str]],
) -> list[SourcePages]:
    snapshot = cache(lambda key: Snapshot.load(home.store, key))
    return [
        SourcePages(
            parts,
            source,
            {culture: cultures[culture] for culture in keys},
            {culture: snapshot(key) for culture, key in keys.items()},
            home.site.robots,
        )
        for source, keys in snapshots.items()
        if keys
    ]
