from dataclasses import asdict
from datetime import date
from pathlib import Path
from zoneinfo import ZoneInfo

import click

from proofplay_dagster.cli.commands.import_ import timezone_option, type_option
from proofplay_dagster.cli.options import DAY, check_period
from proofplay_dagster.cli.output import format_option, print_rows, say


@click.command("compare")
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--from", "first", type=DAY, help="The first day. By default, the dump's.")
@click.option("--to", "last", type=DAY, help="The last day. By default, the dump's.")
@click.option("--all", "everything", is_flag=True, help="Also list the screens and days that agree.")
@timezone_option
@type_option
@format_option
def command(
    paths: tuple[Path, ...],
    first: date | None,
    last: date | None,
    everything: bool,
    timezone: ZoneInfo | None,
    type: tuple[str, ...],
    output_format: str,
) -> None:
    """Compare a legacy dump with the warehouse: complete plays by screen and day.

    Exits 1 if they differ, or if the dump has broken rows or unmapped codes. Nothing is imported.
    """
    if first and last:
        check_period(first, last)

    from proofplay_dagster.pipeline.files import files, logs, mappings
    from proofplay_dagster.reports.exporting import comparison
    from proofplay_dagster.warehouse.connect import open_warehouse

    options = logs.Options(timezone=timezone, types=mappings.pairs(type))
    with open_warehouse() as warehouse:
        compared = comparison.compare(warehouse, files.find(paths), options, first, last)
    differing = [day for day in compared.days if day.difference]
    print_rows([asdict(day) for day in (compared.days if everything else differing)], output_format)
    say(f"Screen days that differ: {len(differing):,} of {len(compared.days):,}.")
    if compared.broken_rows:
        say(f"Broken rows in the dump, which are on no day: {compared.broken_rows:,}.")
    if compared.unknown_types:
        say(
            f"Rows with unknown codes, which are on no day: {compared.unknown_types:,}. Map them with --type."
        )
    if differing or compared.broken_rows or compared.unknown_types:
        raise SystemExit(1)
