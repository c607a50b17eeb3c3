"""The generation history is Dagster's run history, with each run's outcome written in its tags.

The tags are a record for people. What a run reads, builds and publishes never depends on them.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Self

import dagster as dg

from sitemap_pipeline.generation.activity import Activity
from sitemap_pipeline.generation.references import CandidateRef
from sitemap_pipeline.orchestration.names import DagsterNames
from sitemap_pipeline.protocol.xml import timestamp
from sitemap_pipeline.publication.manifest import Manifest

TRIGGER_TAG = "sitemap/trigger"
STAGE_TAG = "sitemap/stage"
STATUS_TAG = "sitemap/status"
MESSAGE_TAG = "sitemap/message"
# Run filters cannot negate, so a run is in the history while this tag names its site.
HISTORY_TAG = "sitemap/history"
# The UI hides the tags that start with .dagster/. The first is on every run of the site, the second on generations.
SITE_TAG = ".dagster/sitemap_site"
GENERATION_TAG = ".dagster/sitemap_generation"
COUNTS_TAG = ".dagster/sitemap_counts"
# A re-execution inherits its parent's tags. This one holds the id of the run that the outcome is about.
OPENED_TAG = ".dagster/sitemap_opened"
# This tag marks a changes-only run that found nothing. Housekeeping deletes those early.
IDLE_TAG = ".dagster/sitemap_idle"

RunStatus = dg.DagsterRunStatus
ACTIVE = [RunStatus.QUEUED, RunStatus.STARTING, RunStatus.STARTED, RunStatus.CANCELING]
FINISHED = [RunStatus.SUCCESS, RunStatus.FAILURE, RunStatus.CANCELED]
UNSUCCESSFUL = [RunStatus.FAILURE, RunStatus.CANCELED]

_TRIGGERS_BUT_REFRESH = ["manual", "backfill", "retry", "restore", "scheduled", "automation", "sensor"]
_CLEARED = "_cleared"
_STATUS_WORDS = {
    RunStatus.QUEUED: "queued",
    RunStatus.SUCCESS: "succeeded",
    RunStatus.FAILURE: "failed",
    RunStatus.CANCELED: "cancelled",
}
_PLAIN_MESSAGES = {
    "cancelled": "The run was cancelled.",
    "failed": "The run failed outside the sitemap's steps, or its process was killed. Its page in Dagster says which.",
}
# PostgreSQL indexes tag values, up to about 2,700 bytes.
_MESSAGE_BYTES = 2000


@dataclass(frozen=True)
class RunCounts:
    """These counts give the size of the set that a run built. They are kept as JSON in one of the run's tags."""

    urls: int = 0
    files: int = 0
    files_written: int = 0
    cultures: int = 0
    rejected: int = 0

    @classmethod
    def of(cls, candidate: CandidateRef, manifest: Manifest, activity: Mapping[str, Activity]) -> Self:
        return cls(
            urls=manifest.urls,
            files=len(manifest.chunks),
            files_written=candidate.files_written,
            cultures=len(manifest.cultures),
            rejected=sum(each.total.rejected for each in activity.values()),
        )

    def as_tags(self) -> dict[str, str]:
        return {COUNTS_TAG: json.dumps(asdict(self))}

    @classmethod
    def from_tags(cls, tags: dict[str, str]) -> Self:
        if tags.get(COUNTS_TAG):
            return cls(**json.loads(tags[COUNTS_TAG]))
        # The runs of earlier releases have a tag for each count.
        return cls(**{name: int(tags.get(f"sitemap/{name}") or 0) for name in asdict(cls())})


@dataclass(frozen=True)
class HistoryRow:
    """A HistoryRow is one generation or restore, as the command `history` prints it."""

    run_id: str
    status: str
    urls: int
    files: int
    files_written: int
    cultures: int
    rejected: int
    message: str
    trigger: str
    stage: str
    started_at: str
    duration: float

    @classmethod
    def of(cls, record: dg.RunRecord) -> Self:
        run = record.dagster_run
        tags = dict(run.tags)
        if run.parent_run_id and tags.get(OPENED_TAG) != run.run_id:
            # This re-execution has not begun its first step, so its tags still describe its parent.
            tags = {}
        # The tag goes before Dagster's status: a run that has published counts as published even if a later step fails.
        status = tags.get(STATUS_TAG) or _STATUS_WORDS.get(run.status, "running")
        created = record.create_timestamp.replace(tzinfo=UTC).timestamp()
        ended = record.end_time or datetime.now(UTC).timestamp()
        return cls(
            run_id=run.run_id,
            status=status,
            **asdict(RunCounts.from_tags(tags)),
            message=tags.get(MESSAGE_TAG) or _PLAIN_MESSAGES.get(status, ""),
            trigger=tags.get(TRIGGER_TAG) or automatic_trigger(run) or ("retry" if run.parent_run_id else "manual"),
            stage=tags.get(STAGE_TAG, "queued"),
            started_at=timestamp(record.start_time or created),
            duration=round(ended - record.start_time, 2) if record.start_time else 0,
        )

    @property
    def is_notable(self) -> bool:
        """Whether the run has an outcome, and is more than a refresh that found nothing."""
        is_idle = self.trigger == "refresh" and self.status == "unchanged"
        return self.status not in ("queued", "running") and not is_idle

    def cells(self) -> dict[str, str | int]:
        """Return the row as a table shows it, by column."""
        return {
            "run": self.run_id[:8],
            "started (UTC)": self.started_at,
            "trigger": self.trigger,
            "status": self.status,
            "stage": self.stage,
            "urls": self.urls,
            "files": self.files,
            "cultures": self.cultures,
            "duration": f"{self.duration:.1f} s",
            "message": " ".join(self.message.split()),
        }


