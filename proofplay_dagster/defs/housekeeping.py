"""The hourly job that drops what has expired."""

import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg

from proofplay_dagster.days import now_ms
from proofplay_dagster.defs import partitions
from proofplay_dagster.defs.resources import ClickHouse
from proofplay_dagster.pipeline import marks, retention

RUNS_KEPT = timedelta(days=7)


@dg.op
def tidy_warehouse(context: dg.OpExecutionContext, clickhouse: ClickHouse) -> None:
    """Drops raw uploads and staged lines past their retention, once they are in the main tables."""
    with clickhouse.warehouse(context.run.run_id) as warehouse:
        for table, dropped in retention.drop_expired(warehouse, now_ms()).items():
            context.log.info(f"Dropped {dropped} days of {table}.")
        marks.advance_untouched(warehouse)


@dg.op
def prune_runs(context: dg.OpExecutionContext) -> None:
    """Deletes old runs. No billing fact is in them, but each day's last good one shows it as done."""
    before = datetime.now(UTC) - RUNS_KEPT
    context.log.info(f"Deleted {delete_runs(context.instance, before)} runs.")


def delete_runs(instance: dg.DagsterInstance, before: datetime) -> int:
    """Delete the finished runs from before then, but for the last success of each job and partition."""
    kept: set[tuple[str, str | None]] = set()
    deleted = 0
    for record in instance.get_run_records(dg.RunsFilter(created_before=before)):  # Newest first.
        run = record.dagster_run
        work = (run.job_name, run.tags.get("dagster/partition"))
        if run.is_success and work not in kept:
            kept.add(work)
        elif run.is_finished:
            instance.delete_run(run.run_id)
            # Dagster leaves the run's own event file and its captured output behind.
            root = Path(instance.root_directory)
            for path in root.glob(f"history/runs/{run.run_id}.db*"):
                path.unlink()
            shutil.rmtree(root / "storage" / run.run_id, ignore_errors=True)
            deleted += 1
    return deleted


@dg.job
def housekeeping() -> None:
    tidy_warehouse()
    prune_runs()


hourly_housekeeping = dg.ScheduleDefinition(
    name="hourly_housekeeping",
    job=housekeeping,
    cron_schedule="5 * * * *",
    execution_timezone=partitions.TIMEZONE,
    default_status=dg.DefaultScheduleStatus.RUNNING,
)
