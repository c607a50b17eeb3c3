"""Build, validate, publish and serve multilingual XML sitemaps with Dagster."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from os import PathLike

    from dagster import Definitions

__all__ = ["build_definitions"]


def build_definitions(site_file: "str | PathLike[str]") -> "Definitions":
    """One site's assets, checks, jobs and schedules, to merge into a code location of your own."""
    # Imported here so that the server and the quick commands never load Dagster.
    from sitemap_pipeline.orchestration.definitions import site_definitions

    return site_definitions(site_file)