def automatic_trigger(run: dg.DagsterRun) -> str | None:
    """Name what started a run that no person asked for, from the tags that Dagster gives such runs."""
    if run.parent_run_id:
        return "retry" if "dagster/retry_number" in run.tags else None
    if "dagster/auto_materialize" in run.tags or "dagster/from_automation_condition" in run.tags:
        return "automation"
    if "dagster/schedule_name" in run.tags:
        return "scheduled"
    return "sensor" if "dagster/sensor_name" in run.tags else None


def message_tag(message: str) -> dict[str, str]:
    """Make the tag that holds a run's message. A message that is too long is cut at its end."""
    return {MESSAGE_TAG: message.encode()[:_MESSAGE_BYTES].decode(errors="ignore")}


def generation_tags(names: DagsterNames) -> dict[str, str]:
    """Make the tags that mark a run as the site's, as a generation, and as part of the history."""
    return dict.fromkeys((SITE_TAG, GENERATION_TAG, HISTORY_TAG), names.tag_value)


@dataclass(frozen=True)
class GenerationHistory:
    """A GenerationHistory finds and marks one site's runs in a Dagster instance, by their tags."""

    instance: dg.DagsterInstance
    names: DagsterNames

    def open(self, run: dg.DagsterRun, trigger: str) -> None:
        """Enter a run in the history, and blank the outcome that it inherited if it is a re-execution."""
        blanked = {tag: "" for tag in (STATUS_TAG, MESSAGE_TAG, IDLE_TAG) if tag in run.tags}
        own = {OPENED_TAG: run.run_id, TRIGGER_TAG: trigger, STAGE_TAG: "starting"}
        self.instance.add_run_tags(run.run_id, blanked | generation_tags(self.names) | RunCounts().as_tags() | own)

    def generations(self, statuses: list[RunStatus] | None = None, *, limit: int | None = None) -> list[dg.RunRecord]:
        """Return the site's generations, newest first, whether or not they were cleared from the history."""
        runs = dg.RunsFilter(tags={GENERATION_TAG: self.names.tag_value}, statuses=statuses)
        return list(self.instance.get_run_records(runs, limit=limit))

    def rows(self, limit: int | None = None) -> list[HistoryRow]:
        """Return the generations and restores that have not been cleared, newest first."""
        runs = dg.RunsFilter(tags={HISTORY_TAG: self.names.tag_value})
        return [HistoryRow.of(record) for record in self.instance.get_run_records(runs, limit=limit)]

    def notable_rows(self, limit: int) -> list[HistoryRow]:
        """Return the newest rows that have an outcome, without the refreshes that found nothing.

        There can be any number of those, and a run filter cannot leave them out. So each other kind is asked for.
        """
        in_history = {HISTORY_TAG: self.names.tag_value}
        filters = [
            dg.RunsFilter(tags=in_history),
            dg.RunsFilter(tags={**in_history, TRIGGER_TAG: _TRIGGERS_BUT_REFRESH}),
            dg.RunsFilter(tags={**in_history, STATUS_TAG: "published"}),
            dg.RunsFilter(tags=in_history, statuses=UNSUCCESSFUL),
        ]
        records = {}
        for runs_filter in filters:
            for record in self.instance.get_run_records(runs_filter, limit=limit):
                records[record.storage_id] = record
        rows = [HistoryRow.of(records[storage_id]) for storage_id in sorted(records, reverse=True)]
        return [row for row in rows if row.is_notable][:limit]

    def row(self, run_id: str) -> HistoryRow:
        return HistoryRow.of(self.instance.get_run_records(dg.RunsFilter(run_ids=[run_id]))[0])

    def clear(self) -> int:
        """Hide the finished runs, and return how many there were."""
        runs = dg.RunsFilter(tags={HISTORY_TAG: self.names.tag_value}, statuses=FINISHED)
        records = self.instance.get_run_records(runs)
        for record in records:
            self.instance.add_run_tags(record.dagster_run.run_id, {HISTORY_TAG: _CLEARED})
        return len(records)
