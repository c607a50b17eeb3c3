"""The code location that workspace.yaml names: every site in SITEMAP_SITE, or the one in the current folder."""

import os
from pathlib import Path

import dagster as dg

from sitemap_pipeline.config.loading import DEFAULT_FILE, SITE_VARIABLE, site_files
from sitemap_pipeline.orchestration.definitions import definitions_of, executor_for
from sitemap_pipeline.publication.site_store import open_sites

_DEMO = Path("demo") / DEFAULT_FILE
_NO_SITE = (
    "No site file was found. Run `make demo` or `sitemap-pipeline init`, or name one in `SITEMAP_SITE`. "
    "Then reload the definitions."
)


@dg.definitions
def definitions() -> dg.Definitions:
    files = site_files()
    if not os.environ.get(SITE_VARIABLE) and not DEFAULT_FILE.exists():
        if not _DEMO.exists():
            return dg.Definitions(assets=[dg.AssetSpec("no_site_file", description=_NO_SITE)])
        files = [_DEMO]
    homes = open_sites(files)
    # The executor here is for Dagster's own asset job, which Materialize uses.
    return dg.Definitions.merge(*map(definitions_of, homes), dg.Definitions(executor=executor_for(homes)))
