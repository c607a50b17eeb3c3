"""`Database` is a connection that works in the standard way. Each dialect's subclass changes what differs there.

SQLAlchemy only finds the driver, and queries go to that driver directly. SQLAlchemy's own connections would query the
catalogue, replace some SQL functions, and take a `:` or a `%` in the query for a parameter.
"""

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto
from itertools import repeat
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from sitemap_pipeline.sources.databases.statements import Syntax, quoted
from sitemap_pipeline.sources.feed import BATCH_BYTES, BATCH_ROWS
from sitemap_pipeline.sources.frames import column_names, from_columns

CONNECT_SECONDS = 15
MOST_FRAME_ROWS = BATCH_ROWS // 2
LONGEST_CLOCK_CHANGE = timedelta(hours=3)

BOUND = "\0"
"""This marks the places in a query where its one bound value goes. No user's query holds this character."""

# How a query names its first parameter, for each `paramstyle` that a driver may have.
_PLACEHOLDERS = {"qmark": "?", "format": "%s", "pyformat": "%s", "numeric": ":1", "named": ":1", "numeric_dollar": "$1"}
_NUMBERED_PLACEHOLDERS = (":1", "$1")

Rows = Sequence[Sequence[Any]]
Frames = Generator[pl.DataFrame, None, None]


class ColumnKind(Enum):
    """A ColumnKind is what a column's declared type holds. It decides how the column is compared as a cursor."""

    INSTANT = auto()
    """A time with a zone."""
    LOCAL_TIME = auto()
    """A time without a zone."""
    DATE = auto()
    NUMBER = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Column:
    """This is one column of a query's result."""

    name: str
    """The name as the database spells it."""
    kind: ColumnKind = ColumnKind.OTHER


@dataclass(frozen=True)
class Condition:
    """This is the SQL of a `where`, with the value that goes wherever the SQL holds BOUND."""

    sql: str
    value: object


class Database:
    """A Database is one connection, which is never committed. A subclass also makes it read-only.

    `sql.connect` makes one, opens it and closes it. Every query given to it must have passed `one_statement`.
    """

    syntax = Syntax(
        strings=(quoted("'"), quoted('"'), quoted("`")),
        writing_words=("into", "insert", "update", "delete", "drop", "alter", "create", "exec", "execute", "commit"),
    )

    def __init__(self, url: sa.URL, folder: Path) -> None:
        """Load the driver, without connecting yet. `folder` is where the path of a database's file starts."""
        self.url, self.folder = url, folder
        self.driver = sa.create_engine(url, poolclass=sa.NullPool).dialect
        self.connection: Any = None

    def open(self) -> None:
        self.connection = self.connect()

    def connect(self, **overrides: object) -> Any:
        """Make a new connection of the driver's, with the URL's options and these."""
        arguments, options = self.driver.create_connect_args(self.url)
        return self.driver.connect(*arguments, **{**options, **overrides})

    def close(self) -> None:
        self.connection.close()

    def interrupt(self) -> None:
        """Stop the running query. This is called from another thread."""
        if hasattr(self.connection, "cancel"):
            self.connection.cancel()

    def cursor(self) -> Any:
        return self.connection.cursor()

    def execute(self, query: str, value: object = None) -> Any:
        """Run the query, with `value` bound wherever it holds BOUND, and give the driver's cursor."""
        cursor = self.cursor()
        if BOUND not in query:
            cursor.execute(query)
            return cursor
        placeholder = _PLACEHOLDERS[self.driver.paramstyle]
        if placeholder == "%s":
            query = query.replace("%", "%%")
        # A numbered placeholder takes the value once, however often it occurs.
        count = 1 if placeholder in _NUMBERED_PLACEHOLDERS else query.count(BOUND)
        cursor.execute(query.replace(BOUND, placeholder), tuple(repeat(value, count)))
        return cursor

    def description(self, query: str, value: object = None) -> Sequence[Sequence[Any]]:
        """Give the driver's description of each column, which starts with its name and type. No row is read."""
        cursor = self.execute(f"select * from ({query}) pages where 1 = 0", value)
        description = list(cursor.description)
        cursor.fetchall()
        return description

    def columns(self, query: str) -> list[Column]:
        """Give the query's columns."""
        return [Column(name, self.kind_of(type_code)) for name, type_code, *_ in self.description(query)]

    def kind_of(self, type_code: Any) -> ColumnKind:
        """Tell what a type holds. A standard driver cannot tell times with a zone from those without."""
        if type_code == self.driver.loaded_dbapi.NUMBER:
            return ColumnKind.NUMBER
        if type_code == self.driver.loaded_dbapi.DATETIME:
            return ColumnKind.LOCAL_TIME
        return ColumnKind.OTHER

    def read_all(self, query: str, *, batch_size: int) -> Frames:
        """Do as `read` does, in the way that is quickest for many rows. The connection may serve no other query."""
        return self.read(query, batch_size=batch_size)

    def read(self, query: str, value: object = None, *, batch_size: int) -> Frames:
        """Give the query's rows as frames. Even a query with no rows gives one frame, which has the columns."""
        cursor = self.execute(query, value)
        names = column_names(column[0] for column in cursor.description)
        yield from in_frames(names, fetches(cursor, batch_size))

    def quote(self, name: str) -> str:
        """Write a column's name for use in SQL."""
        return '"' + name.replace('"', '""') + '"'

    def as_number(self, column: str) -> str:
        """Write SQL for the number that a column of text holds."""
        return f"cast({column} as decimal(38, 9))"

    def at_or_after(self, column: str, instant: datetime) -> Condition:
        """Write the condition that a column of instants is at or after this one."""
        return Condition(f"{column} >= {BOUND}", instant)

    def key_filters(self, key_columns: list[str], changed_keys: str, value: object) -> list[str]:
        """Write conditions that speed up the search for some keys' rows, and that drop none of those rows.

        `changed_keys` is a query that selects those keys, and `value` is bound in it. Most databases need no such help.
        """
        return []


def fetches(cursor: Any, batch_size: int) -> Iterator[Rows]:
    """Give a cursor's rows, one round trip at a time."""
    while rows := cursor.fetchmany(batch_size):
        yield rows


def in_frames(names: list[str], fetched: Iterable[Rows]) -> Frames:
    """Gather fetched rows into frames. The last frame may be empty.

    The first fetch is a frame at once. Each frame then tells how many rows of its width make about BATCH_BYTES, and the
    next frame waits for that many.
    """
    rows: list[Sequence[Any]] = []
    wanted_rows = 1
    for more_rows in fetched:
        rows += more_rows
        if len(rows) >= wanted_rows:
            frame = from_columns(names, zip(*rows, strict=True))
            frame_bytes = max(int(frame.estimated_size()), 1)
            wanted_rows = min(MOST_FRAME_ROWS, BATCH_BYTES * len(rows) // frame_bytes)
            rows = []
            yield frame
    yield from_columns(names, zip(*rows, strict=True) if rows else [[] for _ in names])


def existing_file(folder: Path, written: str, product: str) -> Path:
    """Give the path of a database's file, which must exist. A driver would make an empty one where there is none."""
    path = folder / Path(written).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"it is the {product} file {path}, which does not exist")
    return path


def within_years(column: str, type_name: str) -> str:
    """Write SQL that keeps a date or a time in the years 1 to 9999. Infinity is then like any date far ahead."""
    first, last = (f"cast('{day} 00:00:00+00' as {type_name})" for day in ("0001-01-01", "9999-12-31"))
    return f"case when {column} > {last} then {last} when {column} < {first} then {first} else {column} end"
