"""This module puts one site's assets, jobs, schedules and resources together as Dagster definitions.

The assets that a generation materializes are called the chain:

pages/<source> -> chunks/<source> -> validated_sitemap -> published_sitemap -> indexnow_submission

With `publish_to`, mirrored_sitemap comes before IndexNow. With `page_checks`, page_health comes last.
"""

import os
import warnings
from contextlib import suppress

import dagster as dg

from sitemap_pipeline.config.loading import BROKER_VARIABLE
from sitemap_pipeline.errors import SitemapError
from sitemap_pipeline.generation.run import Progress
from sitemap_pipeline.orchestration import (
    automation,
    building_assets,
    delivery_assets,
    fan_out,
    page_checks,
    releasing_assets,
)
from sitemap_pipeline.orchestration.asset_options import AssetOptions
from sitemap_pipeline.orchestration.generation_run import generation_resource
from sitemap_pipeline.orchestration.history import generation_tags
from sitemap_pipeline.orchestration.names import GENERATE_JOB, DagsterNames
from sitemap_pipeline.orchestration.operator_jobs import operator_jobs
from sitemap_pipeline.orchestration.project_sources import ProjectSources
from sitemap_pipeline.orchestration.reference_io import reference_io_manager
from sitemap_pipeline.publication.site_store import SiteStore


def executor_for(site_stores: list[SiteStore]) -> dg.ExecutorDefinition:
    """Choose Celery if a broker is named, and else one process. A process for each step triples a small run's time."""
    broker = os.environ.get(BROKER_VARIABLE)
    if not broker:
        return dg.in_process_executor
    from sitemap_pipeline.orchestration.celery_executor import locking_celery_executor

    return locking_celery_executor(site_stores, broker)


def site_definitions(
    site_store: SiteStore, options: AssetOptions | None = None, *, listener: Progress | None = None
) -> dg.Definitions:
    """Make all the definitions of one site.

    A command that executes a run in its own process passes `listener`, which is then told of the run's progress.
    """
    names, options = DagsterNames(site_store.site), options or AssetOptions()
    project = ProjectSources.of(site_store.site, in_project=options.in_project)
    resources = {
        names.generation_resource: generation_resource(site_store, listener),
        names.io_manager: reference_io_manager,
    }
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        if os.environ.get(BROKER_VARIABLE):
            chunks = fan_out.chunks_asset(names, options, project)
            io_manager = dg.IOManagerDefinition.hardcoded_io_manager(fan_out.StoreIOManager(site_store.store))
            resources[fan_out.store_io_manager_key(names)] = io_manager
        else:
            chunks = building_assets.chunks_asset(names, options, project)
        chain = [
            *(building_assets.pages_asset(names, options, project, source) for source in site_store.site.sources),
            chunks,
            releasing_assets.validated_asset(names, options),
            releasing_assets.published_asset(names, options, interval_minutes=_interval_minutes(site_store)),
            delivery_assets.indexnow_asset(names, options),
            *page_checks.page_health_assets(names, options),
        ]
        if site_store.site.publish_to:
            chain.append(delivery_assets.mirrored_asset(names, options))
        overviews = [
            options.plain_spec(names, names.settings, "The settings in force. The job save\\_settings changes them."),
            options.plain_spec(names, names.history, "The newest generations and restores, as one table."),
        ]
        generate = dg.define_asset_job(
            names.prefixed(GENERATE_JOB),
            # A project's own checks on these assets stay out, so that a run of this job is wholly the site's.
            selection=dg.AssetSelection.assets(*chain).without_checks() | dg.AssetSelection.checks(*chain),
            description="Read the sources, build the files, validate the whole set, and publish it.",
            # These are not run_tags, which the runs of a backfill would not get.
            tags=generation_tags(names),
            executor_def=executor_for([site_store]),
        )
        return dg.Definitions(
            assets=[*chain, *overviews],
            jobs=[generate, *operator_jobs(site_store)],
            schedules=[automation.generation_schedule(site_store), automation.housekeeping_schedule(names)],
            sensors=[automation.watchdog(site_store)],
            resources=resources,
        )


def _interval_minutes(site_store: SiteStore) -> int:
    """Return the interval that is in force, or the site file's if the store cannot be read."""
    with suppress(SitemapError):  # the UI must load while the store is down
        return site_store.settings.current().interval_minutes
    return site_store.site.settings.interval_minutes
