"""`proofplay catalog`: the terms that airings are judged and priced by."""

from dataclasses import asdict
from datetime import date
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from proofplay_dagster.cli.options import DAY
from proofplay_dagster.cli.output import format_option, print_rows, say

if TYPE_CHECKING:
    from proofplay_dagster.billing.amendments import Amendment
    from proofplay_dagster.billing.repricing import Effect
    from proofplay_dagster.catalog.kinds import Key

_TABLE_ROWS = 100
_TABLE_CELL = 60
_VERSION = click.IntRange(1, 2**32 - 1)

_effective_option = click.option(
    "--effective", type=DAY, help="The day from which it applies. Needed if recorded airings depend on it."
)
_dry_run_option = click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
_correct_closed_option = click.option(
    "--correct-closed",
    is_flag=True,
    help="Let the effective day be in a closed month. The difference is the next invoice's adjustment.",
)
_reason_option = click.option("--reason", default="", help="Why, for the history. --correct-closed needs it.")
_overwrite_option = click.option("--overwrite", is_flag=True, help="Replace files that are already there.")

# What each kind takes after its name.
_REMOVALS = {
    "screens": "SCREEN...",
    "orders": "ORDER...",
    "bookings": "ORDER SCREEN..., or ORDER with --venue, --venue-type, --city or --tag",
    "hours": "SCREEN DAY..., where a day is such as monday or 2026-12-25",
    "items": "ORDER ITEM...",
    "creatives": "ORDER CONTENT...",
    "audience": "SCREEN DAY..., where a day is such as monday or 2026-12-25",
    "venues": "VENUE..., with --city if they have one",
    "network": "nothing more",
}


@click.group()
def command() -> None:
    """Load, export and trace screens, orders and all their terms."""


@command.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path))
@_effective_option
@click.option("--backdate", is_flag=True, help="Also bring later changes forward to the effective day.")
@click.option(
    "--correction", is_flag=True, help="A screen's new venue, city or tags are no move: they were wrong."
)
@_correct_closed_option
@_reason_option
@_dry_run_option
@format_option
def load(
    paths: tuple[Path, ...], effective: date | None, dry_run: bool, output_format: str, **choices: Any
) -> None:
    """Merge CSV or xlsx files, or a folder of them, into the catalogue: all or nothing."""
    from proofplay_dagster.billing import amendments
    from proofplay_dagster.warehouse.connect import open_warehouse

    if choices["backdate"] and not effective:
        raise click.UsageError("--backdate needs --effective.")
    with open_warehouse(create=True) as warehouse:
        amendment = amendments.load(warehouse, paths, effective, dry_run=dry_run, **choices)
    _show(amendment, dry_run, output_format)


@command.command()
@click.argument("kind", type=click.Choice(list(_REMOVALS)))
@click.argument("ids", metavar="ID...", nargs=-1)
@click.option("--item", type=click.IntRange(1), help="The item that the bookings or creatives name.")
@click.option("--venue", default="", help="The venue that the booking names.")
@click.option("--venue-type", default="", help="The venue type that the booking names.")
@click.option("--city", default="", help="The city that the booking or the venues name.")
@click.option("--tag", default="", help="The tag that the booking names.")
@_effective_option
@_correct_closed_option
@_reason_option
@_dry_run_option
@format_option
def remove(
    kind: str,
    ids: tuple[str, ...],
    effective: date | None,
    correct_closed: bool,
    reason: str,
    dry_run: bool,
    output_format: str,
    **key_options: str | int | None,
) -> None:
    """Take entries out of the catalogue from a day on. Their history stays.

    \b
    proofplay catalog remove screens SCREEN...
    proofplay catalog remove orders ORDER...
    proofplay catalog remove items ORDER ITEM...
    proofplay catalog remove bookings ORDER SCREEN... [--item ITEM]
    proofplay catalog remove bookings ORDER --city CITY --tag TAG
    proofplay catalog remove creatives ORDER CONTENT... [--item ITEM]
    proofplay catalog remove hours SCREEN DAY...
    proofplay catalog remove audience SCREEN DAY...
    proofplay catalog remove venues VENUE... [--city CITY]
    proofplay catalog remove network
    """
    from proofplay_dagster.billing import amendments
    from proofplay_dagster.warehouse.connect import open_warehouse

    keys = _keys(kind, ids, {name: value for name, value in key_options.items() if value})
    with open_warehouse() as warehouse:
        amendment = amendments.remove(
            warehouse, kind, keys, effective, correct_closed=correct_closed, reason=reason, dry_run=dry_run
        )
    _show(amendment, dry_run, output_format)


