"""Housekeeping deletes the site's old runs and the stored objects that nothing needs.

It also reads some of the other objects back, to find any that are damaged. The job `housekeeping` calls `keep_house`.
"""

import shutil
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import dagster as dg
import sqlalchemy as sa

from sitemap_pipeline.generation.scrubbing import ScrubResult, scrub
from sitemap_pipeline.generation.sweep import sweep
from sitemap_pipeline.orchestration.history import ACTIVE, FINISHED, IDLE_TAG, SITE_TAG, RunStatus
from sitemap_pipeline.orchestration.site_instance import SiteInstance

DAY_SECONDS = 86_400
IDLE_RUN_SECONDS = 600


@dataclass(frozen=True)
class HousekeepingResult:
    """This is what one round of housekeeping did, for the job to report."""

    runs_deleted: int
    objects_deleted: int
    scrubbed: ScrubResult
    refusal: str | None
    """The name of the error with which the instance refused to delete a run, if it did. Dagster+ refuses."""


def keep_house(site_instance: SiteInstance) -> HousekeepingResult:
    site_instance.site_store.publications.demand_ownership()
    site_instance.fail_dead_runs()
    runs_deleted, refusal = 0, None
    for run_id in _expired_runs(site_instance):
        try:
            site_instance.instance.delete_run(run_id)
        except Exception as error:  # each kind of instance refuses with an error of its own
            refusal = type(error).__name__
            break
        _delete_leftovers(site_instance.instance, run_id)
        runs_deleted += 1
    active = [record.dagster_run.run_id for record in site_instance.history.generations(ACTIVE)]
    scrubbed = scrub(site_instance.site_store)
    return HousekeepingResult(runs_deleted, sweep(site_instance.site_store, active=active), scrubbed, refusal)


def _expired_runs(site_instance: SiteInstance) -> list[str]:
    """Return the ids of the site's runs that are old enough to delete, and that nothing on show refers to.

    A run is kept for `history_days`. A successful housekeeping run is kept for only a day, and a refresh that found
    nothing for ten minutes.
    """
    names, now = site_instance.names, site_instance.site_store.clock()
    history_seconds = site_instance.site_store.settings.current().history_days * DAY_SECONDS
    own_tags = {SITE_TAG: names.tag_value}

    def ago(seconds: float) -> datetime:
        return datetime.fromtimestamp(now - seconds, UTC)

    filters = [
        dg.RunsFilter(tags=own_tags, statuses=FINISHED, created_before=ago(history_seconds)),
        dg.RunsFilter(
            job_name=names.prefixed("housekeeping"), statuses=[RunStatus.SUCCESS], created_before=ago(DAY_SECONDS)
        ),
        dg.RunsFilter(
            tags={IDLE_TAG: names.tag_value}, statuses=[RunStatus.SUCCESS], created_before=ago(IDLE_RUN_SECONDS)
        ),
    ]
    runs = [record.dagster_run for each in filters for record in site_instance.instance.get_run_records(each)]
    expired = {run.run_id for run in runs if site_instance.is_own(run)}
    return sorted(expired - _runs_on_show(site_instance)) if expired else []


def _runs_on_show(site_instance: SiteInstance) -> set[str]:
    """Return the runs behind the kept publications, and behind what the assets and their checks show now."""
    instance, names = site_instance.instance, site_instance.names
    log = site_instance.site_store.publications.pointer().log
    run_ids = {run_id for entry in log if entry.is_kept for run_id in (entry.run_id, entry.built_by)}
    partitions = site_instance.partitions()
    shown = [dg.AssetRecordsFilter(asset_key) for asset_key in (*names.chain(), names.history)]
    shown += [dg.AssetRecordsFilter(key, asset_partitions=[culture]) for key in names.chain() for culture in partitions]
    for each in shown:
        run_ids.update(record.run_id for record in instance.fetch_materializations(each, limit=1).records)
    # A run that the gate refused has check results, and no materialization of the gate.
    for record in site_instance.history.generations(FINISHED, limit=100):
        run_id = record.dagster_run.run_id
        if instance.get_records_for_run(run_id, of_type=dg.DagsterEventType.ASSET_CHECK_EVALUATION, limit=1).records:
            run_ids.add(run_id)
            break
    return run_ids


def _delete_leftovers(instance: dg.DagsterInstance, run_id: str) -> None:
    """Delete what Dagster keeps of a deleted run: its check results, and on SQLite its emptied database."""
    if connect := getattr(instance.event_log_storage, "index_connection", None):
        with connect() as connection:
            connection.execute(sa.text("delete from asset_check_executions where run_id = :id"), {"id": run_id})
    folder = Path(instance.root_directory)
    for file in folder.glob(f"history/runs/{run_id}.db*"):
        file.unlink(missing_ok=True)
    shutil.rmtree(folder / "storage" / run_id, ignore_errors=True)
