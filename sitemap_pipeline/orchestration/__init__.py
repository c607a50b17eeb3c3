"""This package is the Dagster side of the pipeline. No other folder imports Dagster.

`definitions` puts a site's assets, jobs and schedules together, and `launching` runs them from a command.
"""
