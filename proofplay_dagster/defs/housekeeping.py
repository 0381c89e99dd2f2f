"""The hourly job that checks the books, and drops what has expired."""

import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg

from proofplay_dagster import days
from proofplay_dagster.billing import recounted_days
from proofplay_dagster.defs import bi, checks, drop_folder, gaps, importing, mail, partitions, summaries
from proofplay_dagster.defs.resources import Proofplay
from proofplay_dagster.operations.backups import snapshot
from proofplay_dagster.pipeline.checks import findings, reconciliation, retention
from proofplay_dagster.pipeline.summaries import watermarks

RUNS_KEPT = timedelta(days=7)
ALL_KEPT = timedelta(hours=1)  # After this, one success an hour stands for the routine runs.

# A deployment that has merged these definitions has jobs of its own, whose runs are not ours to delete.
_ROUTINE_JOBS = (
    importing.import_job.name,
    drop_folder.import_drop_folder.name,
    summaries.summaries_job.name,
    summaries.refresh_job.name,
    gaps.gaps_job.name,
    bi.views_job.name,
    bi.parquet_job.name,
    mail.send_morning_check.name,
    mail.send_weekly_proofs.name,
    "housekeeping",
)


@dg.op
def tidy_warehouse(context: dg.OpExecutionContext, proofplay: Proofplay) -> None:
    """Drops raw uploads and staged lines past their retention, once they are in the main tables."""
    with proofplay.warehouse(context.run.run_id) as warehouse:
        for table, dropped in retention.drop_expired(warehouse, days.now_ms()).items():
            context.log.info(f"Dropped {dropped} days of {table}.")
        watermarks.advance_untouched(warehouse)
        snapshot.drop_abandoned(warehouse)


@dg.op
def check_books(context: dg.OpExecutionContext, proofplay: Proofplay) -> None:
    """Compares every day's lines and summaries with their checksums, and turns the checks red or green."""
    with proofplay.warehouse(context.run.run_id) as warehouse:
        for problem in reconciliation.everything(warehouse, quick=True).problems:
            context.log.error(problem)
        checks.publish(context.instance, warehouse)


@dg.op
def recount_days(context: dg.OpExecutionContext, proofplay: Proofplay) -> None:
    """Judges the lines of each ended day again, so that little of that work is left for a close."""
    with proofplay.warehouse(context.run.run_id) as warehouse:
        if problems := recounted_days.catch_up(warehouse):
            raise dg.Failure(findings.described(problems))


@dg.op
def prune_runs(context: dg.OpExecutionContext) -> None:
    """Deletes old runs. No billing fact is in them."""
    context.log.info(f"Deleted {delete_runs(context.instance, days.now(UTC))} runs.")


def delete_runs(instance: dg.DagsterInstance, now: datetime) -> int:
    """Thin out the routine jobs' finished runs. A job's last success on a day stays, to show it as done."""
    deleted = 0
    for job in _ROUTINE_JOBS:
        done: set[str] = set()
        hours: set[int] = set()
        for record in instance.get_run_records(dg.RunsFilter(job_name=job, created_before=now - ALL_KEPT)):
            run, created = record.dagster_run, record.create_timestamp  # The newest comes first.
            keys, hour = set(partitions.of_run(run.tags)), int(created.timestamp()) // 3600
            is_recent = created > now - RUNS_KEPT
            if run.is_success and (keys - done or (is_recent and hour not in hours)):
                done |= keys
                hours.add(hour)
            elif run.is_success or (run.is_finished and not is_recent):
                delete_run(instance, run.run_id)
                deleted += 1
    return deleted


def delete_run(instance: dg.DagsterInstance, run_id: str) -> None:
    instance.delete_run(run_id)
    # Dagster leaves the run's emptied event file and its captured output behind.
    root = Path(instance.root_directory)
    for path in root.glob(f"history/runs/{run_id}.db*"):
        path.unlink()
    shutil.rmtree(root / "storage" / run_id, ignore_errors=True)


@dg.job(tags={dg.MAX_RUNTIME_SECONDS_TAG: 3600})
def housekeeping() -> None:
    """Checks the books, and drops expired uploads, staged lines and runs."""
    tidy_warehouse()
    prune_runs()
    check_books()
    recount_days()


hourly_housekeeping = dg.ScheduleDefinition(
    name="hourly_housekeeping",
    description="Every hour, so that damage to any day is noticed without anyone asking.",
    job=housekeeping,
    cron_schedule="5 * * * *",
    execution_timezone=partitions.TIMEZONE,
    default_status=dg.DefaultScheduleStatus.RUNNING,
)
