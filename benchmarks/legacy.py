"""Legacy files: Proofplay's import beside the old `tr | grep | sort | LOAD DATA` on MariaDB.

    python benchmarks/legacy.py [--files 10000] [--lines 20000000] [--screens 15000]

Many small files, and then one large one. Both contenders start empty and must end with every play.
Proofplay is timed once its modules are imported, through the Dagster job, to `plays`; and then to the
summaries and the gap map, which the old pipeline does not make. Needs `mariadb-server`.
"""

import multiprocessing
import os
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import numpy as np
import pyarrow as pa
from importing import cpu_seconds, peak_megabytes
from pyarrow import csv

from proofplay_dagster.cli.output import print_rows, say
from proofplay_dagster.home import Home
from proofplay_dagster.local import services
from proofplay_dagster.settings import Settings
from proofplay_dagster.warehouse.connect import open_warehouse
from proofplay_dagster_tests.exporting import mariadb

LINES_A_FILE = 139  # A quarter of an hour of one screen.
FIRST_SECOND = int(np.datetime64("2026-10-05T06:00:00").astype(int))

# One sort for all the files, which is the quickest that it can be run.
OLD_PIPELINE = r"""
    find "$1" -type f -exec cat {} + | tr -d '\000-\011\013-\037' | grep -E '^[0-9]+;[0-9]+(;[^;]*){6}$' |
        sort -t ';' -k 1,1n -k 2,2n -S 512M -T "$2" | split -l 500000 - "$2/load-"
"""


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


def run_old(folder):
    with (
        mariadb.old_database("INT", "--innodb-buffer-pool-size=512M") as sql,
        tempfile.TemporaryDirectory() as scratch,
    ):
        started = time.perf_counter()
        command = ["bash", "-o", "pipefail", "-c", OLD_PIPELINE, "old", folder, scratch]
        subprocess.run(command, check=True, env={**os.environ, "LC_ALL": "C"})
        for path in sorted(Path(scratch).glob("load-*")):
            sql(mariadb.LOAD.format(path=path))
        return time.perf_counter() - started, int(sql("SELECT COUNT(*) FROM play_log"))


def run_proofplay(folder):
    from proofplay_dagster.defs import runs
    from proofplay_dagster.sources import files, logs

    with open_warehouse() as warehouse, runs.runner(warehouse) as jobs:
        jobs.run("housekeeping")  # Creates Dagster's storage, as `up` does.
        started, cpu = time.perf_counter(), time.process_time() + cpu_seconds(warehouse.home)

        def reached(table):
            seconds, used = time.perf_counter() - started, time.process_time() + cpu_seconds(warehouse.home)
            say(f"  {table}: {seconds:.1f} s, {used - cpu:.1f} s of CPU, {peak_megabytes()} MB")
            return seconds

        logs.store(warehouse, files.find([folder]), logs.Options())
        reached("raw_uploads")
        jobs.run("import_uploads")
        seconds = reached("plays")
        runs.refresh(warehouse)
        plays = warehouse.value("SELECT sum(plays) FROM daily_delivery")
        return seconds, reached("summaries"), plays, peak_megabytes()


def contest(name, folder, lines):
    say(f"{name}: {lines:,} lines.")
    cpu = sum(os.times()[2:4])
    old_seconds, old_plays = run_old(folder)
    old_cpu = sum(os.times()[2:4]) - cpu
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(Settings(home=Path(scratch), cache=Settings.load().cache).variables())
        home = Home.open(Settings.load())
        with services.broker_url(home), open_warehouse(home):
            cpu = cpu_seconds(home)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                seconds, in_all, plays, megabytes = process.submit(run_proofplay, folder).result()
            cpu = cpu_seconds(home) - cpu
    if not lines == plays == old_plays:
        raise click.ClickException(f"MariaDB counted {old_plays:,} plays, and Proofplay {plays:,}.")
    return {
        "input": name,
        "old_per_second": round(lines / old_seconds),
        "proofplay_per_second": round(lines / seconds),
        "speed_up": round(old_seconds / seconds, 1),
        "with_summaries": round(old_seconds / in_all, 1),
        "importer_peak_mb": megabytes,
        "old_cpu_seconds": round(old_cpu, 1),
        "cpu_seconds_with_start_up": round(cpu, 1),
    }


@click.command(help=__doc__)
@click.option("--files", default=10_000, help="Small files, or 0 for none.")
@click.option("--lines", default=20_000_000, help="Of the large file, or 0 for none.")
@click.option("--screens", default=15_000)
def main(files, lines, screens):
    rows = []
    for name, logs in {
        f"{files:,} small files": np.arange(files).reshape(-1, 1),
        "one large file": np.arange(lines // LINES_A_FILE).reshape(1, -1),
    }.items():
        if logs.size:
            with tempfile.TemporaryDirectory() as folder:
                for number, uploads in enumerate(logs):
                    write_log(Path(folder, f"{number}.log"), uploads, screens)
                rows.append(contest(name, Path(folder), logs.size * LINES_A_FILE))
    print_rows(rows, "table")


if __name__ == "__main__":
    main()
