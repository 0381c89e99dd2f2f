from datetime import date

import click

from proofplay_dagster import days
from proofplay_dagster.cli.options import DAY, check_period
from proofplay_dagster.cli.output import say


@click.command()
@click.option("--from", "first", type=DAY, required=True, help="The first day.")
@click.option("--to", "last", type=DAY, required=True, help="The last day, included.")
def command(first: date, last: date) -> None:
    """Rebuild some days from their raw uploads.

    Mends their lines, and recalculates their summaries, rollups and gaps. No closed invoice changes.
    """
    check_period(first, last)
    from proofplay_dagster.runs import runner
    from proofplay_dagster.warehouse.connect import open_warehouse

    with open_warehouse() as warehouse:
        runner.recalculate(warehouse, days.between(first, last), say)
