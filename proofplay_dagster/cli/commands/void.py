from typing import Any

import click

from proofplay_dagster.cli.correcting import apply_option, correct, line_options, reason_option
from proofplay_dagster.cli.output import format_option, print_rows, say

_NUMBER = click.IntRange(1, 2**32 - 1)


@click.group()
def command() -> None:
    """Take lines or an import out of the figures, and list or withdraw corrections."""


@command.command()
@line_options
def lines(reason: str, apply: bool, output_format: str, **chosen: Any) -> None:
    """Void a screen's lines, and any that match and come later.

    They stay in the books as voided, count nowhere else and overlap nothing.
    """
    from proofplay_dagster.operations.corrections.requests import VoidLines

    request = VoidLines(**chosen)
    later = "any that match and come later"
    if request.boot is None and request.last is None:
        later = "all of this screen's later ones, from any player"
    correct(request, reason, apply, output_format, f"would be voided, and so would {later}.")


@command.command("import")
@click.argument("import_id", metavar="ID", type=_NUMBER)
@reason_option
@apply_option
@format_option
def import_(import_id: int, reason: str, apply: bool, output_format: str) -> None:
    """Take back a whole import, with its set-aside rows and the zone that it fixed.

    Other imports' copies of its rows then count, and its files may be imported anew.
    """
    from proofplay_dagster.operations.corrections.requests import VoidImport

    correct(VoidImport(import_id), reason, apply, output_format, "would be voided.")


@command.command("list")
@format_option
def list_corrections(output_format: str) -> None:
    """List the voids, changed clock offsets, dismissals and withdrawals."""
    from proofplay_dagster.operations.corrections import correcting
    from proofplay_dagster.warehouse.connect import open_warehouse

    with open_warehouse() as warehouse:
        rows = correcting.listing(warehouse)
    print_rows(rows, output_format)
    if not rows:
        say("No line has been corrected.")


@command.command()
@click.argument("number", metavar="N", type=_NUMBER)
@reason_option
@click.option("--apply/--dry-run", default=True, help="With --dry-run, only the effect is shown.")
@format_option
def withdraw(number: int, reason: str, apply: bool, output_format: str) -> None:
    """Take back a void, a changed clock offset or a dismissal."""
    from proofplay_dagster.operations.corrections.requests import Withdraw

    correct(Withdraw(number), reason, apply, output_format, f"would be released from correction {number}.")
