"""The hourly job that drops what has expired."""

import dagster as dg

from proofplay_dagster.days import now_ms
from proofplay_dagster.defs import partitions
from proofplay_dagster.defs.resources import ClickHouse
from proofplay_dagster.pipeline import marks, retention


@dg.op
def tidy_warehouse(context: dg.OpExecutionContext, clickhouse: ClickHouse) -> None:
    """Drops raw uploads and staged lines past their retention, once they are in the main tables."""
    with clickhouse.warehouse(context.run.run_id) as warehouse:
        for table, dropped in retention.drop_expired(warehouse, now_ms()).items():
            context.log.info(f"Dropped {dropped} days of {table}.")
        marks.advance_untouched(warehouse)


@dg.job
def housekeeping() -> None:
    tidy_warehouse()


hourly_housekeeping = dg.ScheduleDefinition(
    name="hourly_housekeeping",
    job=housekeeping,
    cron_schedule="5 * * * *",
    execution_timezone=partitions.TIMEZONE,
    default_status=dg.DefaultScheduleStatus.RUNNING,
)
