from dataclasses import asdict

import click

from proofplay_dagster.cli.output import format_option, print_object, say


@click.command()
@format_option
def command(output_format: str) -> None:
    """Account for every imported line.

    Exits 1 unless received = accepted + duplicates + set aside, and the summaries equal a recount.
    """
    from proofplay_dagster.pipeline import reconciliation
    from proofplay_dagster.warehouse.connect import open_warehouse

    with open_warehouse() as warehouse:
        books = reconciliation.everything(warehouse)
    print_object({**asdict(books.counts), "balanced": not books.problems}, output_format)
    for problem in books.problems:
        say(problem)
    if books.problems:
        raise SystemExit(1)
