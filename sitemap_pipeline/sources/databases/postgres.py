"""Reads PostgreSQL, by a binary COPY for a full read and by a cursor for any other.

Both readers wrap the user's query in one that turns every column into one of a few plain types, and so they agree:

    select c0 as c0, c1::text as c1 from (select id, uuid from products) pages (c0, c1)
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl
import sqlalchemy as sa

from sitemap_pipeline.sources.databases.base import (
    CONNECT_SECONDS,
    ColumnKind,
    Database,
    Frames,
    Rows,
    in_frames,
    within_years,
)
from sitemap_pipeline.sources.databases.statements import DOLLAR_QUOTED, Syntax, quoted
from sitemap_pipeline.sources.frames import column_names


@dataclass(frozen=True)
class _ColumnType:
    """This says how the columns of one type are read. In its SQL, `{0}` is the column."""

    selected: str
    """The SQL that turns the column into a plain type."""
    dtype: pl.DataType = pl.String()  # noqa: RUF009
    kind: ColumnKind = ColumnKind.OTHER
    for_cursor: str = "{0}"
    """The SQL that a cursor puts around `selected`. Its values travel as text, which must not follow the DateStyle."""


def _json_as_text(type_name: str) -> str:
    """Write SQL that gives a JSON string without its quotes, JSON's null as NULL, and any other JSON as its text."""
    return "case when " + type_name + "_typeof({0}) in ('string', 'null') then {0} #>> '{{}}' else {0}::text end"


# A read of changes takes several statements, which must all see the same rows.
_READ_ONLY = "set transaction isolation level repeatable read, read only"
_MOST_LISTED_KEYS = 50_000

# The ids of built-in types never change, so no catalogue is read.
_COLUMN_TYPES = {
    16: _ColumnType("{0}", pl.Boolean()),  # boolean
    17: _ColumnType("encode({0}, 'hex')"),  # bytea
    **dict.fromkeys((20, 21, 23), _ColumnType("{0}", pl.Int64(), ColumnKind.NUMBER)),  # bigint, smallint and integer
    **dict.fromkeys((25, 1043), _ColumnType("{0}")),  # text and varchar
    **dict.fromkeys((19, 1042, 2950), _ColumnType("{0}::text")),  # name, char and uuid
    114: _ColumnType(_json_as_text("json")),
    3802: _ColumnType(_json_as_text("jsonb")),
    **dict.fromkeys((700, 701), _ColumnType("{0}::text::float8", pl.Float64(), ColumnKind.NUMBER)),  # real and double
    1700: _ColumnType("{0}::text", kind=ColumnKind.NUMBER),  # numeric
    1082: _ColumnType(within_years("{0}", "date"), pl.Date(), ColumnKind.DATE, "to_char({0}::timestamp, 'YYYY-MM-DD')"),
    1114: _ColumnType(
        within_years("{0}", "timestamp"),
        pl.Datetime("us"),
        ColumnKind.LOCAL_TIME,
        "to_char({0}, 'YYYY-MM-DD HH24:MI:SS.US')",
    ),
    1184: _ColumnType(
        within_years("{0}", "timestamptz"),
        pl.Datetime("us", "UTC"),
        ColumnKind.INSTANT,
        "to_char({0} at time zone 'UTC', 'YYYY-MM-DD HH24:MI:SS.US')",
    ),
}
# An array or a record becomes JSON, and anything else becomes its text.
_ANY_OTHER_TYPE = _ColumnType("to_json({0}) #>> '{{}}'")


