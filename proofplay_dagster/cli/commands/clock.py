from typing import Any

import click

from proofplay_dagster.cli.correcting import correct, line_options
from proofplay_dagster.cli.options import offset_ms
from proofplay_dagster.cli.output import format_option, print_rows, say


@click.group()
def command() -> None:
    """See and change the clock offsets of lines that were accepted."""


@command.command("list")
@click.option("--screen", "screen_id", help="Without it, the airings of any screen that start in the future.")
@format_option
def list_offsets(screen_id: str | None, output_format: str) -> None:
    """Count a screen's airings that have a clock offset, by boot and offset."""
    from proofplay_dagster.operations.corrections import correcting
    from proofplay_dagster.warehouse.connect import open_warehouse

    with open_warehouse() as warehouse:
        rows = correcting.offsets(warehouse, screen_id)
    print_rows(rows, output_format)
    if not rows:
        say("No airing of this screen has an offset." if screen_id else "No airing starts in the future.")


@command.command()
@click.option(
    "--offset",
    "offset_ms",
    required=True,
    callback=offset_ms,
    help="To add to their times as sent: -3h, or 0.",
)
@click.option("--was", "was_ms", callback=offset_ms, help="Only lines with this offset. Default: any but 0.")
@line_options
def change(reason: str, apply: bool, output_format: str, **chosen: Any) -> None:
    """Give a player's accepted lines another clock offset.

    They are voided where they stand, and accepted again at their new times.
    """
    from proofplay_dagster.operations.corrections.requests import ChangeOffset

    correct(ChangeOffset(**chosen), reason, apply, output_format, "would move.")
