"""What the commands that correct lines share: their options, and showing the effect before applying."""

import getpass
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from proofplay_dagster.cli.options import DAY, combined
from proofplay_dagster.cli.output import format_option, print_object, print_rows, say

if TYPE_CHECKING:
    from proofplay_dagster.operations.corrections.requests import Request


apply_option = click.option("--apply", is_flag=True, help="Do it. Without this, only the effect is shown.")
reason_option = click.option("--reason", required=True, help="Why. It is kept, and shown in evidence files.")


line_options = combined(
    click.option("--screen", "screen_id", required=True, help="The screen."),
    click.option("--boot", type=click.IntRange(0, 2**64 - 1), metavar="NUMBER", help="Only this boot's."),
    click.option("--from", "first", type=DAY, help="Only lines that start from this day on."),
    click.option("--to", "last", type=DAY, help="Only lines that start up to this day."),
    reason_option,
    apply_option,
    format_option,
)


def correct(request: "Request", reason: str, apply: bool, output_format: str, outcome: str) -> None:
    """Show a correction's effect, and then perhaps apply it. `outcome` says what becomes of its lines."""
    from proofplay_dagster.operations.corrections import correcting
    from proofplay_dagster.pipeline.importing import importer
    from proofplay_dagster.runs import runner
    from proofplay_dagster.warehouse.connect import open_warehouse, refuse_if_unused

    correcting.check_reason(reason)
    with open_warehouse() as warehouse:
        refuse_if_unused(warehouse)
        importer.import_stored(warehouse)
        runner.summarize(warehouse, say)
        preview = correcting.preview(warehouse, request)
        effects = [asdict(effect) for effect in preview.effects or []]
        say(f"{preview.lines:,} lines {outcome}")
        if preview.effects is None:
            say("That is too many to price beforehand. Afterwards, `proofplay invoice preview` shows it.")
        elif not effects:
            say("No amount changes.")
        elif any(effect["closed"] for effect in effects):
            say("A closed month's invoice stays as it is. Its change is the next invoice's adjustment.")
        if output_format != "json":
            print_rows(effects, output_format)
        done = correcting.apply(warehouse, request, getpass.getuser(), reason) if apply else None
        if output_format == "json":
            priced = None if preview.effects is None else effects
            result = {"number": done and done.number, "lines": preview.lines, "effects": priced}
            print_object({**result, "applied": apply}, output_format)
        if not done:
            say("Nothing was changed. Add --apply to do it.")
            return
        way_back = "" if done.withdraws else f" `proofplay void withdraw {done.number}` takes it back."
        say(f"Done: this is correction {done.number}.{way_back}")
        runner.record_import(warehouse, range(done.batch, done.last_batch + 1), f"Correction {done.number}")
        runner.refresh(warehouse, say)
