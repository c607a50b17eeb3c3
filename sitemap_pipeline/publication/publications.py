"""A site's publications, and the only two operations that change what crawlers get: publish and restore."""

from collections.abc import Callable
from contextlib import suppress

from sitemap_pipeline.errors import Damaged, Refused
from sitemap_pipeline.parallel import in_parallel
from sitemap_pipeline.publication.ledger import Ledger
from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.publication.pointer import Changes, LogEntry, Pointer, Publication
from sitemap_pipeline.publication.pointer_cell import PointerCell, moved
from sitemap_pipeline.publication.receipt import Receipt
from sitemap_pipeline.publication.records import is_intact, save
from sitemap_pipeline.publication.saved_settings import SavedSettings
from sitemap_pipeline.publication.timeline import Timeline, change_times, is_in_future, retired_files
from sitemap_pipeline.store import Store

# The log names this many publications, or all that are kept whole if those are more.
LOG_LENGTH = 20


class Publications:
    def __init__(
        self, store: Store, pointer_cell: PointerCell, settings: SavedSettings, clock: Callable[[], float]
    ) -> None:
        self.store = store
        self.clock = clock
        self._pointer_cell = pointer_cell
        self._settings = settings

    def pointer(self) -> Pointer:
        return self._pointer_cell.read()

    def demand_ownership(self) -> None:
        """Raise if the store is of a newer format, or belongs to another environment. This writes nothing."""
        self._pointer_cell.demand_ownership(self.pointer())

    def claim(self) -> Pointer:
        """Return the pointer to plan a write from. This upgrades an older store, and refuses another environment's."""
        return self._pointer_cell.claim()

    def upgrade(self) -> Pointer:
        """Make a store that names no environment this site's, whatever it has published."""
        return self._pointer_cell.claim(is_confirmed=True)

    def hand_over(self, environment: str) -> Pointer:
        """Give the store to another environment. Only the environment that owns it can."""
        return self._pointer_cell.hand_over(environment)

    def open(self, entry: LogEntry) -> Publication:
        return Publication(entry, Manifest.load(self.store, entry.manifest), Timeline.load(self.store, entry.timeline))

    def current(self) -> Publication | None:
        entry = self.pointer().current
        return self.open(entry) if entry else None

    def readable(self, entry: LogEntry | None) -> Publication | None:
        """Open a publication, or return None if it is damaged. A run then replaces it from scratch."""
        if entry is not None and entry.is_kept:
            with suppress(Damaged):
                return self.open(entry)
        return None

    def ledger(self, entry: LogEntry | None) -> Ledger:
        """Return a publication's ledger. Without one, which costs only time, an empty one stands in."""
        if entry is not None and entry.ledger:
            with suppress(Damaged):
                return Ledger.load(self.store, entry.ledger)
        return Ledger()

    def earlier(self, pointer: Pointer, number: int | None, *, verb: str) -> Publication:
        """Open the publication with this number, or else the previous one. `verb` tells an error what it was for."""
        if number is None:
            entry = pointer.previous
            if entry is None:
                raise Refused(f"There is nothing to {verb}: two publications are needed, a current and a previous one.")
        else:
            entry = next((each for each in pointer.log if each.number == number and each.is_kept), None)
            if entry is None:
                kept = ", ".join(str(each.number) for each in pointer.log if each.is_kept) or "none"
                raise Refused(
                    f"There is no publication {number} to {verb}. Those that are kept: {kept}. "
                    "The setting keep_publications says how many are."
                )
        publication = self.readable(entry)
        if publication is None:
            raise Refused(f"There is nothing to {verb}: publication {entry.number}'s manifest is missing or damaged.")
        return publication

    def publish(self, receipt_key: str, *, run_id: str) -> bool:
        """Make the set that a receipt names the current one. Return False if crawlers already get the same files.

        Here and below, `base` is the pointer as a change found it. The flip fails if it has moved on since.
        """
        try:
            receipt = Receipt.load(self.store, receipt_key)
        except Damaged:
            raise Refused(
                "This set has not passed validation, so it was not published. Run generate_sitemap."
            ) from None
        base = self.pointer()
        if base.sequence != receipt.sequence:
            raise moved()
        manifest = Manifest.load(self.store, receipt.manifest)
        if receipt.run_id != run_id:
            self._demand_intact(manifest, "Nothing was published")
        current = self.readable(base.current)
        if current and current.manifest.serves_the_same_as(manifest):
            # The rows behind the files may still differ, and the next run must start from them.
            entry = current.entry.model_copy(update={"manifest": receipt.manifest, "ledger": receipt.ledger})
            log, is_new = [entry, *base.log[1:]], False
        else:
            log, is_new = self._log_with(self._new_entry(base, current, manifest, receipt, run_id), base), True
        # A source that has no time of its own, as after a restore, is as old as the last success before this one.
        read_at = {source: base.read_at.get(source, base.checked_at) for source in manifest.snapshots}
        new = Pointer(log=log, checked_at=self.clock(), read_at=read_at | receipt.read_at, highs=receipt.highs)
        self._pointer_cell.flip(base, new)
        return is_new

    def restorable(self, number: int | None = None) -> Publication:
        """Return what a restore would bring back, or raise Refused with the reason that it cannot."""
        self.demand_ownership()
        return self._to_restore(self.pointer(), number)

    def restore(self, *, run_id: str, number: int | None = None) -> Publication:
        """Publish an earlier publication again, under a new number. Without a number it is the previous one."""
        self.restorable(number)
        base = self.claim()
        earlier = self._to_restore(base, number)
        self._demand_intact(earlier.manifest, "Nothing was restored")
        self.store.probe()
        now, replaced = self._next_second(base), self.readable(base.current)
        old_manifest, old_timeline = (replaced.manifest, replaced.timeline) if replaced else (None, Timeline())
        timeline = Timeline(changed_at=change_times(old_manifest, old_timeline, earlier.manifest, now=now))
        entry = earlier.entry.model_copy(
            update={
                "number": base.log[0].number + 1,
                "published_at": now,
                "run_id": run_id,
                "restored_from": earlier.entry.number,
                "changes": _undone(base, earlier.entry),
                "drop_accepted": False,
                "timeline": save(self.store, "timelines", base.sequence, timeline.encode()),
            }
        )
        restored = Pointer(log=self._log_with(entry, base), checked_at=self.clock(), follows_restore=True)
        self._pointer_cell.flip(base, restored)
        return Publication(entry, earlier.manifest, timeline)

    def advance(self, base: Pointer) -> None:
        """Move only the sequence on, so that nothing that was planned before can be published."""
        self._pointer_cell.flip(base, base)

    def _to_restore(self, pointer: Pointer, number: int | None) -> Publication:
        publication = self.earlier(pointer, number, verb="restore")
        if publication.entry == pointer.current:
            raise Refused(f"Publication {number} is the current one already, so nothing was restored.")
        return publication

    def _new_entry(
        self, base: Pointer, current: Publication | None, manifest: Manifest, receipt: Receipt, run_id: str
    ) -> LogEntry:
        now = self._next_second(base)
        if current is None:
            changed_at, retired = change_times(None, Timeline(), manifest, now=now), []
        else:
            lost_urls = receipt.changes is None or receipt.changes.removed > 0
            changed_at = change_times(current.manifest, current.timeline, manifest, now=now)
            retired = retired_files(current.manifest, current.timeline, manifest, lost_urls=lost_urls, now=now)
        timeline = Timeline(changed_at=changed_at, retired=retired)
        return LogEntry(
            number=base.current.number + 1 if base.current else 1,
            published_at=now,
            run_id=run_id,
            built_by=run_id,
            counts=manifest.counts(),
            files=len(manifest.chunks),
            changes=receipt.changes,
            drop_accepted=receipt.drop_accepted,
            manifest=receipt.manifest,
            timeline=save(self.store, "timelines", base.sequence, timeline.encode()),
            ledger=receipt.ledger,
        )

    def _next_second(self, base: Pointer) -> int:
        """Date a publication later than the last one, or If-Modified-Since could not tell the two apart."""
        now = int(self.clock())
        if base.current is None:
            return now
        if is_in_future(base.current.published_at, now):
            return now + 1
        return max(now, base.current.published_at + 1)

    def _log_with(self, new: LogEntry, base: Pointer) -> list[LogEntry]:
        """Put an entry at the head of the log, and let go of the publications beyond `keep_publications`.

        A restored set counts once, however often it is in the log, so that a restore never pushes out another set.
        With `keep_publications` at 2, and a star for those that can be restored:

            publish A, publish B    2:B* 1:A*
            restore                 3:A* 2:B* 1:A*
            publish C               4:C* 3:A* 2:B 1:A*
        """
        keep = self._settings.current().keep_publications
        kept_sets = {new.built_by}
        log = [new]
        for entry in base.log:
            # A damaged publication must not take the place of a good one.
            is_restorable = entry.is_kept and (entry is not base.current or self.readable(entry) is not None)
            if is_restorable and entry.built_by not in kept_sets and len(kept_sets) < keep:
                kept_sets.add(entry.built_by)
                log.append(entry)
            elif len(log) < LOG_LENGTH:
                stays = is_restorable and entry.built_by in kept_sets
                log.append(entry if stays else entry.model_copy(update={"manifest": "", "timeline": "", "ledger": ""}))
        return log

    def _demand_intact(self, manifest: Manifest, consequence: str) -> None:
        found = in_parallel(
            lambda chunk: is_intact(self.store, chunk.object_key), manifest.chunks, threads=self.store.threads
        )
        broken = [chunk.name for chunk, intact in zip(manifest.chunks, found, strict=True) if not intact]
        if broken:
            raise Refused(f"{consequence}: missing or damaged in the store: {', '.join(broken[:5])}. Generate again.")


def _undone(pointer: Pointer, restored: LogEntry) -> Changes | None:
    """Going back one step undoes that step's changes. Those of a longer way back are not known without a `diff`."""
    current = pointer.log[0]
    if current.changes is None or restored.number != current.number - 1:
        return None
    return Changes(added=current.changes.removed, removed=current.changes.added, changed=current.changes.changed)
