"""This module chooses between Dagster's PostgreSQL and SQLite storages, for the dagster.yaml that the commands write.

That file has no conditions and must not hold a password. No other instance needs this module.
"""

from collections.abc import Mapping
from typing import Any

import dagster as dg
from dagster_postgres import DagsterPostgresStorage

from sitemap_pipeline.config.loading import DEFAULT_FILE, workspace_files
from sitemap_pipeline.orchestration.dagster_home import dagster_home_of, postgres_url, sqlite_settings


class StorageFromEnvironment(DagsterPostgresStorage):
    """Dagster gets PostgreSQL from this class when DAGSTER_POSTGRES_URL is set, and else SQLite in its home."""

    @classmethod
    def config_type(cls) -> dict[str, Any]:
        return {}

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Mapping[str, Any]) -> Any:
        if url := postgres_url():
            return DagsterPostgresStorage(url, inst_data=inst_data)
        # A plain `dagster dev` sets no DAGSTER_HOME, and gets the same history as the commands this way.
        folder = dagster_home_of(next(iter(workspace_files()), DEFAULT_FILE))
        settings = sqlite_settings(folder)
        folder.mkdir(parents=True, exist_ok=True)
        with dg.DagsterInstance.local_temp(str(folder), settings) as instance:
            return instance.get_ref().storage