@command.command()
@click.argument("version", type=_VERSION)
@click.option("--reason", required=True, help="Why, for the history.")
@_dry_run_option
@format_option
def undo(version: int, reason: str, dry_run: bool, output_format: str) -> None:
    """Take one version's changes back, as a new version, so that they can be loaded again rightly."""
    from proofplay_dagster.billing import amendments
    from proofplay_dagster.warehouse.connect import open_warehouse

    with open_warehouse() as warehouse:
        amendment = amendments.undo(warehouse, version, reason, dry_run=dry_run)
    _show(amendment, dry_run, output_format)


@command.command()
@click.argument("path", default="catalog.xlsx", type=click.Path(path_type=Path))
@_overwrite_option
def template(path: Path, overwrite: bool) -> None:
    """Write an empty workbook to fill in, with a sheet for each kind of file. Default: catalog.xlsx."""
    from proofplay_dagster.catalog import template

    template.write(path, overwrite)
    say(f"Wrote {path}. Fill in the sheets that you need, then run `proofplay catalog load {path}`.")


@command.command()
@click.argument("path", type=click.Path(path_type=Path))
@click.option(
    "--version", type=_VERSION, help="As of this version, such as an invoice's. Default: the latest."
)
@click.option("--on", "day", type=DAY, help="The terms in force on this day. Default: the latest terms.")
@_overwrite_option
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


def _keys(kind_name: str, ids: tuple[str, ...], options: dict[str, str | int]) -> "list[Key]":
    """The entries that the arguments of `remove` name. An order or a screen comes once, first."""
    from proofplay_dagster.catalog import cells
    from proofplay_dagster.catalog.kinds import BOOKINGS, KINDS, NETWORK, PLACES, VENUES

    kind = KINDS[kind_name]
    usage = f"`remove {kind_name}` takes {_REMOVALS[kind_name]}."
    if kind is NETWORK:
        given: list[tuple[str, ...]] = [] if ids else [()]
    elif kind is VENUES or kind.key_size == 1:
        given = [(one,) for one in ids]
    else:
        given = [(ids[0], one) for one in ids[1:]]
        if kind is BOOKINGS and len(ids) == 1 and options.keys() & set(PLACES):
            given = [ids]
    if not given or options.keys() - set(kind.key[len(given[0]) :]):
        raise click.UsageError(usage)
    style = cells.NumberFormat.detect(";", (), ())  # The day comes first in a date such as 01/10/2026.
    try:
        return [
            tuple(column.read(word, style) for column, word in zip(kind.columns, words, strict=False))
            + tuple(
                options.get(column.name, column.blank) for column in kind.columns[len(words) : kind.key_size]
            )
            for words in given
        ]
    except ValueError as error:
        raise click.UsageError(f"{usage} One of these {error}.") from None


def _show(amendment: "Amendment", dry_run: bool, output_format: str) -> None:
    from proofplay_dagster.catalog.history import shown

    plan, money = amendment.plan, amendment.money or []
    if output_format == "table":
        rows = [shown(row) for row in islice(plan.rows(additions_last=True), _TABLE_ROWS + 1)]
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
        "item": None,
        "entry": "",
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
    discounts = sum(effect.discount_change for effect in effects)
    net = f" Agency discounts change by {discounts:+}, so what is payable changes by {total - discounts:+}."
    return f"Effect on money: {total:+}, for the airings in the reports so far.{net * bool(discounts)}{late}"


def _brief(row: dict[str, object]) -> dict[str, object]:
    brief = {**row, "effective": row["effective"] or "always"}
    for side in ("before", "after"):
        if len(text := str(row[side])) > _TABLE_CELL:
            brief[side] = text[: _TABLE_CELL - 1] + "…"
    return brief
