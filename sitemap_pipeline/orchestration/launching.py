"""The commands use this module to run a site's jobs in their own process. Dagster records these runs like any other."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

import dagster as dg

from sitemap_pipeline.config.loading import BROKER_VARIABLE, site_files
from sitemap_pipeline.errors import ConfigError, SitemapError
from sitemap_pipeline.generation.references import CandidateRef
from sitemap_pipeline.generation.run import Progress, check_ready
from sitemap_pipeline.orchestration.dagster_home import is_prepared_by_commands
from sitemap_pipeline.orchestration.definitions import site_definitions
from sitemap_pipeline.orchestration.history import TRIGGER_TAG, HistoryRow, RunStatus, message_tag
from sitemap_pipeline.orchestration.names import GENERATE_JOB, DagsterNames
from sitemap_pipeline.orchestration.reference_io import latest_recorded
from sitemap_pipeline.orchestration.site_instance import SiteInstance
from sitemap_pipeline.publication.lock import run_active
from sitemap_pipeline.publication.site_store import open_sites

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@dataclass(frozen=True)
class GenerationRequest:
    """This is what a generation is asked to do. With sources or cultures, it is a backfill that reads only those."""

    sources: Sequence[str] = ()
    cultures: Sequence[str] = ()
    allow_drop: bool = False
    dry_run: bool = False
    changes_only: bool = False
    is_retry: bool = False


def generate(
    site_instance: SiteInstance, request: GenerationRequest | None = None, listener: Progress = lambda text: None
) -> HistoryRow:
    """Run a generation to its end, and return its row of the history. `listener` hears of its progress."""
    request = request or GenerationRequest()
    site_store, names, instance = site_instance.site_store, site_instance.names, site_instance.instance
    cultures = check_ready(site_store, request.sources, request.cultures)
    if other := site_instance.active_run():
        raise run_active(other)
    arguments: dict[str, Any] = {
        "instance": instance,
        "run_config": _generation_config(names, request, cultures),
        "tags": _command_tags(instance) | _trigger_tag(request),
        "asset_selection": names.chain(request.sources) if request.sources else None,
        "raise_on_error": False,
    }
    if os.environ.get(BROKER_VARIABLE):
        job = dg.build_reconstructable_job(__name__, generate_job.__name__, (names.site.identifier,), None, os.sep)
        return site_instance.history.row(dg.execute_job(job, **arguments).run_id)
    run_id = str(uuid4())
    # The lock is taken before the run exists, so that of two commands at once, one starts nothing.
    with site_store.lock.held(run_id):
        try:
            definitions = site_definitions(site_store, listener=listener)
            definitions.resolve_job_def(names.prefixed(GENERATE_JOB)).execute_in_process(run_id=run_id, **arguments)
        except (KeyboardInterrupt, dg.DagsterExecutionInterruptedError):
            run = instance.get_run_by_id(run_id)
            if run is None:
                raise
            if not run.is_finished:
                instance.report_run_canceled(run)
    return site_instance.history.row(run_id)


def generate_job(identifier: str) -> dg.JobDefinition:
    """Find a site's job again, as a Celery worker does in its own copy of the site file."""
    for site_store in open_sites(site_files()):
        if site_store.site.identifier == identifier:
            return site_definitions(site_store).resolve_job_def(DagsterNames(site_store.site).prefixed(GENERATE_JOB))
    raise ConfigError(f'This worker has no site named "{identifier}". Start it with that site\'s file.')


