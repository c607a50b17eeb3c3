"""Dagster's assets, checks, jobs, schedules and history. The only importer of Dagster."""
