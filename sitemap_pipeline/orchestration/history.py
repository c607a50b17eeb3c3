"""The generation history is Dagster's run history. What the run list cannot show by itself is kept in run tags."""

import shutil
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

import dagster as dg
import sqlalchemy as sa

from sitemap_pipeline.orchestration.names import Names
from sitemap_pipeline.protocol.xml import timestamp

# The UI does not show tags that start like these.
SITE = ".dagster/sitemap_site"
GENERATION = ".dagster/sitemap_generation"
OPENED = ".dagster/sitemap_opened"
# Run filters cannot negate, so a run is in the history while this tag names its site.
HISTORY = "sitemap/history"
TRIGGER, STAGE, STATUS, MESSAGE, SCOPE = (f"sitemap/{n}" for n in ("trigger", "stage", "status", "message", "scope"))
ASSETS = ".dagster/sitemap_assets"
"""How many assets the whole job has."""
RANGE = "dagster/asset_partition_range_start", "dagster/asset_partition_range_end"
COUNTS = ("urls", "files", "files_written", "cultures", "rejected")

Status = dg.DagsterRunStatus
ACTIVE = [Status.QUEUED, Status.STARTING, Status.STARTED, Status.CANCELING]
FINISHED = [Status.SUCCESS, Status.FAILURE, Status.CANCELED]

_CLEARED = "_cleared"
_WORDS = {Status.SUCCESS: "succeeded", Status.FAILURE: "failed", Status.CANCELED: "cancelled", Status.QUEUED: "queued"}
# PostgreSQL indexes tag values, up to about 2,700 bytes.
_MESSAGE_BYTES = 2000


def as_tag(message: str) -> str:
    return message.encode()[:_MESSAGE_BYTES].decode(errors="ignore")


@dataclass(frozen=True)
class History:
    instance: dg.DagsterInstance
    names: Names

    def opening_tags(self, run: dg.DagsterRun, stage: str) -> dict[str, str]:
        """A re-executed run inherits its parent's tags, so those that tell an outcome are blanked."""
        stale = {tag: "" for tag in (STATUS, MESSAGE, *(f"sitemap/{name}" for name in COUNTS)) if tag in run.tags}
        return stale | generation_tags(self.names) | {TRIGGER: self.trigger(run), STAGE: stage}

    def trigger(self, run: dg.DagsterRun) -> str:
        if run.parent_run_id:
            return "retry"
        if "dagster/backfill" not in run.tags:
            return "scheduled" if "dagster/schedule_name" in run.tags else run.tags.get(TRIGGER, "manual")
        # To Dagster, Materialize all on the job's page is a backfill too.
        cultures, keys = self.instance.get_dynamic_partitions(self.names.partitions), run.asset_selection
        ends = [run.tags.get(tag) or run.tags.get("dagster/partition") for tag in RANGE]
        is_whole = ASSETS in run.tags and (keys is None or str(len(keys)) == run.tags[ASSETS])
        return "manual" if is_whole and ends == [*cultures[:1], *cultures[-1:]] else "backfill"

    def generations(self, statuses: list[Status] | None = None, *, limit: int | None = None) -> list[dg.RunRecord]:
        """Newest first, cleared or not."""
        runs = dg.RunsFilter(tags={GENERATION: self.names.tag}, statuses=statuses)
        return list(self.instance.get_run_records(runs, limit=limit))

    def active(self) -> list[dg.RunRecord]:
        """Oldest first. A queued run of Dagster's own asset job has no tag yet, but it has the pool."""
        found = self.instance.get_run_records(dg.RunsFilter(statuses=ACTIVE), ascending=True)
        return [
            each
            for each in found
            if each.dagster_run.tags.get(GENERATION) == self.names.tag or self.names.pool in pools_of(each.dagster_run)
        ]

    def rows(self, limit: int | None = None) -> list[dict[str, Any]]:
        return list(
            map(row_of, self.instance.get_run_records(dg.RunsFilter(tags={HISTORY: self.names.tag}), limit=limit))
        )

    def row(self, run_id: str) -> dict[str, Any]:
        return row_of(self.instance.get_run_records(dg.RunsFilter(run_ids=[run_id]))[0])

    def clear(self) -> int:
        runs = self.instance.get_run_ids(dg.RunsFilter(tags={HISTORY: self.names.tag}, statuses=FINISHED))
        for run_id in runs:
            self.instance.add_run_tags(run_id, {HISTORY: _CLEARED})
        return len(runs)

    def prune(self, *, now: float, days: int, keep: Collection[str]) -> int:
        """Delete the site's finished runs that are older than this. Housekeeping's own go after a day."""

        def older(days: int, **only: Any) -> set[str]:
            before = datetime.fromtimestamp(now - days * 86_400, UTC)
            return set(
                self.instance.get_run_ids(dg.RunsFilter(tags={SITE: self.names.tag}, created_before=before, **only))
            )

        old = older(days, statuses=FINISHED) | older(1, statuses=[Status.SUCCESS], job_name=self.names("housekeeping"))
        root = Path(self.instance.root_directory)
        for run_id in old - set(keep):
            # Deleting a run leaves the results of its asset checks behind.
            if connect := getattr(self.instance.event_log_storage, "index_connection", None):
                with connect() as connection:
                    connection.execute(sa.text("delete from asset_check_executions where run_id = :id"), {"id": run_id})
            self.instance.delete_run(run_id)
            # And on SQLite, its emptied database.
            for file in root.glob(f"history/runs/{run_id}.db*"):
                file.unlink(missing_ok=True)
            shutil.rmtree(root / "storage" / run_id, ignore_errors=True)
        return len(old - set(keep))

    @property
    def link(self) -> str:
        return f"/runs?q[0]={quote(f'tag:{HISTORY}={self.names.tag}', safe='')}&view=runs"


def generation_tags(names: Names) -> dict[str, str]:
    return dict.fromkeys((SITE, GENERATION, HISTORY), names.tag)


def pools_of(run: dg.DagsterRun) -> Collection[str]:
    return (run.run_op_concurrency and run.run_op_concurrency.all_pools) or ()


def row_of(record: dg.RunRecord) -> dict[str, Any]:
    run, tags = record.dagster_run, record.dagster_run.tags
    status = _WORDS.get(run.status, "running")
    # Once the pointer has flipped, that is the outcome, whatever became of the steps after it.
    if run.is_finished and tags.get(STATUS):
        status = tags[STATUS]
    started, ended = record.start_time, record.end_time or datetime.now(UTC).timestamp()
    fallback = {"cancelled": "The run was cancelled.", "failed": "The run failed; its page in Dagster has the error."}
    return {
        "run_id": run.run_id,
        "status": status,
        **{name: int(tags.get(f"sitemap/{name}") or 0) for name in COUNTS},
        "message": tags.get(MESSAGE) or fallback.get(status, ""),
        "trigger": tags.get(TRIGGER, "manual"),
        "stage": tags.get(STAGE, "queued"),
        "started_at": timestamp(started or record.create_timestamp.replace(tzinfo=UTC).timestamp()),
        "duration": round(ended - started, 2) if started else 0,
    }
