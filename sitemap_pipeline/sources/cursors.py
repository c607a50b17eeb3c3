"""Reads only the rows of a SQL source that have changed.

A source's cursor is a column that grows whenever a row changes. `CursorWatch` notes how far a read got in that column,
which is its position. `changes_reader` later reads from that position on, with a query such as:

    select * from (QUERY) every_row
    where ("id") in (select "id" from (QUERY) changed where "updated_at" >= POSITION LESS THE LAG)

So it takes every row of a changed key, and a page's translations are replaced together.
"""

from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from functools import partial

import polars as pl

from sitemap_pipeline.config.site import Site
from sitemap_pipeline.config.source import Source
from sitemap_pipeline.config.types import column_name
from sitemap_pipeline.errors import ConfigError, SourceError
from sitemap_pipeline.sources import positions, sql
from sitemap_pipeline.sources.databases.base import BOUND, Column, ColumnKind, Condition, Database
from sitemap_pipeline.sources.databases.statements import one_statement, words
from sitemap_pipeline.sources.feed import Feed, Reader
from sitemap_pipeline.sources.positions import HighestValue, Position
from sitemap_pipeline.sources.readers import query_of

_SAMPLE_ROWS = 1000
_WORDS_FOR_NOW = {"now", "current_timestamp", "current_date", "utc_timestamp", "'now'"}


class CursorWatch:
    """A CursorWatch finds the position of one read. Call `see` with each batch of raw rows, and then `position`.

    `earlier` is the position that a read of changes began from. The watch never goes back from it, unless it lies in
    the future, where only a run on a wrong clock can have put it.
    """

    def __init__(self, site: Site, name: str, now: datetime, earlier: str | None = None) -> None:
        self._site, self._name = site, name
        self._column = _cursor_column(site.sources[name])
        self._highest = HighestValue(site.sources[name].timezone, now)
        if earlier is not None:
            self._highest.see_position(positions.decode(earlier))

    def see(self, rows: pl.DataFrame) -> None:
        if self._column not in rows.columns:
            raise _missing_column(self._site, self._name, "incremental", self._column, rows.columns)
        self._highest.see(rows[self._column])

    def position(self) -> str | None:
        """Give the text to keep for `changes_reader`, or None where the column cannot be a cursor."""
        highest = self._highest.position()
        return None if highest is None else positions.encode(highest)


def changes_reader(site: Site, name: str, position: str, *, batch_size: int) -> Reader:
    """Make a reader of all the rows of every key that has a row at or after the position, less the source's lag.

    If one of those rows has a NULL in its key, every row with a NULL in its key is read, since SQL joins none of them.
    """
    site.database_url(site.database_of(name))  # a variable that is not set is an error now, not in the middle of a run
    start = positions.decode(position)
    return partial(_read_changes, site=site, name=name, query=query_of(site, name), start=start, batch_size=batch_size)


def _read_changes(feed: Feed, site: Site, name: str, query: str, start: Position, batch_size: int) -> None:
    source = site.sources[name]
    with sql.connect(site, site.database_of(name)) as database:
        feed.on_stop(database.interrupt)
        query = one_statement(query, database.syntax)
        columns = {column_name(column.name): column for column in database.columns(query)}
        cursor_name, key_names = _cursor_column(source), _key_columns(source)
        if cursor_name not in columns:
            raise _missing_column(site, name, "incremental", cursor_name, list(columns))
        for key_name in key_names:
            if key_name not in columns:
                raise _missing_column(site, name, "key", key_name, list(columns))
        is_changed = _is_changed(database, columns[cursor_name], source, start)
        key_columns = [database.quote(columns[key_name].name) for key_name in key_names]
        for selection in _selections(database, query, key_columns, is_changed):
            with closing(database.read(selection, is_changed.value, batch_size=batch_size)) as frames:
                for frame in frames:
                    # A few changed rows cannot tell whether a binary column holds text.
                    for binary_name in feed.binary_columns.undecided(frame):
                        feed.binary_columns.decide(_first_values(site, name, query, columns[binary_name]))
                    feed.emit(frame)


def _selections(database: Database, query: str, key_columns: list[str], is_changed: Condition) -> Iterator[str]:
    """Write the queries that together give the changed keys' rows. Each must be read before the next is asked for."""
    row_key = ", ".join(key_columns)
    changed_rows = f"({query}) changed where {is_changed.sql}"
    changed_keys = f"select {row_key} from {changed_rows}"
    conditions = [
        *database.key_filters(key_columns, changed_keys, is_changed.value),
        f"({row_key}) in ({changed_keys})",
    ]
    yield f"select * from ({query}) every_row where {' and '.join(conditions)}"

    has_null_in_key = " or ".join(f"{column} is null" for column in key_columns)
    counting = f"select count(*) from {changed_rows} and ({has_null_in_key})"
    [(changes_with_null,)] = database.execute(counting, is_changed.value).fetchall()
    if changes_with_null:
        yield f"select * from ({query}) every_row where {has_null_in_key}"


