"""This is the code location that workspace.yaml names.

It loads every site in SITEMAP_SITE, or else the one in the current folder.
"""

import dagster as dg

from sitemap_pipeline.config.loading import workspace_files
from sitemap_pipeline.orchestration.definitions import executor_for, site_definitions
from sitemap_pipeline.publication.site_store import open_sites

_NO_SITE = (
    "No site file was found. Run `make demo` or `sitemap-pipeline init`, or name one in `SITEMAP_SITE`. "
    "Then reload the definitions."
)


@dg.definitions
def definitions() -> dg.Definitions:
    site_stores = open_sites(workspace_files())
    if not site_stores:
        return dg.Definitions(assets=[dg.AssetSpec("no_site_file", description=_NO_SITE)])
    # The executor here is for Dagster's own asset job, which Materialize uses.
    return dg.Definitions.merge(*map(site_definitions, site_stores), dg.Definitions(executor=executor_for(site_stores)))
