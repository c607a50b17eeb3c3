"""Sources that need something of the user's Dagster project: a function's resources, or an asset's value."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import dagster as dg

from sitemap_pipeline.config.site import Site
from sitemap_pipeline.errors import Refused, SitemapError
from sitemap_pipeline.generation.reading import START_OVER
from sitemap_pipeline.sources.feed import Feed, Reader
from sitemap_pipeline.sources.python import function_reader, resource_names


@dataclass(frozen=True)
class ProjectSources:
    """Outside a project this is empty, and such a source's own reader says to run the job from Dagster."""

    site: Site
    resources: Mapping[str, list[str]]
    """The names of the resources that each Python source takes."""
    assets: Mapping[str, str]
    """The asset whose value each asset source reads."""

    @classmethod
    def of(cls, site: Site, *, in_project: bool) -> "ProjectSources":
        resources, assets = {}, {}
        for name, source in site.sources.items():
            if in_project and source.asset:
                assets[name] = source.asset
            if in_project and source.python:
                # A module that cannot be imported must not take the whole project down. The source's step says why.
                with suppress(SitemapError):
                    resources[name] = resource_names(site, name)
        return cls(site, resources, assets)

    @property
    def all_resources(self) -> set[str]:
        return {resource for names in self.resources.values() for resource in names}

    def function_reader(self, context: dg.AssetExecutionContext, source: str) -> Reader | None:
        if source not in self.resources:
            return None
        given = {name: getattr(context.resources, name) for name in self.resources[source]}
        return function_reader(self.site, source, given)

    def readers_for_building(self, context: dg.AssetExecutionContext) -> dict[str, Reader]:
        """Return readers for whatever the publication lacks. Only its pages step is handed an asset's value."""
        readers = {source: self.function_reader(context, source) for source in self.resources}
        readers |= {source: partial(_ask_for_pages, source=source) for source in self.assets}
        return {source: reader for source, reader in readers.items() if reader}


def _ask_for_pages(feed: Feed, source: str) -> None:
    raise Refused(f'The publication lacks the source "{source}", and this run has not read its asset. {START_OVER}')