def _is_changed(database: Database, cursor: Column, source: Source, start: Position) -> Condition:
    """Write the condition that is true of a changed row. It compares in the column's own type, so an index serves."""
    assert source.incremental
    column, lag = database.quote(cursor.name), source.incremental.lag_seconds
    held_numbers, holds_numbers = isinstance(start, positions.Number), cursor.kind is ColumnKind.NUMBER
    if cursor.kind is not ColumnKind.OTHER and held_numbers != holds_numbers:
        raise SourceError(f'its cursor "{cursor.name}" has changed its type. Run generate, which reads it in full.')
    if isinstance(start, positions.Number):
        # Digits that are kept as text would be compared letter by letter.
        number = database.as_number(column) if start.is_text and not holds_numbers else column
        return Condition(f"{number} >= {BOUND}", start.less_lag(lag))
    since = positions.less_lag(start, lag)
    if cursor.kind is ColumnKind.INSTANT:
        return database.at_or_after(column, since)
    if cursor.kind is ColumnKind.OTHER:
        return Condition(f"{column} >= {BOUND}", positions.earliest_day_anywhere(since).isoformat())
    local = positions.earliest_local_time(since, source.timezone)
    return Condition(f"{column} >= {BOUND}", local.date() if cursor.kind is ColumnKind.DATE else local)


def _first_values(site: Site, name: str, query: str, column: Column) -> pl.DataFrame:
    """Read the values of one column that a full read meets first. This takes a connection of its own."""
    with sql.connect(site, site.database_of(name)) as database:
        quoted = database.quote(column.name)
        sample = f"select {quoted} from ({query}) every_row where {quoted} is not null limit {_SAMPLE_ROWS}"
        return max(database.read(sample, batch_size=_SAMPLE_ROWS), key=len)


def cursor_advice(site: Site, name: str, first_rows: pl.DataFrame, *, now: datetime) -> list[str]:
    """Say what the source's cursor will miss until the next full read, judged from its query and first raw rows."""
    source = site.sources[name]
    if source.incremental is None:
        return []
    watch, cursor = CursorWatch(site, name, now), _cursor_column(source)
    watch.see(first_rows)
    if watch.position() is None and first_rows.height:
        return [
            f'source "{name}": its cursor {cursor} holds no past times, ISO dates or numbers in its first rows. '
            "While that is so, every run reads it in full."
        ]
    query_words = words(query_of(site, name), sql.usual_syntax(site, site.database_of(name)))
    misses = ["a row that is deleted"]
    if "hidden" not in first_rows.columns or {"where", "having", "join"}.intersection(query_words):
        misses.append("a row that stops matching the query (return it with hidden true, and it leaves at once)")
    if nulls := first_rows[cursor].null_count():
        misses.append(f"a row whose {cursor} is NULL, as in {nulls:,} of its first {first_rows.height:,} rows")
    if "join" in query_words or query_words.count("select") > 1:
        misses.append(f"a change in a joined table that does not move {cursor}")
    if cursor in _key_columns(source):
        misses.append(f"any edit, since {cursor} is its key and finds new rows only")
    if _WORDS_FOR_NOW.intersection(query_words):
        misses.append("a row that starts to match because time has passed, such as at the end of an embargo")
    waits = f"until the next full read, at most {source.incremental.full_every_hours:g} hours later"
    return [f'source "{name}": {waits}, its cursor misses {miss}.' for miss in misses]


def _cursor_column(source: Source) -> str:
    assert source.incremental
    return _returned_name(source, source.incremental.cursor)


def _key_columns(source: Source) -> list[str]:
    return [_returned_name(source, each) for each in source.key]


def _returned_name(source: Source, name: str) -> str:
    """Give a column's name in the query's result. With `columns: {id: sku}`, the query returns `id` as `sku`."""
    headings = {column_name(ours): heading for ours, heading in source.columns.items()}
    return column_name(headings.get(column_name(name), name))


def _missing_column(site: Site, name: str, setting: str, column: str, returned: list[str]) -> ConfigError:
    """Make the error for a column that the setting `key` or `incremental` names, and that the query lacks."""
    role = "key" if setting == "key" else "cursor"
    return ConfigError(
        f'{site.where("sources", name, setting)}: source "{name}" has the {role} {column}, but its query returns '
        f"{', '.join(returned)}.\nSelect a column named {column}, or change the {role}."
    )
