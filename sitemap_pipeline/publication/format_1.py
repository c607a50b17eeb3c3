"""The one place that knows store format 1.

Its manifests, timelines, snapshots, saved settings and IndexNow outbox are records of format 2 with fewer fields, and
are read as they are. Its pointer named two publications and had no log. Readers see it as a pointer of format 2, and
the first writer stores it as one.
"""

import json
import re
from contextlib import suppress
from typing import Any

from sitemap_pipeline.errors import Damaged
from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.publication.pointer import Changes, LogEntry, Pointer
from sitemap_pipeline.publication.records import Record, Value
from sitemap_pipeline.store import Store

_WORK_CELLS = ["work/candidate.json", "work/success.json"]


class _Entry(Value):
    manifest: str
    timeline: str
    published_at: int
    run_id: str
    built_by: str
    changes: Changes | None = None


class _Pointer(Record):
    sequence: int
    current: _Entry | None
    previous: _Entry | None


def is_format_1(data: bytes) -> bool:
    return _fields(data).get("format") == 1


def read_pointer(store: Store, data: bytes) -> Pointer:
    """Give a pointer of format 1 a log. Its publications are numbered from 1, and no environment owns it yet."""
    old = _Pointer.decode(data)
    log: list[LogEntry] = []
    for entry in (old.previous, old.current):
        if entry is not None:
            log.insert(0, _log_entry(store, entry, number=len(log) + 1))
    if not log:
        return Pointer(sequence=old.sequence)
    return Pointer(sequence=old.sequence, log=log, checked_at=log[0].published_at, follows_restore=log[0].restored)


def delete_work_cells(store: Store) -> None:
    """Delete the cells through which the steps of a run passed their results. Nothing that was published is in them."""
    latest = [each.key for each in store.list("latest/") if re.fullmatch(r"latest/[a-z0-9_]+\.json", each.key)]
    for key in [*latest, *_WORK_CELLS]:
        found = store.get(key)
        if found and is_format_1(found.data):
            store.delete([key])


def _log_entry(store: Store, entry: _Entry, *, number: int) -> LogEntry:
    counts, files = {}, 0
    with suppress(Damaged):
        manifest = Manifest.load(store, entry.manifest)
        counts, files = manifest.counts(), len(manifest.chunks)
    # Format 1 did not say which publication a restore had brought back, so 0 stands for an earlier one.
    restored_from = 0 if entry.run_id != entry.built_by else None
    return LogEntry(**entry.model_dump(), number=number, counts=counts, files=files, restored_from=restored_from)


def _fields(data: bytes) -> dict[str, Any]:
    with suppress(ValueError):
        fields = json.loads(data)
        if isinstance(fields, dict):
            return fields
    return {}
