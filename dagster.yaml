# Dagster's configuration for sitemap-pipeline. The commands copy it into a Dagster home that has none.
# The pipeline needs none of it: it is also right on an instance with an empty dagster.yaml.

# PostgreSQL when DAGSTER_POSTGRES_URL is set, else SQLite in the Dagster home.
storage:
  custom:
    module: sitemap_pipeline.orchestration.storage
    class: StorageFromEnvironment

# Dagster's own queue looks for new runs every 5 seconds by default.
run_queue:
  dequeue_interval_seconds: 1

# The schedule ticks each minute and mostly skips; Dagster would keep those ticks for ever.
retention:
  schedule:
    purge_after_days: {skipped: 2, failure: 30, success: 30}
  sensor:
    purge_after_days: {skipped: 1, failure: 7, success: 7}

# Or each run would print all of its events to the terminal. The UI shows them either way.
python_logs:
  python_log_level: INFO

telemetry:
  enabled: false

nux:
  enabled: false

# The steps report through events, and capturing their output would start two more processes for each run.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
