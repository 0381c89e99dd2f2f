"""Checking the books and rebuilding a day, on some cycles of the fleet after a year's worth of ledger rows.

The earlier batches have ledger rows and no lines, so this leaves out the cost of listing a year's parts.
"""

import subprocess
import sys
import time

import click
import harness
import numpy as np
import pyarrow as pa

from proofplay_dagster.cli.output import print_rows
from proofplay_dagster.local import services
from proofplay_dagster.operations.recovery.rebuilding import Rebuild
from proofplay_dagster.pipeline.checks import checksums, reconciliation
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.warehouse.connect import open_warehouse


def add_empty_batches(warehouse, count):
    numbers = np.arange(1, count + 1, dtype=np.uint32)
    for ledger in ("raw_batches", "staged_batches", "loaded_batches"):
        warehouse.insert(ledger, pa.table({"batch": numbers}))
    for days_late in range(3):  # A batch has lines of a few days, in both main tables.
        day = pa.array((19_000 + numbers * 365 // count - days_late).astype(np.int32), pa.date32())
        for name in ("plays", "screen_events"):
            warehouse.insert(
                "line_checksums", pa.table({"day": day, "batch": numbers, "name": pa.repeat(name, count)})
            )


def proofplay(*arguments):
    subprocess.run([sys.executable, "-m", "proofplay_dagster", *arguments], check=True, capture_output=True)


def steps(warehouse):
    def rebuild():
        for row in warehouse.rows("SELECT day FROM summary_marks"):
            Rebuild(warehouse).day(row["day"], Stopwatch())

    def check(quick):
        harness.check("The books", len(reconciliation.everything(warehouse, quick=quick).problems), 0)

    yield "Taking the checksums", lambda: checksums.record_new(warehouse)
    yield "The first quick check", lambda: check(quick=True)
    yield "proofplay reconcile --quick, with nothing new", lambda: proofplay("reconcile", "--quick")
    yield "proofplay sync, with nothing to do", lambda: proofplay("sync")
    yield "Rebuilding whole days from the raw uploads", rebuild
    warehouse.execute(
        "ALTER TABLE plays UPDATE duration_ms = 1 WHERE seq % 10 = 0 SETTINGS mutations_sync = 2"
    )
    yield "Rebuilding them with every batch damaged", rebuild
    yield "The next quick check", lambda: check(quick=True)


@click.command(help=__doc__)
@click.option("--screens", default=15_000)
@click.option("--cycles", default=5)
@click.option("--batches", default=1_200_000, help="Earlier batches.")
def main(screens, cycles, batches):
    rows = []
    with harness.fresh_home() as home, services.broker_url(home) as url, open_warehouse(home) as warehouse:
        harness.book(warehouse, fleet := harness.recent_fleet(home, screens))
        add_empty_batches(warehouse, batches)
        lines = harness.publish(url, map(fleet.cycle, range(40, 40 + cycles)))
        proofplay("sync")
        for work, step in steps(warehouse):
            started = time.perf_counter()
            step()
            rows.append({"work": work, "lines": lines, "seconds": round(time.perf_counter() - started, 2)})
    print_rows(rows, "table")


if __name__ == "__main__":
    main()
