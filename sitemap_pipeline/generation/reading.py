"""The first step of a generation reads a source. This module also decides which reads may go into a set.

A set is the current publication's pages plus the reads that its run was handed, and nothing else. A read of another
run counts only if it began from the current publication, and if no gate has refused a set that held it.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from sitemap_pipeline.errors import Damaged, Refused
from sitemap_pipeline.generation.references import ReadRef
from sitemap_pipeline.generation.run import Run
from sitemap_pipeline.generation.schedule import utc
from sitemap_pipeline.publication.records import sequence_of
from sitemap_pipeline.publication.work import Refusal
from sitemap_pipeline.sources.feed import Reader
from sitemap_pipeline.sources.snapshot import Snapshot
from sitemap_pipeline.sources.source_read import SourceRead

START_OVER = (
    "Materialize the pages assets together with all that follows them: open generate_sitemap and choose "
    "Materialize all, or run `sitemap-pipeline generate`."
)


def read_source(
    run: Run,
    source: str,
    cultures: Collection[str] | None = None,
    *,
    changes_only: bool = False,
    reader: Reader | None = None,
) -> ReadRef | None:
    """Read a source for those of these cultures that are enabled, or for all. Return None if that leaves none.

    With `changes_only`, an incremental source is read by its cursor where that is safe. `reader` gives the rows of a
    source that needs something from Dagster.
    """
    chosen = [culture for culture in run.sources.get(source, []) if cultures is None or culture in cultures]
    if not chosen:
        return None
    now = run.site_store.clock()
    published = _published_snapshots(run, source)
    # After a run of only some cultures they have several snapshots, and no one cursor holds for all of them.
    uses_cursor = changes_only and len(published) == 1
    with run.noting_damage():
        read = prepare_read(run, source, published[0] if published else None, now=now)
        snapshot = read.changes_only(reader) if uses_cursor else read.in_full(reader)
        key = run.objects.save("snapshots", snapshot.encode())
    return ReadRef(
        source=source, cultures=chosen, snapshot=key, run_id=run.id, read_at=now, sequence=run.pointer.sequence
    )


def prepare_read(run: Run, source: str, published: Snapshot | None, *, now: float) -> SourceRead:
    return SourceRead(run.site, source, run.all_cultures, run.part_store, published, run.settings, now, run.progress)


def complete_reads(run: Run, reads: Sequence[ReadRef], readers: Mapping[str, Reader]) -> list[ReadRef]:
    """Check the reads that a run was handed, and add one for whatever neither they nor the publication have."""
    reads = [read for read in reads if read.source in run.sources and not _adds_nothing(run, read)]
    demand_usable(run, reads)
    for read in reads:
        if not _is_up_to_date(run, read.source, read.snapshot):
            raise Refused(f"{_when(read)}, and the site file or the settings have changed since. {START_OVER}")
    snapshots = snapshots_of(run, reads)
    for source, cultures in run.sources.items():
        lacking = [culture for culture in cultures if culture not in snapshots[source]]
        if own_read := read_source(run, source, lacking, reader=readers.get(source)):
            reads.append(own_read)
    return reads


def snapshots_of(run: Run, reads: Sequence[ReadRef]) -> dict[str, dict[str, str]]:
    """Give each enabled source and culture the snapshot of its read, or else the published one if it is up to date."""
    published = run.current.manifest.snapshots if run.current else {}
    snapshots = {}
    for source, cultures in run.sources.items():
        found = {culture: read.snapshot for read in reads if read.source == source for culture in read.cultures}
        kept = {culture: key for culture, key in published.get(source, {}).items() if culture not in found}
        usable = {key for key in set(kept.values()) if _is_usable(run, source, key)}
        found |= {culture: key for culture, key in kept.items() if key in usable}
        snapshots[source] = {culture: found[culture] for culture in cultures if culture in found}
    return snapshots


def demand_usable(run: Run, reads: Sequence[ReadRef]) -> None:
    """Raise Refused for a read that may not go into this run's set."""
    for read in reads:
        if read.sequence != run.pointer.sequence:
            raise Refused(f"{_when(read)}, and a run or a restore has finished since. {START_OVER}")
        if read.run_id != run.id and run.site_store.work.refusal(read.sequence, read.run_id).read().refused:
            raise Refused(f"{_when(read)}, and the gate has refused that read. {START_OVER}")


def mark_refused(run: Run, reads: Sequence[ReadRef]) -> None:
    """Record that a check refused a set with these reads, so that no other run publishes them."""
    for sequence, run_id in {(read.sequence, read.run_id) for read in reads}:
        run.site_store.work.refusal(sequence, run_id).write(Refusal(refused=True))


def _adds_nothing(run: Run, read: ReadRef) -> bool:
    """Tell whether a read that began from an older pointer is the very one that the publication holds.

    It is then neither refused as outdated nor counted as a new read. After `pages/a` alone was materialized, the chunks
    are handed that read together with the last ones of all other sources, which are published already.
    """
    published = run.current.manifest.snapshots.get(read.source, {}) if run.current else {}
    is_published = all(published.get(culture) == read.snapshot for culture in read.cultures)
    return is_published and read.sequence != run.pointer.sequence


def _is_up_to_date(run: Run, source: str, snapshot_key: str) -> bool:
    with suppress(Damaged):
        return Snapshot.load(run.site_store.store, snapshot_key).recipe == run.source_recipe(source)
    return False


def _is_usable(run: Run, source: str, snapshot_key: str) -> bool:
    """Tell whether a published snapshot is up to date, and all of it is still stored."""
    if not _is_up_to_date(run, source, snapshot_key):
        return False
    return all(map(run.objects.is_intact, Snapshot.load(run.site_store.store, snapshot_key).object_keys()))


def _published_snapshots(run: Run, source: str) -> list[Snapshot]:
    """Load the source's distinct snapshots in the current publication, newest first."""
    keys = run.current.manifest.snapshots.get(source, {}).values() if run.current else ()
    snapshots = []
    for key in sorted(set(keys), key=sequence_of, reverse=True):
        with suppress(Damaged):
            snapshots.append(Snapshot.load(run.site_store.store, key))
    return snapshots


def _when(read: ReadRef) -> str:
    return f'Nothing was published. Source "{read.source}" was read at {utc(read.read_at)} by run {read.run_id[:8]}'
