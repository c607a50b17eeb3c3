"""Dagster's run queue, which turns down a generation while another is queued or running."""

from typing import Any

import dagster as dg

from sitemap_pipeline.orchestration.history import MESSAGE, History, pools_of
from sitemap_pipeline.orchestration.names import POOL_PREFIX, Names
from sitemap_pipeline.publication.lock import active


class OneGenerationCoordinator(dg.QueuedRunCoordinator):
    """The runs of a backfill each have their own work to do, so they wait in the queue instead."""

    def submit_run(self, context: Any) -> dg.DagsterRun:
        run = context.dagster_run
        sites = [Names(pool[len(POOL_PREFIX) + 1 :]) for pool in pools_of(run) if pool.startswith(POOL_PREFIX)]
        if (
            len(sites) == 1
            and run.job_name == sites[0]("generate_sitemap")
            and run.status == dg.DagsterRunStatus.NOT_STARTED
        ):
            history = History(self._instance, sites[0])
            self._instance.add_run_tags(run.run_id, history.opening_tags(run, "queued"))
            if history.trigger(run) != "backfill" and (others := history.active()):
                message = str(active(others[0].dagster_run.run_id))
                self._instance.add_run_tags(run.run_id, {MESSAGE: message})
                self._instance.report_run_canceled(run, message)
                return self._instance.get_run_by_id(run.run_id) or run
        return super().submit_run(context)
