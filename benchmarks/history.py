"""What work costs once three full days are stored: a cycle, a refresh with late lines, a recalculation.

    python benchmarks/history.py [--screens 15000] [--hours 72]

An hour of the fleet is imported, and the engine copies it to each earlier hour, with its seq, UUIDs and
batch numbers moved back: the stage, the spans and `plays`, but not the raw uploads. 2% of the screens are
hours late, and in each hour a few were offline. It takes 15 GB of disk at full size.
"""

import gzip
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import click
import harness
import pyarrow as pa

from proofplay_dagster import days
from proofplay_dagster.broker.interface import Upload
from proofplay_dagster.cli.output import print_rows, say
from proofplay_dagster.local import services
from proofplay_dagster.pipeline.checks import reconciliation
from proofplay_dagster.pipeline.importing import batches, main_tables
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.pipeline.summaries import summarizing, watermarks
from proofplay_dagster.simulator.bulk import CYCLE_MS
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.connect import open_warehouse

SQL = statements(__file__)

HOUR = range(372, 376)  # Its cycles: from 21:00 of the fleet's fourth day.
SEQ = range(51_670, 52_223)  # Of its lines: all but the first three, so that no spot runs past the hour.
TIMED = range(376, 381)
FIRST_BATCH = 1001  # The one before it is empty, and those below that are for the copies.
OFFLINE_ONE_IN = 720


def trimmed(upload):
    """Without the hour's first lines, so that it ends before its copy begins."""
    lines = gzip.decompress(upload.body).splitlines(keepends=True)
    text = b"".join(line for line in lines if int(line.split(b";", 2)[1]) >= SEQ.start)
    return replace(upload, body=gzip.compress(text, 1), inflated_bytes=len(text), newlines=text.count(b"\n"))


def a_fleet(home, screens):
    return harness.recent_fleet(home, screens, days_ago=5, late=0.02)


def start(warehouse, url, screens):
    """Import the one hour, and return the fleet."""
    fleet = a_fleet(warehouse.home, screens)
    if not batches.progress(warehouse).loaded:
        harness.book(warehouse, fleet)
        for ledger in ("raw_batches", "staged_batches", "loaded_batches"):
            warehouse.insert(ledger, pa.table({"batch": [FIRST_BATCH - 1]}))
        uploads = [upload for cycle in HOUR for upload in map(trimmed, fleet.cycle(cycle)) if upload.newlines]
        harness.publish(url, [uploads])
        harness.measured(warehouse.home, harness.through_the_jobs, "import_waiting")
    return fleet


def copy_back(warehouse, fleet, hours):
    """Returns the uploads of the screens that were offline."""
    last = batches.progress(warehouse).loaded
    copied = {"first": FIRST_BATCH, "last": last, "batches": last + 1 - FIRST_BATCH}
    shifts = [
        {"hours": back, "lines": len(SEQ), "offline": fleet.screens[back::OFFLINE_ONE_IN], **copied}
        for back in range(hours - 1, 0, -1)
    ]

    def copy(shift, batch):
        for table in ("staged_lines", "line_spans", "plays"):
            warehouse.execute(SQL[table], batch=batch, **shift)

    with (
        ThreadPoolExecutor(2) as threads,
        click.progressbar(shifts, file=sys.stderr) as bar,
    ):
        for shift in bar:
            list(threads.map(copy, [shift] * copied["batches"], range(FIRST_BATCH, last + 1)))
    for ledger in ("raw_batches", "staged_batches"):
        warehouse.execute(SQL[ledger], first=FIRST_BATCH)
    warehouse.execute(main_tables.SQL["record"], zone=warehouse.zone.key, first=1, last=FIRST_BATCH - 2)
    received_ms = fleet.cycle(TIMED.stop)[0].received_ms + CYCLE_MS
    return [
        Upload(screen, received_ms, gzip.compress(text.encode()), True, len(text), count)
        for shift in shifts
        for screen, count, text in map(dict.values, warehouse.rows(SQL["offline_uploads"], **shift))
    ]


