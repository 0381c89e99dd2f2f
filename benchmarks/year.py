"""An import and a check of the books after a year, beside the same on an empty warehouse.

    python benchmarks/year.py [--batches 1200000] [--parts 19000] [--days 365]

A year's lines would not fit here, but what they cost a run is their ledgers and their parts. So the ledgers
get a year's rows, and one screen's lines are imported for every day, again and again with merges stopped.
Then the fleet's uploads of some minutes are imported into each warehouse in turn, and the medians count.
"""

import gzip
import statistics
from contextlib import contextmanager
from dataclasses import replace

import checks
import click
import harness
import shapes

from proofplay_dagster.cli.output import print_rows, say
from proofplay_dagster.local import services
from proofplay_dagster.pipeline.importing import importer, raw
from proofplay_dagster.runs import runner
from proofplay_dagster.warehouse.connect import open_warehouse

PARTS = "SELECT count() FROM system.parts WHERE active AND database = currentDatabase()"
UPLOADS_AN_IMPORT = 3000
IMPORTS = 5


@contextmanager
def booked_home(**settings):
    with harness.fresh_home(**settings) as home, open_warehouse(home) as warehouse:
        harness.book(warehouse, harness.recent_fleet(home, days_ago=1, resent=0))
        yield warehouse


def add_history(warehouse, batches, parts, days):
    checks.add_empty_batches(warehouse, batches)
    fleet = harness.recent_fleet(warehouse.home, 1, days_ago=days + 2, resent=0, prefix="OLD-")
    uploads = shapes.sent_together(fleet, range(0, days * shapes.CYCLES_A_DAY, shapes.CYCLES_A_DAY))
    for table in ("plays", "line_spans"):
        warehouse.execute(f"SYSTEM STOP MERGES {table}")
    # A line of each day at a time.
    for lines in zip(*(gzip.decompress(upload.body).splitlines(True) for upload in uploads), strict=False):
        if warehouse.value(PARTS) + 4 * days >= parts:  # The summaries and the rollups add theirs.
            break
        upload = replace(uploads[-1], body=b"".join(lines), gzipped=False)
        importer.import_stored(warehouse, [raw.table([upload], ["benchmark"], raw.PLAYER)])
    runner.refresh(warehouse)
    harness.command("reconcile", "--quick")  # As the hourly job has done all year.
    say(f"The warehouse has {warehouse.value(PARTS):,} parts.")


def timed_import(warehouse):
    """In this process, where everything is loaded already."""
    with harness.fresh_home(warehouse.home.path, broker_url=warehouse.home.settings.broker_url):
        harness.settle(warehouse)
        clock = harness.Clock()
        runner.import_waiting(warehouse)
        return clock.spent()


@click.command(help=__doc__)
@click.option("--batches", default=1_200_000)
@click.option("--parts", default=19_000)
@click.option("--days", default=365)
def main(batches, parts, days):
    harness.compile_the_parser()
    with (
        booked_home() as empty,
        services.broker_url(empty.home) as url,
        booked_home(broker_url=url) as old,
    ):
        add_history(old, batches, parts, days)
        uploads, runs = harness.recent_fleet(old.home, days_ago=1, resent=0).cycle(0), []
        for first in range(0, IMPORTS * UPLOADS_AN_IMPORT, UPLOADS_AN_IMPORT):
            harness.publish(url, [uploads[first : first + UPLOADS_AN_IMPORT]])
            runs.append((*timed_import(empty), *timed_import(old)))
        names = ("empty_seconds", "empty_cpu_seconds", "year_seconds", "year_cpu_seconds")
        medians = (round(statistics.median(each), 2) for each in zip(*runs, strict=True))
        print_rows([dict(zip(names, medians, strict=True))], "table")
        runner.refresh(old)
        print_rows([harness.command("reconcile", *options)[0] for options in (["--quick"], [])], "table")


if __name__ == "__main__":
    main()
