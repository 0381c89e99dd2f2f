import getpass
from dataclasses import asdict
from typing import Any

import click

from proofplay_dagster.cli.correcting import apply_option, correct
from proofplay_dagster.cli.options import DAY, combined, offset_ms
from proofplay_dagster.cli.output import format_option, print_object, print_rows, say


def _reason(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
    from proofplay_dagster.pipeline.parsing.lines import Reason

    if text is not None and text not in (reasons := [reason.name.lower() for reason in Reason]):
        raise click.BadParameter(f"{text!r} is not one of {', '.join(reasons)}.")
    return text


_choice_options = combined(
    click.option("--reason", callback=_reason, help="Only those with this reason."),
    click.option("--screen", "screen_id", help="Only this screen's."),
    click.option("--boot", type=click.IntRange(0, 2**64 - 1), metavar="NUMBER", help="Only this boot's."),
    click.option("--from", "first", type=DAY, help="Received from this day on."),
    click.option("--to", "last", type=DAY, help="Received up to this day."),
    format_option,
)


@click.group("set-aside")
def command() -> None:
    """See the lines that were set aside, and reprocess or dismiss them."""


@command.command("list")
@_choice_options
def list_totals(output_format: str, **choice: Any) -> None:
    """Count them by reason and screen."""
    from proofplay_dagster.operations.recovery import set_aside
    from proofplay_dagster.warehouse.connect import open_warehouse

    with open_warehouse() as warehouse:
        _print(set_aside.totals(warehouse, set_aside.Choice(**choice)), output_format)


@command.command()
@_choice_options
@click.option("--limit", type=click.IntRange(1, 100_000), default=50, show_default=True)
def show(output_format: str, limit: int, **choice: Any) -> None:
    """Show the newest, each with its text and its upload."""
    from proofplay_dagster.operations.recovery import set_aside
    from proofplay_dagster.warehouse.connect import open_warehouse

    with open_warehouse() as warehouse:
        _print(set_aside.lines(warehouse, set_aside.Choice(**choice), limit), output_format)


@command.command()
@_choice_options
@click.option("--offset", callback=offset_ms, help="Add this to their times: 83d, -3h, or 0 to trust them.")
@click.option("--belongs-to", "owner", metavar="SCREEN", help="Their screen, which used another's token.")
@click.option("--type", "types", multiple=True, metavar="CODE=TYPE", help="For imported rows: a code's type.")
@click.option(
    "--order", "orders", multiple=True, metavar="ID=ORDER", help="For imported rows: an id's order."
)
@apply_option
def reprocess(
    output_format: str,
    offset: int | None,
    owner: str | None,
    types: tuple[str, ...],
    orders: tuple[str, ...],
    apply: bool,
    **choice: Any,
) -> None:
    """Take them through the import again, after a fix.

    The fix is a clock offset, the right screen, a mapping, an earlier PROOFPLAY_FIRST_DAY, or a release
    that can import them. The effect on money is shown first.
    """
    from proofplay_dagster.operations.recovery import reprocessing, set_aside
    from proofplay_dagster.pipeline.files.mappings import pairs
    from proofplay_dagster.pipeline.importing import batches, importer
    from proofplay_dagster.runs import runner
    from proofplay_dagster.warehouse.connect import open_warehouse

    fix = reprocessing.Fix(offset, owner, pairs(types), pairs(orders))
    with open_warehouse() as warehouse:
        importer.import_stored(warehouse)
        planned = reprocessing.plan(warehouse, set_aside.Choice(**choice), fix, getpass.getuser())
        runner.refresh(warehouse, say)
        preview = reprocessing.preview(warehouse, planned)
        counts, effects = preview.counts, [asdict(effect) for effect in preview.effects]
        say(
            f"Of {counts.received:,} lines, {counts.accepted:,} are accepted, {counts.duplicates:,} are "
            f"duplicates and {counts.set_aside:,} stay set aside.{'' if effects else ' No amount changes.'}"
        )
        if output_format == "json":
            print_object({**asdict(counts), "effects": effects, "applied": apply}, output_format)
        else:
            print_rows(effects, output_format)
        if not apply:
            say("Nothing was changed. Add --apply to do it.")
            return
        batch = reprocessing.apply(warehouse, planned)
        runner.record_import(warehouse, [batch], "proofplay set-aside reprocess")
        counts = batches.counts(warehouse, [batch])
        runner.refresh(warehouse, say)
    say(f"Done: {counts.accepted:,} lines were accepted, and {counts.set_aside:,} stay set aside.")
    if planned.more:
        say(f"{planned.more:,} more lines did not fit in one batch: run it again.")


@command.command()
@_choice_options
@click.option("--note", required=True, help="Why they need no more attention. It is kept.")
@apply_option
def dismiss(output_format: str, note: str, apply: bool, **choice: Any) -> None:
    """Take them off the open lists, the alerts and a close's list. They stay in the books."""
    from proofplay_dagster.operations.corrections.requests import Dismiss
    from proofplay_dagster.operations.recovery.set_aside import Choice

    correct(Dismiss(Choice(**choice)), note, apply, output_format, "would be dismissed.")


def _print(rows: list[dict[str, Any]], output_format: str) -> None:
    print_rows(rows, output_format)
    if not rows:
        say("No such line is set aside.")
