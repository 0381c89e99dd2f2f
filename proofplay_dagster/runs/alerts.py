"""The `alerts` part: `python -m proofplay_dagster.runs.alerts`, with the watches on Dagster's history.

It is a process and not a sensor, because it must still speak when the daemon or the code server cannot.
"""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import dagster as dg
from dagster._core.storage.asset_check_execution_record import AssetCheckExecutionRecordStatus as CheckStatus

from proofplay_dagster import logs
from proofplay_dagster.definitions import defs
from proofplay_dagster.defs import partitions
from proofplay_dagster.home import Home
from proofplay_dagster.local import dagster_home
from proofplay_dagster.operations.alerts import watches
from proofplay_dagster.operations.alerts.outbox import Alert, Outbox
from proofplay_dagster.operations.alerts.rounds import Rounds, Watch
from proofplay_dagster.settings import Settings

# A check covers one run's batches or one day, so the next pass does not take a failure back at once.
CHECK_STANDS_SECONDS = 3600

_FAILURES_READ = 500
_NEXT_RUNS_READ = 100
_PARTITION = "dagster/partition"


def failed_runs(instance: dg.DagsterInstance) -> Iterator[Alert]:
    """An alert for each job with a failure that no later run of the same partition has made good."""
    latest: dict[tuple[str, str], dg.RunRecord] = {}
    for record in instance.get_run_records(
        dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE]), _FAILURES_READ
    ):
        latest.setdefault((record.dagster_run.job_name, record.dagster_run.tags.get(_PARTITION, "")), record)
    standing = defaultdict(list)
    for (job, partition), record in latest.items():
        if not _is_made_good(instance, record, partition):
            standing[job].append(record.dagster_run.run_id)
    for job, run_ids in standing.items():  # The error's own text stays in Dagster: it could hold anything.
        yield Alert("run_failed", job, f"The job {job} has failed. See run {run_ids[0]} in the Dagster UI.")


def _is_made_good(instance: dg.DagsterInstance, failure: dg.RunRecord, partition: str) -> bool:
    def later_successes(tags: dict[str, str], limit: int) -> Sequence[dg.RunRecord]:
        run = failure.dagster_run
        wanted = dg.RunsFilter(job_name=run.job_name, statuses=[dg.DagsterRunStatus.SUCCESS], tags=tags)
        return instance.get_run_records(wanted, limit, ascending=True, cursor=run.run_id)

    # A day that failed is asked for again at the next tick, perhaps together with its neighbours.
    return bool(later_successes({_PARTITION: partition} if partition else {}, 1)) or any(
        partition in partitions.of_run(each.dagster_run.tags) for each in later_successes({}, _NEXT_RUNS_READ)
    )


def failed_checks(instance: dg.DagsterInstance) -> Iterator[Alert]:
    history = instance.event_log_storage.get_asset_check_execution_history
    for key in defs.resolve_asset_graph().asset_check_keys:
        for failure in history(key, 1, status={CheckStatus.FAILED}):
            has_passed = any(each.id > failure.id for each in history(key, 1, status={CheckStatus.SUCCEEDED}))
            if not has_passed or time.time() < failure.create_timestamp + CHECK_STANDS_SECONDS:
                name = key.to_user_string()
                text = f"The check {name} has failed. See run {failure.run_id}, or `proofplay reconcile`."
                yield Alert("check_failed", name, text)


def main() -> None:
    home = Home.open(Settings.load())
    logs.start(home.settings, "proofplay_dagster.alerts")
    with dg.DagsterInstance.from_config(str(dagster_home.prepare(home))) as instance:
        own = [Watch(look.__name__, partial(look, instance)) for look in (failed_runs, failed_checks)]
        rounds = Rounds([*watches.for_home(home), *own], Outbox(home))
        print(dagster_home.ALERTS_READY)
        rounds.run()


if __name__ == "__main__":
    main()
