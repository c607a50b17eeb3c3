"""Dagster's own storage: PostgreSQL when DAGSTER_POSTGRES_URL is set, else SQLite in its home."""

import os
import re
import threading
import weakref
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa

# Dagster documents these classes for dagster.yaml, but exports them from no public module.
from dagster._core.storage.event_log import SqliteEventLogStorage
from dagster._core.storage.sqlite_storage import DagsterSqliteStorage

from sitemap_pipeline.config.loading import DEFAULT_FILE, workspace_files

_KEEP_SECONDS = 0.3


class StorageFromEnvironment(DagsterSqliteStorage):
    """dagster.yaml has no conditions, and must not hold the password."""

    def __init__(self, base_dir: str, inst_data: Any = None) -> None:
        super().__init__(base_dir, inst_data)
        self._event_log_storage = _EventLog(str(Path(self._event_log_storage.path_for_shard("index")).parent))

    @classmethod
    def config_type(cls) -> dict[str, Any]:
        return {}

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Mapping[str, Any]) -> Any:
        url = os.environ.get("DAGSTER_POSTGRES_URL")
        if not url:
            return cls(str(home_beside(next(iter(workspace_files()), DEFAULT_FILE))), inst_data=inst_data)
        from dagster_postgres import DagsterPostgresStorage

        return DagsterPostgresStorage(with_driver(url), inst_data=inst_data)


class _EventLog(SqliteEventLogStorage):
    """Dagster's own files and tables. It makes an engine for every event, which takes most of a small run's time."""

    def __init__(self, base_dir: str) -> None:
        self._engine = lru_cache(maxsize=8)(self._new_engine)
        self._closing: set[sa.Engine] = set()
        super().__init__(base_dir)

    def index_connection(self) -> AbstractContextManager[sa.Connection]:
        return self.run_connection("index")

    @contextmanager
    def run_connection(self, run_id: str | None = None) -> Iterator[sa.Connection]:
        engine = self._engine(run_id)
        with engine.begin() as connection:
            yield connection
        if run_id != "index" and engine not in self._closing:
            # The UI follows a run by watching its file, which changes only when the last connection closes.
            self._closing.add(engine)
            timer = threading.Timer(_KEEP_SECONDS, self._close, [engine])
            timer.daemon = True
            timer.start()

    def has_table(self, table_name: str) -> bool:
        with self.index_connection() as connection:
            return connection.dialect.has_table(connection, table_name)

    def _new_engine(self, shard: str) -> sa.Engine:
        with super().run_connection(shard):  # creates the tables
            pass
        engine = sa.create_engine(self.conn_string_for_shard(shard), connect_args={"timeout": 30}, max_overflow=-1)
        weakref.finalize(engine, engine.pool.dispose)  # also at exit, for a run's last events
        return engine

    def _close(self, engine: sa.Engine) -> None:
        self._closing.discard(engine)
        engine.pool.dispose()


def home_beside(site_file: Path) -> Path:
    """A plain `dagster dev` sets no DAGSTER_HOME, and gets the same history as the commands this way."""
    return Path(os.environ.get("DAGSTER_HOME") or site_file.parent / ".sitemap").expanduser().absolute()


def with_driver(url: str) -> str:
    """SQLAlchemy reads a plain postgresql:// as psycopg 3, on which Dagster's event writes fail."""
    return re.sub("^postgres(ql)?://", "postgresql+psycopg2://", url)
