"""This is the work of the command `cancel`, which stops a site's queued and running generations wherever they run."""

import time

import dagster as dg

from sitemap_pipeline.errors import SitemapError
from sitemap_pipeline.orchestration.history import HistoryRow, RunStatus
from sitemap_pipeline.orchestration.site_instance import SiteInstance

CANCEL_SECONDS = 30
POLL_SECONDS = 0.2


def cancel_generations(site_instance: SiteInstance) -> list[HistoryRow]:
    """Cancel the site's own generations, wait until they have stopped, and return how each ended."""
    site_instance.site_store.publications.demand_ownership()
    site_instance.fail_dead_runs()
    runs = [record.dagster_run for record in reversed(site_instance.unfinished_generations())]
    holder = site_instance.lock_holder()
    if holder and not runs:
        raise SitemapError(_why_out_of_reach(site_instance, holder))
    for run in runs:
        _cancel_backfill_of(site_instance, run)
        if run.status in (RunStatus.QUEUED, RunStatus.STARTING):
            # It has no process to stop yet, and Dagster executes no run that is cancelled.
            site_instance.instance.report_run_canceled(run)
        else:
            # The run looks at its own status, wherever it is running.
            site_instance.instance.report_run_canceling(run)
    run_ids = [run.run_id for run in runs]
    _wait_until_stopped(site_instance, run_ids)
    return [site_instance.history.row(run_id) for run_id in run_ids]


def _why_out_of_reach(site_instance: SiteInstance, run_id: str) -> str:
    """Say why the run that holds the lock cannot be cancelled from here, and where it can."""
    run = site_instance.instance.get_run_by_id(run_id)
    if run is None:
        return f"Run {run_id} belongs to another Dagster home. Cancel it there, or set DAGSTER_HOME to it."
    if run.is_failure and site_instance.is_own(run):
        return f"Dagster shows run {run_id} as failed, but its command is still at work. Stop that with Ctrl-C."
    return f"Run {run_id} belongs to another job, and was left alone. Terminate it in Dagster."


def _cancel_backfill_of(site_instance: SiteInstance, run: dg.DagsterRun) -> None:
    """Keep a run's backfill from launching its other runs, unless it has assets that are not the site's."""
    backfill = site_instance.instance.get_backfill(run.tags.get("dagster/backfill", ""))
    if backfill and set(backfill.asset_selection or ()) <= set(site_instance.names.chain()):
        backfill_statuses = type(backfill.status)  # Dagster does not export this enum.
        site_instance.instance.update_backfill(backfill.with_status(backfill_statuses.CANCELING))


def _wait_until_stopped(site_instance: SiteInstance, run_ids: list[str]) -> None:
    deadline = time.monotonic() + CANCEL_SECONDS
    while any(record.dagster_run.run_id in run_ids for record in site_instance.unfinished_generations()):
        if time.monotonic() > deadline:
            has_published = any(site_instance.history.row(run_id).status == "published" for run_id in run_ids)
            outcome = "It has published already." if has_published else "It will publish nothing."
            raise SitemapError(f"The run was told to stop, and has not stopped yet. {outcome}")
        time.sleep(POLL_SECONDS)
