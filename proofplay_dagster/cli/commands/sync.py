import click

from proofplay_dagster.cli.output import say


@click.command()
def command() -> None:
    """Run the Dagster jobs now.

    Returns when all that was accepted before it began is in the reports.
    """
    from proofplay_dagster.gaps import mapping
    from proofplay_dagster.local import services
    from proofplay_dagster.runs.idle import is_idle
    from proofplay_dagster.warehouse.connect import open_warehouse

    with open_warehouse() as warehouse, services.broker_reader(warehouse.home) as reader:
        if is_idle(warehouse, reader):
            mapping.refresh(warehouse, reader)  # It only notes that the broker had nothing more until now.
        else:
            from proofplay_dagster.runs import runner

            runner.sync(warehouse, say)
    say("The reports are up to date.")
