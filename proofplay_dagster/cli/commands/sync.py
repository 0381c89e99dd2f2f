import click

from proofplay_dagster.cli.output import say


@click.command()
def command() -> None:
    """Run the Dagster jobs now.

    Returns when all that was accepted before it began is in the reports.
    """
    from proofplay_dagster.runs import runner
    from proofplay_dagster.warehouse.connect import open_warehouse

    with open_warehouse() as warehouse:
        runner.sync(warehouse, say)
    say("The reports are up to date.")
