"""The second step of a generation turns reads into a candidate set.

`build_set` plans the files, renders those that are new, and writes the manifest. On Celery each of the three is a step
of its own, and the rendering is shared among the workers.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, partial

from sitemap_pipeline.chunks.duplicates import find_duplicates
from sitemap_pipeline.chunks.options import Options
from sitemap_pipeline.chunks.planning import plan_source
from sitemap_pipeline.chunks.rendering import in_batches, render
from sitemap_pipeline.chunks.set_plan import SetPlan
from sitemap_pipeline.chunks.source_pages import SourcePages
from sitemap_pipeline.chunks.storing import store_chunk
from sitemap_pipeline.chunks.survey import survey_source
from sitemap_pipeline.config.settings import Settings
from sitemap_pipeline.config.site import Site
from sitemap_pipeline.errors import Damaged
from sitemap_pipeline.generation.reading import complete_reads, snapshots_of
from sitemap_pipeline.generation.references import CandidateRef, ReadRef
from sitemap_pipeline.generation.run import Run
from sitemap_pipeline.parallel import IO_THREADS, in_parallel
from sitemap_pipeline.protocol import limits, urls
from sitemap_pipeline.protocol.cultures import chooser_culture
from sitemap_pipeline.publication.indexes import checked_index_name, extra_sitemap_urls
from sitemap_pipeline.publication.manifest import Chunk, Manifest
from sitemap_pipeline.publication.records import Record
from sitemap_pipeline.sources.feed import Reader
from sitemap_pipeline.sources.part_store import PartStore
from sitemap_pipeline.sources.snapshot import Snapshot
from sitemap_pipeline.validation.summaries import hasher_of

SHARE_BYTES = 128 << 20
MOST_SHARES = 100


class Draft(Record):
    """A set whose files are decided, and not all rendered yet."""

    manifest: Manifest
    """Its chunks that are still to render have no object key."""
    reads: list[ReadRef]
    now: float

    def batches(self) -> list[list[Chunk]]:
        """Return the chunks to render, in batches that can be done anywhere and in any order."""
        by_source: dict[str, list[Chunk]] = {}
        for chunk in self.manifest.chunks:
            if not chunk.object_key:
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


class Rendered(Record):
    """Chunks that now have their object keys."""

    chunks: list[Chunk] = []
    written: int = 0
    """How many of them were not in the store yet."""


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
    draft = plan_set(run, reads, readers=readers, layout=layout)
    return assemble(run, draft, [render_batches(run, draft, draft.batches())])


def plan_set(
    run: Run,
    reads: Sequence[ReadRef],
    *,
    readers: Mapping[str, Reader] | None = None,
    layout: Sequence[Chunk] | None = None,
) -> Draft:
    """Plan the set of the current publication's pages and these reads.

    What both lack is read now, with its entry in `readers` if it has one. `layout` gives the file boundaries to carry
    over, where they are not the current publication's.
    """
    with run.noting_damage():
        reads = complete_reads(run, reads, readers or {})
        now = run.site_store.clock()
        return Draft(manifest=plan_files(run, snapshots_of(run, reads), now=now, layout=layout), reads=reads, now=now)


def plan_files(
    run: Run, snapshots: dict[str, dict[str, str]], *, now: float, layout: Sequence[Chunk] | None = None
) -> Manifest:
    """Plan the files of these snapshots, which are given by source and culture, in the planner's three passes."""
    manifest = _manifest_without_files(run, snapshots)
    sources = {source.name: source for source in source_pages(run.site, run.part_store, manifest)}
    options, published, hasher = _options(run, now), _published_plan(run), hasher_of(manifest)

    run.progress("looking for duplicates")
    surveyed = published.windows if published.hashing == hasher.signature else {}
    plan = SetPlan(
        hashing=hasher.signature,
        cultures={name: list(source.cultures) for name, source in sources.items()},
        windows={n: survey_source(each, surveyed.get(n, []), hasher, options) for n, each in sources.items()},
    )
    plan = find_duplicates(run.objects, sources, plan, published)

    run.progress("planning files")
    published_chunks = boundaries(run.current.manifest if run.current else None, run.settings)
    chunks, windows = [], {}
    for name, source in sources.items():
        planned = plan_source(
            source,
            plan.windows[name],
            options,
            published_chunks=published_chunks if layout is None else layout,
            published_windows=published.windows.get(name) if layout is None else None,
        )
        chunks += planned.chunks
        windows[name] = planned.windows
    plan = plan.model_copy(update={"windows": windows})
    return manifest.model_copy(
        update={
            "plan": run.objects.save("plans", plan.encode()),
            "chunks": list(in_parallel(partial(_without_lost_key, run), chunks, threads=IO_THREADS)),
            "news_expires_at": _news_expires_at(plan),
        }
    )


