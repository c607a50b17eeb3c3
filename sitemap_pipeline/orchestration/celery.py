"""dagster-celery's executor, holding each site's lock for as long as it drives the run."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import dagster as dg

from sitemap_pipeline.errors import ConfigError
from sitemap_pipeline.orchestration.names import Names
from sitemap_pipeline.orchestration.tracker import Tracker
from sitemap_pipeline.publication.site_store import SiteStore

try:
    from dagster_celery.executor import CeleryExecutor
except ImportError:
    raise ConfigError("SITEMAP_CELERY_BROKER is set, but the celery extra is not installed.") from None

# One step at a time for each worker process, so that a busy worker never sits on steps that an idle one could do.
SETTINGS = {"worker_prefetch_multiplier": 1, "task_acks_late": True, "result_expires": 3600}


def celery_executor(homes: list[SiteStore], broker: str) -> dg.ExecutorDefinition:
    """The broker's URL stays out of the run config, where its password would be on show."""

    class Locking(CeleryExecutor):
        def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
            pools = {step.pool for step in execution_plan.get_steps_to_execute_in_topo_order()}
            with ExitStack() as held:
                for home in homes:
                    if Names.of(home.site).pool in pools:
                        tracker = Tracker(home, plan_context.instance, plan_context.dagster_run, lambda text: None)
                        held.enter_context(tracker.locked())
                yield from super().execute(plan_context, execution_plan)  # type: ignore[no-untyped-call]

    @dg.executor(name="celery", requirements=dg.multiple_process_executor_requirements())
    def executor(context: dg.InitExecutorContext) -> dg.Executor:
        return Locking(retries=dg.RetryMode.ENABLED, broker=broker, backend=broker, config_source=SETTINGS)

    return executor
