"""The long run of the workers' faults: Dagster's Celery launcher, and two workers that share no home.

    python benchmarks/workers.py [--screens 100]

Exits 1 unless the network recovers from each with no help, no line is lost, and none counts twice.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import click

from proofplay_dagster.cli.output import print_rows, say
from proofplay_dagster.home import Home
from proofplay_dagster.local import ports, services
from proofplay_dagster.settings import Settings
from proofplay_dagster_tests.faults import workers

FAULTS = [workers.KILLED, workers.SUSPENDED, workers.CUT_OFF, workers.RESTARTED]


@click.command()
@click.option("--screens", default=100, help="For each of eight days.")
def main(screens):
    given = Settings.load()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        stores = Home.open(Settings(home=folder / "stores", cache=given.cache, maven_url=given.maven_url))
        with services.broker_url(stores) as broker, services.warehouse_url(stores) as clickhouse:
            urls = {"broker_url": broker, "clickhouse_url": clickhouse}
            settings = replace(stores.settings, home=folder / "home", dagster_port=ports.free_port(), **urls)
            outcome = workers.ordeal(Home.open(settings), folder, FAULTS, workers.KILLED, screens, say)
    rows = [
        {"fault": fault, "all_done_after_seconds": seconds} for fault, seconds in outcome.recovery_seconds
    ]
    print_rows(rows, "table")
    say(f"{outcome.audit}\nDuplicates dropped: {outcome.books['duplicates']:,}.")
    raise SystemExit(0 if outcome.audit.is_clean and outcome.backfill_overlapped else 1)


if __name__ == "__main__":
    main()
