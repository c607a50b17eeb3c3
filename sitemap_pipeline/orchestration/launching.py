"""Run the site's jobs from a command, in this process, recorded in Dagster like any other run."""

import logging
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from uuid import uuid4

import dagster as dg

from sitemap_pipeline.config.loading import BROKER_VARIABLE, site_files
from sitemap_pipeline.errors import ConfigError, SitemapError
from sitemap_pipeline.generation.run import Progress, check_ready
from sitemap_pipeline.orchestration.automation import range_tags
from sitemap_pipeline.orchestration.definitions import definitions_of
from sitemap_pipeline.orchestration.history import MESSAGE, SCOPE, TRIGGER, Status, as_tag
from sitemap_pipeline.orchestration.names import Names
from sitemap_pipeline.orchestration.tracker import NO_CALLER, Caller
from sitemap_pipeline.orchestration.upkeep import Upkeep
from sitemap_pipeline.publication.lock import active
from sitemap_pipeline.publication.site_store import open_sites

# The UI lists a job's runs by this tag, which only runs that it launched get by themselves.
_TAGS = {".dagster/repository": "__repository__@sitemap_pipeline"}
_QUIET = {"loggers": {"console": {"config": {"log_level": logging.getLevelName(logging.CRITICAL)}}}}
CANCEL_SECONDS = 30


def generate(
    upkeep: Upkeep,
    *,
    allow_drop: bool = False,
    sources: Sequence[str] = (),
    cultures: Sequence[str] = (),
    trigger: str | None = None,
    caller: Caller = NO_CALLER,
) -> dict[str, Any]:
    """Returns the run's row of the history. With sources or cultures it is a backfill of only those."""
    home, names, instance = upkeep.home, upkeep.names, upkeep.instance
    chosen = check_ready(home, sources, cultures)
    if other := upkeep.active_run():
        raise active(other)
    order = upkeep.sync_partitions()
    wanted = [culture for culture in order if culture in chosen]
    tags = _TAGS | {TRIGGER: trigger or ("backfill" if sources or cultures else "manual")}
    # A range cannot have gaps, so the scope says which of its cultures to read.
    tags |= range_tags(wanted[0], wanted[-1]) | {SCOPE: ",".join(wanted) if cultures else "all"}
    gate = {names.key("validated_sitemap").to_python_identifier(): {"config": {"allow_drop": True}}}
    how: dict[str, Any] = {
        "instance": instance,
        "tags": tags,
        "asset_selection": names.assets(sources) if sources else None,
        "run_config": _QUIET | ({"ops": gate} if allow_drop else {}),
        "raise_on_error": False,
    }
    if os.environ.get(BROKER_VARIABLE):
        job = dg.build_reconstructable_job(__name__, generate_job.__name__, (names.site,), None, os.sep)
        return upkeep.history.row(dg.execute_job(job, **how).run_id)

    run_id, lock = str(uuid4()), home.lock
    # Before the run exists, so that of two commands at once, one starts nothing.
    lock.take(run_id)
    try:
        job_def = definitions_of(home, caller).resolve_job_def(names("generate_sitemap"))
        result = job_def.execute_in_process(run_id=run_id, **how)
        _note_unexpected_error(upkeep, result)
    except (KeyboardInterrupt, dg.DagsterExecutionInterruptedError):
        run = instance.get_run_by_id(run_id)
        if run is None:
            raise
        if not run.is_finished:
            instance.report_run_canceled(run)
    finally:
        with suppress(SitemapError):
            lock.release(run_id)
    return upkeep.history.row(run_id)


def generate_job(site: str) -> dg.JobDefinition:
    """How a Celery worker finds the job again, in its own copy of the site file."""
    homes = {Names.of(home.site).site: home for home in open_sites(site_files())}
    if site not in homes:
        raise ConfigError(f'This worker has no site named "{site}". Start it with that site\'s file.')
    return definitions_of(homes[site]).resolve_job_def(Names(site)("generate_sitemap"))


def retry(upkeep: Upkeep, run_id: str | None, *, allow_drop: bool, listener: Progress) -> dict[str, Any]:
    """A whole new run, with the settings saved now."""
    runs = [record.dagster_run for record in upkeep.history.generations()]
    failed = (Status.FAILURE, Status.CANCELED)
    if run_id and not any(run.run_id.startswith(run_id) for run in runs):
        raise ConfigError(f'This site has no run "{run_id}". `sitemap-pipeline history` lists them.')
    if not run_id and not any(run.status in failed for run in runs):
        raise SitemapError("No run has failed or been cancelled. Use `sitemap-pipeline generate`.")
    return generate(upkeep, allow_drop=allow_drop, trigger="retry", caller=Caller(listener))


def run_job(upkeep: Upkeep, name: str, config: dict[str, Any] | None = None) -> dict[str, str]:
    """Run one of the operator's jobs."""
    name = upkeep.names(name)
    run_config = _QUIET | ({"ops": {name: {"config": config}}} if config else {})
    job = definitions_of(upkeep.home).resolve_job_def(name)
    result = job.execute_in_process(run_config, upkeep.instance, raise_on_error=False, tags=_TAGS)
    _note_unexpected_error(upkeep, result)
    message = upkeep.history.row(result.run_id)["message"]
    if not result.success:
        raise SitemapError(message)
    return {"run_id": result.run_id, "message": message}


def cancel(upkeep: Upkeep) -> list[str]:
    """Cancel the site's queued and running generations, and wait until they have stopped."""
    instance = upkeep.instance
    upkeep.fail_dead_runs()
    runs = [record.dagster_run for record in reversed(upkeep.history.active())]
    if not runs and (holder := upkeep.home.lock.holder()):
        raise SitemapError(f"Run {holder} belongs to another Dagster home. Cancel it there, or set DAGSTER_HOME to it.")
    for run in runs:
        if backfill := instance.get_backfill(run.tags.get("dagster/backfill", "")):
            # Or it would go on to launch its other runs.
            instance.update_backfill(backfill.with_status(type(backfill.status).CANCELING))
        if run.status == Status.QUEUED:
            instance.run_coordinator.cancel_run(run.run_id)
        else:
            # The run looks at its own status, wherever it is running.
            instance.report_run_canceling(run)
    deadline = time.monotonic() + CANCEL_SECONDS
    while {run.run_id for run in runs} & {record.dagster_run.run_id for record in upkeep.history.active()}:
        if time.monotonic() > deadline:
            raise SitemapError("The run was told to stop, and has not stopped yet. It will publish nothing.")
        time.sleep(0.2)
    return [run.run_id for run in runs]


def _note_unexpected_error(upkeep: Upkeep, result: dg.ExecuteInProcessResult) -> None:
    for event in result.get_step_failure_events()[:1]:
        error = event.step_failure_data.error
        if error and error.cls_name not in ("Failure", "DagsterExecutionInterruptedError"):
            message = SitemapError(f"Unexpected error in {event.step_key}: {(error.cause or error).message.strip()}")
            upkeep.instance.add_run_tags(result.run_id, {MESSAGE: as_tag(str(message))})
