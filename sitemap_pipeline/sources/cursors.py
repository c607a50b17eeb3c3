"""Reading only what changed: how far a read got in a source's cursor column, and the rows from there on."""

from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from functools import partial

import polars as pl

from sitemap_pipeline.config.site import Site
from sitemap_pipeline.config.source import Source
from sitemap_pipeline.errors import ConfigError, SourceError
from sitemap_pipeline.sources import positions, sql
from sitemap_pipeline.sources.databases.base import BOUND, Column, Database, Kind
from sitemap_pipeline.sources.databases.statements import one_statement, words
from sitemap_pipeline.sources.feed import Feed, Reader
from sitemap_pipeline.sources.frames import column_name
from sitemap_pipeline.sources.positions import HighestValue, Position
from sitemap_pipeline.sources.readers import query_of

_SAMPLE_ROWS = 1000


class CursorWatch:
    """Follows the highest value of a source's cursor column through the raw batches of one read.

    `earlier` is the position that a read of changes began from. The watch never goes back from it, unless it lies in
    the future, where only a run on a wrong clock can have put it.
    """

    def __init__(self, site: Site, name: str, now: datetime, earlier: str | None = None) -> None:
        self._site, self._name = site, name
        self._column = _cursor_column(site.sources[name])
        self._highest = HighestValue(site.sources[name].timezone, now)
        if earlier is not None:
            self._highest.add(positions.decode(earlier))

    def see(self, rows: pl.DataFrame) -> None:
        if self._column not in rows.columns:
            raise _missing_column(self._site, self._name, "incremental", self._column, rows.columns)
        self._highest.see(rows[self._column])

    def position(self) -> str | None:
        """The text to keep for `changes_reader`, or None where the column cannot be a cursor."""
        highest = self._highest.position()
        return None if highest is None else positions.encode(highest)


def changes_reader(site: Site, name: str, position: str, *, batch_size: int) -> Reader:
    """A reader of all the rows of every key that has a row at or after the position, less the source's lag.

    If one of those rows has a NULL in its key, every row with a NULL in its key is read, since SQL joins none of them.
    """
    site.database_url(site.database_of(name))  # a variable that is not set is an error now, not in the middle of a run
    start = positions.decode(position)
    return partial(_read_changes, site=site, name=name, query=query_of(site, name), start=start, batch_size=batch_size)


def _read_changes(feed: Feed, site: Site, name: str, query: str, start: Position, batch_size: int) -> None:
    source = site.sources[name]
    with sql.connect(site, site.database_of(name)) as database:
        feed.interrupt = database.interrupt
        query = one_statement(query, database.syntax)
        columns = {column_name(column.name): column for column in database.columns(query)}
        key_names = [_returned_name(source, each) for each in source.key]
        for setting, needed in (("incremental", [_cursor_column(source)]), ("key", key_names)):
            if missing := [each for each in needed if each not in columns]:
                raise _missing_column(site, name, setting, missing[0], list(columns))
        is_changed, bound = _condition(database, columns[_cursor_column(source)], source, start)
        key = [database.quote(columns[each].name) for each in key_names]
        for selection in _selections(database, query, key, is_changed, bound):
            with closing(database.read(selection, bound, batch_size=batch_size)) as frames:
                for frame in frames:
                    if feed.binary_columns.undecided(frame):
                        feed.binary_columns.decide(_first_rows(site, name, query))
                    feed.emit(frame)


def _selections(database: Database, query: str, key: list[str], is_changed: str, bound: object) -> Iterator[str]:
    """The queries that together give the changed keys' rows. Each must be read before the next is asked for."""
    listed, lacks_key = ", ".join(key), " or ".join(f"{column} is null" for column in key)
    changed = f"({query}) changed where {is_changed}"
    conditions = [*database.key_filters(key, changed, bound), f"({listed}) in (select {listed} from {changed})"]
    yield f"select * from ({query}) every_row where {' and '.join(conditions)}"
    [(keyless_changes,)] = database.execute(f"select count(*) from {changed} and ({lacks_key})", bound).fetchall()
    if keyless_changes:
        yield f"select * from ({query}) every_row where {lacks_key}"


