"""The hourly job that drops what has expired, and recounts a day."""

import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg
import sqlalchemy as sa
from dagster._core.storage.event_log.schema import AssetCheckExecutionsTable
from dagster._core.storage.event_log.sql_event_log import SqlEventLogStorage

from proofplay_dagster.days import instant, now_ms
from proofplay_dagster.defs import partitions
from proofplay_dagster.defs.resources import ClickHouse
from proofplay_dagster.operations.backups import snapshot
from proofplay_dagster.pipeline.checks import reconciliation, retention
from proofplay_dagster.pipeline.summaries import watermarks

RUNS_KEPT = timedelta(days=7)


@dg.op
def tidy_warehouse(context: dg.OpExecutionContext, clickhouse: ClickHouse) -> None:
    """Drops raw uploads and staged lines past their retention, once they are in the main tables."""
    with clickhouse.warehouse(context.run.run_id) as warehouse:
        for table, dropped in retention.drop_expired(warehouse, now_ms()).items():
            context.log.info(f"Dropped {dropped} days of {table}.")
        watermarks.advance_untouched(warehouse)
        snapshot.drop_abandoned(warehouse)


@dg.op
def recount_a_day(clickhouse: ClickHouse) -> None:
    """A refresh recounts only its new lines. This recounts each of the last 24 days whole, one an hour."""
    with clickhouse.warehouse() as warehouse:
        now = instant(now_ms(), warehouse.zone)
        if problems := reconciliation.summaries(warehouse, now.date() - timedelta(days=now.hour)):
            raise dg.Failure(" ".join(finding.problem for finding in problems))


@dg.op
def prune_runs(context: dg.OpExecutionContext) -> None:
    """Deletes old runs. No billing fact is in them, but each day's last good one shows it as done."""
    before = datetime.now(UTC) - RUNS_KEPT
    context.log.info(f"Deleted {delete_runs(context.instance, before)} runs.")


def delete_runs(instance: dg.DagsterInstance, before: datetime) -> int:
    """Delete the finished runs from before then, but for the last success of each job and partition."""
    kept: set[tuple[str, str]] = set()
    deleted = 0
    for record in instance.get_run_records(dg.RunsFilter(created_before=before)):  # Newest first.
        run = record.dagster_run
        work = {(run.job_name, key) for key in partitions.of_run(run.tags)}
        if run.is_success and work - kept:
            kept |= work
        elif run.is_finished:
            instance.delete_run(run.run_id)
            # Dagster leaves the run's own event file and its captured output behind.
            root = Path(instance.root_directory)
            for path in root.glob(f"history/runs/{run.run_id}.db*"):
                path.unlink()
            shutil.rmtree(root / "storage" / run.run_id, ignore_errors=True)
            deleted += 1
    _delete_check_results(instance, before)
    return deleted


def _delete_check_results(instance: dg.DagsterInstance, before: datetime) -> None:
    """Every import adds some, and Dagster never deletes one. The last of each check and partition stays."""
    storage, results = instance.event_log_storage, AssetCheckExecutionsTable.c
    assert isinstance(storage, SqlEventLogStorage)
    latest = sa.select(sa.func.max(results.id)).group_by(
        results.asset_key, results.check_name, results.partition
    )
    is_old = results.create_timestamp < before.astimezone(UTC).replace(tzinfo=None)
    with storage.index_connection() as connection:
        connection.execute(AssetCheckExecutionsTable.delete().where(is_old, results.id.not_in(latest)))


@dg.job
def housekeeping() -> None:
    tidy_warehouse()
    prune_runs()
    recount_a_day()


hourly_housekeeping = dg.ScheduleDefinition(
    name="hourly_housekeeping",
    job=housekeeping,
    cron_schedule="5 * * * *",
    execution_timezone=partitions.TIMEZONE,
    default_status=dg.DefaultScheduleStatus.RUNNING,
)
