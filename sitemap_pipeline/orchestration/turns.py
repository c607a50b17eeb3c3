"""Runs take turns, so that a site has one generation at a time with no help from Dagster's queue.

It is a run's turn while it holds the site's lock, which it takes in its first step. If another run holds the lock,
the new run either waits or is turned down.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import dagster as dg
import psutil

from sitemap_pipeline.errors import RunActive
from sitemap_pipeline.orchestration.history import automatic_trigger
from sitemap_pipeline.orchestration.site_instance import SiteInstance
from sitemap_pipeline.publication.lock import run_active

WAIT_SECONDS = 1


@contextmanager
def turn_of(site_instance: SiteInstance, run: dg.DagsterRun, *, waiting: Callable[[str], None]) -> Iterator[None]:
    """Hold the lock for a run while this process works on it. Raise RunActive if it is taken and the run may not wait.

    Where each step has a process of its own, the run keeps the lock after the block, for its next step.
    """
    lock = site_instance.site_store.lock
    lease = lock.lease()
    if lease.run_id == run.run_id and lock.is_live(lease) and not lease.stepwise:
        # The command or the Celery executor that drives the run holds the lock.
        yield
        return
    run_pid = _pid_of_other_run_process(site_instance.instance, run)
    with ExitStack() as stack:
        while True:
            _wait_until_free(site_instance, run, waiting)
            holding = lock.held(run.run_id) if run_pid is None else lock.renewed(run.run_id, run_pid=run_pid)
            try:
                stack.enter_context(holding)
            except RunActive:
                continue  # Another run was quicker.
            break
        yield


def _wait_until_free(site_instance: SiteInstance, run: dg.DagsterRun, waiting: Callable[[str], None]) -> None:
    """Return once no other run holds the lock. Raise RunActive at once if this run may not wait."""
    while True:
        holder = site_instance.lock_holder()
        if holder is None or holder == run.run_id:
            return
        if not _may_wait(site_instance, run, holder):
            raise run_active(holder)
        waiting(f"waiting for run {holder[:8]}")
        time.sleep(WAIT_SECONDS)


def _may_wait(site_instance: SiteInstance, run: dg.DagsterRun, holder: str) -> bool:
    """Tell whether a run may wait for the lock that the run `holder` has.

    It may if it is not wholly the site's, or if its work would otherwise be lost: an automation condition, a sensor or
    an automatic retry started it, or it is of the same backfill as the holder. Any other run is turned down.
    """
    if not site_instance.is_own(run) or automatic_trigger(run) in ("automation", "sensor", "retry"):
        return True
    backfill, other = run.tags.get("dagster/backfill"), site_instance.instance.get_run_by_id(holder)
    return bool(backfill and other and other.tags.get("dagster/backfill") == backfill)


def _pid_of_other_run_process(instance: dg.DagsterInstance, run: dg.DagsterRun) -> int | None:
    """Return None if this process drives the run. Else return the id of the one that does, or 0 if it is elsewhere."""
    kinds = {dg.DagsterEventType.RUN_START, dg.DagsterEventType.STEP_WORKER_STARTING}
    records = instance.get_records_for_run(run.run_id, of_type=kinds, limit=2).records
    events = [record.event_log_entry.dagster_event for record in records]
    # The first event is the run's start. A second one means that the executor starts a process for each step.
    if len(events) < 2 or events[0] is None:
        return None
    run_pid = events[0].pid
    ancestors = [process.pid for process in psutil.Process().parents()]
    return run_pid if run_pid and run_pid in ancestors else 0
