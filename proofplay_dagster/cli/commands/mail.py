"""`proofplay mail`: who gets the morning check and the weekly proofs."""

import getpass
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from proofplay_dagster.cli.output import format_option, print_rows, printable, say

if TYPE_CHECKING:
    from proofplay_dagster.operations.mail.subscriptions import Mailing

_addresses = click.argument("addresses", metavar="ADDRESS...", nargs=-1, required=True)
_morning_check = click.option(
    "--morning-check", is_flag=True, help="The morning check, of the whole network."
)
_proof = click.option("--proof", "order_id", metavar="ORDER", default="", help="This order's weekly proof.")


def _mailing(morning_check: bool, order_id: str) -> "Mailing":
    """There is no default, as an agency must never get the whole network's figures by an oversight."""
    if morning_check == bool(order_id):
        raise click.UsageError("Give either --morning-check or --proof ORDER.")
    return "morning_check" if morning_check else "weekly_proof"


@click.group()
def command() -> None:
    """Ask for the morning check or an order's weekly proof by e-mail."""


@command.command()
@_addresses
@_morning_check
@_proof
@click.option(
    "--language", type=click.Choice(["pt", "en"]), default="pt", show_default=True, help="Of the mail."
)
def add(addresses: tuple[str, ...], morning_check: bool, order_id: str, language: str) -> None:
    """Start sending to some addresses. The first proof goes next Monday."""
    from proofplay_dagster.operations import notifying
    from proofplay_dagster.operations.mail import subscriptions
    from proofplay_dagster.warehouse.connect import open_warehouse

    mailing, checked = _mailing(morning_check, order_id), list(map(notifying.checked_address, addresses))
    what = f"the proof of {printable(order_id)} every Monday" if order_id else "the morning check every day"
    with open_warehouse() as warehouse:
        for address in checked:
            subscriptions.subscribe(warehouse, mailing, address, getpass.getuser(), order_id, language)
            say(f"{address} will get {what}.")


@command.command()
@_addresses
@_morning_check
@_proof
def stop(addresses: tuple[str, ...], morning_check: bool, order_id: str) -> None:
    """Stop sending to some addresses."""
    from proofplay_dagster.operations.mail import subscriptions
    from proofplay_dagster.warehouse.connect import open_warehouse

    mailing = _mailing(morning_check, order_id)
    with open_warehouse() as warehouse:
        for address in addresses:
            subscriptions.unsubscribe(warehouse, mailing, address, getpass.getuser(), order_id)
            say(f"Stopped for {address}.")


@command.command("list")
@format_option
def list_(output_format: str) -> None:
    """List who gets which mail, and how the last one went."""
    from proofplay_dagster.operations.mail import subscriptions
    from proofplay_dagster.warehouse.connect import open_warehouse

    with open_warehouse() as warehouse:
        rows = [asdict(subscription) for subscription in subscriptions.active(warehouse)]
    for row in rows:
        del row["last_attempt"]
    print_rows(rows, output_format)
    if not rows:
        say("Nobody gets any mail.")


@command.command()
@click.argument("address")
def test(address: str) -> None:
    """Send a test through the mail server."""
    from proofplay_dagster.operations import notifying
    from proofplay_dagster.settings import Settings

    channel = notifying.mail_to(Settings.load(), notifying.checked_address(address))
    if refusal := channel.send(notifying.Notice("Proofplay test", "This is a test. E-mail is set up.")):
        raise click.ClickException(f"The mail server did not take the test. {refusal}")
    say(f"The mail server took a test for {channel.name}.")
