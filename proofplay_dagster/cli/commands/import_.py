from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import click

from proofplay_dagster.cli.output import format_option, print_object, printable, say

_MAX_NAMED = 20
_VENDORS = ("xibo", "broadsign", "brightsign")
_SOURCES_OF_OPTIONS = {
    "timezone": ("legacy", *_VENDORS),
    "type": ("legacy",),
    "screen": ("xibo", "brightsign"),
    "screen_from": ("broadsign",),
    "rows": ("xibo",),
    "order": _VENDORS,
    "orders": _VENDORS,
}


def _zone(context: click.Context, parameter: click.Parameter, name: str | None) -> ZoneInfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (ValueError, KeyError, OSError):
        raise click.BadParameter(f"{name!r} is not a zone such as America/Sao_Paulo.") from None


timezone_option = click.option(
    "--timezone",
    callback=_zone,
    metavar="ZONE",
    help="The zone of a Xibo export, or of screens that the catalogue lacks (by default, the network's).",
)
type_option = click.option(
    "--type",
    multiple=True,
    metavar="CODE=TYPE",
    help="legacy: what a code other than 1 means, as in 2=partial.",
)


@click.command("import")
@click.option(
    "--source",
    type=click.Choice(["legacy", *_VENDORS, "spool"]),
    required=True,
    help="What kind of files they are.",
)
@timezone_option
@type_option
@click.option("--screen", help="xibo, brightsign: the screen that wrote the files.")
@click.option(
    "--screen-from",
    type=click.Choice(["frame", "player"]),
    help="broadsign: which id is the screen. By default, frame.",
)
@click.option(
    "--rows", type=click.Choice(["layout", "media"]), help="xibo: which are the airings. By default, layout."
)
@click.option(
    "--order",
    multiple=True,
    metavar="ID=ORDER",
    help="The order of a vendor's layout, media, campaign or file.",
)
@click.option(
    "--orders",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The same from a CSV file or workbook, with the columns id and order_id.",
)
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@format_option
def command(source: str, paths: tuple[Path, ...], output_format: str, **given: Any) -> None:
    """Take in other systems' logs, or the spool folder of a dead player's card.

    PATHS are files or folders, plain or gzipped. Importing twice counts once.
    Exits 1 if a file was refused. The others are imported all the same.
    """
    for name, sources in _SOURCES_OF_OPTIONS.items():
        if given[name] and source not in sources:
            raise click.UsageError(f"--{name.replace('_', '-')} is not for --source {source}.")

    from proofplay_dagster.cli import import_progress
    from proofplay_dagster.pipeline import memory
    from proofplay_dagster.pipeline.files import files, imports, logs, mappings, repeats, spool
    from proofplay_dagster.pipeline.importing import batches, importer
    from proofplay_dagster.runs import runner
    from proofplay_dagster.warehouse.connect import open_warehouse

    options = logs.Options(
        source,
        timezone=given["timezone"],
        types=mappings.pairs(given["type"]),
        orders=(mappings.orders_in(given["orders"]) if given["orders"] else {})
        | mappings.pairs(given["order"]),
        screen_id=given["screen"] or "",
        airings=given["rows"] or "",
        by_player=given["screen_from"] == "player",
    )
    memory.prepare_for_batches()
    with open_warehouse(create=True) as warehouse:
        if (before := batches.progress(warehouse)).loaded < before.stored:
            say("First finishing the batches of an earlier import. Their lines are not in the counts below.")
            importer.import_stored(warehouse)
        if source == "spool":
            runner.sync(warehouse, say)  # What the player sent before it died came first, and so stands.
            report = spool.store(warehouse, paths)
        else:
            every_file = files.find(paths)
            with import_progress.bar_for(every_file) as advance:
                report = logs.store(warehouse, every_file, options, advance)
        for path, why in report.refused.items():
            say(printable(f"{path}: {why}"))
        if report.batches:
            say("The lines are stored. Should the rest fail, `proofplay sync` or `up` finishes it.")
            runner.record_import(
                warehouse, report.batches, f"proofplay import, with the id {report.import_id}"
            )
            runner.sync(warehouse, say)
        counts = batches.counts(warehouse, report.batches)
        if report.batches or report.skipped:
            totals = {**asdict(counts), "skipped": report.skipped.total(), "import_id": report.import_id}
            details = {"skipped_by_kind": report.skipped, "unmapped_ids": report.unmapped}
            print_object(totals | (details if output_format == "json" else {}), output_format)
        _say_rows("Skipped rows", report.skipped, "")
        _say_rows(
            "Ids without an order", report.unmapped, " Map them with --order or --orders, and import again."
        )
        codes = imports.unknown_codes(warehouse, report.import_id) if counts.set_aside else {}
        _say_rows("Unknown codes", codes, " Map them with --type, and import again.")
        for note in sorted(report.notes)[:_MAX_NAMED]:
            say(printable(note))
        if len(report.notes) > _MAX_NAMED:
            say(f"The same goes for {len(report.notes) - _MAX_NAMED:,} more players.")
        if counts.set_aside or report.skipped[repeats.SKIPPED]:
            say("`proofplay set-aside show` gives the lines that were set aside, and why.")
    if report.refused:
        raise click.ClickException(f"Files refused, wholly or in part: {len(report.refused):,}.")
    if not (report.batches or report.skipped[repeats.SKIPPED]):
        kind = "spool" if source == "spool" else f"{source} log"
        raise click.ClickException(f"There are no lines of a {kind} in {', '.join(map(str, paths))}.")


def _say_rows(title: str, rows: Mapping[str, int], advice: str) -> None:
    """Name the commonest, each with its number of rows."""
    named = [f"{name or '(empty)'} ({count:,})" for name, count in Counter(rows).most_common(_MAX_NAMED)]
    if named:
        more = f", and {len(rows) - len(named):,} more" if len(rows) > len(named) else ""
        say(printable(f"{title}: {', '.join(named)}{more}.{advice}"))
