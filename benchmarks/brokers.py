"""The same lines from broker to summaries, through the Dagster jobs, on Kafka and on RabbitMQ.

    python benchmarks/brokers.py [--cycles 3] [--screens 15000]

Each broker has a new home and warehouse. Exits 1 unless both count every order's plays exactly and leave
nothing waiting, and RabbitMQ reaches half of Kafka's rate.
"""

import asyncio
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import date
from pathlib import Path

import click
from importing import load_catalog, publish

from proofplay_dagster import days
from proofplay_dagster.broker.connect import open_reader
from proofplay_dagster.cli.output import format_option, print_rows, say
from proofplay_dagster.home import Home
from proofplay_dagster.local import services
from proofplay_dagster.pipeline import freshness, reconciliation
from proofplay_dagster.settings import Settings
from proofplay_dagster.simulator.bulk import BulkFleet
from proofplay_dagster.warehouse.connect import open_warehouse
from proofplay_dagster_tests.broker import rabbitmq_server

DAY = date(2026, 10, 5)
LEAST_SHARE = 0.5
PLAYS = "SELECT order_id, sum(plays) AS n FROM order_windows WHERE reason IN ('billable', 'house') GROUP BY 1"


def run_jobs():
    """In a process of its own, timed once its modules are imported."""
    from proofplay_dagster.defs import runs

    with open_warehouse() as warehouse:
        with runs.runner(warehouse) as jobs:  # Creates Dagster's storage, as `up` does.
            jobs.run("housekeeping")
        began = time.perf_counter()
        runs.import_waiting(warehouse)
        runs.summarize(warehouse)
        return time.perf_counter() - began


def measure(broker, screens, cycles):
    with tempfile.TemporaryDirectory() as folder, ExitStack() as running:
        home = Home.open(Settings(home=Path(folder, "home"), cache=Settings.load().cache))
        if broker == "RabbitMQ":
            home = Home(replace(home.settings, broker_url=rabbitmq_server.url(home)))
            running.enter_context(rabbitmq_server.running(home))
        os.environ.update(home.settings.variables())
        url = running.enter_context(services.broker_url(home))
        warehouse = running.enter_context(open_warehouse(home))
        fleet = BulkFleet(screens, start_ms=days.start_ms(DAY, home.settings.timezone))
        load_catalog(warehouse, fleet, home.folder("catalog"))
        lines = asyncio.run(publish(url, fleet, range(cycles)))
        say(f"{lines:,} lines wait in {broker}.")

        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            seconds = process.submit(run_jobs).result()

        plays = {row["order_id"]: row["n"] for row in warehouse.rows(PLAYS)}
        books = reconciliation.everything(warehouse)
        with closing(open_reader(url)) as reader:
            left = freshness.waiting(warehouse, reader).uploads
        if plays != fleet.plays_by_order(cycles) or books.counts.received != lines or books.problems or left:
            raise click.ClickException(
                f"{broker}: {sum(plays.values()):,} plays, {left} uploads left, {books}."
            )
    return {"broker": broker, "seconds": round(seconds, 1), "lines_per_second": round(lines / seconds)}


@click.command(help=__doc__)
@click.option("--cycles", default=3, show_default=True, help="Quarters of an hour, of 139 lines a screen.")
@click.option("--screens", default=15_000, show_default=True)
@format_option
def main(cycles, screens, output_format):
    kafka, rabbitmq = rows = [measure(broker, screens, cycles) for broker in ("Kafka", "RabbitMQ")]
    for row in rows:
        row["share_of_kafka"] = round(row["lines_per_second"] / kafka["lines_per_second"], 2)
    print_rows(rows, output_format)
    if rabbitmq["share_of_kafka"] < LEAST_SHARE:
        raise click.ClickException("RabbitMQ is under half of Kafka's rate.")


if __name__ == "__main__":
    main()
