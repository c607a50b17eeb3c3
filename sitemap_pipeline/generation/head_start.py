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
from sitemap_pipeline.generation.reads import Read, Reads
from sitemap_pipeline.generation.run import Run, check_ready
from sitemap_pipeline.publication.site_store import SiteStore
from sitemap_pipeline.sources import sql


@contextmanager
def head_start(home: SiteStore, sources: Collection[str], cultures: Collection[str]) -> Iterator[Reads]:
    with closing(Reads(home)) as reads:
        with suppress(SitemapError):  # the run reports it
            if wanted := _worth_beginning(home, sources, cultures):
                # Each Polars call must take the GIL back from the import, by default after 5 ms.
                sys.setswitchinterval(0.0002)
                reads.begin(wanted)
        yield reads


def _worth_beginning(home: SiteStore, sources: Collection[str], cultures: Collection[str]) -> list[Read]:
    """In the order of Dagster's steps. Other readers run Python for each row, and would only slow the import."""
    copied = [name for name in sorted(home.site.sources) if sql.is_copied(home.site, name)]
    if not copied or environ.get(BROKER_VARIABLE) or home.lock.holder():
        return []
    chosen = check_ready(home, sources, cultures)
    run = Run(home, "", home.settings.current(), home.publications.pointer())
    reads = [run.read_of(name, chosen) for name in copied if not sources or name in sources]
    return [read for read in reads if read.chosen]