class Postgres(Database):
    """This is a connection to PostgreSQL, or to a server that speaks its protocol, in a read-only transaction."""

    syntax = Syntax(
        strings=("[eE]" + quoted("'", backslashes=True), quoted("'"), quoted('"'), DOLLAR_QUOTED), nested_comments=True
    )

    def __init__(self, url: sa.URL, folder: Path) -> None:
        if url.get_driver_name() in ("psycopg2", "psycopg"):
            url = url.set(query={"connect_timeout": str(CONNECT_SECONDS), **url.query, "client_encoding": "UTF8"})
        super().__init__(url, folder)
        self._cancel_copy: Callable[[], object] | None = None

    def open(self) -> None:
        super().open()
        try:
            self.execute(_READ_ONLY)
            # psycopg2 has changed the DateStyle, and with it what the query's own casts give.
            self.execute("set local datestyle to default")
            # A cursor's query is otherwise planned as if only its first rows were wanted.
            self.execute("set local cursor_tuple_fraction = 1")
            [(standard_strings,)] = self.execute("show standard_conforming_strings").fetchall()
        except self.driver.loaded_dbapi.Error:
            # Servers that only speak PostgreSQL's protocol lack some of its settings.
            self.connection.rollback()
            self.execute(_READ_ONLY)
            standard_strings = "on"
        if standard_strings == "off":
            self.syntax = replace(self.syntax, strings=(quoted("'", backslashes=True), *self.syntax.strings))

    def interrupt(self) -> None:
        if self._cancel_copy:
            self._cancel_copy()
        else:
            super().interrupt()

    def kind_of(self, type_code: int) -> ColumnKind:
        return _COLUMN_TYPES.get(type_code, _ANY_OTHER_TYPE).kind

    def read_all(self, query: str, *, batch_size: int) -> Frames:
        """Read by COPY, which needs no Python for each row. Where the role or the server cannot, read by a cursor."""
        # ADBC and pyarrow are slow to import, and only a full read gains from them.
        from sitemap_pipeline.sources.databases.postgres_copy import open_copy_reader

        types = self._column_types(query, None)
        _, libpq_options = self.driver.create_connect_args(self.url)
        copy_reader = open_copy_reader(libpq_options) if self.driver.driver == "psycopg2" else None
        if copy_reader is None:
            yield from self.read(query, batch_size=batch_size)
            return
        with copy_reader:
            # This connection's locks would hold up a migration, and the COPY would then wait behind that for ever.
            self.connection.close()
            self._cancel_copy = copy_reader.cancel
            schema = pl.Schema({name: column_type.dtype for name, column_type in types.items()})
            yield pl.DataFrame(schema=schema)
            yield from copy_reader.frames(_selecting([each.selected for each in types.values()], query), schema)

    def read(self, query: str, value: object = None, *, batch_size: int) -> Frames:
        types = self._column_types(query, value)
        selected = [each.for_cursor.format(f"({each.selected})") for each in types.values()]
        self.execute(f"declare sitemap_rows cursor for {_selecting(selected, query)}", value)
        for frame in in_frames(list(types), self._fetches(batch_size)):
            yield pl.DataFrame([_typed(values, types[values.name].dtype) for values in frame])
        self.execute("close sitemap_rows")

    def as_number(self, column: str) -> str:
        return f"case when {column}::text ~ '^-?[0-9]+([.][0-9]+)?$' then {column}::text::numeric end"

    def key_filters(self, key_columns: list[str], changed_keys: str, value: object) -> list[str]:
        """List the keys as constants, as in `"id" = any('{7,9}')`, unless there are too many.

        PostgreSQL pushes constants down into a query that has a `with` or a `group by`, but it does not push a join.
        """
        arrays = ", ".join(f"quote_nullable(array_agg({column})::text)" for column in key_columns)
        listing = f"select count(*), {arrays} from ({changed_keys} limit {_MOST_LISTED_KEYS}) listed"
        [(count, *constants)] = self.execute(listing, value).fetchall()
        if count == _MOST_LISTED_KEYS:
            return []
        return [f"{column} = any({constant})" for column, constant in zip(key_columns, constants, strict=True)]

    def _fetches(self, batch_size: int) -> Iterator[Rows]:
        while rows := self.execute(f"fetch forward {batch_size} from sitemap_rows").fetchall():
            yield rows

    def _column_types(self, query: str, value: object) -> dict[str, _ColumnType]:
        """Give the type of each of the query's columns, by our spelling of its name."""
        description = self.description(query, value)
        names = column_names(name for name, *_ in description)
        types = [_COLUMN_TYPES.get(type_code, _ANY_OTHER_TYPE) for _, type_code, *_ in description]
        return dict(zip(names, types, strict=True))


def _selecting(templates: list[str], query: str) -> str:
    """Write a query that puts each of the query's columns through its template."""
    aliases = [f"c{at}" for at in range(len(templates))]
    selected = [f"{template.format(alias)} as {alias}" for template, alias in zip(templates, aliases, strict=True)]
    return f"select {', '.join(selected)} from ({query}) pages ({', '.join(aliases)})"


def _typed(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Give a cursor's column the type that a COPY gives it. Dates, times and columns of NULL alone arrive as text."""
    if isinstance(dtype, pl.Datetime):
        return values.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", time_zone=dtype.time_zone)
    if dtype == pl.Date:
        return values.str.to_date("%Y-%m-%d")
    if values.null_count() == len(values):
        return pl.Series(values.name, dtype=dtype).clear(len(values))
    return values
