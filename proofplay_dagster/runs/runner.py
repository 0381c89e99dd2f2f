"""Running the Dagster jobs now, in this process. The runs show in the Dagster UI like any other.

The jobs read this process's settings, so `warehouse` must be the one that those name.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date

import dagster as dg

from proofplay_dagster.definitions import defs
from proofplay_dagster.defs import partitions
from proofplay_dagster.defs.gaps import RECALCULATE, gaps_job
from proofplay_dagster.defs.importing import import_job
from proofplay_dagster.defs.replay import replay_job
from proofplay_dagster.defs.summaries import REFRESH, summaries_job
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.local import dagster_home, services
from proofplay_dagster.pipeline import memory
from proofplay_dagster.pipeline.importing import raw
from proofplay_dagster.pipeline.replay import check_retained
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.pipeline.summaries import summarizing, watermarks
from proofplay_dagster.warehouse.client import Warehouse

Tell = Callable[[str], None]

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@dataclass(frozen=True)
class Runner:
    instance: dg.DagsterInstance

    def run(
        self, job: str, partition: str | None = None, tags: Mapping[str, str] | None = None
    ) -> dg.ExecuteInProcessResult:
        """Run a job to its end. Raises if it fails, or if one of its checks does."""
        result = defs.resolve_job_def(job).execute_in_process(
            _QUIET, instance=self.instance, partition_key=partition, tags=tags
        )
        if failed := [check for check in result.get_asset_check_evaluations() if not check.passed]:
            raise ProofplayError(" ".join(check.description or check.check_name for check in failed))
        return result


@contextmanager
def runner(warehouse: Warehouse) -> Iterator[Runner]:
    with warehouse.home.lock("dagster-storage"):  # The first to open it creates its tables.
        instance = dg.DagsterInstance.from_config(str(dagster_home.prepare(warehouse.home)))
    with instance:
        yield Runner(instance)


def sync(warehouse: Warehouse, tell: Tell = lambda _: None) -> None:
    """Return once all that was accepted before this call is in the reports."""
    with services.broker_url(warehouse.home):  # The gap map asks the broker too.
        import_waiting(warehouse, tell)
        refresh(warehouse, tell)


def import_waiting(warehouse: Warehouse, tell: Tell = lambda _: None) -> None:
    """Take all that is in the broker now to the main tables."""
    with runner(warehouse) as jobs:
        while True:
            drained, *_ = jobs.run(import_job.name).asset_materializations_for_node("import_lines")
            tell(f"Imported {drained.metadata['uploads'].value:,} uploads from the broker.")
            if drained.metadata["batches"].value != raw.MAX_BATCHES_A_RUN:
                break  # It stopped at the end of the topic, and not at its own limit.


def summarize(warehouse: Warehouse, tell: Tell = lambda _: None) -> None:
    """Bring the summaries up to the lines that have been imported, and to the catalogue."""
    stale = watermarks.stale_days(warehouse)
    partitioned = [day for day in stale if partitions.days.has_partition_key(day.isoformat())]
    with runner(warehouse) as jobs:
        for tags in partitions.in_runs(partitioned):
            tell(f"Refreshing the summaries of {' to '.join(tags.values())}.")
            jobs.run(summaries_job.name, tags=tags | REFRESH)
    # Just before midnight, a line may start tomorrow, which has no partition yet.
    for day in set(stale) - set(partitioned):
        summarizing.refresh(warehouse, day, Stopwatch())


def refresh(warehouse: Warehouse, tell: Tell = lambda _: None) -> None:
    """The summaries, and then the gap map."""
    summarize(warehouse, tell)
    tell("Refreshing the gap map.")
    memory.give_back()
    with runner(warehouse) as jobs:
        jobs.run(gaps_job.name)


def recalculate(warehouse: Warehouse, days: list[date], tell: Tell = lambda _: None) -> None:
    """Rebuild the summaries and the gaps of some days from their lines, as a backfill does."""
    _check_partitions(days)
    with runner(warehouse) as jobs:
        for day in days:
            tell(f"Recalculating {day}.")
            jobs.run(summaries_job.name, day.isoformat())
        tell("Recalculating their gaps.")
        jobs.run(gaps_job.name, tags={RECALCULATE: f"{days[0]}/{days[-1]}"})


def replay(warehouse: Warehouse, days: list[date], tell: Tell = lambda _: None) -> list[dict[str, object]]:
    """Replay the raw uploads of some days of receipt, as a backfill does. Returns what each day gave."""
    check_retained(warehouse, days[0])
    _check_partitions(days)
    rows: list[dict[str, object]] = []
    with runner(warehouse) as jobs:
        for day in days:
            tell(f"Replaying the uploads received on {day}.")
            (done,) = jobs.run(replay_job.name, day.isoformat()).asset_materializations_for_node(
                "replayed_uploads"
            )
            figures = {"batches": "batches", "lines": "lines_in", "restored": "lines_accepted"}
            rows.append({"day": day, **{name: done.metadata[key].value for name, key in figures.items()}})
    return rows


def _check_partitions(days: list[date]) -> None:
    first, last = partitions.days.get_first_partition_key(), partitions.days.get_last_partition_key()
    for day in (days[0], days[-1]):
        if not partitions.days.has_partition_key(day.isoformat()):
            raise ProofplayError(
                f"{day} is outside the days from PROOFPLAY_FIRST_DAY ({first}) to today ({last})."
            )