def time_cycle(warehouse, url, fleet, cycle):
    """In a new process, from the broker to the summaries."""
    harness.publish(url, [fleet.cycle(cycle)])
    harness.settle(warehouse)
    return sum(harness.measured(warehouse.home, harness.through_the_jobs).result.values())


def time_when_empty(screens, cycle):
    with harness.fresh_home() as home, services.broker_url(home) as url, open_warehouse(home) as warehouse:
        harness.book(warehouse, fleet := a_fleet(home, screens))
        return time_cycle(warehouse, url, fleet, cycle)


def recalculate_day(day):
    from proofplay_dagster.runs import runner

    with open_warehouse() as warehouse, runner.runner(warehouse) as jobs:
        started = time.perf_counter()
        jobs.run("summarize", day.isoformat())
        return time.perf_counter() - started


def summarize_all(warehouse):
    for day in watermarks.stale_days(warehouse):
        started = time.perf_counter()
        lines = summarizing.recalculate(warehouse, day, Stopwatch()).lines_judged
        say(f"  {day}: {lines:,} lines in {time.perf_counter() - started:.0f} s")


def with_history(warehouse, url, fleet, hours):
    home = warehouse.home
    say("Copying the hour back.")
    late = copy_back(warehouse, fleet, hours)
    summarize_all(warehouse)
    stored = warehouse.value("SELECT count() FROM plays")
    # In turn, as the machine's speed drifts.
    pairs = [
        (time_when_empty(len(fleet.screens), each), time_cycle(warehouse, url, fleet, each)) for each in TIMED
    ]
    say(f"Empty, and with history: {', '.join(f'{empty:.1f} and {full:.1f}' for empty, full in pairs)}.")
    empty, full = map(statistics.median, zip(*pairs, strict=True))
    yield "A cycle, on an empty warehouse", empty
    yield f"The same, on {stored:,} lines: {full / empty:.2f} times", full

    lines = harness.publish(url, [fleet.cycle(TIMED.stop), late])
    harness.settle(warehouse)
    seconds = harness.measured(home, harness.through_the_jobs).result
    late_lines = sum(upload.newlines for upload in late)
    yield (
        f"Importing {lines:,} lines, {late_lines:,} of them from every earlier hour",
        seconds["import_waiting"],
    )
    yield "Their refresh", seconds["summarize"]

    day = days.instant(late[0].received_ms - days.DAY_MS, warehouse.zone).date()
    refreshed = harness.plays_by_order(warehouse)
    # Under `up`, the schedules would have mapped and rolled up these days long before.
    seconds = harness.measured(home, harness.through_the_jobs, "refresh").result
    say(f"  The first gap map and rollups: {seconds['refresh']:.0f} s")
    harness.settle(warehouse)
    with ThreadPoolExecutor(1) as threads:
        recalculation = threads.submit(harness.measured, home, recalculate_day, day)
        harness.publish(url, [fleet.cycle(TIMED.stop + 1)])
        meanwhile = harness.measured(home, harness.through_the_jobs, "import_waiting").result
    done = recalculation.result()
    lines = warehouse.value("SELECT sum(plays) FROM order_windows WHERE day = {day:Date}", day=day)
    yield f"Recalculating a day of {lines:,} lines (engine: {done.engine_peak_mb} MB)", done.result
    yield "Importing a cycle meanwhile", meanwhile["import_waiting"]

    harness.check("The recalculation", harness.plays_by_order(warehouse), refreshed)
    timed = fleet.unique_lines(TIMED.stop + 2) - fleet.unique_lines(TIMED.start)
    harness.check("Proofplay", warehouse.value("SELECT count() FROM plays"), stored + timed + late_lines)
    harness.check("The summaries", len(reconciliation.summaries(warehouse, day)), 0)


@click.command(help=__doc__)
@click.option("--screens", default=15_000)
@click.option("--hours", type=click.IntRange(26, 72), default=72)
def main(screens, hours):
    with harness.fresh_home() as home, services.broker_url(home) as url, open_warehouse(home) as warehouse:
        rows = list(with_history(warehouse, url, start(warehouse, url, screens), hours))
    print_rows([{"work": work, "seconds": round(seconds, 1)} for work, seconds in rows], "table")


if __name__ == "__main__":
    main()
