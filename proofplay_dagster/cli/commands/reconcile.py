from dataclasses import asdict

import click

from proofplay_dagster.cli.output import format_option, print_object, say


@click.command()
@click.option("--quick", is_flag=True, help="Leave out the invoices, whose lines must all be judged again.")
@format_option
def command(quick: bool, output_format: str) -> None:
    """Account for every imported line.

    Exits 1 unless broker offsets = raw uploads + recorded holes, received = accepted + duplicates + set
    aside, the summaries equal a recount, and each invoice equals the lines as of its close.
    """
    from proofplay_dagster.billing import audit, closes
    from proofplay_dagster.pipeline import reconciliation
    from proofplay_dagster.warehouse.connect import open_warehouse

    with open_warehouse() as warehouse:
        books, losses = reconciliation.everything(warehouse), reconciliation.losses(warehouse)
        problems = list(books.problems)
        for close in [] if quick else closes.ledger(warehouse):
            say(f"Recounting the invoices of {close.month}.")
            problems += audit.problems(warehouse, close.month)
    print_object({**asdict(books.counts), **losses, "balanced": not problems}, output_format)
    if any(losses.values()):
        say("The broker has lost uploads. `proofplay report gaps` has their screens and hours.")
    for problem in problems:
        say(problem)
    if problems:
        raise SystemExit(1)