def render_batches(run: Run, draft: Draft, batches: Sequence[Sequence[Chunk]]) -> Rendered:
    """Render and store some of a draft's batches."""
    if not batches:
        return Rendered()
    chunks = [chunk for batch in batches for chunk in batch]
    published = {chunk.name: chunk for chunk in run.current.manifest.chunks} if run.current else {}
    options, stored = _options(run, draft.now), []
    with run.noting_damage():
        plan = SetPlan.load(run.site_store.store, draft.manifest.plan)
        sources = {
            source.name: source.without_duplicates(plan.windows[source.name])
            for source in source_pages(run.site, run.part_store, draft.manifest)
        }
        rendered = in_parallel(lambda batch: render(sources[batch[0].source], batch, options), batches)
        files = zip(chunks, (data for some in rendered for data in some), strict=True)
        threads = run.site_store.store.threads
        for chunk in in_parallel(lambda file: store_chunk(run.objects, *file, published), files, threads=threads):
            stored.append(chunk)
            run.progress(f"{len(stored):,} of {len(chunks):,} files rendered")
    return Rendered(chunks=stored, written=sum(run.objects.was_written(chunk.object_key) for chunk in stored))


def assemble(run: Run, draft: Draft, rendered: Sequence[Rendered]) -> CandidateRef:
    """Write the manifest of a draft whose batches have all been rendered."""
    run.part_store.free_memory()
    by_name = {chunk.name: chunk for some in rendered for chunk in some.chunks}
    chunks = [chunk if chunk.object_key else by_name[chunk.name] for chunk in draft.manifest.chunks]
    return CandidateRef(
        manifest=run.objects.save("manifests", draft.manifest.model_copy(update={"chunks": chunks}).encode()),
        reads=draft.reads,
        sequence=run.pointer.sequence,
        recipe=run.recipe,
        run_id=run.id,
        built_at=draft.now,
        files_written=sum(some.written for some in rendered),
    )


def source_pages(site: Site, part_store: PartStore, manifest: Manifest) -> list[SourcePages]:
    """Open the pages of each of a set's sources. Language choosers come last, as a culture of their own."""
    load_snapshot = cache(partial(Snapshot.load, part_store.objects.store))
    chooser = chooser_culture(manifest.canonical_origin, manifest.base_path)
    sources = []
    for source, keys in manifest.snapshots.items():
        cultures = {culture: manifest.cultures[culture] for culture in keys}
        snapshots = {culture: load_snapshot(key) for culture, key in keys.items()}
        first = next(iter(snapshots.values()), None)
        if first is None:
            continue
        if chooser.name in first.tallies:
            cultures[chooser.name], snapshots[chooser.name] = chooser, first
        sources.append(SourcePages(part_store, source, cultures, snapshots, site.robots))
    return sources


def _manifest_without_files(run: Run, snapshots: dict[str, dict[str, str]]) -> Manifest:
    assert run.settings.canonical_origin
    return Manifest(
        canonical_origin=run.settings.canonical_origin,
        base_path=urls.encode(run.site.base_path),
        index_name=checked_index_name(run.site),
        extra_sitemaps=extra_sitemap_urls(run.site, run.settings),
        cultures=run.cultures,
        urls_per_file=run.settings.urls_per_file,
        saved_scope=dict(run.saved_scope),
        snapshots=snapshots,
        chunks=[],
    )


def _options(run: Run, now: float) -> Options:
    return Options(run.settings.urls_per_file, run.settings.hreflang, now)


def _published_plan(run: Run) -> SetPlan:
    if run.current and run.current.manifest.plan:
        with suppress(Damaged):
            return SetPlan.load(run.site_store.store, run.current.manifest.plan)
    return SetPlan()


def _without_lost_key(run: Run, chunk: Chunk) -> Chunk:
    """A reused chunk whose stored bytes are missing or damaged is rendered again."""
    return (
        chunk
        if not chunk.object_key or run.objects.is_intact(chunk.object_key)
        else chunk.model_copy(update={"object_key": ""})
    )


def _news_expires_at(plan: SetPlan) -> int | None:
    dates = [window.oldest_article for windows in plan.windows.values() for window in windows if window.oldest_article]
    if not dates:
        return None
    return int((datetime.fromisoformat(min(dates)).replace(tzinfo=UTC) + limits.NEWS_AGE).timestamp())
