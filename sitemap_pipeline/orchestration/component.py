"""SitemapComponent puts a site into a `dg` project, and SitemapScaffolder writes its first files."""

from dataclasses import dataclass
from typing import Annotated, Any

import dagster as dg

from sitemap_pipeline.config.loading import DEFAULT_FILE
from sitemap_pipeline.orchestration.asset_options import AssetOptions
from sitemap_pipeline.orchestration.dagster_home import OWN_FOLDER
from sitemap_pipeline.orchestration.definitions import site_definitions
from sitemap_pipeline.publication.site_store import open_site
from sitemap_pipeline.starter.files import write_starter


class SitemapScaffolder(dg.Scaffolder[Any]):
    """Writes defs.yaml, and beside it a commented site file that publishes two pages as it is."""

    def scaffold(self, request: dg.ScaffoldRequest[Any]) -> None:
        folder = request.target_path.parent if request.append else request.target_path
        write_starter(folder, demo=False)
        # The default store lies in this folder, among the project's source files.
        with (folder / ".gitignore").open("a") as ignored:
            if ignored.tell() > 0:
                ignored.write("\n")  # The file may not end with a newline.
            ignored.write(f"{OWN_FOLDER}/\n")
        dg.scaffold_component(request, {"site_file": DEFAULT_FILE.name})


@dg.scaffold_with(SitemapScaffolder)
@dataclass
class SitemapComponent(dg.Component, dg.Resolvable):
    """Builds, validates and publishes the XML sitemaps of one site.

    Example:
        type: sitemap_pipeline.SitemapComponent
        attributes:
          site_file: sitemap.yaml
          automation_condition: "{{ dg.AutomationCondition.eager() }}"
    """

    site_file: Annotated[
        str, dg.Resolver.default(description="The site file. A relative path starts at the folder of defs.yaml.")
    ] = DEFAULT_FILE.name
    automation_condition: Annotated[
        dg.AutomationCondition | None,  # type: ignore[type-arg]
        dg.Resolver.default(
            model_field_type=str | None,
            description="When to read a source. Each time that it holds, one whole run follows, and publishes.",
        ),
    ] = None
    group_name: Annotated[str | None, dg.Resolver.default(description="The group of all the site's assets.")] = None
    owners: Annotated[list[str] | None, dg.Resolver.default(description="The owners of all the site's assets.")] = None

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        options = AssetOptions(self.automation_condition, self.group_name, self.owners, in_project=True)
        return site_definitions(open_site(context.path / self.site_file), options)
