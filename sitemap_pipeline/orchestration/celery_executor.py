"""This module wraps dagster-celery's executor, so that each site's lock is held for the whole of a run."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import Any

import dagster as dg

from sitemap_pipeline.errors import RunActive, SitemapError
from sitemap_pipeline.orchestration.celery_app import CeleryAddresses, WorkerWatch, celery_executor
from sitemap_pipeline.orchestration.generation_run import GenerationRun
from sitemap_pipeline.orchestration.history import message_tag
from sitemap_pipeline.orchestration.site_instance import SiteInstance
from sitemap_pipeline.publication.site_store import SiteStore


class LockingCeleryExecutor(dg.Executor):
    """This executor takes the lock of each site in the run, and then lets dagster-celery execute the steps.

    A step may wait long for a worker, so the process that drives the run holds the lock, and not the steps.
    """

    def __init__(self, inner: dg.Executor, addresses: CeleryAddresses, site_stores: list[SiteStore]) -> None:
        self._inner = inner
        self._addresses = addresses
        self._site_stores = site_stores

    def __getattr__(self, name: str) -> Any:
        # dagster-celery's loop takes its settings from the run's executor, which is this one.
        return getattr(self._inner, name)

    @property
    def retries(self) -> Any:
        return self._inner.retries

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        instance, run = plan_context.instance, plan_context.dagster_run
        generations = [GenerationRun(SiteInstance(site_store, instance), run) for site_store in self._site_stores]
        generations = [generation for generation in generations if generation.scope.assets]
        try:
            with ExitStack() as stack:
                # dagster-celery declares its task anew for each step that it submits.
                warnings.filterwarnings("ignore", message="Task name .* is already registered")
                for generation in generations:
                    _take_turn(stack.enter_context(closing(generation)), run)
                stack.enter_context(
                    WorkerWatch(self._addresses, lambda: any(g.reporter.is_cancelled() for g in generations))
                )
                yield from self._inner.execute(plan_context, execution_plan)
        except Exception as error:
            cause = str(error).strip().split("\n\n")[0]
            message = error if isinstance(error, SitemapError) else SitemapError(f"The run failed on Celery: {cause}")
            instance.add_run_tags(run.run_id, message_tag(str(message)))
            raise


def locking_celery_executor(site_stores: list[SiteStore], broker: str) -> dg.ExecutorDefinition:
    """Define the executor for these sites. The broker's URL is kept out of run config, which would show a password."""
    addresses = CeleryAddresses.of(broker)

    @dg.executor(name="celery", requirements=dg.multiple_process_executor_requirements())
    def executor(context: dg.InitExecutorContext) -> dg.Executor:
        config = {"broker": addresses.broker, "backend": addresses.backend, "retries": {"disabled": {}}}
        inner_context = dg.InitExecutorContext(context.job, celery_executor, config, context.instance)
        assert celery_executor.executor_creation_fn
        return LockingCeleryExecutor(celery_executor.executor_creation_fn(inner_context), addresses, site_stores)

    return executor


def _take_turn(generation: GenerationRun, run: dg.DagsterRun) -> None:
    """Take the site's lock. If the run is turned down, cancel it if it is the site's own, and else let it fail."""
    try:
        generation.take_turn()
    except RunActive as error:
        if not generation.site_instance.is_own(run):
            raise
        generation.reporter.cancel(str(error))
        raise dg.DagsterExecutionInterruptedError(str(error)) from None
