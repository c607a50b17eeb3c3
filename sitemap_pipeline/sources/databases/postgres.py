"""PostgreSQL, in a read-only transaction. A binary COPY and a cursor select the same plain types, and so agree."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from sitemap_pipeline.sources.databases.base import (
    CONNECT_SECONDS,
    Column,
    Database,
    Frames,
    Kind,
    in_frames,
    within_years,
)
from sitemap_pipeline.sources.databases.statements import DOLLAR_QUOTED, Syntax, quoted
from sitemap_pipeline.sources.frames import column_names


@dataclass(frozen=True)
class _Way:
    """How columns of one type are read."""

    selected: str
    dtype: pl.DataType = pl.String()  # noqa: RUF009
    kind: Kind = Kind.OTHER
    spelled: str = "{0}"
    """What a cursor selects of that. Its values travel as text, which must not follow the session's DateStyle."""


# A read of changes takes several statements, which must all see the same rows.
_READ_ONLY = "set transaction isolation level repeatable read, read only"
_MOST_LISTED_KEYS = 50_000

_TIME_SPELLING = "'YYYY-MM-DD HH24:MI:SS.US'"
_JSON = "case when {type}_typeof({{0}}) in ('string', 'null') then {{0}} #>> '{{{{}}}}' else {{0}}::text end"
_ANY_OTHER = _Way("to_json({0}) #>> '{{}}'")
# By type id. The ids of built-in types never change, so no catalogue is read.
_WAYS = {
    16: _Way("{0}", pl.Boolean()),
    17: _Way("encode({0}, 'hex')"),
    **dict.fromkeys((20, 21, 23), _Way("{0}", pl.Int64(), Kind.NUMBER)),
    **dict.fromkeys((25, 1043), _Way("{0}")),  # text and varchar
    **dict.fromkeys((19, 1042, 2950), _Way("{0}::text")),  # name, char and uuid
    114: _Way(_JSON.format(type="json")),
    3802: _Way(_JSON.format(type="jsonb")),
    **dict.fromkeys((700, 701), _Way("{0}::text::float8", pl.Float64(), Kind.NUMBER)),
    1700: _Way("{0}::text", kind=Kind.NUMBER),
    1082: _Way(within_years("{0}", "date"), pl.Date(), Kind.DATE, "to_char({0}::timestamp, 'YYYY-MM-DD')"),
    1114: _Way(
        within_years("{0}", "timestamp"), pl.Datetime("us"), Kind.LOCAL_TIME, f"to_char({{0}}, {_TIME_SPELLING})"
    ),
    1184: _Way(
        within_years("{0}", "timestamptz"),
        pl.Datetime("us", "UTC"),
        Kind.INSTANT,
        f"to_char({{0}} at time zone 'UTC', {_TIME_SPELLING})",
    ),
}


class Postgres(Database):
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

    def columns(self, query: str) -> list[Column]:
        return [Column(name, _WAYS.get(type_id, _ANY_OTHER).kind) for name, type_id, *_ in self.description(query)]

    def read_all(self, query: str, *, batch_size: int) -> Frames:
        """By COPY, which needs no Python for each row. Where the role or the server cannot, by a cursor."""
        # ADBC and pyarrow are slow to import, and only a full read gains from them.
        from sitemap_pipeline.sources.databases.postgres_copy import open_copier

        ways = self._ways(query, None)
        copier = open_copier(self._libpq_options()) if self.driver.driver == "psycopg2" else None
        if copier is None:
            yield from self.read(query, batch_size=batch_size)
            return
        with copier:
            # Its locks would otherwise stay, and could stand between a migration and the copier's connection.
            self.connection.close()
            self._cancel_copy = copier.cancel
            schema = pl.Schema({name: way.dtype for name, way in ways.items()})
            yield pl.DataFrame(schema=schema)
            yield from copier.frames(_selecting([way.selected for way in ways.values()], query), schema)

    def read(self, query: str, value: object = None, *, batch_size: int) -> Frames:
        ways = self._ways(query, value)
        selected = [way.spelled.format(f"({way.selected})") for way in ways.values()]
        self.execute(f"declare sitemap_rows cursor for {_selecting(selected, query)}", value)
        fetch = f"fetch forward {batch_size} from sitemap_rows"
        for frame in in_frames(list(ways), iter(lambda: list(self.execute(fetch).fetchall()), [])):
            yield pl.DataFrame([_typed(values, ways[values.name].dtype) for values in frame])
        self.execute("close sitemap_rows")

    def as_number(self, column: str) -> str:
        return f"case when {column}::text ~ '^-?[0-9]+([.][0-9]+)?$' then {column}::text::numeric end"

    def key_filters(self, key: list[str], changed: str, value: object) -> list[str]:
        """The keys as constants. PostgreSQL takes those into a query with `with` or `group by`, but not a join."""
        arrays = ", ".join(f"quote_nullable(array_agg({column})::text)" for column in key)
        first_keys = f"select {', '.join(key)} from {changed} limit {_MOST_LISTED_KEYS}"
        [(count, *constants)] = self.execute(f"select count(*), {arrays} from ({first_keys}) listed", value).fetchall()
        if count == _MOST_LISTED_KEYS:
            return []
        return [f"{column} = any({constant})" for column, constant in zip(key, constants, strict=True)]

    def _ways(self, query: str, value: object) -> dict[str, _Way]:
        description = self.description(query, value)
        names = column_names(column[0] for column in description)
        return {name: _WAYS.get(column[1], _ANY_OTHER) for name, column in zip(names, description, strict=True)}

    def _libpq_options(self) -> dict[str, Any]:
        return dict(self.driver.create_connect_args(self.url)[1])


def _selecting(templates: list[str], query: str) -> str:
    """A query that puts each of the query's columns through its template."""
    aliases = [f"c{at}" for at in range(len(templates))]
    selected = [f"{template.format(alias)} as {alias}" for template, alias in zip(templates, aliases, strict=True)]
    return f"select {', '.join(selected)} from ({query}) pages ({', '.join(aliases)})"


def _typed(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    if isinstance(dtype, pl.Datetime):
        return values.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", time_zone=dtype.time_zone)
    if dtype == pl.Date:
        return values.str.to_date("%Y-%m-%d")
    if values.null_count() == len(values):
        return pl.Series(values.name, dtype=dtype).clear(len(values))
    return values
