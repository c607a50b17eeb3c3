"""These two assets follow a publication. One copies it to `publish_to`, and the other tells IndexNow of it."""

import dagster as dg

from sitemap_pipeline.errors import SitemapError
from sitemap_pipeline.generation import indexnow
from sitemap_pipeline.mirror.updating import update_mirror
from sitemap_pipeline.orchestration.asset_options import SINGLE_RUN, AssetOptions
from sitemap_pipeline.orchestration.generation_run import generation_of
from sitemap_pipeline.orchestration.materializations import record_cultures
from sitemap_pipeline.orchestration.metadata import describe_indexnow, describe_mirror, mirror_failure
from sitemap_pipeline.orchestration.names import DagsterNames


def mirrored_asset(names: DagsterNames, options: AssetOptions) -> dg.AssetsDefinition:
    description = "Keeps the files in publish\\_to as the public app would answer."

    @dg.multi_asset(
        name=names.mirrored.to_python_identifier(),
        specs=[options.step_spec(names, names.mirrored, description, deps=[names.published], kinds={"xml"})],
        backfill_policy=SINGLE_RUN,
        required_resource_keys={names.generation_resource},
    )
    def mirrored(context: dg.AssetExecutionContext) -> dg.MaterializeResult[None]:
        generation = generation_of(context, names)
        with generation.step(context, "mirroring", gives=names.mirrored):
            try:
                result = update_mirror(generation.site_store)
            except SitemapError as error:
                raise SitemapError(mirror_failure(error)) from None
            record_cultures(context, generation, names.mirrored, describe_mirror(result))
        return dg.MaterializeResult()

    return mirrored


def indexnow_asset(names: DagsterNames, options: AssetOptions) -> dg.AssetsDefinition:
    description = "Tells IndexNow which URLs changed, if a key is saved. It never fails a publication."
    served = names.mirrored if names.site.publish_to else names.published

    @dg.multi_asset(
        name=names.indexnow.to_python_identifier(),
        specs=[options.step_spec(names, names.indexnow, description, deps=[served], kinds=set())],
        backfill_policy=SINGLE_RUN,
        required_resource_keys={names.generation_resource},
    )
    def indexnow_submission(context: dg.AssetExecutionContext) -> dg.MaterializeResult[None]:
        generation = generation_of(context, names)
        with generation.step(context, None, gives=names.indexnow):
            outcome = indexnow.announce(generation.site_store)
            if outcome and outcome.problem:
                generation.reporter.warn(outcome.problem)
            record_cultures(context, generation, names.indexnow, describe_indexnow(outcome))
        return dg.MaterializeResult()

    return indexnow_submission
