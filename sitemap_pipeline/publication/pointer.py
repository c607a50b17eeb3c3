"""The pointer, and the only two operations that change what crawlers get: publish and restore."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from sitemap_pipeline.errors import Conflict, Damaged, Refused
from sitemap_pipeline.parallel import in_parallel
from sitemap_pipeline.publication.manifest import Chunk, Manifest
from sitemap_pipeline.publication.records import Cell, Record, Value, is_intact, save
from sitemap_pipeline.store import Store

RETIRED_SECONDS = 3600


class Changes(Value):
    added: int = 0
    removed: int = 0
    changed: int = 0


class Retired(Value):
    chunk: Chunk
    changed_at: int
    until: int


class Timeline(Record):
    """What depends on when a manifest was published, and on what came before it."""

    changed_at: dict[str, int] = {}
    retired: list[Retired] = []
    """Chunks lost to re-chunking, which an index that a crawler holds may still name."""


class Entry(Value):
    manifest: str
    timeline: str = ""
    published_at: int = 0
    run_id: str
    built_by: str
    """The run that first published the manifest. After a restore, `run_id` is the restore's."""
    changes: Changes | None = None

    @property
    def restored(self) -> bool:
        return self.run_id != self.built_by


class Pointer(Record):
    sequence: int = 0
    current: Entry | None = None
    previous: Entry | None = None


class Receipt(Record):
    """The gate's word that it read exactly this manifest's files and found nothing wrong."""

    manifest: str = ""
    sequence: int = -1
    run_id: str = ""
    changes: Changes | None = None


@dataclass(frozen=True)
class Publication:
    entry: Entry
    manifest: Manifest
    timeline: Timeline


class Publications:
    def __init__(self, store: Store, *, clock: Callable[[], float] = time.time) -> None:
        self.store = store
        self.clock = clock
        self._cell = Cell(store, "pointer.json", Pointer(), disposable=False)

    def pointer(self) -> Pointer:
        return self._cell.read()

    def open(self, entry: Entry) -> Publication:
        return Publication(entry, Manifest.load(self.store, entry.manifest), Timeline.load(self.store, entry.timeline))

    def current(self) -> Publication | None:
        entry = self.pointer().current
        return self.open(entry) if entry else None

    def readable(self, entry: Entry | None) -> Publication | None:
        """None also for a damaged publication, which a run then replaces from scratch."""
        with suppress(Damaged):
            return self.open(entry) if entry else None
        return None

    def receipt(self, manifest: str) -> Cell[Receipt]:
        return Cell(self.store, receipt_key(manifest), Receipt())

    def publish(self, manifest_key: str, *, run_id: str) -> bool:
        """Make a validated manifest the current one. False if crawlers already get the same files."""
        receipt = self.receipt(manifest_key).read()
        if receipt.manifest != manifest_key:
            raise Refused("This set has not passed validation, so it was not published. Run generate_sitemap.")
        manifest = Manifest.load(self.store, manifest_key)
        if receipt.run_id != run_id:
            self._demand_intact(manifest, "Nothing was published")
        planned = self.pointer()
        current = self.readable(planned.current)
        if current and current.manifest.serves_the_same_as(manifest):
            return False
        if planned.sequence != receipt.sequence:
            raise moved()
        new = Entry(manifest=manifest_key, run_id=run_id, built_by=run_id, changes=receipt.changes)
        self._flip(
            planned, self._stamped(new, manifest, planned, current), planned.current if current else planned.previous
        )
        return True

    def restorable(self) -> tuple[Pointer, Publication]:
        planned = self.pointer()
        if planned.previous is None:
            raise Refused("There is nothing to restore: two publications are needed, a current and a previous one.")
        previous = self.readable(planned.previous)
        if previous is None:
            raise Refused("Nothing was restored: the previous publication's manifest is missing or damaged.")
        return planned, previous

    def restore(self, *, run_id: str) -> Publication:
        planned, previous = self.restorable()
        self._demand_intact(previous.manifest, "Nothing was restored")
        self.store.probe()
        undone = planned.current.changes if planned.current else None
        changes = undone and Changes(added=undone.removed, removed=undone.added, changed=undone.changed)
        again = previous.entry.model_copy(update={"run_id": run_id, "changes": changes})
        entry = self._stamped(again, previous.manifest, planned, self.readable(planned.current))
        self._flip(planned, entry, planned.current)
        return self.open(entry)

    def advance(self, planned: Pointer) -> None:
        """Move only the sequence on, so that nothing planned before can be published."""
        self._flip(planned, planned.current, planned.previous)

    def _flip(self, planned: Pointer, current: Entry | None, previous: Entry | None) -> None:
        def flip(found: Pointer) -> Pointer:
            if found != planned:
                raise moved()
            return Pointer(sequence=planned.sequence + 1, current=current, previous=previous)

        self._cell.update(flip)

    def _stamped(self, entry: Entry, manifest: Manifest, planned: Pointer, before: Publication | None) -> Entry:
        # Always a later second than the last change, or If-Modified-Since could not tell the two apart.
        now = max(int(self.clock()), planned.current.published_at + 1 if planned.current else 0)
        old = before.manifest.chunks if before else []
        times = before.timeline if before else Timeline()
        same = {(chunk.name, chunk.digest): times.changed_at[chunk.name] for chunk in old}
        changed_at = {chunk.name: same.get((chunk.name, chunk.digest), now) for chunk in manifest.chunks}
        lost = [Retired(chunk=c, changed_at=times.changed_at[c.name], until=now + RETIRED_SECONDS) for c in old]
        retired = [
            each
            for each in ([] if entry.restored else times.retired + lost)
            if each.until > now and each.chunk.name not in changed_at and _is_still_enabled(each.chunk, manifest)
        ]
        timeline = Timeline(changed_at=changed_at, retired=retired)
        stored = save(self.store, "timelines", planned.sequence, timeline.encode())
        return entry.model_copy(update={"timeline": stored, "published_at": now})

    def _demand_intact(self, manifest: Manifest, consequence: str) -> None:
        found = in_parallel(lambda chunk: is_intact(self.store, chunk.key), manifest.chunks, threads=self.store.threads)
        if broken := [chunk.name for chunk, intact in zip(manifest.chunks, found, strict=True) if not intact]:
            raise Refused(f"{consequence}: missing or damaged in the store: {', '.join(broken[:5])}. Generate again.")


def receipt_key(manifest: str) -> str:
    return manifest.replace("manifests/", "receipts/")


def _is_still_enabled(chunk: Chunk, manifest: Manifest) -> bool:
    enabled = chunk.culture in manifest.snapshots.get(chunk.source, {})
    return enabled and manifest.cultures[chunk.culture].origin == chunk.origin


def moved() -> Conflict:
    return Conflict("The publication changed after this run began, so the run changed nothing. Start it again.")
