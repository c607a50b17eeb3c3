"""Delete the stored objects that nothing needs any more.

An object's key starts with the pointer's sequence when its writer began, and a run publishes only if the pointer is
still at that sequence. So once the pointer has moved on, an object with an older sequence that the pointer does not
reach can never be published: a run that wants the same bytes writes them under a new key. That is why the sweep is
safe beside any run, with no lock.
"""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial

from sitemap_pipeline.errors import Conflict, Damaged
from sitemap_pipeline.generation.reach import objects_of
from sitemap_pipeline.parallel import IO_THREADS, in_parallel
from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.publication.pointer import Pointer
from sitemap_pipeline.publication.records import sequence_of
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.publication.timeline import CLOCK_SLACK_SECONDS
from sitemap_pipeline.publication.work import Swept, pin_key
from sitemap_pipeline.store import Store
from sitemap_pipeline.store.base import Listed

GRACE_SECONDS = 3600
ABANDONED_SECONDS = 86_400

_SEQUENCED = r"\d{1,18}-[0-9a-f]{64}"
_UNIQUE = r"[0-9a-f]{32}-[0-9a-f]{64}"
# The names that we write, by folder. Anything else there is someone else's.
_OURS = {
    **dict.fromkeys(("manifests", "timelines", "chunks", "plans", "hashes", "details"), _SEQUENCED),
    **dict.fromkeys(("ledgers", "summaries", "checks", "receipts", "refusals"), _SEQUENCED),
    **dict.fromkeys(("snapshots", "parts"), f"{_SEQUENCED}|{_UNIQUE}"),
    **dict.fromkeys(("outbox", "tasks"), _UNIQUE),
    **dict.fromkeys(("partial", "probes"), r"[0-9a-f]{32}"),
    "pins": r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\.json",
}


def sweep(site_store: SiteStore, *, active: Collection[str] = (), grace: float = GRACE_SECONDS) -> int:
    """Return how many objects were deleted. `active` names the runs that are going on without holding the lock."""
    publications, now = site_store.publications, site_store.clock()
    publications.claim()
    running = {*active, *filter(None, [site_store.lock.holder()])}
    pins = [site_store.work.pin(run_id).read() for run_id in running]
    cutoff = min([now - grace, *(pin.started_at - CLOCK_SLACK_SECONDS for pin in pins if pin.settings)])

    # List first: whatever becomes needed meanwhile is then either not listed, or reached from the pointer below.
    listings = in_parallel(partial(_old_objects, site_store.store, cutoff), _OURS, threads=IO_THREADS)
    old = [each for listing in listings for each in listing]
    if not old:
        return 0
    pointer = publications.pointer()
    needed = {*_needed(site_store, pointer), *map(pin_key, running)}
    unneeded = [each for each in old if each.key not in needed]
    # A run may still publish what was written at this sequence. A key that has none is protected by its age alone.
    open_sequence = pointer.sequence
    abandoned = [each for each in unneeded if each.modified < now - ABANDONED_SECONDS]
    if not running and any(sequence_of(each.key) == open_sequence for each in abandoned):
        # Runs that keep failing never move the pointer, and what they wrote would pile up.
        with suppress(Conflict):
            publications.advance(pointer)
            open_sequence += 1
    doomed = [each.key for each in unneeded if sequence_of(each.key) < open_sequence]
    site_store.store.delete(doomed)
    return len(doomed)


def sweep_when_due(site_store: SiteStore, *, active: Collection[str] = ()) -> int:
    """Sweep at most once an hour. A run calls this, for sites that have no daemon to keep house."""
    now = site_store.clock()
    if 0 <= now - site_store.work.swept.read().at < GRACE_SECONDS:
        return 0
    deleted = sweep(site_store, active=active)
    site_store.work.swept.write(Swept(at=now))
    return deleted


def _old_objects(store: Store, cutoff: float, folder: str) -> list[Listed]:
    ours = re.compile(f"{folder}/(?:{_OURS[folder]})")
    return [each for each in store.list(f"{folder}/") if ours.fullmatch(each.key) and each.modified <= cutoff]


def _needed(site_store: SiteStore, pointer: Pointer) -> Iterator[str]:
    store = site_store.store
    if pointer.current:
        # While the current manifest is damaged nothing shows what servers still need, so that stops the sweep.
        timeline = site_store.publications.open(pointer.current).timeline
        yield from (each.chunk.object_key for each in timeline.retired if each.until > site_store.clock())
    announced = site_store.work.announced.read()
    yield from announced.outbox
    for entry in pointer.log:
        yield from (entry.timeline, entry.ledger, *site_store.publications.ledger(entry).versions)
    for manifest_key in filter(None, {announced.manifest, *(entry.manifest for entry in pointer.log)}):
        yield manifest_key
        with suppress(Damaged):
            yield from objects_of(store, Manifest.load(store, manifest_key))
