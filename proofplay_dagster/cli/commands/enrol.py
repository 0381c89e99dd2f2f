"""`proofplay enrol`: one-time codes, with which players fetch their own tokens."""

import getpass
from typing import TYPE_CHECKING

import click

from proofplay_dagster.cli.output import format_option, print_rows, say

if TYPE_CHECKING:
    from proofplay_dagster.ingest.enrolment import Enrolment


@click.group()
def command() -> None:
    """Make and manage the one-time codes with which players get their tokens."""


@command.command()
@click.argument("screens", metavar="SCREEN...", nargs=-1)
@click.option("--all", "every", is_flag=True, help="Every active screen in the catalogue.")
@click.option("--venue", "venues", multiple=True, help="The screens of this venue.")
@click.option("--city", "cities", multiple=True, help="The screens of this city.")
@click.option("--new", is_flag=True, help="Leave out the screens that have enrolled.")
@click.option(
    "--hours", type=float, default=72, show_default=True, help="How long the codes last, up to 720."
)
@format_option
def codes(
    screens: tuple[str, ...],
    every: bool,
    venues: tuple[str, ...],
    cities: tuple[str, ...],
    new: bool,
    hours: float,
    output_format: str,
) -> None:
    """Print a code for each screen. It is shown only now.

    A code changes nothing until a player uses it. That player then takes the place of any other.
    """
    from proofplay_dagster.catalog.places import Places
    from proofplay_dagster.operations import enrolling
    from proofplay_dagster.warehouse.connect import open_warehouse

    if bool(places := Places(screens, venues, cities)) == every:
        raise click.UsageError("Name some screens, venues or cities, or else give --all.")
    with open_warehouse() as warehouse:
        print_rows(enrolling.codes(warehouse, places, getpass.getuser(), hours, new), output_format)


@command.command("list")
@format_option
def list_(output_format: str) -> None:
    """List the screens that have enrolled, or have a code that is still good."""
    print_rows(rows := _enrolment().states(), output_format)
    if not rows:
        say("No screen has enrolled, and none has a code.")


@command.command()
@click.argument("screens", metavar="SCREEN...", nargs=-1)
@click.option("--all", "every", is_flag=True, help="Every screen's.")
def cancel(screens: tuple[str, ...], every: bool) -> None:
    """End the screens' unused codes. Players that have enrolled keep their tokens."""
    if bool(screens) == every:
        raise click.UsageError("Name some screens, or give --all.")
    enrolment = _enrolment()
    chosen = screens or [row["screen_id"] for row in enrolment.states()]
    if not (cancelled := enrolment.cancel(chosen, getpass.getuser())):
        raise click.ClickException("None of these screens has an unused code. See `proofplay enrol list`.")
    say(f"Screens whose codes were cancelled: {len(cancelled):,}.")


@command.command()
@click.argument("screen")
def undo(screen: str) -> None:
    """Take back a screen's last enrolment, as when its code went into the wrong player.

    The player before it has its rights again, and what the later one still sends is set aside.
    """
    _enrolment().undo(screen, getpass.getuser())
    say(
        "The enrolment is undone. `proofplay set-aside list --reason replaced_player` shows any lines that "
        "the earlier player sent meanwhile."
    )


def _enrolment() -> "Enrolment":
    from proofplay_dagster.home import Home
    from proofplay_dagster.ingest.enrolment import Enrolment

    return Enrolment(Home.load())
