"""`cancel` stops a site's queued and running generations, wherever they run."""

import time

from sitemap_pipeline.errors import SitemapError
from sitemap_pipeline.orchestration.history import HistoryRow, RunStatus
from sitemap_pipeline.orchestration.site_instance import SiteInstance

CANCEL_SECONDS = 30


def cancel_generations(site_instance: SiteInstance) -> list[HistoryRow]:
    """Cancel the site's own generations, wait until they have stopped, and return how each ended."""
    instance = site_instance.instance
    site_instance.site_store.publications.demand_ownership()
    site_instance.fail_dead_runs()
    runs = [record.dagster_run for record in reversed(site_instance.unfinished_generations())]
    holder = site_instance.lock_holder()
    if not runs and holder and instance.get_run_by_id(holder):
        raise SitemapError(f"Run {holder} belongs to another job, and was left alone. Terminate it in Dagster.")
    if not runs and holder:
        raise SitemapError(f"Run {holder} belongs to another Dagster home. Cancel it there, or set DAGSTER_HOME to it.")
    own_assets = set(site_instance.names.chain())
    for run in runs:
        backfill = instance.get_backfill(run.tags.get("dagster/backfill", ""))
        if backfill and set(backfill.asset_selection or ()) <= own_assets:
            # It would otherwise go on to launch its other runs.
            instance.update_backfill(backfill.with_status(type(backfill.status).CANCELING))
        if run.status in (RunStatus.QUEUED, RunStatus.STARTING):
            # It has no process to stop yet, and Dagster executes no run that is cancelled.
            instance.report_run_canceled(run)
        else:
            # The run looks at its own status, wherever it is running.
            instance.report_run_canceling(run)
    run_ids, deadline = [run.run_id for run in runs], time.monotonic() + CANCEL_SECONDS
    while any(record.dagster_run.run_id in run_ids for record in site_instance.unfinished_generations()):
        if time.monotonic() > deadline:
            raise SitemapError("The run was told to stop, and has not stopped yet. It will publish nothing.")
        time.sleep(0.2)
    return [site_instance.history.row(run_id) for run_id in run_ids]
