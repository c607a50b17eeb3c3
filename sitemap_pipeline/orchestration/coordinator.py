"""A dagster.yaml that an earlier release wrote names this coordinator. It is now Dagster's own queue."""

from dagster import QueuedRunCoordinator as OneGenerationCoordinator

__all__ = ["OneGenerationCoordinator"]
