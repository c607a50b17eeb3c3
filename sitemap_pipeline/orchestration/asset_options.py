"""What all the assets of a site have in common, and how each of them reports a materialization."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dagster as dg

from sitemap_pipeline.orchestration.generation_run import GenerationRun
from sitemap_pipeline.orchestration.metadata import Metadata
from sitemap_pipeline.orchestration.names import DagsterNames
from sitemap_pipeline.orchestration.reference_io import Reference, reference_metadata

SINGLE_RUN = dg.BackfillPolicy.single_run()


@dataclass(frozen=True)
class AssetOptions:
    """The choices that a project makes for a site's assets."""

    automation_condition: dg.AutomationCondition[Any] | None = None
    group_name: str | None = None
    owners: Sequence[str] | None = None
    in_project: bool = False
    """Whether the definitions go into a user's project, which can give a source its resources or its asset."""

    def plain_spec(self, names: DagsterNames, asset_key: dg.AssetKey, description: str) -> dg.AssetSpec:
        group_name = self.group_name or names.prefixed("sitemap")
        return dg.AssetSpec(asset_key, description=description, group_name=group_name, owners=self.owners)

    def step_spec(
        self,
        names: DagsterNames,
        asset_key: dg.AssetKey,
        description: str,
        *,
        deps: Sequence[dg.AssetKey],
        kinds: set[str],
    ) -> dg.AssetSpec:
        """Describe an asset of the chain.

        All of them have the cultures as partitions, and a single run as their backfill policy. Only so does Dagster
        make one whole run of a backfill, from whichever page it is started.
        """
        # The project's condition is for the pages assets. Whenever one of those is requested, all that follows is too.
        follows = dg.AutomationCondition.any_deps_match(dg.AutomationCondition.will_be_requested())
        return self.plain_spec(names, asset_key, description).replace_attributes(
            deps=deps,
            kinds=kinds,
            partitions_def=dg.DynamicPartitionsDefinition(name=names.partitions),
            automation_condition=follows if self.automation_condition else None,
        )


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
