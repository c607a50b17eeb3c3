"""dagster-celery's executor, holding each site's lock for as long as it drives the run."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import dagster as dg
from dagster_celery.executor import CeleryExecutor

from sitemap_pipeline.errors import SitemapError
from sitemap_pipeline.orchestration.celery_app import CeleryAddresses, WorkerWatch
from sitemap_pipeline.orchestration.history import MESSAGE, as_tag
from sitemap_pipeline.orchestration.names import Names
from sitemap_pipeline.orchestration.tracker import NO_CALLER, Tracker
from sitemap_pipeline.publication.site_store import SiteStore


def celery_executor(homes: list[SiteStore], broker: str) -> dg.ExecutorDefinition:
    """The broker's URL stays out of the run config, where its password would be on show."""
    addresses = CeleryAddresses.of(broker)
    plain: dg.Executor = CeleryExecutor.for_cli(broker=addresses.broker, backend=addresses.backend)

    class Locking(CeleryExecutor):
        def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
            pools = {step.pool for step in execution_plan.get_steps_to_execute_in_topo_order()}
            trackers = [
                Tracker(home, plan_context.instance, plan_context.dagster_run, NO_CALLER)
                for home in homes
                if Names.of(home.site).pool in pools
            ]
            with ExitStack() as held:
                for tracker in trackers:
                    held.enter_context(tracker.locked())
                held.enter_context(WorkerWatch(addresses, lambda: any(each.is_cancelled() for each in trackers)))
                try:
                    yield from plain.execute(plan_context, execution_plan)
                except Exception as error:
                    cause = str(error).strip().split("\n\n")[0]
                    message = SitemapError(f"The run failed on Celery: {cause}")
                    plan_context.instance.add_run_tags(plan_context.run_id, {MESSAGE: as_tag(str(message))})
                    raise

    @dg.executor(name="celery", requirements=dg.multiple_process_executor_requirements())
    def executor(context: dg.InitExecutorContext) -> dg.Executor:
        return Locking(plain.retries, broker=addresses.broker, backend=addresses.backend)

    return executor
