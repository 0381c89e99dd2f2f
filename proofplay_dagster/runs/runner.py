"""Running the Dagster jobs now, in this process. The runs show in the Dagster UI like any other.

The jobs read this process's settings, so `warehouse` must be the one that those name. Cancelling such a
run in the UI ends this process, so a server must start a command rather than call these functions.
Never run two at once: each run sets Python's logging up anew, which deadlocks with another's events.
"""

import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date

import dagster as dg

from proofplay_dagster.definitions import defs
from proofplay_dagster.defs import checks, importing, invoices, partitions
from proofplay_dagster.defs.gaps import gaps_job
from proofplay_dagster.defs.replay import replayed_uploads, written_by
from proofplay_dagster.defs.summaries import SummariesConfig, summaries_job
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.local import dagster_home, services
from proofplay_dagster.operations.recovery.rebuilding import rebuilding
from proofplay_dagster.pipeline import memory
from proofplay_dagster.pipeline.checks import findings
from proofplay_dagster.pipeline.importing import batches, raw
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.pipeline.summaries import summarizing, watermarks
from proofplay_dagster.state.connect import open_state
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify.months import Month

Tell = Callable[[str], None]

REFRESH = {"summarize_day": SummariesConfig(refresh=True)}

_DAYS_A_REFRESH = 366  # These runs have no time limit, and each takes a second to start.
_QUIET = {"console": {"config": {"log_level": "CRITICAL"}}}


@dataclass(frozen=True)
class Runner:
    instance: dg.DagsterInstance
    warehouse: Warehouse

    def run(
        self,
        job: str,
        partition: str | None = None,
        config: Mapping[str, dg.Config] | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> dg.ExecuteInProcessResult:
        """Run a job to its end. Raises if it fails, or if its checks find something new."""
        with _keeping_sigterm():
            result = defs.resolve_job_def(job).execute_in_process(
                dg.RunConfig(ops=dict(config or {}), loggers=_QUIET),
                instance=self.instance,
                partition_key=partition,
                # The daemon would end a run that is past its time limit by killing this process.
                tags={**(tags or {}), dg.MAX_RUNTIME_SECONDS_TAG: "0"},
            )
        _raise([finding for finding in findings.standing(self.warehouse) if finding.run_id == result.run_id])
        return result


@contextmanager
def _keeping_sigterm() -> Iterator[None]:
    """After a run, Dagster gives SIGTERM the handler of SIGINT, which a background job ignores."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGTERM) != handler:  # Never off the main thread, where it cannot be set.
            signal.signal(signal.SIGTERM, handler)


@contextmanager
def runner(warehouse: Warehouse) -> Iterator[Runner]:
    with open_state(warehouse.home).lock("dagster-storage"):  # The first to open it creates its tables.
        instance = dg.DagsterInstance.from_config(str(dagster_home.prepare(warehouse.home)))
    with instance:
        yield Runner(instance, warehouse)


def _raise(failed: Sequence[findings.Finding]) -> None:
    if failed:
        raise ProofplayError(findings.described([finding.problem for finding in failed]))


def sync(warehouse: Warehouse, tell: Tell = lambda _: None) -> None:
    """Return once all that was accepted before this call is in the reports."""
    with services.broker_url(warehouse.home):  # The gap map asks the broker too.
        import_waiting(warehouse, tell)
        refresh(warehouse, tell)


def import_waiting(warehouse: Warehouse, tell: Tell = lambda _: None) -> None:
    """Take all that is in the broker now to the main tables."""
    with runner(warehouse) as jobs:
        while True:
            first = batches.progress(warehouse).stored + 1
            jobs.run(importing.import_job.name)
            stored = range(first, batches.progress(warehouse).stored + 1)
            tell(f"Imported {importing.count_uploads(warehouse, stored):,} upload(s) from the broker.")
            if len(stored) < raw.MAX_BATCHES_A_RUN:
                break  # It stopped at the end of the topic, and not at its own limit.


def record_close(warehouse: Warehouse, month: Month) -> None:
    """Materialize a month of `invoices`, so that the graph shows its close at once."""
    if invoices.months.has_partition_key(str(month)):
        with runner(warehouse) as jobs:
            jobs.run(invoices.invoices_job.name, str(month))


def record_import(warehouse: Warehouse, numbers: Sequence[int], cause: str) -> None:
    """Check the batches that a command has loaded itself, and record their materializations."""
    if not numbers:
        return
    earlier = findings.standing(warehouse)
    written = importing.check_stored(warehouse, numbers) | importing.count_staged(warehouse, numbers)
    written |= importing.check_loaded(warehouse, numbers)
    with runner(warehouse) as jobs:
        for name, figures in written.items():
            jobs.instance.report_runless_asset_event(dg.AssetMaterialization(name, cause, figures))
        checks.publish(jobs.instance, warehouse)
    _raise([finding for finding in findings.standing(warehouse) if finding not in earlier])


def summarize(warehouse: Warehouse, tell: Tell = lambda _: None) -> None:
    """Bring the summaries up to the lines that have been imported, and to the catalogue."""
    stale = watermarks.stale_days(warehouse)
    partitioned = [day for day in stale if partitions.days.has_partition_key(day.isoformat())]
    with runner(warehouse) as jobs:
        for first, last in partitions.in_runs(partitioned, _DAYS_A_REFRESH):
            tell(f"Refreshing the summaries of {_period(first, last)}.")
            jobs.run(summaries_job.name, config=REFRESH, tags=partitions.tags(first, last))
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
    """Rebuild some days from their raw uploads, as a backfill does. One that fails stops no other."""
    _check_partitions(days)
    failures = []
    with runner(warehouse) as jobs:
        for first, last in partitions.in_runs(days):
            tell(f"Rebuilding {_period(first, last)}.")
            try:
                jobs.run(summaries_job.name, tags=partitions.tags(first, last))
            except ProofplayError as failure:
                failures.append(str(failure))
    if failures:
        raise ProofplayError(findings.described(failures))


def replay(warehouse: Warehouse, days: list[date], tell: Tell = lambda _: None) -> list[dict[str, object]]:
    """Replay the raw uploads of some days of receipt, as a backfill does. Returns what each day gave."""
    _check_partitions(days)
    memory.prepare_for_batches()
    rows: list[dict[str, object]] = []
    with runner(warehouse) as jobs:
        report = jobs.instance.report_runless_asset_event
        try:
            with rebuilding(warehouse) as rebuild:
                for day in days:
                    tell(f"Replaying the uploads received on {day}.")
                    done = rebuild.day_of_receipt(day, Stopwatch())
                    report(dg.AssetMaterialization(replayed_uploads.key, metadata=done, partition=str(day)))
                    rows.append({"day": day, **done})
        finally:
            for event in written_by(rebuild):
                report(event)
            checks.publish(jobs.instance, warehouse)
    return rows


def _period(first: date, last: date) -> str:
    return str(last) if first == last else f"{first} to {last}"


def _check_partitions(days: list[date]) -> None:
    first, last = partitions.days.get_first_partition_key(), partitions.days.get_last_partition_key()
    for day in (days[0], days[-1]):
        if not partitions.days.has_partition_key(day.isoformat()):
            raise ProofplayError(
                f"{day} is outside the days from PROOFPLAY_FIRST_DAY ({first}) to today ({last})."
            )
