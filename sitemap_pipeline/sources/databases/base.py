"""What every database can do, in the standard way. SQLAlchemy finds the driver, and the query goes to that directly.

SQLAlchemy's own connections would query the catalogue, replace functions and read `:` and `%` in the query.
"""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from sitemap_pipeline.sources.databases.statements import Syntax, quoted
from sitemap_pipeline.sources.feed import BATCH_BYTES, BATCH_ROWS
from sitemap_pipeline.sources.frames import column_names, from_columns

CONNECT_SECONDS = 15
LONGEST_CLOCK_CHANGE = timedelta(hours=3)

BOUND = "\0"
"""Stands in a query for its one bound value. No user's query holds this character."""

_PLACEHOLDERS = {"qmark": "?", "format": "%s", "pyformat": "%s", "numeric": ":1", "named": ":1", "numeric_dollar": "$1"}

Frames = Generator[pl.DataFrame, None, None]


class Kind(Enum):
    """What a column's declared type holds, as far as a comparison cares."""

    INSTANT = auto()
    LOCAL_TIME = auto()
    DATE = auto()
    NUMBER = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Column:
    """A column of a query's result."""

    name: str
    """As the database spells it."""
    kind: Kind = Kind.OTHER


class Database:
    """An open connection that is never committed. A subclass also makes it read-only."""

    syntax = Syntax(
        strings=(quoted("'"), quoted('"'), quoted("`")),
        writing_words=("into", "insert", "update", "delete", "drop", "alter", "create", "exec", "execute", "commit"),
    )

    def __init__(self, url: sa.URL, folder: Path) -> None:
        """`folder` is where relative paths start."""
        self.url, self.folder = url, folder
        self.driver = sa.create_engine(url, poolclass=sa.NullPool).dialect
        self.connection: Any = None

    def open(self) -> None:
        self.connection = self.connect()

    def connect(self, **overrides: object) -> Any:
        """A new connection of the driver's, made with the URL's options."""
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
        count = 1 if placeholder.endswith("1") else query.count(BOUND)
        cursor.execute(query.replace(BOUND, placeholder), tuple(value for _ in range(count)))
        return cursor

    def description(self, query: str, value: object = None) -> Sequence[Sequence[Any]]:
        """The driver's description of the query's columns. No row is read."""
        cursor = self.execute(f"select * from ({query}) pages where 1 = 0", value)
        description = list(cursor.description)
        cursor.fetchall()
        return description

    def columns(self, query: str) -> list[Column]:
        """The query's columns. A standard driver cannot tell times with a zone from those without."""
        kinds = [(self.driver.loaded_dbapi.NUMBER, Kind.NUMBER), (self.driver.loaded_dbapi.DATETIME, Kind.LOCAL_TIME)]
        return [
            Column(name, next((kind for group, kind in kinds if group == type_code), Kind.OTHER))
            for name, type_code, *_ in self.description(query)
        ]

    def read_all(self, query: str, *, batch_size: int) -> Frames:
        """As `read`, in the way that is quickest for many rows."""
        return self.read(query, batch_size=batch_size)

    def read(self, query: str, value: object = None, *, batch_size: int) -> Frames:
        """The query's rows in batches. There is always one batch, which has the columns."""
        cursor = self.execute(query, value)
        names = column_names(column[0] for column in cursor.description)
        yield from in_frames(names, iter(lambda: list(cursor.fetchmany(batch_size)), []))

    def quote(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def as_number(self, column: str) -> str:
        """SQL for the number that a column of text holds."""
        return f"cast({column} as decimal(38, 9))"

    def at_or_after(self, column: str, instant: datetime) -> tuple[str, object]:
        """A condition on a column of instants, and the value to bind in it."""
        return f"{column} >= {BOUND}", instant

    def key_filters(self, key: list[str], changed: str, value: object) -> list[str]:
        """Conditions that speed up a search for the keys of the rows `from {changed}`, and that drop none of them."""
        return []


def in_frames(names: list[str], fetches: Iterable[Sequence[Sequence[Any]]]) -> Frames:
    """Rows as frames. The first fetch is a frame at once, and the later frames are a few megabytes each."""
    rows: list[Sequence[Any]] = []
    wanted = 1
    for fetched in fetches:
        rows += fetched
        if len(rows) >= wanted:
            frame = from_columns(names, zip(*rows, strict=True))
            wanted = min(BATCH_ROWS // 2, BATCH_BYTES * len(rows) // (int(frame.estimated_size()) + 1))
            rows = []
            yield frame
    yield from_columns(names, zip(*rows, strict=True) if rows else [[] for _ in names])


def existing_file(folder: Path, written: str, product: str) -> Path:
    """A database's file. A driver would make an empty one where there is none."""
    path = folder / Path(written).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"it is the {product} file {path}, which does not exist")
    return path


def within_years(column: str, type_name: str) -> str:
    """SQL that holds a date or a time to the years 1 to 9999. Infinity is then reported like any date far ahead."""
    first, last = (f"cast('{day} 00:00:00+00' as {type_name})" for day in ("0001-01-01", "9999-12-31"))
    return f"case when {column} > {last} then {last} when {column} < {first} then {first} else {column} end"
