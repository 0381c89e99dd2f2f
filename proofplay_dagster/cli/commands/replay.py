from datetime import date

import click

from proofplay_dagster import days
from proofplay_dagster.cli.options import DAY, check_period
from proofplay_dagster.cli.output import format_option, print_rows, say


@click.command()
@click.option("--from", "first", type=DAY, required=True, help="The first day of receipt.")
@click.option("--to", "last", type=DAY, required=True, help="The last day of receipt, included.")
@format_option
def command(first: date, last: date, output_format: str) -> None:
    """Read the uploads received on some days again.

    Mends the lines that they gave, and recalculates those lines' days. Nothing counts twice.
    """
    check_period(first, last)
    from proofplay_dagster.runs import runner
    from proofplay_dagster.warehouse.connect import open_warehouse

    with open_warehouse() as warehouse:
        print_rows(runner.replay(warehouse, days.between(first, last), say), output_format)
