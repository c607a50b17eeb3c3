"""A step reports one materialization for each culture, since the cultures are its asset's partitions."""

from collections.abc import Mapping

import dagster as dg

from sitemap_pipeline.orchestration.generation_run import GenerationRun
from sitemap_pipeline.orchestration.metadata import Metadata
from sitemap_pipeline.orchestration.reference_io import Reference, reference_metadata


def record_cultures(
    context: dg.AssetExecutionContext,
    generation: GenerationRun,
    asset_key: dg.AssetKey,
    metadata: Metadata,
    *,
    reference: Reference | None = None,
    by_culture: Mapping[str, Metadata] | None = None,
) -> None:
    """Give each culture's materialization its metadata. Call this before the step yields the asset's output.

    Dagster makes the materializations of the run's range from that output. Those beyond the range are made here.
    """
    by_culture = by_culture or {}
    context.add_asset_metadata(metadata, asset_key)
    for culture in generation.scope.in_range:
        if culture in by_culture:
            context.add_asset_metadata(by_culture[culture], asset_key, culture)
    for culture in generation.scope.beyond_range:
        context.log_event(materialization(asset_key, culture, by_culture.get(culture, {}) | metadata, reference))


def materialization(
    asset_key: dg.AssetKey, culture: str, metadata: Metadata, reference: Reference | None = None
) -> dg.AssetMaterialization:
    """Make the event that Dagster would make of an output, for a culture that the run's range does not hold."""
    tags = {"dagster/data_version": reference.digest} if reference else None
    shown = {**metadata, **reference_metadata(reference)}
    return dg.AssetMaterialization(asset_key, metadata=shown, partition=culture, tags=tags)
