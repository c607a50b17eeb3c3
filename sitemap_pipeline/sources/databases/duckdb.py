"""Reads DuckDB databases, whose rows come as Arrow batches."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import sqlalchemy as sa

from sitemap_pipeline.sources.databases.base import (
    BOUND,
    MOST_FRAME_ROWS,
    Column,
    ColumnKind,
    Database,
    Frames,
    existing_file,
    within_years,
)
from sitemap_pipeline.sources.databases.statements import DOLLAR_QUOTED, Syntax, quoted
from sitemap_pipeline.sources.frames import column_names


class _ColumnType(NamedTuple):
    """This says how the columns of one type are read."""

    kind: ColumnKind
    selected: str
    """The SQL that selects the column `{0}` so that Arrow carries it unchanged."""


# The first pattern that matches a type's name counts. The name of a list's type ends with a bracket.
_COLUMN_TYPES = {
    r".*\]|(STRUCT|MAP|UNION)\(.*|JSON|VARIANT": _ColumnType(ColumnKind.OTHER, "to_json({0}) ->> '$'"),
    "BOOLEAN|VARCHAR|BLOB": _ColumnType(ColumnKind.OTHER, "{0}"),
    "U?(TINYINT|SMALLINT|INTEGER)|BIGINT": _ColumnType(ColumnKind.NUMBER, "{0}::bigint"),
    "FLOAT|DOUBLE": _ColumnType(ColumnKind.NUMBER, "{0}::varchar::double"),
    r"UBIGINT|U?HUGEINT|DECIMAL\(.*": _ColumnType(ColumnKind.NUMBER, "{0}::varchar"),
    "DATE": _ColumnType(ColumnKind.DATE, within_years("{0}", "date")),
    "TIMESTAMP(_.*)?": _ColumnType(ColumnKind.LOCAL_TIME, within_years("{0}::timestamp", "timestamp")),
    "TIMESTAMP WITH TIME ZONE": _ColumnType(ColumnKind.INSTANT, within_years("{0}", "timestamptz")),
    ".*": _ColumnType(ColumnKind.OTHER, "{0}::varchar"),
}


class DuckDB(Database):
    """This is a DuckDB file, opened read-only, or an empty database in memory that serves to query other files."""

    syntax = Syntax(
        strings=("[eE]" + quoted("'", backslashes=True), quoted("'"), quoted('"'), DOLLAR_QUOTED),
        nested_comments=True,
        first_words=("select", "with", "values", "table", "from", "pivot", "unpivot"),
    )

    def __init__(self, url: sa.URL, folder: Path) -> None:
        written = url.database or ":memory:"
        self._is_in_memory = written.startswith(":memory:")
        is_remote = re.match(r"md:|motherduck:|\w+://", written)
        if not self._is_in_memory and not is_remote:
            url = url.set(database=str(existing_file(folder, written, "DuckDB")))
        super().__init__(url.difference_update_query(["access_mode", "read_only"]), folder)

    def open(self) -> None:
        # DuckDB cannot open a database in memory read-only.
        self.connection = self.connect(read_only=not self._is_in_memory)
        self.execute(f"set file_search_path = {BOUND}", str(self.folder))
        self.execute("begin transaction read only")

    def interrupt(self) -> None:
        self.connection.interrupt()

    def columns(self, query: str) -> list[Column]:
        return [Column(name, _column_type(type_name).kind) for name, type_name in self._describe(query, None)]

    def read(self, query: str, value: object = None, *, batch_size: int) -> Frames:
        described = self._describe(query, value)
        names = column_names(name for name, _ in described)
        # DuckDB calls a subquery's columns #1, #2 and so on.
        selected = [
            _column_type(type_name).selected.format(f"#{number}")
            for number, (_, type_name) in enumerate(described, start=1)
        ]
        statement = f"select {', '.join(selected)} from ({query}) pages"
        relation = self.connection.sql(statement.replace(BOUND, "$1"), params=[value] if BOUND in query else None)
        with relation.to_arrow_reader(MOST_FRAME_ROWS) as batches:
            yield _frame(batches.schema.empty_table(), names)
            for batch in batches:
                yield _frame(batch, names)

    def as_number(self, column: str) -> str:
        return f"try_cast({column} as double)"

    def _describe(self, query: str, value: object) -> list[tuple[str, str]]:
        """Give each column's name, and the name of its type."""
        return [(name, type_name) for name, type_name, *_ in self.execute(f"describe ({query})", value).fetchall()]


def _column_type(type_name: str) -> _ColumnType:
    return next(found for pattern, found in _COLUMN_TYPES.items() if re.fullmatch(pattern, type_name, re.DOTALL))


def _frame(batch: Any, names: list[str]) -> pl.DataFrame:
    """Turn an Arrow batch into a frame with these column names, and with its instants in UTC."""
    frame = pl.DataFrame(batch.rename_columns(names))
    return frame.with_columns(pl.col(pl.Datetime("us", "*")).dt.convert_time_zone("UTC"))
