"""Delete what nothing needs any more.

A published object's key starts with the pointer sequence that its writer planned from, and a run publishes only if
the pointer is still at that sequence. So once the pointer has moved on, an object with an older sequence that the
pointer does not reach can never be published: a run that wants the same bytes writes them under a new key.
That is why the sweep is safe beside any run, with no lock.
"""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress

from sitemap_pipeline.errors import Conflict, Damaged
from sitemap_pipeline.parallel import IO_THREADS, in_parallel
from sitemap_pipeline.publication.lock import RunLock
from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.publication.pointer import Pointer, Publications, receipt_key
from sitemap_pipeline.publication.work import Snapshot, Work
from sitemap_pipeline.store.base import Listed

GRACE_SECONDS = 3600
ABANDONED_SECONDS = 86_400

_SEQUENCED = r"(?P<sequence>\d+)-[0-9a-f]{64}"
_UNIQUE = r"[0-9a-f]{32}-[0-9a-f]{64}"
# Anything else in these folders is someone else's.
_OURS = {
    **dict.fromkeys(("chunks", "summaries", "manifests", "timelines", "receipts"), _SEQUENCED),
    **dict.fromkeys(("snapshots", "parts", "outbox", "tasks"), _UNIQUE),
    **dict.fromkeys(("partial", "probes"), r"[0-9a-f]{32}"),
    "pins": r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\.json",
}


def sweep(
    publications: Publications,
    sources: Collection[str],
    *,
    active: Collection[str] = (),
    grace: float = GRACE_SECONDS,
) -> int:
    """Returns how many objects were deleted. `active` names runs that are going on without holding the lock."""
    store, now, work = publications.store, publications.clock(), Work(publications.store)
    publications.pointer()  # refuses a store of a newer format
    running = {*active, *filter(None, [RunLock(store, clock=publications.clock).holder()])}
    started = [pin.started_at - 60 for run_id in running if (pin := work.pin(run_id).read()).settings]
    cutoff = min([now - grace, *started])

    def list_old(folder: str) -> list[tuple[Listed, int]]:
        found = ((each, re.fullmatch(f"{folder}/{_OURS[folder]}", each.key)) for each in store.list(f"{folder}/"))
        return [(each, int(m.groupdict().get("sequence", -1))) for each, m in found if m and each.modified <= cutoff]

    # List first: whatever becomes needed meanwhile is then either unlisted or reached below.
    old = [each for listed in in_parallel(list_old, _OURS, threads=IO_THREADS) for each in listed]
    if not old:
        return 0
    pointer = publications.pointer()
    needed = set(_needed(publications, pointer, sources))
    unneeded = [(each, sequence) for each, sequence in old if each.key not in needed]
    closed = pointer.sequence
    abandoned = any(sequence == closed and each.modified < now - ABANDONED_SECONDS for each, sequence in unneeded)
    if abandoned and not running:
        # Runs that keep failing never move the pointer, and what they wrote would pile up.
        with suppress(Conflict):
            publications.advance(pointer)
            closed += 1
    doomed = [each.key for each, sequence in unneeded if sequence < closed]
    store.delete(doomed)
    return len(doomed)


def _needed(publications: Publications, pointer: Pointer, sources: Collection[str]) -> Iterator[str]:
    store, work = publications.store, Work(publications.store)
    snapshots = {key for source in sources for _, key in work.latest(source).read().snapshots.values()}
    chunks = []
    for entry in filter(None, (pointer.current, pointer.previous)):
        yield from (entry.manifest, entry.timeline, receipt_key(entry.manifest))
        # While the current manifest is damaged nothing shows what servers still need, so that stops the sweep.
        if entry is pointer.current:
            current = publications.open(entry)
            chunks += [each.chunk for each in current.timeline.retired if each.until > publications.clock()]
        if publication := publications.readable(entry):
            chunks += publication.manifest.chunks
            snapshots |= {key for keys in publication.manifest.snapshots.values() for key in keys.values()}
    announced = work.announced.read()
    yield from announced.outbox
    if announced.manifest:
        yield announced.manifest
        with suppress(Damaged):
            chunks += Manifest.load(store, announced.manifest).chunks
    for chunk in chunks:
        yield from (chunk.key, chunk.summary_key)
    for key in snapshots:
        yield key
        with suppress(Damaged):
            yield from (part.key for part in Snapshot.load(store, key).parts)
