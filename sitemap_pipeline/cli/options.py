"""This module has the options that several commands share, and the functions that open the sites named by --site."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sitemap_pipeline.errors import ConfigError

if TYPE_CHECKING:
    from sitemap_pipeline.orchestration.site_instance import SiteInstance
    from sitemap_pipeline.publication.site_store import SiteStore

_DEFAULT_HELP = "Defaults to SITEMAP_SITE, then to sitemap.yaml in the current folder."

SiteFile = Annotated[list[Path] | None, typer.Option("--site", metavar="FILE", help=f"The site file. {_DEFAULT_HELP}")]
SiteFiles = Annotated[
    list[Path] | None, typer.Option("--site", metavar="FILE", help=f"Repeat it for several. {_DEFAULT_HELP}")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value, and nothing else, on standard output.")]
AllowDrop = Annotated[bool, typer.Option("--allow-drop", help="Accept a large loss of URLs, for this run only.")]


def site_stores_of(given: list[Path] | None) -> list["SiteStore"]:
    """Open the sites that --site names. Without it, open those in SITEMAP_SITE, or the one in the current folder."""
    from sitemap_pipeline.config.loading import name_sites, site_files
    from sitemap_pipeline.publication.site_store import open_sites

    site_stores = open_sites(site_files(given or ()))
    name_sites([site_store.site for site_store in site_stores])
    return site_stores


def site_store_of(given: list[Path] | None) -> "SiteStore":
    """Open the site of a command that works on only one. Raise ConfigError if several are named."""
    site_stores = site_stores_of(given)
    if len(site_stores) > 1:
        raise ConfigError("This command works on one site. Name it with a single --site.")
    return site_stores[0]


def site_instance_of(given: list[Path] | None) -> "SiteInstance":
    """Open the one site together with its Dagster instance. Dagster is imported last, since that takes a second."""
    site_store = site_store_of(given)
    from sitemap_pipeline.orchestration.dagster_home import open_instance
    from sitemap_pipeline.orchestration.site_instance import SiteInstance

    return SiteInstance(site_store, open_instance(site_store.site))
