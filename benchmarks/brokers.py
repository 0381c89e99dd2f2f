"""The same lines from broker to summaries, through the Dagster jobs, on Kafka and on RabbitMQ.

    python benchmarks/brokers.py [--cycles 3] [--screens 15000]

Each broker has a new home and warehouse. Exits 1 unless both count every order's plays exactly and leave
nothing waiting, and RabbitMQ reaches half of Kafka's rate.
"""

import os
from contextlib import ExitStack, closing
from dataclasses import replace

import click
import harness

from proofplay_dagster.broker.connect import open_reader
from proofplay_dagster.cli.output import format_option, print_rows, say
from proofplay_dagster.home import Home
from proofplay_dagster.local import services
from proofplay_dagster.pipeline.checks import freshness, reconciliation
from proofplay_dagster.warehouse.connect import open_warehouse
from proofplay_dagster_tests.broker import rabbitmq_server

LEAST_SHARE = 0.5


def measure(broker, screens, cycles):
    with harness.fresh_home() as home, ExitStack() as running:
        if broker == "RabbitMQ":
            home = Home(replace(home.settings, broker_url=rabbitmq_server.url(home)))
            running.enter_context(rabbitmq_server.running(home))
            os.environ.update(home.settings.variables())
        url = running.enter_context(services.broker_url(home))
        warehouse = running.enter_context(open_warehouse(home))
        fleet = harness.recent_fleet(home, screens)
        harness.book(warehouse, fleet)
        lines = harness.publish(url, map(fleet.cycle, range(cycles)))
        say(f"{lines:,} lines wait in {broker}.")

        seconds = sum(harness.measured(home, harness.through_the_jobs).result.values())

        harness.check(broker, harness.plays_by_order(warehouse), fleet.plays_by_order(cycles))
        books = reconciliation.everything(warehouse)
        with closing(open_reader(url)) as reader:
            left = freshness.waiting(warehouse, reader).uploads
        if books.counts.received != lines or books.problems or left:
            raise click.ClickException(f"{broker}: {left} uploads left, {books}.")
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
