"""`proofplay state`: what a network's machines must agree on."""

import click

from proofplay_dagster.cli.output import say


@click.group()
def command() -> None:
    """Keep the locks, users, links and revocations in PostgreSQL, for several machines."""


@command.command()
def move() -> None:
    """Move this home's state to PROOFPLAY_POSTGRES_URL, or begin one there. Stop `up` first.

    The keys are copied to PROOFPLAY_KEYS_FOLDER, if that is set. It is safe to run again.
    """
    from proofplay_dagster.home import Home
    from proofplay_dagster.state import moving

    moving.move(home := Home.load(create=True))
    say(f"The state is in PostgreSQL. Give every machine that setting, and the keys in {home.keys}.")
