"""A shop together with a Dagster instance, and the ways in which a run is started, all in this process."""

import dagster as dg

from sitemap_pipeline.orchestration import launching
from sitemap_pipeline.orchestration.definitions import site_definitions
from sitemap_pipeline.orchestration.history import RunStatus
from sitemap_pipeline.orchestration.housekeeping import keep_house
from sitemap_pipeline.orchestration.site_instance import RANGE_END_TAG, RANGE_START_TAG, SiteInstance

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def range_tags(first, last):
    return {RANGE_START_TAG: first, RANGE_END_TAG: last}


class ShopInDagster:
    def __init__(self, shop, instance):
        self.shop, self.instance = shop, instance

    @property
    def site(self):
        """The site as its file is now."""
        return SiteInstance(self.shop.site_store, self.instance)

    @property
    def definitions(self):
        return site_definitions(self.shop.site_store)

    def generate(self, **request):
        return launching.generate(self.site, launching.GenerationRequest(**request))

    def run_job(self, name, **config):
        return launching.run_job(self.site, name, config)

    def materialize(self, *assets, job=None, run_config=None, **options):
        """Runs the job as the UI would. Returns the run's row of the history, and leaves Dagster's in `result`."""
        self.site.sync_partitions()
        self.result = (job or self.definitions.resolve_job_def("generate_sitemap")).execute_in_process(
            QUIET | (run_config or {}),
            self.instance,
            asset_selection=[dg.AssetKey.from_user_string(asset) for asset in assets] or None,
            raise_on_error=False,
            **options,
        )
        return self.site.history.row(self.result.run_id)

    def unfinished_run(self, status=RunStatus.STARTED, job=None, **tags):
        job = job or self.definitions.resolve_job_def("generate_sitemap")
        return self.instance.create_run_for_job(job, status=status, tags=job.tags | tags).run_id

    def keep_house(self):
        return keep_house(self.site)

    def tick(self):
        schedule = self.definitions.resolve_schedule_def("generate_when_due")
        return schedule(dg.build_schedule_context(self.instance))

    def watch(self):
        sensor = self.definitions.resolve_sensor_def("sitemap_watchdog")
        return sensor(dg.build_sensor_context(self.instance)).skip_message

    def events(self, asset, culture=None, limit=1000):
        """An asset's materializations and observations, newest first."""
        wanted = dg.AssetRecordsFilter(dg.AssetKey.from_user_string(asset), asset_partitions=culture and [culture])
        records = [
            *self.instance.fetch_materializations(wanted, limit=limit).records,
            *self.instance.fetch_observations(wanted, limit=limit).records,
        ]
        return sorted(records, key=lambda record: -record.storage_id)

    def history_table(self):
        """The rows of the Markdown table that the history asset shows."""
        header, _, *lines = self.shown("sitemap_history")["History"].splitlines()
        columns = header[2:-2].split(" | ")
        return [dict(zip(columns, line[2:-2].replace("\\", "").split(" | "), strict=True)) for line in lines]

    def shown(self, asset, culture=None):
        """The metadata of an asset's newest event, with tables as lists of dicts."""
        newest = self.events(asset, culture, limit=1)[0]
        metadata = (newest.asset_materialization or newest.asset_observation).metadata
        return {
            label: [record.data for record in each.records] if isinstance(each, dg.TableMetadataValue) else each.value
            for label, each in metadata.items()
        }
