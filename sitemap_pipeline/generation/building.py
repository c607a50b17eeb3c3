"""The second step of a generation turns reads into a candidate set: it plans the files, renders the new ones, and
writes the manifest. `build_set` does all three. On Celery each is a step, and rendering is shared among workers.
"""

import io
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from uuid import uuid4

import polars as pl

from sitemap_pipeline.chunks.duplicates import find_duplicates
from sitemap_pipeline.chunks.planning import Options, plan_source
from sitemap_pipeline.chunks.rendering import in_batches, render
from sitemap_pipeline.chunks.source_pages import SourcePages
from sitemap_pipeline.chunks.source_plan import SourcePlan
from sitemap_pipeline.config.settings import Settings
from sitemap_pipeline.config.site import Site
from sitemap_pipeline.generation.reading import complete_reads, snapshots_of
from sitemap_pipeline.generation.references import CandidateRef, ReadRef
from sitemap_pipeline.generation.run import Run
from sitemap_pipeline.parallel import in_parallel
from sitemap_pipeline.protocol import limits, urls
from sitemap_pipeline.protocol.cultures import Culture, chooser_culture
from sitemap_pipeline.publication.indexes import checked_index_name, extra_sitemap_urls
from sitemap_pipeline.publication.manifest import Chunk, Manifest
from sitemap_pipeline.publication.records import Record, digest_of, is_intact, load, object_key, save
from sitemap_pipeline.publication.work import Snapshot
from sitemap_pipeline.sources.feed import Reader
from sitemap_pipeline.sources.parts import Parts

SHARE_BYTES = 128 << 20
MOST_SHARES = 100


class Plan(Record):
    """A set whose files are decided, and not all rendered yet."""

    manifest: Manifest
    """Its chunks that are still to render have no key."""
    reads: list[ReadRef]
    duplicates: str | None
    now: float

    def batches(self) -> list[list[Chunk]]:
        """Return the chunks to render, in batches that can be done anywhere and in any order."""
        by_source: dict[str, list[Chunk]] = {}
        for chunk in self.manifest.chunks:
            if not chunk.key:
                by_source.setdefault(chunk.source, []).append(chunk)
        return [batch for chunks in by_source.values() for batch in in_batches(chunks)]

    def shares(self) -> list[list[list[Chunk]]]:
        """Return the batches in lots that are large enough to be worth a step on another machine."""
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
    """Return the chunks whose key ranges carry over. Another file size starts afresh."""
    return manifest.chunks if manifest and manifest.urls_per_file == settings.urls_per_file else []


def build_set(
    run: Run,
    reads: Sequence[ReadRef],
    *,
    readers: Mapping[str, Reader] | None = None,
    layout: Sequence[Chunk] | None = None,
) -> CandidateRef:
    planned = plan_set(run, reads, readers=readers, layout=layout)
    return assemble(run, planned, render_batches(run, planned, planned.batches()))


def plan_set(
    run: Run,
    reads: Sequence[ReadRef],
    *,
    readers: Mapping[str, Reader] | None = None,
    layout: Sequence[Chunk] | None = None,
) -> Plan:
    """Plan the set of the current publication's pages and these reads.

    What both lack is read now, with its entry in `readers` if it has one. `layout` gives the file boundaries to carry
    over, where they are not the current publication's.
    """
    store, settings = run.site_store.store, run.settings
    current = run.current.manifest if run.current else None
    reads = complete_reads(run, reads, readers or {})
    snapshots, now = snapshots_of(run, reads), run.site_store.clock()
    run.progress("looking for duplicates")
    sources = source_pages(run.site, run.parts, run.cultures, snapshots)
    chooser = chooser_culture(settings.canonical_origin or "", run.site.base_path)
    sources = [source.with_chooser(chooser) for source in sources]
    duplicates, stored = find_duplicates(sources), None
    if duplicates.height:
        data = io.BytesIO()
        duplicates.write_parquet(data, compression="lz4", statistics=False)
        stored = save(store, "tasks", uuid4().hex, data.getvalue())

    previous = boundaries(current, settings) if layout is None else layout
    run.progress("planning files")
    options = Options(settings.urls_per_file, settings.hreflang, now)
    plans = {source.name: plan_source(source.without(duplicates), previous, options) for source in sources}

    known = {chunk.fingerprint: chunk.key for chunk in current.chunks} if current else {}
    base_path = urls.encode(run.site.base_path)

    def reused(chunk: Chunk) -> Chunk:
        key = known.get(chunk.fingerprint)
        return chunk.model_copy(update={"key": key if key and is_intact(store, key) else "", "base_path": base_path})

    oldest = min(filter(None, (each.oldest_article for each in plans.values())), default=None)
    expires = oldest and (datetime.fromisoformat(oldest).replace(tzinfo=UTC) + limits.NEWS_AGE).timestamp()
    origin = settings.canonical_origin
    assert origin
    manifest = Manifest(
        canonical_origin=origin,
        base_path=base_path,
        index_name=checked_index_name(run.site),
        extra_sitemaps=extra_sitemap_urls(run.site, settings),
        cultures=run.cultures,
        urls_per_file=settings.urls_per_file,
        saved_scope=dict(run.saved_scope),
        snapshots=snapshots,
        plans={
            name: save(store, "plans", run.pointer.sequence, SourcePlan(left_out=each.activity).encode())
            for name, each in plans.items()
        },
        chunks=list(in_parallel(reused, [c for each in plans.values() for c in each.chunks], threads=store.threads)),
        news_expires_at=int(expires) if expires else None,
    )
    return Plan(manifest=manifest, reads=reads, duplicates=stored, now=now)


def render_batches(run: Run, planned: Plan, batches: Sequence[Sequence[Chunk]]) -> dict[str, str]:
    """Render and store some of a plan's batches. Return each chunk's object key by its name."""
    store, manifest = run.site_store.store, planned.manifest
    if not batches:
        return {}
    duplicates = pl.read_parquet(load(store, planned.duplicates)) if planned.duplicates else None
    pages = source_pages(run.site, run.parts, run.cultures, manifest.snapshots)
    pages = [each.with_chooser(chooser_culture(manifest.canonical_origin, run.site.base_path)) for each in pages]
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


def assemble(run: Run, planned: Plan, written: Mapping[str, str]) -> CandidateRef:
    """Write the manifest of a plan whose batches have all been rendered."""
    run.parts.forget()
    chunks = [c if c.key else c.model_copy(update={"key": written[c.name]}) for c in planned.manifest.chunks]
    manifest = planned.manifest.model_copy(update={"chunks": chunks})
    return CandidateRef(
        manifest=save(run.site_store.store, "manifests", run.pointer.sequence, manifest.encode()),
        reads=planned.reads,
        sequence=run.pointer.sequence,
        recipe=run.recipe,
        run_id=run.id,
        built_at=planned.now,
        files_written=len(written),
    )


def source_pages(
    site: Site, parts: Parts, cultures: Mapping[str, Culture], snapshots: Mapping[str, Mapping[str, str]]
) -> list[SourcePages]:
    snapshot = cache(lambda key: Snapshot.load(parts.store, key))
    return [
        SourcePages(
            parts,
            source,
            {culture: cultures[culture] for culture in keys},
            {culture: snapshot(key) for culture, key in keys.items()},
            site.robots,
        )
        for source, keys in snapshots.items()
        if keys
    ]
