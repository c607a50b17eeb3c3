"""AssetOptions holds what all the assets of a site have in common, and makes their specs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import dagster as dg

from sitemap_pipeline.orchestration.names import DagsterNames

SINGLE_RUN = dg.BackfillPolicy.single_run()


@dataclass(frozen=True)
class AssetOptions:
    """These are the choices that a project makes for a site's assets. Every asset's spec is made from them."""

    automation_condition: dg.AutomationCondition[Any] | None = None
    group_name: str | None = None
    owners: Sequence[str] | None = None
    in_project: bool = False
    """Whether the definitions go into a user's project, which can give a source its resources or its asset."""

    def plain_spec(self, names: DagsterNames, asset_key: dg.AssetKey, description: str) -> dg.AssetSpec:
        """Describe an asset that has the site's group and owners, and nothing more."""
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
        """Describe an asset that is a step of a generation, such as a source's pages or the published sitemap.

        All such assets have the cultures as partitions, and a single run as their backfill policy. Dagster needs both
        to make one whole run of a backfill, from whichever page it is started.
        """
        # The project's condition is for the pages assets. Whenever one of those is requested, all that follows is too.
        follows = dg.AutomationCondition.any_deps_match(dg.AutomationCondition.will_be_requested())
        return self.plain_spec(names, asset_key, description).replace_attributes(
            deps=deps,
            kinds=kinds,
            partitions_def=dg.DynamicPartitionsDefinition(name=names.partitions),
            automation_condition=follows if self.automation_condition else None,
        )
