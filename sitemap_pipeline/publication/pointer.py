"""The pointer is the one record that says what is current. It holds a short log of publications, newest first.

A publication is a manifest, which lists the files, with a timeline, which says when each of them changed.
"""

from dataclasses import dataclass

from sitemap_pipeline.publication.manifest import Counts, Manifest
from sitemap_pipeline.publication.records import Record, Value
from sitemap_pipeline.publication.timeline import Timeline


class Changes(Value):
    """How many URLs a set added, removed and changed, beside the set before it."""

    added: int = 0
    removed: int = 0
    changed: int = 0


class LogEntry(Value):
    """One publication in the pointer's log."""

    number: int
    published_at: int
    run_id: str
    built_by: str
    """The run that built the files. After a restore, `run_id` is the restore's."""
    restored_from: int | None = None
    """The number of the publication that a restore brought back."""
    counts: Counts
    files: int
    changes: Changes | None = None
    drop_accepted: bool = False
    """Whether the drop guard was overridden for it."""
    manifest: str = ""
    """The manifest's object key. It is empty, like the next two, once the publication is no longer kept whole."""
    timeline: str = ""
    ledger: str = ""

    @property
    def urls(self) -> int:
        return sum(sum(by_culture.values()) for by_culture in self.counts.values())

    @property
    def restored(self) -> bool:
        return self.restored_from is not None

    @property
    def is_kept(self) -> bool:
        return bool(self.manifest)


class High(Value):
    """The highest URL counts of one day, for the drop guard."""

    last_seen_at: float
    counts: Counts


class Pointer(Record):
    """The contents of `pointer.json`."""

    sequence: int = 0
    """Grows with each write. A run may publish only while it is the number that the run began from."""
    environment: str | None = None
    """The environment that owns the store. It is None until this release first writes to it."""
    log: list[LogEntry] = []
    checked_at: float = 0
    """When a run or a restore last succeeded, whether or not it changed anything."""
    read_at: dict[str, float] = {}
    """When each source was last read for all of its cultures, by a run that succeeded."""
    highs: list[High] = []
    """The counts of the earlier publications in the drop guard's window."""
    follows_restore: bool = False
    """Whether no run has succeeded since the last restore."""

    @property
    def current(self) -> LogEntry | None:
        return self.log[0] if self.log else None

    @property
    def previous(self) -> LogEntry | None:
        """The publication that a plain restore brings back."""
        return next((entry for entry in self.log[1:] if entry.is_kept), None)


@dataclass(frozen=True)
class Publication:
    """A log entry with the records that it names."""

    entry: LogEntry
    manifest: Manifest
    timeline: Timeline
