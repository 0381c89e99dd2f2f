"""`proofplay user`: who may use the console."""

import sys
from typing import TYPE_CHECKING

import click

from proofplay_dagster.cli.output import format_option, print_rows, printable, say

if TYPE_CHECKING:
    from proofplay_dagster.console.accounts import Accounts

_ROLE = click.Choice(["viewer", "editor"])


@click.group()
def command() -> None:
    """Add, change and remove the console's users.

    A viewer only looks. An editor also loads the catalogue, closes months and makes advertisers' links.
    A password is asked for, or read from standard input.
    """


@command.command()
@click.argument("name")
@click.option("--role", type=_ROLE, default="viewer", show_default=True, help="What the user may do.")
def add(name: str, role: str) -> None:
    """Add a user."""
    _accounts(create=True).add(name, role, _password())
    say(f"Added {name}, as {role}.")


@command.command()
@click.argument("name")
def password(name: str) -> None:
    """Set a user's password, and end their sessions."""
    _accounts().set_password(name, _password())
    say(f"{printable(name)} has a new password.")


@command.command("role")
@click.argument("name")
@click.argument("role", type=_ROLE)
def set_role(name: str, role: str) -> None:
    """Change what a user may do, at once."""
    _accounts().set_role(name, role)
    say(f"{printable(name)} is now: {role}.")


@command.command()
@click.argument("name")
def remove(name: str) -> None:
    """Remove a user, and end their sessions at once. Their changes stay on record."""
    _accounts().remove(name)
    say(f"Removed {printable(name)}.")


@command.command()
@click.argument("name", required=False)
def link(name: str | None) -> None:
    """Print a link that signs a user in once, within an hour. By default it is for you, as an editor."""
    click.echo(_accounts().login_link(name))


@command.command("list")
@format_option
def list_users(output_format: str) -> None:
    """List the users."""
    print_rows(rows := _accounts().users(), output_format)
    if not rows:
        say("There are no users. Add one with `proofplay user add`.")


def _accounts(*, create: bool = False) -> "Accounts":
    from proofplay_dagster.console.accounts import Accounts
    from proofplay_dagster.console.store import Store
    from proofplay_dagster.home import Home

    return Accounts(Store(Home.load(create=create)))


def _password() -> str:
    if sys.stdin.isatty():
        return str(click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    return sys.stdin.readline().rstrip("\r\n")
