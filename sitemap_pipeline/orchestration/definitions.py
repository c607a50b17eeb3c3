"""One site as Dagster definitions."""

import os
import warnings
from contextlib import suppress
from pathlib import Path

import dagster as dg

from sitemap_pipeline.config.loading import BROKER_VARIABLE
from sitemap_pipeline.errors import SitemapError
from sitemap_pipeline.orchestration import assets, automation
from sitemap_pipeline.orchestration.history import ASSETS, generation_tags
from sitemap_pipeline.orchestration.jobs import operator_jobs
from sitemap_pipeline.orchestration.names import Names
from sitemap_pipeline.orchestration.tracker import NO_CALLER, Caller, tracker_resource
from sitemap_pipeline.publication.site_store import SiteStore, open_site


def site_definitions(site_file: str | os.PathLike[str]) -> dg.Definitions:
    return definitions_of(open_site(Path(site_file)))


def executor_for(homes: list[SiteStore]) -> dg.ExecutorDefinition:
    """In one process, unless a broker is named: a process for each step would triple a small run."""
    if not os.environ.get(BROKER_VARIABLE):
        return dg.in_process_executor
    from sitemap_pipeline.orchestration.celery_executor import celery_executor

    return celery_executor(homes, os.environ[BROKER_VARIABLE])


def definitions_of(home: SiteStore, caller: Caller = NO_CALLER) -> dg.Definitions:
    site, names = home.site, Names.of(home.site)
    spread = bool(os.environ.get(BROKER_VARIABLE))
    interval = site.settings.interval_minutes
    with suppress(SitemapError):  # the UI must load while the store is down
        interval = home.settings.current().interval_minutes

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dg.BetaWarning)
        resources = {names.resource: tracker_resource(home, caller, locks=not spread)}
        if spread:
            from sitemap_pipeline.orchestration import fan_out

            chunks = fan_out.chunks_asset(site, names)
            resources[fan_out.io_key(names)] = dg.IOManagerDefinition.hardcoded_io_manager(fan_out.InStore(home.store))
        else:
            chunks = assets.chunks_asset(site, names)
        graph = [
            *(assets.pages_asset(site, names, source) for source in site.sources),
            chunks,
            assets.validated_asset(site, names),
            assets.published_asset(names, interval_minutes=interval),
            assets.indexnow_asset(names),
        ]
        settings = dg.AssetSpec(
            names.key("sitemap_settings"),
            description="The settings in force. Change them with the save\\_settings job.",
            group_name=names("sitemap"),
        )
        generate = dg.define_asset_job(
            names("generate_sitemap"),
            selection=graph,
            description="Read the sources, build the files, validate the whole set, and publish it.",
            # Not run_tags, which the runs of a backfill would not get.
            tags=generation_tags(names) | {ASSETS: str(sum(len(each.keys) for each in graph))},
            executor_def=executor_for([home]),
        )
        return dg.Definitions(
            assets=[*graph, settings],
            jobs=[generate, *operator_jobs(home)],
            schedules=automation.schedules(home),
            sensors=[automation.watchdog(home)],
            resources=resources,
        )
