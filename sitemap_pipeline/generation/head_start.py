"""Starting Dagster keeps one core busy for a second. A command reads PostgreSQL on another meanwhile."""

import sys
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from os import environ

# Now, because Dagster imports them too, and two threads that import one package at once can see half of it.
import psycopg2.extras  # noqa: F401
import sqlalchemy.dialects.postgresql  # noqa: F401

from sitemap_pipeline.config.loading import BROKER_VARIABLE
from sitemap_pipeline.errors import SitemapError
from sitemap_pipeline.generation.reads import Reads
from sitemap_pipeline.generation.run import Run, check_ready
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.sources import sql


@contextmanager
def head_start(home: SiteStore, sources: Collection[str], cultures: Collection[str]) -> Iterator[Reads]:
    with closing(Reads(home)) as reads:
        with suppress(SitemapError):  # the run reports it
            chosen = check_ready(home, sources, cultures)
            if not environ.get(BROKER_VARIABLE) and not home.lock.holder():
                run = Run(home, "", home.settings.current(), home.publications.pointer())
                # Any other reader runs Python for each row, and would only take turns with the import.
                wanted = [
                    run.read_of(name, chosen) for name in sources or run.sources if sql.is_copied(home.site, name)
                ]
                # Each Polars call must take the GIL back from the import, by default after 5 ms.
                sys.setswitchinterval(0.0002)
                reads.begin(read for read in wanted if read.chosen)
        yield reads