def request_to_retry(site_instance: SiteInstance, run_id: str | None, *, allow_drop: bool) -> GenerationRequest:
    """Make a request for the same sources and cultures as an earlier run had.

    `run_id` may be only the start of an id. Without it, the newest run that failed or was cancelled is taken.
    """
    runs = [record.dagster_run for record in site_instance.history.generations()]
    if run_id:
        run = next((each for each in runs if each.run_id.startswith(run_id)), None)
        if run is None:
            raise ConfigError(f'This site has no run "{run_id}". `sitemap-pipeline history` lists them.')
    else:
        run = next((each for each in runs if each.status in (RunStatus.FAILURE, RunStatus.CANCELED)), None)
        if run is None:
            raise SitemapError("No run has failed or been cancelled. Use `sitemap-pipeline generate`.")
    names, site = site_instance.names, site_instance.site_store.site
    sources = [source for source in site.sources if names.pages(source) in (run.asset_selection or ())]
    configured_cultures = _config_of(run, "resources", names.generation_resource).get("cultures")
    cultures = site_instance.partitions_of(run) or configured_cultures
    return GenerationRequest(
        sources=[] if sources == list(site.sources) else sources,
        cultures=[] if not cultures or cultures == site_instance.partitions() else cultures,
        allow_drop=allow_drop,
        dry_run=_config_of(run, "ops", names.validated.to_python_identifier()).get("dry_run", False),
        is_retry=True,
    )


def has_failed(site_instance: SiteInstance, run_id: str) -> bool:
    """Tell whether any step of a run failed, even one that came after the run had published."""
    run = site_instance.instance.get_run_by_id(run_id)
    return run is None or run.is_failure


def candidate_of(site_instance: SiteInstance, run_id: str) -> CandidateRef | None:
    """Return the set that the run which has just ended built, if it got so far."""
    names = site_instance.names
    for source in names.site.sources:
        for reference in latest_recorded(site_instance.instance, names.chunks(source)).references:
            if isinstance(reference, CandidateRef) and reference.run_id == run_id:
                return reference
    return None


def run_job(site_instance: SiteInstance, job: str, config: Mapping[str, object] | None = None) -> HistoryRow:
    """Run one of the operator's jobs, and return its row. If the job fails, raise SitemapError with its message."""
    name, instance = site_instance.names.prefixed(job), site_instance.instance
    run_config = _QUIET | ({"ops": {name: {"config": config}}} if config else {})
    job_definition = site_definitions(site_instance.site_store).resolve_job_def(name)
    result = job_definition.execute_in_process(run_config, instance, raise_on_error=False, tags=_command_tags(instance))
    for event in result.get_step_failure_events():
        error = event.step_failure_data.error
        if error and error.cls_name != "Failure":
            message = SitemapError(f"Unexpected error in {name}: {(error.cause or error).message.strip()}")
            instance.add_run_tags(result.run_id, message_tag(str(message)))
    row = site_instance.history.row(result.run_id)
    if not result.success:
        raise SitemapError(row.message)
    return row


def _generation_config(names: DagsterNames, request: GenerationRequest, cultures: list[str]) -> Mapping[str, object]:
    """Turn a request into run config. `cultures` are the request's cultures, spelled as the site spells them."""
    scope = {"cultures": cultures if request.cultures else [], "changes_only": request.changes_only}
    gate = {"allow_drop": request.allow_drop, "dry_run": request.dry_run}
    return {
        **_QUIET,
        "resources": {names.generation_resource: {"config": scope}},
        "ops": {names.validated.to_python_identifier(): {"config": gate}},
    }


def _trigger_tag(request: GenerationRequest) -> dict[str, str]:
    if request.is_retry:
        return {TRIGGER_TAG: "retry"}
    if request.sources or request.cultures:
        return {TRIGGER_TAG: "backfill"}
    return {}


def _command_tags(instance: dg.DagsterInstance) -> dict[str, str]:
    # Dagster cannot launch a run again that it did not launch, so it must not try to.
    tags = {"dagster/max_retries": "0"}
    if is_prepared_by_commands(Path(instance.root_directory)):
        # The UI lists a job's runs by this tag. Only in this home is the name of the job's code location known.
        tags[".dagster/repository"] = "__repository__@sitemap_pipeline"
    return tags


def _config_of(run: dg.DagsterRun, section: str, name: str) -> Mapping[str, Any]:
    """Return the config that a run gave to one op or resource. `section` is "ops" or "resources"."""
    run_config: Mapping[str, Any] = run.run_config
    config: Mapping[str, Any] = run_config.get(section, {}).get(name, {}).get("config", {})
    return config
