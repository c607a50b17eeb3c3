"""Makes readers for sources that need something of the user's Dagster project: resources, or an asset's value.

A site is "in a project" when the user has added its assets to their own Dagster definitions, as with
`SitemapComponent`. Only then are the user's resources and assets at hand.
"""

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
    """This records what each of a site's sources needs from the project, by the source's name.

    Outside a project both mappings are empty. A source that needs a resource or an asset then fails with a message
    that says to run the job from Dagster.
    """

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
        """Return a reader that calls the source with this step's resources, or None if it is not in `resources`."""
        if source not in self.resources:
            return None
        given = {name: getattr(context.resources, name) for name in self.resources[source]}
        return function_reader(self.site, source, given)

    def readers_for_building(self, context: dg.AssetExecutionContext) -> dict[str, Reader]:
        """Return the readers, by source, for the step that builds the sitemap files.

        That step reads a source itself if neither this run nor the current publication has its pages. It can call a
        Python source. But Dagster hands an asset's value only to the step `pages/<source>`, so the reader of an asset
        source raises Refused.
        """
        readers = {source: self.function_reader(context, source) for source in self.resources}
        readers |= {source: partial(_ask_for_pages, source=source) for source in self.assets}
        return {source: reader for source, reader in readers.items() if reader}


def _ask_for_pages(feed: Feed, source: str) -> None:
    raise Refused(f'The publication lacks the source "{source}", and this run has not read its asset. {START_OVER}')
