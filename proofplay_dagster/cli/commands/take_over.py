import click


@click.command("take-over")
@click.confirmation_option(
    prompt="The home that writes the warehouse now will be refused from here on. Go on?"
)
def command() -> None:
    """Make this home the one that writes the warehouse.

    A warehouse on a server is written from one home. Run this after moving or replacing that home.
    """
    from proofplay_dagster.warehouse.connect import open_warehouse

    with open_warehouse(take_over=True) as warehouse:
        click.echo(f"The warehouse {warehouse.database} is written from {warehouse.home.path}.", err=True)
