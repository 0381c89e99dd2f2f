from dataclasses import asdict
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import click

from proofplay_dagster.cli.output import format_option, print_object, printable, say

_SOURCES_OF_OPTIONS = {
    "timezone": ("legacy", "xibo", "broadsign"),
    "type": ("legacy",),
    "screen": ("xibo",),
    "rows": ("xibo",),
    "order": ("xibo",),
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
    help="The zone of screens that the catalogue lacks. By default, the network's.",
)
type_option = click.option(
    "--type", multiple=True, metavar="CODE=TYPE", help="legacy: a code that is not a play, as in 2=partial."
)


@click.command("import")
@click.option(
    "--source",
    type=click.Choice(["legacy", "xibo", "broadsign", "spool"]),
    required=True,
    help="What kind of files they are.",
)
@timezone_option
@type_option
@click.option("--screen", help="xibo: the screen that wrote the files.")
@click.option(
    "--rows", type=click.Choice(["layout", "media"]), help="xibo: which are the airings. By default, layout."
)
@click.option("--order", multiple=True, metavar="ID=ORDER", help="xibo: the order of a layout or a media id.")
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@format_option
def command(source: str, paths: tuple[Path, ...], output_format: str, **given: Any) -> None:
    """Take in other systems' logs, or the spool folder of a dead player's card.

    PATHS are files or folders, plain or gzipped. Importing twice counts once.
    Exits 1 if a file was refused. The others are imported all the same.
    """
    for name, sources in _SOURCES_OF_OPTIONS.items():
        if given[name] and source not in sources:
            raise click.UsageError(f"--{name} is not for --source {source}.")

    from proofplay_dagster.pipeline.files import files, intake, logs, progress, spool
    from proofplay_dagster.pipeline.importing import batches, raw
    from proofplay_dagster.runs import runner
    from proofplay_dagster.warehouse.connect import open_warehouse

    options = logs.Options(
        source,
        timezone=given["timezone"],
        types=logs.pairs(given["type"]),
        screen_id=given["screen"] or "",
        airings=given["rows"] or "layout",
        orders=logs.pairs(given["order"]),
    )
    with open_warehouse(create=True) as warehouse:
        if (before := batches.progress(warehouse)).loaded < before.stored:
            say("First finishing the batches of an earlier import. Their lines are not in the counts below.")
        if source == "spool":
            runner.sync(warehouse, say)  # What the player sent before it died came first, and so stands.
            uploads = (upload for path in paths for upload in spool.uploads(path))
            stored = logs.Stored(intake.carry(warehouse, intake.in_batches(uploads), raw.PLAYER), {})
        else:
            found = files.find(paths)
            with progress.importing(found) as advance:
                stored = logs.store(warehouse, found, options, advance)
        for path, why in stored.refused.items():
            say(printable(f"{path}: {why}"))
        if stored.batches:
            say("The lines are stored. Should the rest fail, `proofplay sync` or `up` finishes it.")
            runner.sync(warehouse, say)
            counts = batches.counts(warehouse, stored.batches)
            print_object(asdict(counts), output_format)
            if counts.set_aside:
                say("`proofplay set-aside show` gives the lines that were set aside, and why.")
    if stored.refused:
        raise click.ClickException(f"Files refused, wholly or in part: {len(stored.refused):,}.")
    if not stored.batches:
        kind = "spool" if source == "spool" else f"{source} log"
        raise click.ClickException(f"There are no lines of a {kind} in {', '.join(map(str, paths))}.")
