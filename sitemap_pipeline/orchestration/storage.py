"""Dagster's own storage: PostgreSQL when DAGSTER_POSTGRES_URL is set, else SQLite in its home."""

import os
import re
from collections.abc import Mapping
from typing import Any

# Dagster documents this class for dagster.yaml, but exports it from no public module.
from dagster._core.storage.sqlite_storage import DagsterSqliteStorage


class StorageFromEnvironment(DagsterSqliteStorage):
    """dagster.yaml has no conditions, and must not hold the password."""

    @classmethod
    def config_type(cls) -> dict[str, Any]:
        return {}

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Mapping[str, Any]) -> Any:
        url = os.environ.get("DAGSTER_POSTGRES_URL")
        if not url:
            return DagsterSqliteStorage(os.environ["DAGSTER_HOME"], inst_data=inst_data)
        from dagster_postgres import DagsterPostgresStorage

        return DagsterPostgresStorage(with_driver(url), inst_data=inst_data)


def with_driver(url: str) -> str:
    """SQLAlchemy reads a plain postgresql:// as psycopg 3, on which Dagster's event writes fail."""
    return re.sub("^postgres(ql)?://", "postgresql+psycopg2://", url)
