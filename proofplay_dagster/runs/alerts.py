"""The `alerts` service, `python -m proofplay_dagster.runs.alerts`, and its watches on runs and checks.

It is a process and not a sensor, because it must still speak when the daemon or the code server cannot.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

import dagster as dg

from proofplay_dagster import logs
from proofplay_dagster.defs import partitions
from proofplay_dagster.home import Home
from proofplay_dagster.local import dagster_home
from proofplay_dagster.operations.alerts import business, watches
from proofplay_dagster.operations.alerts.outbox import Alert, Outbox
from proofplay_dagster.operations.alerts.rounds import Rounds, Watch
from proofplay_dagster.pipeline.checks import findings
from proofplay_dagster.settings import Settings
from proofplay_dagster.warehouse.connect import open_warehouse

_FAILURES_READ = 500
_NEXT_RUNS_READ = 500


def failed_runs(instance: dg.DagsterInstance) -> Iterator[Alert]:
    """An alert for each job with a failure that no later run of the same partition has made good."""
    latest: dict[tuple[str, str], dg.RunRecord] = {}
    for record in instance.get_run_records(
        dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE]), _FAILURES_READ
    ):
        latest.setdefault(
            (record.dagster_run.job_name, record.dagster_run.tags.get(partitions.KEY, "")), record
        )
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
    return bool(later_successes({partitions.KEY: partition} if partition else {}, 1)) or any(
        partition in partitions.of_run(each.dagster_run.tags) for each in later_successes({}, _NEXT_RUNS_READ)
    )


def failed_checks(home: Home) -> Iterator[Alert]:
    """An alert for each check with a finding that has not been mended. It says what to do about the first."""
    with open_warehouse(home) as warehouse:
        standing = findings.standing(warehouse)
    for check, of_check in groupby(standing, lambda finding: finding.check):
        first, *others = of_check
        more = f" `proofplay reconcile` lists {len(others):,} more." if others else ""
        yield Alert("check_failed", check, f"The check {check} has failed. {first.problem}{more}")


def main() -> None:
    home = Home.open(Settings.load())
    logs.start(home.settings, "proofplay_dagster.operations.alerts")
    with dg.DagsterInstance.from_config(str(dagster_home.prepare(home))) as instance:
        of_runs = Watch("failed_runs", partial(failed_runs, instance))
        of_checks = Watch("failed_checks", partial(failed_checks, home))
        rounds = Rounds([*watches.for_home(home), *business.for_home(home), of_runs, of_checks], Outbox(home))
        print(dagster_home.ALERTS_READY)
        rounds.run()


if __name__ == "__main__":
    main()
