"""The Dagster code location."""

import dagster as dg

from proofplay_dagster.defs import housekeeping, importing, lag_sensor, summaries
from proofplay_dagster.defs.resources import Broker, ClickHouse

defs = dg.Definitions(
    assets=[importing.raw_uploads, importing.stage_lines, importing.load_lines, summaries.summarize_day],
    jobs=[importing.import_job, summaries.summaries_job, housekeeping.housekeeping],
    sensors=[lag_sensor.lag_sensor],
    schedules=[summaries.refresh_summaries, housekeeping.hourly_housekeeping],
    resources={"clickhouse": ClickHouse(), "broker": Broker()},
    # The steps follow one another, and a process for each would cost more than most runs take.
    executor=dg.in_process_executor,
)
