"""The schedules and the sensor. They are on in Dagster, and the saved settings govern them."""

import dagster as dg

from sitemap_pipeline.errors import SitemapError
from sitemap_pipeline.orchestration.history import RANGE, SCOPE
from sitemap_pipeline.orchestration.names import Names
from sitemap_pipeline.orchestration.upkeep import Upkeep
from sitemap_pipeline.publication.site_store import SiteStore


def range_tags(first: str, last: str) -> dict[str, str]:
    return dict(zip(RANGE, (first, last), strict=True))


def schedules(home: SiteStore) -> list[dg.ScheduleDefinition]:
    names = Names.of(home.site)

    @dg.schedule(
        name=names("generate_when_due"),
        job_name=names("generate_sitemap"),
        cron_schedule="* * * * *",
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description="Looks each minute, and generates when schedule_enabled is saved and interval_minutes have passed.",
    )
    def generate_when_due(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        upkeep = Upkeep(home, context.instance)
        try:
            decision = upkeep.decision()
            if not decision.due:
                return dg.SkipReason(decision.reason)
            cultures = upkeep.sync_partitions()
        except SitemapError as error:
            return dg.SkipReason(str(error))
        return dg.RunRequest(tags={SCOPE: "all", **(range_tags(cultures[0], cultures[-1]) if cultures else {})})

    hourly = dg.ScheduleDefinition(
        name=names("hourly_housekeeping"),
        job_name=names("housekeeping"),
        cron_schedule="17 * * * *",
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description="Deletes old runs, and stored objects that nothing needs.",
    )
    return [generate_when_due, hourly]


def watchdog(home: SiteStore) -> dg.SensorDefinition:
    @dg.sensor(
        name=Names.of(home.site)("sitemap_watchdog"),
        minimum_interval_seconds=10,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Fails runs whose process died, and follows settings that were saved outside Dagster.",
    )
    def watch(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        upkeep = Upkeep(home, context.instance)
        try:
            dead = upkeep.fail_dead_runs()
            upkeep.sync_partitions()
            upkeep.show_settings()
        except SitemapError as error:
            return dg.SkipReason(str(error))
        return dg.SkipReason(f"Failed the dead run {', '.join(dead)}." if dead else "All is in step.")

    return watch
