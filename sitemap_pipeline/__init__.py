"""Build, validate, publish and serve multilingual XML sitemaps with Dagster."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Sequence
    from os import PathLike

    from dagster import AutomationCondition, Definitions

    from sitemap_pipeline.orchestration.component import SitemapComponent

__all__ = ["SitemapComponent", "build_definitions"]


def build_definitions(
    site_file: "str | PathLike[str]",
    *,
    automation_condition: "AutomationCondition[Any] | None" = None,
    group_name: str | None = None,
    owners: "Sequence[str] | None" = None,
) -> "Definitions":
    """Return one site's assets, checks, jobs and schedules, to merge into a code location of your own.

    Args:
        site_file: The path of the site's sitemap.yaml.
        automation_condition: When to read a source. Each time that it holds, one whole run follows, and publishes.
        group_name: The group of all the site's assets. The default is `sitemap`.
        owners: The owners of all the site's assets, as email addresses or `team:` names.

    Example:
        sitemap = build_definitions("sitemap.yaml", automation_condition=dg.AutomationCondition.eager())
        defs = dg.Definitions.merge(own_definitions, sitemap)
    """
    # These are imported here so that the server and the quick commands never load Dagster.
    from pathlib import Path

    from sitemap_pipeline.orchestration.asset_options import AssetOptions
    from sitemap_pipeline.orchestration.definitions import site_definitions
    from sitemap_pipeline.publication.site_store import open_site

    options = AssetOptions(automation_condition, group_name, owners, in_project=True)
    return site_definitions(open_site(Path(site_file)), options)


def __getattr__(name: str) -> object:
    """Import the Component when it is first asked for, since that loads Dagster."""
    if name == "SitemapComponent":
        from sitemap_pipeline.orchestration.component import SitemapComponent

        return SitemapComponent
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    """`dg` finds a package's components by listing its names."""
    return __all__
