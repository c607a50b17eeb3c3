"""This module makes a site's two schedules and its watchdog sensor.

All three are switched on in Dagster from the start. The saved settings decide whether a generation is started.
"""

import dagster as dg

from sitemap_pipeline.errors import SitemapError
from sitemap_pipeline.orchestration.history import TRIGGER_TAG
from sitemap_pipeline.orchestration.lasting_store import note_store_folder
from sitemap_pipeline.orchestration.names import GENERATE_JOB, SCHEDULE, DagsterNames
from sitemap_pipeline.orchestration.overviews import update_overviews
from sitemap_pipeline.orchestration.site_instance import SiteInstance
from sitemap_pipeline.publication.site_store import SiteStore


def generation_schedule(site_store: SiteStore) -> dg.ScheduleDefinition:
    """Make the schedule that asks every minute whether a generation is due, and requests a run if one is."""
    names = DagsterNames(site_store.site)

    @dg.schedule(
        name=names.prefixed(SCHEDULE),
        job_name=names.prefixed(GENERATE_JOB),
        cron_schedule="* * * * *",
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description=(
            "Only the clock: it generates nothing unless the setting schedule_enabled is true as well. "
            "Each tick, and Next run on published_sitemap, says whether runs are on and when the next is due."
        ),
    )
    def generate_when_due(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        site_instance = SiteInstance(site_store, context.instance)
        try:
            decision = site_instance.decision(active=site_instance.active_run())
        except SitemapError as error:
            return dg.SkipReason(str(error))
        if not decision.due:
            return dg.SkipReason(decision.reason)
        return dg.RunRequest(
            run_config={"resources": {names.generation_resource: {"config": {"changes_only": True}}}},
            asset_selection=names.chain(decision.sources) if decision.sources else None,
            tags={TRIGGER_TAG: "refresh" if decision.sources else "scheduled"},
        )

    return generate_when_due


def housekeeping_schedule(names: DagsterNames) -> dg.ScheduleDefinition:
    return dg.ScheduleDefinition(
        name=names.prefixed("hourly_housekeeping"),
        job_name=names.prefixed("housekeeping"),
        cron_schedule="17 * * * *",
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description="Deletes the site's old runs, and stored objects that nothing needs.",
    )


def watchdog(site_store: SiteStore) -> dg.SensorDefinition:
    """Make the sensor that calls `catch_up` every few seconds. It never requests a run."""

    @dg.sensor(
        name=DagsterNames(site_store.site).prefixed("sitemap_watchdog"),
        minimum_interval_seconds=10,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Fails the site's runs whose process died, and shows what was changed outside Dagster.",
    )
    def sitemap_watchdog(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        try:
            catch_up(SiteInstance(site_store, context.instance))
        except SitemapError as error:
            return dg.SkipReason(str(error))
        return dg.SkipReason("All is in step.")

    return sitemap_watchdog


def catch_up(site_instance: SiteInstance) -> None:
    """Bring Dagster into step with the store: fail dead runs, and update the partitions and the overview assets."""
    site_instance.site_store.publications.demand_ownership()
    site_instance.fail_dead_runs()
    site_instance.sync_partitions()
    update_overviews(site_instance)
    note_store_folder(site_instance)
