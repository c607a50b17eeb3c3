"""Rows from any database that SQLAlchemy reads: read-only, streamed, in one query."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import sqlalchemy as sa

from sitemap_pipeline.config.site import Site
from sitemap_pipeline.errors import ConfigError, SourceError
from sitemap_pipeline.sources import postgres
from sitemap_pipeline.sources.feed import BATCH_BYTES, BATCH_ROWS, Feed
from sitemap_pipeline.sources.frames import column_names, from_columns

CONNECT_SECONDS = 15

_COPYING = "postgresql+psycopg2"
_DRIVERS = {
    "postgres": _COPYING,
    "postgresql": _COPYING,
    "mysql": "mysql+pymysql",
    "mariadb": "mariadb+pymysql",
}
_SECRET_OPTION = re.compile(r"(password|passwd|pwd|token|secret)\w*=", re.IGNORECASE)
_FILLER = r"(?:\s|--[^\n]*+|/\*.*?\*/)*+"
_READS = re.compile(rf"{_FILLER}(?:\(|(?:select|with|values|table)\b)", re.IGNORECASE | re.DOTALL)
_TOKENS = re.compile(rf"--[^\n]*|/\*.*?\*/|'[^']*'|\"[^\"]*\"|(;(?:{_FILLER};)*+{_FILLER}\Z)", re.DOTALL)


def database_address(site: Site, name: str) -> str:
    """The database's address with its user and options, but no secret. A file's path is as the site file wrote it."""
    url = _parsed_url(site, name)
    options = {option: value for option, value in url.query.items() if not _SECRET_OPTION.search(f"{option}={value}")}
    return sa.URL.create(
        url.drivername, url.username, None, url.host, url.port, url.database, options
    ).render_as_string()


def _parsed_url(site: Site, name: str) -> sa.URL:
    where = site.where("databases", name)
    try:
        url = sa.make_url(site.database_url(name).strip())
        if "@" in f"{url.host}{url.database if url.host else ''}":
            raise ValueError("part of the password was read as the host")
    except (sa.exc.ArgumentError, ValueError):
        raise ConfigError(
            f'{where}: database "{name}" is not a URL such as postgresql://user@host/name or sqlite:///site.db. '
            "Percent-encode any @, / or : in the password."
        ) from None
    return url.set(drivername=_DRIVERS.get(url.drivername, url.drivername))


def database_url(site: Site, name: str) -> sa.URL:
    url = _parsed_url(site, name)
    if url.get_backend_name() == "sqlite":
        path = site.resolve((url.database or "").removeprefix("file:"))
        if not path.is_file():
            raise SourceError(f'database "{name}" is the SQLite file {path}, which does not exist.')
        return url.set(database=f"file:{quote(str(path))}").update_query_dict({"mode": "ro", "uri": "true"})
    if url.get_driver_name() in ("psycopg2", "psycopg", "pymysql") and "connect_timeout" not in url.query:
        return url.update_query_dict({"connect_timeout": str(CONNECT_SECONDS)})
    return url


def is_copied(site: Site, source: str) -> bool:
    return site.sources[source].is_sql and database_url(site, site.database_of(source)).drivername == _COPYING


@contextmanager
def connect(site: Site, name: str) -> Iterator[sa.Connection]:
    """A connection that cannot write, and whose errors name the database and hide its password."""
    try:
        url = database_url(site, name)
        engine = sa.create_engine(url, poolclass=sa.NullPool)
    except (ImportError, sa.exc.ArgumentError) as error:
        raise ConfigError(
            f'{site.where("databases", name)}: database "{name}" has no driver here: {error}. '
            "Install it; for MariaDB and MySQL that is the mariadb extra."
        ) from None
    failed = f'database "{name}" could not be reached'
    try:
        with engine.connect() as connection:
            failed = f'its query failed on database "{name}"'
            for statement in _preamble(engine.dialect.name):
                connection.exec_driver_sql(statement)
            yield connection
    except (sa.exc.SQLAlchemyError, engine.dialect.loaded_dbapi.Error) as error:
        cause = " ".join(str(getattr(error, "orig", None) or error).split("\nLINE ")[0].split())
        if url.password:
            cause = re.sub(rf"(?<!\w){re.escape(url.password)}(?!\w)", "***", cause)
        raise SourceError(f"{failed}: {cause.rstrip('.')}.") from None


def _preamble(dialect: str) -> list[str]:
    if dialect == "postgresql":
        return postgres.READ_ONLY
    if dialect in ("mysql", "mariadb"):
        # TIMESTAMP columns arrive without a zone, so ask for them in the default one.
        return ["set session transaction read only", "set time_zone = '+00:00'", "set net_write_timeout = 3600"]
    return ["pragma query_only = on"] if dialect == "sqlite" else []


def read_query(feed: Feed, site: Site, database: str, query: str, *, batch_size: int, copy: bool = True) -> None:
    if not _READS.match(query):
        raise SourceError("its query must only read: start it with SELECT or WITH. Sources run read-only.")
    query = _TOKENS.sub(lambda token: "" if token[1] else token[0], query)
    with connect(site, database) as connection:
        _allow_interrupt(feed, site, database, connection)
        if connection.dialect.name == "postgresql":
            # As a subquery, the text cannot hold a second statement that ends the read-only transaction.
            query = f"select * from (\n{query}\n) as pages"
            if copy and connection.engine.url.drivername == _COPYING:
                return postgres.copy_rows(feed, connection, query)
        result = connection.execution_options(yield_per=batch_size, no_parameters=True).exec_driver_sql(query)
        names = column_names(result.keys())
        rows: list[Any] = []
        wanted = batch_size
        for fetched in result.partitions(batch_size):
            rows += fetched
            if len(rows) >= wanted:
                batch = from_columns(names, zip(*rows, strict=True))
                wanted = min(BATCH_ROWS // 2, BATCH_BYTES * len(rows) // (int(batch.estimated_size()) + 1))
                rows = []
                feed.emit(batch)
        feed.emit(from_columns(names, zip(*rows, strict=True) if rows else [[]] * len(names)))
    return None


def _allow_interrupt(feed: Feed, site: Site, database: str, connection: sa.Connection) -> None:
    driver: Any = connection.connection.driver_connection
    if connection.dialect.name in ("mysql", "mariadb"):
        thread = int(connection.exec_driver_sql("select connection_id()").scalar_one())

        def kill() -> None:
            with connect(site, database) as other:
                other.exec_driver_sql(f"kill query {thread}")

        feed.interrupt = kill
    else:
        feed.interrupt = getattr(driver, "interrupt", None) or getattr(driver, "cancel", feed.interrupt)
