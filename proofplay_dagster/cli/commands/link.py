"""`proofplay link`: advertisers' links that a restore has put on hold."""

from typing import TYPE_CHECKING

import click

from proofplay_dagster.cli.output import format_option, print_rows, say

if TYPE_CHECKING:
    from proofplay_dagster.console.links import Links


@click.group()
def command() -> None:
    """Confirm advertisers' links after a restore.

    A backup cannot know which links were revoked after it was taken, so none works until it is confirmed.
    """


@command.command()
@format_option
def held(output_format: str) -> None:
    """List the links that wait to be confirmed."""
    print_rows(rows := _links().held(), output_format)
    if not rows:
        say("No link waits to be confirmed.")


@command.command()
@click.argument("ids", metavar="ID...", nargs=-1)
@click.option("--all", "every", is_flag=True, help="Confirm every link that is held.")
def confirm(ids: tuple[str, ...], every: bool) -> None:
    """Make held links work again. The console can revoke any of them later."""
    import getpass

    if bool(ids) == every:
        raise click.UsageError("Give the links' ids, or --all.")
    links = _links()
    chosen = set(ids) or {link["id"] for link in links.held()}
    links.confirm(chosen, getpass.getuser())
    say(f"Links confirmed: {len(chosen):,}.")


def _links() -> "Links":
    from proofplay_dagster.console.links import Links
    from proofplay_dagster.console.store import Store
    from proofplay_dagster.home import Home

    return Links(Store(Home.load()))
