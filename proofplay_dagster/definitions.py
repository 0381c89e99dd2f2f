"""The Dagster code location."""

import dagster as dg

from proofplay_dagster.defs import (
    drop_folder,
    gaps,
    housekeeping,
    importing,
    invoices,
    lag_sensor,
    replay,
    rollups,
    summaries,
)
from proofplay_dagster.defs.resources import Broker, ClickHouse
from proofplay_dagster.pipeline import memory

defs = dg.Definitions(
    assets=[
        importing.import_lines,
        summaries.summarize_day,
        rollups.rollups,
        gaps.gap_map,
        invoices.invoices,
        replay.replayed_uploads,
    ],
    asset_checks=[invoices.equals_lines_at_close],
    jobs=[
        importing.import_job,
        drop_folder.import_drop_folder,
        summaries.summaries_job,
        summaries.refresh_job,
        gaps.gaps_job,
        invoices.invoices_job,
        invoices.audit_job,
        replay.replay_job,
        housekeeping.housekeeping,
    ],
    sensors=[lag_sensor.lag_sensor, drop_folder.drop_folder_sensor, invoices.closed_month_sensor],
    schedules=[summaries.refresh_summaries, gaps.refresh_gaps, housekeeping.hourly_housekeeping],
    resources={"clickhouse": ClickHouse(), "broker": Broker()},
    # The steps follow one another, and a process for each would cost more than most runs take.
    executor=dg.in_process_executor,
)

memory.prepare_for_batches()
