"""Broker to summaries: Proofplay's Dagster jobs beside the plain pandas pipeline, on the same topic.

    python benchmarks/importing.py [--cycles 5] [--screens 15000] [--uuids agent|random]

Each contender runs in a process of its own, which is timed once its modules are imported, and
must count every order's plays exactly. Proofplay judges every play against a full catalogue.
"""

import asyncio
import csv
import multiprocessing
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from datetime import date
from pathlib import Path

import click
import psutil

from proofplay_dagster import days
from proofplay_dagster.broker.connect import open_publisher, open_reader
from proofplay_dagster.catalog import load
from proofplay_dagster.cli.output import print_rows, say
from proofplay_dagster.home import Home
from proofplay_dagster.local import services
from proofplay_dagster.settings import Settings
from proofplay_dagster.simulator.bulk import BulkFleet
from proofplay_dagster.warehouse.connect import open_warehouse

DAY = date(2026, 10, 5)


def load_catalog(warehouse, fleet, folder):
    terms = ("Advertiser", "2026-10-01", "2026-10-31", "per_play", "0.01", 10**9)
    files = {
        "screens": [("screen_id",), *((screen,) for screen in fleet.screens)],
        "orders": [
            (
                "order_id",
                "advertiser",
                "starts_on",
                "ends_on",
                "pricing",
                "price",
                "contracted",
                "spot_seconds",
            ),
            *((order, *terms, seconds) for order, seconds in fleet.spot_seconds.items()),
        ],
        "bookings": [("order_id", "screen_id"), *fleet.bookings()],
    }
    for name, rows in files.items():
        with (folder / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    load.load(warehouse, [folder])


async def publish(url, fleet, cycles):
    lines = 0
    with closing(open_publisher(url)) as publisher:
        for cycle in cycles:
            uploads = fleet.cycle(cycle)
            lines += sum(upload.newlines for upload in uploads)
            for first in range(0, len(uploads), 2000):
                await asyncio.gather(*map(publisher.publish, uploads[first : first + 2000]))
    return lines


def run_proofplay():
    from proofplay_dagster.defs import runs

    with open_warehouse() as warehouse:
        with runs.runner(warehouse) as jobs:  # Creates Dagster's storage, as `up` does.
            jobs.run("housekeeping")
        started = time.perf_counter()
        runs.import_waiting(warehouse)
        runs.summarize(warehouse)
        seconds = time.perf_counter() - started
        with runs.runner(warehouse) as jobs:
            assets = ("raw_uploads", "staged_lines", "plays", "daily_delivery")
            for asset in assets:
                event = jobs.instance.get_latest_materialization_event(runs.dg.AssetKey(asset))
                times = [
                    f"{name.removeprefix('seconds_')} {value.value}"
                    for name, value in event.asset_materialization.metadata.items()
                    if name.startswith("seconds")
                ]
                say(f"  {asset}, last run: {', '.join(times)}")
        rows = warehouse.rows(
            "SELECT order_id, sum(plays) AS n FROM order_windows "
            "WHERE reason IN ('billable', 'house') GROUP BY 1"
        )
    return seconds, {row["order_id"]: row["n"] for row in rows}, peak_megabytes()


def run_pandas():
    import plain_pandas

    with open_warehouse() as warehouse, services.broker_url(warehouse.home) as url:
        warehouse.execute("CREATE DATABASE plain")
        warehouse.client.database = "plain"
        plain_pandas.create_tables(warehouse.client)
        with closing(open_reader(url)) as reader:
            started = time.perf_counter()
            plays = plain_pandas.drain(warehouse.client, reader)
        seconds = time.perf_counter() - started
        warehouse.execute("DROP DATABASE plain SYNC")  # Its merges must not slow the next contender.
    return seconds, plays, peak_megabytes()


def peak_megabytes():
    status = Path("/proc/self/status")  # Linux carries ru_maxrss over from the parent.
    if status.exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) // 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 2**20


def cpu_seconds(home):
    """Of the engine and the broker so far, and of the contenders that have ended."""
    parts = [psutil.Process(part.pid).cpu_times() for part in services.health(home) if part.pid]
    return sum(times.user + times.system for times in parts) + sum(os.times()[2:4])


@click.command(help=__doc__)
@click.option("--cycles", default=5, help="Quarters of an hour, of 139 lines a screen.")
@click.option("--screens", default=15_000)
@click.option("--uuids", type=click.Choice(["agent", "random"]), default="agent")
@click.option("--alone", is_flag=True, help="Leave out the pandas pipeline.")
def main(cycles, screens, uuids, alone):
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(Settings(home=Path(folder, "home"), cache=Settings.load().cache).variables())
        home = Home.open(Settings.load())
        fleet = BulkFleet(screens, start_ms=days.start_ms(DAY, home.settings.timezone), uuids=uuids)
        with services.broker_url(home) as url, open_warehouse(home) as warehouse:
            Path(folder, "catalog").mkdir()
            load_catalog(warehouse, fleet, Path(folder, "catalog"))
            lines = asyncio.run(publish(url, fleet, range(cycles)))
            say(f"{lines:,} lines wait in Kafka, {fleet.unique_lines(cycles):,} of them different.")

            rows = []
            contenders = {"plain pandas": run_pandas, "Proofplay": run_proofplay}
            for name, contender in list(contenders.items())[alone:]:
                cpu = cpu_seconds(home)
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    seconds, plays, megabytes = process.submit(contender).result()
                if plays != fleet.plays_by_order(cycles):
                    raise click.ClickException(f"{name} counted {sum(plays.values()):,} plays.")
                rows.append(
                    {
                        "pipeline": name,
                        "seconds": round(seconds, 1),
                        "lines_per_second": round(lines / seconds),
                        "speed_up": round(rows[0]["seconds"] / seconds, 1) if rows else 1.0,
                        "peak_mb": megabytes,
                        "cpu_seconds_with_start_up": round(cpu_seconds(home) - cpu, 1),
                    }
                )
            print_rows(rows, "table")
            stored = (
                "SELECT sum(bytes_on_disk) / sum(rows) FROM system.parts WHERE active AND table = 'plays'"
            )
            say(f"plays takes {warehouse.value(stored):.1f} bytes a play.")


if __name__ == "__main__":
    main()
