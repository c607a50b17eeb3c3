"""DuckDB, opened read-only. Its rows come as Arrow batches."""

import re
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from sitemap_pipeline.sources.databases.base import BOUND, Column, Database, Frames, Kind, existing_file, within_years
from sitemap_pipeline.sources.databases.statements import DOLLAR_QUOTED, Syntax, quoted
from sitemap_pipeline.sources.feed import BATCH_ROWS
from sitemap_pipeline.sources.frames import column_names

# By the pattern of a type's name: what it holds, and how to select it so that Arrow carries it unchanged.
_TYPES = {
    r".*\]|(STRUCT|MAP|UNION)\(.*|JSON|VARIANT": (Kind.OTHER, "to_json({0}) ->> '$'"),
    "BOOLEAN|VARCHAR|BLOB": (Kind.OTHER, "{0}"),
    "U?(TINYINT|SMALLINT|INTEGER)|BIGINT": (Kind.NUMBER, "{0}::bigint"),
    "FLOAT|DOUBLE": (Kind.NUMBER, "{0}::varchar::double"),
    r"UBIGINT|U?HUGEINT|DECIMAL\(.*": (Kind.NUMBER, "{0}::varchar"),
    "DATE": (Kind.DATE, within_years("{0}", "date")),
    "TIMESTAMP(_.*)?": (Kind.LOCAL_TIME, within_years("{0}::timestamp", "timestamp")),
    "TIMESTAMP WITH TIME ZONE": (Kind.INSTANT, within_years("{0}", "timestamptz")),
    ".*": (Kind.OTHER, "{0}::varchar"),
}


class DuckDB(Database):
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
        # A database in memory is empty, and serves to query files. DuckDB cannot open one read-only.
        self.connection = self.connect(read_only=not self._is_in_memory)
        self.execute(f"set file_search_path = {BOUND}", str(self.folder))
        self.execute("begin transaction read only")

    def interrupt(self) -> None:
        self.connection.interrupt()

    def columns(self, query: str) -> list[Column]:
        return [Column(name, _way(type_name)[0]) for name, type_name in self._types(query, None)]

    def read(self, query: str, value: object = None, *, batch_size: int) -> Frames:
        types = self._types(query, value)
        names = column_names(name for name, _ in types)
        selected = [_way(type_name)[1].format(f"#{at}") for at, (_, type_name) in enumerate(types, 1)]
        plain = f"select {', '.join(selected)} from ({query}) pages"
        relation = self.connection.sql(plain.replace(BOUND, "$1"), params=[value] if BOUND in query else None)
        with relation.to_arrow_reader(BATCH_ROWS // 2) as batches:
            yield _frame(batches.schema.empty_table(), names)
            for batch in batches:
                yield _frame(batch, names)

    def as_number(self, column: str) -> str:
        return f"try_cast({column} as double)"

    def _types(self, query: str, value: object) -> list[tuple[str, str]]:
        return [(name, type_name) for name, type_name, *_ in self.execute(f"describe ({query})", value).fetchall()]


def _way(type_name: str) -> tuple[Kind, str]:
    return next(way for pattern, way in _TYPES.items() if re.fullmatch(pattern, type_name, re.DOTALL))


def _frame(batch: Any, names: list[str]) -> pl.DataFrame:
    frame = pl.DataFrame(batch.rename_columns(names))
    return frame.with_columns(pl.col(pl.Datetime("us", "*")).dt.convert_time_zone("UTC"))
