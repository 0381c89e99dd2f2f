"""What a night's backup costs as the history grows, and how fast a backup and its restore are beside `cp`.

python benchmarks/backup.py nights
python benchmarks/backup.py speed --gigabytes 3
"""

import json
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import click
import harness

from proofplay_dagster.cli.output import format_option, print_rows, say
from proofplay_dagster.local import services
from proofplay_dagster.operations.backups import encryption
from proofplay_dagster.pipeline.importing import importer, raw
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.pipeline.summaries import summarizing, watermarks
from proofplay_dagster.warehouse.connect import open_warehouse

CYCLES_A_DAY, CYCLES_A_BATCH = 96, 16
UUID_NIGHTS = 3  # Stands for the month after which a TTL rewrites a day's plays without their UUIDs.

_CHECKSUM = """
SELECT count(), sum(cityHash64(screen_id, started_at, boot, seq, order_id, batch)),
    (SELECT count() FROM raw_uploads) AS uploads
FROM plays
"""
_BYTES = "SELECT sum(bytes_on_disk) FROM system.parts WHERE database = currentDatabase() AND active"
_DAYS = "SELECT DISTINCT _partition_id AS id FROM plays ORDER BY toUInt32(id) DESC"
_OLD_UPLOADS = """
INSERT INTO raw_uploads (received_at, upload, body)
SELECT now() - toIntervalDay({days_ago:UInt32}), number, randomString(4000) FROM numbers(62500)
"""  # 250 MB that do not compress, like a day's gzipped uploads.


def add_day(warehouse, fleet, day):
    for first in range(day * CYCLES_A_DAY, (day + 1) * CYCLES_A_DAY, CYCLES_A_BATCH):
        uploads = [each for cycle in range(first, first + CYCLES_A_BATCH) for each in fleet.cycle(cycle)]
        raw.store(warehouse, uploads, ["benchmark"] * len(uploads), raw.PLAYER)
        importer.import_stored(warehouse)
    for stale in watermarks.stale_days(warehouse):
        summarizing.refresh(warehouse, stale, Stopwatch())


def rewrite_old_parts(warehouse):
    """The most that merges and the TTL do in a day: all that the last backup copied of `plays`, and a day."""
    latest = [row["id"] for row in warehouse.rows(_DAYS)]
    for day in latest[:2]:  # A local day lies in two.
        warehouse.execute(f"OPTIMIZE TABLE plays PARTITION ID '{day}' FINAL")
    for day in latest[UUID_NIGHTS : UUID_NIGHTS + 1]:
        clearing = f"ALTER TABLE plays CLEAR COLUMN uuid IN PARTITION ID '{day}'"
        warehouse.execute(clearing, settings={"alter_sync": 2, "mutations_sync": 2})


@contextmanager
def running(kept=None):
    """A network with its services up, an empty destination, and a folder for other copies."""
    with tempfile.TemporaryDirectory() as folder:
        destination = {"backup_url": tempfile.mkdtemp(dir=folder), "backup_key": encryption.new_key()}
        with (
            harness.fresh_home(kept, **destination) as home,
            open_warehouse() as warehouse,
            services.broker_url(home),
        ):
            yield warehouse, destination, Path(folder)


def back_up(*arguments):
    timing, printed = harness.command("backup", *arguments, "--format", "json")
    return timing | {"mb": round(json.loads(printed)["bytes"] / 1e6, 1)}


def restore(due, *arguments, **settings):
    with harness.fresh_home(**settings):
        timing, _ = harness.command("restore", *arguments)
        with open_warehouse() as warehouse:
            if warehouse.row(_CHECKSUM) != due:
                raise click.ClickException("The restored plays differ.")
    return timing


@click.group()
def main():
    pass


@main.command()
@click.option("--nights", "count", default=6, show_default=True)
@click.option("--screens", default=20, show_default=True, help="Each has 13,344 lines a day.")
@format_option
def nights(count, screens, output_format):
    """A day of imports and then a backup, again and again. Last, the same warehouse copied as rows."""
    rows = []
    with running() as (warehouse, _, folder):
        fleet = harness.recent_fleet(warehouse.home, screens, days_ago=count + 1)
        for night in range(count):
            rewrite_old_parts(warehouse)
            before = warehouse.value(_BYTES)
            add_day(warehouse, fleet, night)
            after, backup = warehouse.value(_BYTES), back_up()
            sizes = {"warehouse_mb": round(after / 1e6, 1), "day_mb": round((after - before) / 1e6, 1)}
            rows.append(
                {"night": night + 1, **sizes, "copied_mb": backup["mb"], "seconds": backup["seconds"]}
            )
        print_rows(rows, output_format)
        file = back_up(folder / "backup.zip")
        print_rows(
            [file, restore(warehouse.row(_CHECKSUM), folder / "backup.zip") | {"mb": file["mb"]}],
            output_format,
        )


@main.command()
@click.option("--gigabytes", default=3, show_default=True)
@click.option(
    "--home", type=click.Path(path_type=Path), help="Keep the filled warehouse here for later runs."
)
@click.option("--fill-only", is_flag=True)
@format_option
def speed(gigabytes, home, fill_only, output_format):
    """Whole commands, with their start-up. Each copy ends on the disk, so `cp` is followed by `sync`."""
    with running(home) as (warehouse, destination, folder):
        if not warehouse.value("SELECT count() FROM plays"):
            say("Filling the warehouse.")
            add_day(warehouse, harness.recent_fleet(warehouse.home, 10), 0)
            for days_ago in range(gigabytes * 4):
                warehouse.execute(_OLD_UPLOADS, days_ago=days_ago + 3)
        if fill_only:
            return
        harness.settle(warehouse)
        os.sync()
        rows = [back_up()]
        size, unchanged = rows[0]["mb"], back_up()

        started = time.perf_counter()
        subprocess.run(["cp", "-r", "--reflink=never", destination["backup_url"], folder / "cp"], check=True)
        os.sync()
        rows.insert(0, {"command": "cp -r, sync", "seconds": round(time.perf_counter() - started, 2)})
        say(f"cp: {rows[0]['seconds']} s")
        shutil.rmtree(folder / "cp")
        os.sync()
        rows.append(restore(warehouse.row(_CHECKSUM), **destination))
    figures = [
        {
            "command": row["command"],
            "seconds": row["seconds"],
            "mb_a_second": round(size / row["seconds"]),
            "of_cp": round(rows[0]["seconds"] / row["seconds"], 2),
            "peak_mb": row.get("peak_mb"),
        }
        for row in rows
    ]
    print_rows(figures, output_format)
    say(f"{size:,.0f} MB. A second backup, with nothing new, took {unchanged['seconds']} s.")


if __name__ == "__main__":
    main()
