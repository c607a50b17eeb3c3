"""Reads SQLite files."""

import re
from pathlib import Path
from urllib.parse import quote

import sqlalchemy as sa

from sitemap_pipeline.sources.databases.base import ColumnKind, Database, existing_file
from sitemap_pipeline.sources.databases.statements import Syntax, quoted


class SQLite(Database):
    """This is an SQLite file, opened read-only."""

    syntax = Syntax(strings=(quoted("'"), quoted('"'), quoted("`"), r"\[[^\]]*\]"), line_comment=r"--[^\n]*")

    def __init__(self, url: sa.URL, folder: Path) -> None:
        path = existing_file(folder, (url.database or "").removeprefix("file:"), "SQLite")
        read_only = url.set(database=f"file:{quote(str(path))}").update_query_dict({"mode": "ro", "uri": "true"})
        super().__init__(read_only, folder)

    def open(self) -> None:
        super().open()
        self.execute("pragma query_only = on")
        # SQLite's own client has this operator, and the library leaves it to its host.
        self.connection.create_function("regexp", 2, _matches, deterministic=True)

    def interrupt(self) -> None:
        self.connection.interrupt()

    def kind_of(self, type_code: object) -> ColumnKind:
        """Any column may hold any type, and times are kept as text or as numbers."""
        return ColumnKind.OTHER

    def as_number(self, column: str) -> str:
        return f"cast({column} as numeric)"


def _matches(pattern: str | None, value: object) -> bool | None:
    """Work out `value regexp pattern`, which is NULL if either is."""
    if pattern is None or value is None:
        return None
    return re.search(pattern, str(value)) is not None
