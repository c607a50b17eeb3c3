"""PostgreSQL's binary COPY, through ADBC. It gives the same pages as a cursor, with no Python for each row."""

import re
from functools import lru_cache
from typing import Any

import adbc_driver_postgresql
import polars as pl
import sqlalchemy as sa
from adbc_driver_manager import AdbcConnection, AdbcDatabase, AdbcStatement, Error
from psycopg2 import OperationalError
from psycopg2.extensions import make_dsn

from sitemap_pipeline.sources.feed import BATCH_BYTES, Feed
from sitemap_pipeline.sources.frames import column_names

READ_ONLY = ["set transaction read only", "set local datestyle = 'ISO'", "set local cursor_tuple_fraction = 1"]

# By type id: booleans, integers and text, then real, double, inet and timestamptz.
_SELECTED = dict.fromkeys((16, 20, 21, 23, 25, 1043), "{0}") | {
    700: "{0}::text::float8",
    701: "{0}",
    869: "abbrev({0})",
    # Not by the session's zone, which the query's own casts must go on using.
    1184: "({0} at time zone 'UTC')::text || 'Z'",
}
_ARRAY = "to_json({0})::text"
_ANY_OTHER = "{0}::text"


def copy_rows(feed: Feed, connection: sa.Connection, query: str) -> None:
    # Slow to import, but the only Arrow reader that lets go of the GIL while it waits for the server.
    import pyarrow

    names, query = _in_plain_types(connection, query)
    # Its locks would otherwise stay, and could stand between a migration and the connection below.
    connection.close()
    feed.emit(pl.DataFrame(schema=dict.fromkeys(names, pl.String)))
    _, parameters = connection.dialect.create_connect_args(connection.engine.url)
    try:
        database = _database(make_dsn(**{**parameters, "client_encoding": "UTF8"}))
        with AdbcConnection(database) as own, AdbcStatement(own) as statement:
            feed.interrupt = own.cancel
            for text in ("begin", *READ_ONLY):
                statement.set_sql_query(text)
                statement.execute_update()
            statement.set_options(**{"adbc.postgresql.batch_size_hint_bytes": str(BATCH_BYTES)})
            statement.set_sql_query(query)
            with pyarrow.RecordBatchReader.from_stream(statement.execute_query()[0]) as batches:
                for batch in batches:
                    feed.emit(pl.DataFrame(batch).select(pl.nth(at).alias(name) for at, name in enumerate(names)))
    except (Error, OSError, pyarrow.ArrowException) as error:
        raise OperationalError(re.sub(r"(?s)^.*?(?:ERROR|FATAL): +|\s*Query was:.*", "", str(error))) from None


def _in_plain_types(connection: sa.Connection, query: str) -> tuple[list[str], str]:
    """The query's column names, and a query that gives them as booleans, numbers and text only."""
    driver: Any = connection.connection.driver_connection
    with driver.cursor() as cursor:
        cursor.execute(f"{query} limit 0")
        columns = cursor.description
        cursor.execute("select oid from pg_type where typcategory = 'A' and oid = any(%s)", [[c[1] for c in columns]])
        ways = _SELECTED | {oid: _ARRAY for (oid,) in cursor}
    selected = (ways.get(column.type_code, _ANY_OTHER).format(f"c{at}") for at, column in enumerate(columns))
    renamed = ", ".join(f"c{at}" for at in range(len(columns)))
    outer = ", ".join(f"{text} as c{at}" for at, text in enumerate(selected))
    return column_names(column.name for column in columns), f"select {outer} from ({query}) as copied ({renamed})"


@lru_cache(maxsize=8)
def _database(dsn: str) -> AdbcDatabase:
    """It holds no connection, only the server's list of types, which takes a while to load."""
    return adbc_driver_postgresql.connect(dsn)
