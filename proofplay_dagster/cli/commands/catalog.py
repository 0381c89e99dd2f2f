"""`proofplay catalog`: the screens, hours, orders and bookings that airings are judged and priced by."""

from dataclasses import asdict, replace
from datetime import date
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

from proofplay_dagster.cli.options import DAY
from proofplay_dagster.cli.output import format_option, print_rows, say

if TYPE_CHECKING:
    from proofplay_dagster.billing.amendments import Amendment
    from proofplay_dagster.billing.repricing import Effect

_TABLE_ROWS = 100
_TABLE_CELL = 60
_VERSION = click.IntRange(1, 2**32 - 1)

_effective_option = click.option(
    "--effective", type=DAY, help="The day from which it applies. Needed if recorded airings depend on it."
)
_dry_run_option = click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")


@click.group()
def command() -> None:
    """Load, export and trace screens, hours, orders and bookings."""


@command.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path))
@_effective_option
@click.option("--backdate", is_flag=True, help="Also bring later changes forward to the effective day.")
@_dry_run_option
@format_option
def load(
    paths: tuple[Path, ...], effective: date | None, backdate: bool, dry_run: bool, output_format: str
) -> None:
    """Merge CSV or xlsx files, or a folder of them, into the catalogue: all or nothing."""
    from proofplay_dagster.billing import amendments
    from proofplay_dagster.warehouse.connect import open_warehouse

    if backdate and not effective:
        raise click.UsageError("--backdate needs --effective.")
    with open_warehouse(create=True) as warehouse:
        amendment = amendments.load(warehouse, paths, effective, backdate=backdate, dry_run=dry_run)
    _show(amendment, dry_run, output_format)


@command.command()
@click.argument("kind", type=click.Choice(["screens", "orders", "bookings", "hours"]))
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@_effective_option
@_dry_run_option
@format_option
def remove(
    kind: str, ids: tuple[str, ...], effective: date | None, dry_run: bool, output_format: str
) -> None:
    """Take entries out of the catalogue from a day on. Their history stays.

    \b
    proofplay catalog remove screens SCREEN...
    proofplay catalog remove orders ORDER...
    proofplay catalog remove bookings ORDER SCREEN...
    proofplay catalog remove hours SCREEN DAY...
    """
    from proofplay_dagster.billing import amendments
    from proofplay_dagster.warehouse.connect import open_warehouse

    keys: list[tuple[str, ...]] = [(identifier,) for identifier in ids]
    if kind == "bookings" and not (keys := [(ids[0], screen_id) for screen_id in ids[1:]]):
        raise click.UsageError("Give the order, then its screens.")
    if kind == "hours" and not (keys := [(ids[0], day.lower()) for day in ids[1:]]):
        raise click.UsageError("Give the screen, then its days, such as monday or 2026-12-25.")
    with open_warehouse() as warehouse:
        amendment = amendments.remove(warehouse, kind, keys, effective, dry_run=dry_run)
    _show(amendment, dry_run, output_format)


@command.command()
@click.argument("path", type=click.Path(path_type=Path))
@click.option(
    "--version", type=_VERSION, help="As of this version, such as an invoice's. Default: the latest."
)
@click.option("--on", "day", type=DAY, help="The terms in force on this day. Default: the latest terms.")
@click.option("--overwrite", is_flag=True, help="Replace files that are already there.")
def export(path: Path, version: int | None, day: date | None, overwrite: bool) -> None:
    """Write the catalogue as CSV files in the folder PATH, or as one workbook if PATH ends in .xlsx."""
    from proofplay_dagster.catalog.export import export
    from proofplay_dagster.warehouse.connect import open_warehouse

    with open_warehouse() as warehouse:
        files = export(warehouse, path, version=version, day=day, overwrite=overwrite)
    say(f"Wrote {', '.join(map(str, files))}.")


@command.command()
@click.option("--order", default="", help="The changes to this order and its bookings.")
@click.option("--screen", default="", help="The changes to this screen, its hours and its bookings.")
@click.option("--version", type=_VERSION, help="The changes that this version made.")
@format_option
def history(order: str, screen: str, version: int | None, output_format: str) -> None:
    """List the catalogue's versions, or the changes that the options name."""
    from proofplay_dagster.catalog import history
    from proofplay_dagster.warehouse.connect import open_warehouse

    narrowed = order or screen or version
    with open_warehouse() as warehouse:
        if narrowed:
            rows = history.changes(warehouse, version=version or 0, order_id=order, screen_id=screen)
        else:
            rows = history.versions(warehouse)
    if not rows and narrowed:
        raise click.ClickException("The catalogue's history has nothing of that order, screen or version.")
    if not rows:
        say("The catalogue is empty. Load one with `proofplay catalog load`.")
    print_rows(rows, output_format)


def _show(amendment: "Amendment", dry_run: bool, output_format: str) -> None:
    from proofplay_dagster.catalog.history import shown

    plan, money = amendment.plan, amendment.money or []
    if output_format == "table":
        # What is new matters less than what was there and changes.
        first = replace(plan, changes=sorted(plan.changes, key=lambda change: change.before is None))
        rows = [shown(row) for row in islice(first.rows(), _TABLE_ROWS + 1)]
        print_rows([_brief(row) for row in rows[:_TABLE_ROWS]], output_format)
        if len(rows) > _TABLE_ROWS:
            say(f"These are the first {_TABLE_ROWS} changes. --format csv prints them all.")
        if money:
            click.echo()
            print_rows([asdict(effect) for effect in money], output_format)
    else:
        print_rows([*map(shown, plan.rows()), *map(_as_change, money)], output_format)
    if plan.changes and amendment.money is not None:
        say(_money(money))
    for note in plan.notes:
        say(note)
    if not plan.changes:
        say("No change: the catalogue already has these terms.")
    elif dry_run:
        say(f"Dry run, so nothing was changed. It would be {plan.summary()}.")
    else:
        say(f"The catalogue is now version {plan.version}, with {plan.summary()}.")


def _as_change(effect: "Effect") -> dict[str, object]:
    return {
        "kind": "money",
        "order_id": effect.order_id,
        "screen_id": "",
        "day": effect.month,
        "action": "adjusted" if effect.closed else "repriced",
        "term": "amount",
        "before": effect.before,
        "after": effect.after,
        "effective": None,
    }


def _money(effects: "list[Effect]") -> str:
    if not effects:
        return "Effect on money: none, for the airings in the reports so far."
    total = sum(effect.change for effect in effects)
    late = " A closed month's part goes to the next invoice's adjustment." * any(e.closed for e in effects)
    return f"Effect on money: {total:+}, for the airings in the reports so far.{late}"


def _brief(row: dict[str, object]) -> dict[str, object]:
    brief = {**row, "effective": row["effective"] or "always"}
    for side in ("before", "after"):
        if len(text := str(row[side])) > _TABLE_CELL:
            brief[side] = text[: _TABLE_CELL - 1] + "…"
    return brief
