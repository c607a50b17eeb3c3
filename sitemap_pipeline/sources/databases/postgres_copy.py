"""Reads a query's rows from PostgreSQL with a binary COPY, through the ADBC driver."""

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import lru_cache
from typing import Any, Self

import adbc_driver_postgresql
import polars as pl

# Its Arrow reader is the only one that lets go of the GIL while it waits for the server.
import pyarrow
from adbc_driver_manager import AdbcConnection, AdbcDatabase, AdbcStatement, Error
from psycopg2 import OperationalError
from psycopg2.extensions import make_dsn

from sitemap_pipeline.sources.feed import BATCH_BYTES

_FAILURES = (Error, OSError, pyarrow.ArrowException)
_AROUND_SERVERS_MESSAGE = re.compile(r"^.*?(?:ERROR|FATAL): +|\s*Query was:.*", re.DOTALL)


class CopyReader:
    """This is a read-only connection on which a trial COPY has worked. `open_copy_reader` makes one, for a `with`."""

    def __init__(self, dsn: str) -> None:
        with ExitStack() as opened:
            self._connection = opened.enter_context(AdbcConnection(_database(dsn)))
            self._statement = opened.enter_context(AdbcStatement(self._connection))
            self._statement.set_options(**{"adbc.postgresql.batch_size_hint_bytes": str(BATCH_BYTES)})
            self._statement.set_sql_query("begin read only")
            self._statement.execute_update()
            list(self._batches("select 1"))
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def cancel(self) -> None:
        self._connection.cancel()

    def frames(self, query: str, schema: pl.Schema) -> Iterator[pl.DataFrame]:
        """Give the query's rows with the schema's names and types. A failure is raised as psycopg2 would raise it."""
        try:
            for batch in self._batches(query):
                yield pl.DataFrame(batch.rename_columns(schema.names())).cast(schema)
        except _FAILURES as error:
            raise OperationalError(_AROUND_SERVERS_MESSAGE.sub("", str(error))) from None

    def _batches(self, query: str) -> Iterator[Any]:
        self._statement.set_sql_query(query)
        with pyarrow.RecordBatchReader.from_stream(self._statement.execute_query()[0]) as batches:
            yield from batches


def open_copy_reader(libpq_options: Mapping[str, Any]) -> CopyReader | None:
    """Connect, or give None if the server has no binary COPY or the role may not read the catalogue, as ADBC must."""
    try:
        return CopyReader(make_dsn(**libpq_options))
    except _FAILURES:
        return None


@lru_cache(maxsize=8)
def _database(dsn: str) -> AdbcDatabase:
    """Give ADBC's handle on a database. It holds no connection, only the list of types, which is slow to load."""
    return adbc_driver_postgresql.connect(dsn)