def _condition(database: Database, cursor: Column, source: Source, start: Position) -> tuple[str, object]:
    """SQL that is true of a changed row, and the value to bind in it. It compares in the column's own type."""
    assert source.incremental
    column, lag = database.quote(cursor.name), source.incremental.lag_seconds
    holds_numbers = not isinstance(start, datetime)
    if cursor.kind is not Kind.OTHER and holds_numbers != (cursor.kind is Kind.NUMBER):
        raise SourceError(f'its cursor "{cursor.name}" has changed its type. Run generate, which reads it in full.')
    if not isinstance(start, datetime):
        # Digits that are kept as text would be compared letter by letter.
        number = database.as_number(column) if start.is_text and cursor.kind is not Kind.NUMBER else column
        return f"{number} >= {BOUND}", start.less_lag(lag)
    since = positions.less_lag(start, lag)
    if cursor.kind is Kind.INSTANT:
        return database.at_or_after(column, since)
    if cursor.kind is Kind.OTHER:
        return f"{column} >= {BOUND}", positions.earliest_day_anywhere(since).isoformat()
    local = positions.earliest_local_time(since, source.timezone)
    return f"{column} >= {BOUND}", local.date() if cursor.kind is Kind.DATE else local


def _first_rows(site: Site, name: str, query: str) -> pl.DataFrame:
    """The rows that a full read starts with. A few changed rows cannot tell whether a binary column holds text."""
    with sql.connect(site, site.database_of(name)) as database:
        sample = f"select * from ({query}) every_row limit {_SAMPLE_ROWS}"
        return max(database.read(sample, batch_size=_SAMPLE_ROWS), key=len)


def cursor_advice(site: Site, name: str, first_rows: pl.DataFrame, *, now: datetime) -> list[str]:
    """Sentences on what the source's cursor will miss until the next full read, judged from its first raw rows."""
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
    spelled = words(query_of(site, name), Database.syntax)
    misses = ["a row that is deleted"]
    if "hidden" not in first_rows.columns or {"where", "having", "join"}.intersection(spelled):
        misses.append("a row that stops matching the query (return it with hidden true, and it leaves at once)")
    if nulls := first_rows[cursor].null_count():
        misses.append(f"a row whose {cursor} is NULL, as in {nulls:,} of its first {first_rows.height:,} rows")
    if "join" in spelled or spelled.count("select") > 1:
        misses.append(f"a change in a joined table that does not move {cursor}")
    if cursor in [_returned_name(source, each) for each in source.key]:
        misses.append(f"any edit, since {cursor} is its key and finds new rows only")
    if {"now", "current_timestamp", "current_date", "utc_timestamp", "'now'"}.intersection(spelled):
        misses.append("a row that starts to match because time has passed, such as at the end of an embargo")
    waits = f"until the next full read, at most {source.incremental.full_every_hours:g} hours later"
    return [f'source "{name}": {waits}, its cursor misses {miss}.' for miss in misses]


def _cursor_column(source: Source) -> str:
    assert source.incremental
    return _returned_name(source, source.incremental.cursor)


def _returned_name(source: Source, name: str) -> str:
    """The name under which the query returns a column, which `columns` may have given another."""
    headings = {column_name(ours): heading for ours, heading in source.columns.items()}
    return column_name(headings.get(column_name(name), name))


def _missing_column(site: Site, name: str, setting: str, column: str, returned: list[str]) -> ConfigError:
    role = "key" if setting == "key" else "cursor"
    return ConfigError(
        f'{site.where("sources", name, setting)}: source "{name}" has the {role} {column}, but its query returns '
        f"{', '.join(returned)}.\nSelect a column named {column}, or change the {role}."
    )
