"""Reads a SQL source's rows from any database that SQLAlchemy has a driver for. `databases/` has the dialects."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import sqlalchemy as sa

from sitemap_pipeline.config.site import Site
from sitemap_pipeline.errors import ConfigError, SitemapError, SourceError
from sitemap_pipeline.sources.databases.addresses import database_url, hide_secrets, public_address
from sitemap_pipeline.sources.databases.base import Database
from sitemap_pipeline.sources.databases.duckdb import DuckDB
from sitemap_pipeline.sources.databases.mariadb import MariaDB
from sitemap_pipeline.sources.databases.postgres import Postgres
from sitemap_pipeline.sources.databases.sqlite import SQLite
from sitemap_pipeline.sources.databases.statements import Syntax, one_statement
from sitemap_pipeline.sources.feed import Feed, Stopped

_DIALECTS: dict[str, type[Database]] = {
    **dict.fromkeys(("postgresql", "redshift", "cockroachdb"), Postgres),
    **dict.fromkeys(("mariadb", "mysql"), MariaDB),
    "sqlite": SQLite,
    "duckdb": DuckDB,
}


def database_address(site: Site, name: str) -> str:
    """Give the database's URL with its user and options, but no secret. A file's path stays as it was written."""
    return public_address(database_url(site, name))


def usual_syntax(site: Site, name: str) -> Syntax:
    """Give the syntax that this database has unless its settings change it. This does not connect."""
    return _dialect(database_url(site, name)).syntax


def read_query(feed: Feed, site: Site, database: str, query: str, *, batch_size: int) -> None:
    """Emit all of the query's rows. `database` is a name from the site file."""
    with connect(site, database) as opened:
        feed.on_stop(opened.interrupt)
        with closing(opened.read_all(one_statement(query, opened.syntax), batch_size=batch_size)) as frames:
            for frame in frames:
                feed.emit(frame)


@contextmanager
def connect(site: Site, name: str) -> Iterator[Database]:
    """Open a connection that cannot write. Any error in the `with` names the database, and hides its secrets."""
    url = database_url(site, name)
    database = None
    failed = f'database "{name}" could not be reached'
    try:
        database = _dialect(url)(url, site.file.parent)
        database.open()
        failed = f'its query failed on database "{name}"'
        yield database
    except (SitemapError, Stopped):
        raise
    except (ImportError, sa.exc.NoSuchModuleError) as error:
        raise ConfigError(
            f'{site.where("databases", name)}: database "{name}" has no driver here: {_cause(error, url)}. '
            "Install it; for MariaDB and MySQL that is the mariadb extra, and for DuckDB the duckdb extra."
        ) from None
    except Exception as error:  # a driver meets a bad option or value with any of Python's own errors
        raise SourceError(f"{failed}: {_cause(error, url)}.") from None
    finally:
        if database and database.connection:
            with suppress(Exception):  # the connection may be gone already
                database.close()


def _dialect(url: sa.URL) -> type[Database]:
    return _DIALECTS.get(url.get_backend_name(), Database)


def _cause(error: Exception, url: sa.URL) -> str:
    """Give the driver's message on one line, without its picture of the query."""
    message = hide_secrets(str(error), url).split("\nLINE ")[0]
    if isinstance(error, UnicodeError):
        # Its message quotes a character, which may be the password's.
        message = "a character in its URL or in its rows does not fit the connection's encoding"
    elif isinstance(error, TypeError) and (option := message.partition("unexpected keyword argument ")[2]):
        message = f"its driver does not know the option {option}"
    return " ".join(message.split()).rstrip(".") or type(error).__name__
