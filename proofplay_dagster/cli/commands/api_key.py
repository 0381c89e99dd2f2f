"""`proofplay api-key`: which programs may use the HTTP API."""

import getpass
from typing import TYPE_CHECKING

import click

from proofplay_dagster.cli.output import format_option, print_object, print_rows, printable, say

if TYPE_CHECKING:
    from proofplay_dagster.console.api_keys import ApiKeys


@click.group()
def command() -> None:
    """Add, list and revoke the keys of the HTTP API.

    A viewer reads reports, invoices and the catalogue. An editor also changes the catalogue and enrols
    players. A program sends its key as `Authorization: Bearer KEY`.
    """


@command.command()
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(["viewer", "editor"]),
    default="viewer",
    show_default=True,
    help="What the key may do.",
)
@format_option
def add(name: str, role: str, output_format: str) -> None:
    """Add a key, and print it once. Activity shows its changes under this name."""
    key = _keys(create=True).add(name, role, getpass.getuser())
    print_object({"name": name, "role": role, "key": key}, output_format)
    say("Keep the key now. It is not stored, and cannot be shown again.")


@command.command()
@click.argument("name")
def revoke(name: str) -> None:
    """End a key at once. Its changes stay on record."""
    _keys().revoke(name, getpass.getuser())
    say(f"Revoked {printable(name)}.")


@command.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
def confirm(names: tuple[str, ...]) -> None:
    """Make keys that a restore has put on hold work again.

    A backup cannot know which keys were revoked after it was taken, so none works until it is confirmed.
    """
    _keys().confirm(names, getpass.getuser())
    say(f"API keys confirmed: {len(set(names)):,}.")


@command.command("list")
@format_option
def list_keys(output_format: str) -> None:
    """List the keys' names and roles, and when each was last used."""
    print_rows(rows := _keys().listed(), output_format)
    if not rows:
        say("There are no API keys. Add one with `proofplay api-key add`.")


def _keys(*, create: bool = False) -> "ApiKeys":
    from proofplay_dagster.console.api_keys import ApiKeys
    from proofplay_dagster.console.store import Store
    from proofplay_dagster.home import Home

    return ApiKeys(Store(Home.load(create=create)))
