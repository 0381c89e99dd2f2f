# Dagster's settings. `up` copies them to the home at every start, and `dagster dev` reads them in place.
telemetry:
  enabled: false
nux:
  enabled: false

concurrency:
  pools:
    default_limit: 1
    granularity: run
  runs:
    max_concurrent_runs: 4
    # A backfill takes one place and a schedule another, so that neither holds up the import or the other.
    tag_concurrency_limits:
      - key: dagster/backfill
        limit: 1
      - key: dagster/schedule_name
        value:
          applyLimitPerUniqueValue: true
        limit: 1
run_queue:
  dequeue_interval_seconds: 1

run_launcher:
  module: proofplay_dagster.runs.dead_runs
  class: LocalRunLauncher
run_monitoring:
  enabled: true
  poll_interval_seconds: 5
  start_timeout_seconds: 90
  cancel_timeout_seconds: 60

retention:
  schedule:
    purge_after_days: 30
  sensor:
    purge_after_days:
      skipped: 1
      failure: 30
      success: 30
