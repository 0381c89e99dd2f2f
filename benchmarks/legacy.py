"""Legacy files: Proofplay's import beside the old `tr | grep | sort | LOAD DATA` on MariaDB.

    python benchmarks/legacy.py [--files 10000] [--lines 20000000] [--screens 15000]

Many small files, and then one large one. Both contenders start empty and must end with every play.
Proofplay is timed once its modules are imported, through the function behind `proofplay import`: to `plays`,
with its books checked; and then to the summaries, which the old pipeline does not make.
Needs `mariadb-server`.
"""

import statistics
import tempfile
import time
from pathlib import Path

import click
import harness
import numpy as np
import pyarrow as pa
from peers import old_pipeline
from pyarrow import csv

from proofplay_dagster import days
from proofplay_dagster.cli.output import print_rows, say
from proofplay_dagster.warehouse.connect import open_warehouse

LINES_A_FILE = 139  # A quarter of an hour of one screen.
FIRST_SECOND = (days.now_ms() // days.DAY_MS - 3) * 86_400 + 6 * 3600


def write_log(path, uploads, screens):
    """Uploads as an old endpoint appends them: each screen in turn, and then their next ones."""
    with path.open("wb") as file:
        for first in range(0, len(uploads), 5000):
            upload = np.repeat(uploads[first : first + 5000], LINES_A_FILE)
            screen = upload % screens
            seq = upload // screens * LINES_A_FILE + np.arange(len(upload)) % LINES_A_FILE + 1
            start, order = FIRST_SECOND + 7 * seq, 5000 + (screen * 7 + seq % 25) % 2000
            columns = [1791190000 + screen, seq, order, 90000 + order, np.ones_like(seq)]
            times = [pa.array(seconds, pa.timestamp("s")) for seconds in (start, start + 7)]
            table = pa.table([*columns, *times, 1000 + screen], list("abcdefgh"))
            csv.write_csv(table, file, csv.WriteOptions(include_header=False, delimiter=";"))


def run_proofplay(folder):
    from proofplay_dagster.pipeline import memory
    from proofplay_dagster.pipeline.files import files, logs
    from proofplay_dagster.runs import runner

    with open_warehouse() as warehouse, runner.runner(warehouse) as jobs:
        jobs.run("housekeeping")  # Creates Dagster's storage, as `up` does.
        memory.prepare_for_batches()  # As the command does.
        started = time.perf_counter()

        def reached(table):
            say(f"  {table}: {(seconds := time.perf_counter() - started):.2f} s")
            return seconds

        logs.store(warehouse, files.find([folder]), logs.Options())
        seconds = reached("plays")
        runner.summarize(warehouse)
        in_all = reached("summaries")
        plays = warehouse.rows("SELECT order_id, sum(plays) FROM daily_delivery GROUP BY order_id")
        return seconds, in_all, dict(map(dict.values, plays))


def both(folder, lines):
    with harness.fresh_home() as home, open_warehouse(home):
        (old_seconds, _), old_plays = old_pipeline.run(folder, is_legacy=True)
        say(f"  MariaDB: {old_seconds:.2f} s")
        run = harness.measured(home, run_proofplay, folder)
    seconds, in_all, plays = run.result
    harness.check("MariaDB", sum(old_plays.values()), lines)
    harness.check("Proofplay", plays, old_plays)
    return old_seconds, seconds, in_all, run.peak_mb


def contest(name, folder, lines, rounds):
    say(f"{name}: {lines:,} lines.")
    *times, peaks = zip(*(both(folder, lines) for _ in range(rounds)), strict=True)
    old_seconds, seconds, in_all = map(statistics.median, times)
    return {
        "input": name,
        "old_seconds": round(old_seconds, 2),
        "proofplay_seconds": round(seconds, 2),
        "speed_up": round(old_seconds / seconds, 2),
        "with_summaries": round(old_seconds / in_all, 2),
        "importer_peak_mb": max(peaks),
    }


@click.command(help=__doc__)
@click.option("--files", default=10_000, help="Small files, or 0 for none.")
@click.option("--lines", default=20_000_000, help="Of the large file, or 0 for none.")
@click.option("--screens", default=15_000)
def main(files, lines, screens):
    rows = []
    for name, logs, rounds in (
        (f"{files:,} small files", np.arange(files).reshape(-1, 1), 7),  # So short a time varies by a fifth.
        ("one large file", np.arange(lines // LINES_A_FILE).reshape(1, -1), 1),
    ):
        if logs.size:
            with tempfile.TemporaryDirectory() as folder:
                for number, uploads in enumerate(logs):
                    write_log(Path(folder, f"{number}.log"), uploads, screens)
                rows.append(contest(name, Path(folder), logs.size * LINES_A_FILE, rounds))
    print_rows(rows, "table")


if __name__ == "__main__":
    main()
