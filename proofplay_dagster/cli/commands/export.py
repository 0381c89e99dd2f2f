import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import IO

import click

from proofplay_dagster.cli.options import DAY, check_period
from proofplay_dagster.cli.output import say
from proofplay_dagster.rows import csv_cell


@click.command("export")
@click.option("--from", "first", type=DAY, help="The first day. Optional for legacy.")
@click.option("--to", "last", type=DAY, help="The last day. Optional for legacy.")
@click.option(
    "--format", "kind", type=click.Choice(["csv", "parquet", "legacy"]), default="csv", show_default=True
)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="The file, or for legacy the folder. CSV goes to standard output without it.",
)
@click.option("--events", is_flag=True, help="csv, parquet: also boots, heartbeats and other events.")
@click.option("--flush", is_flag=True, help="legacy: write a file even if it has under 100,000 lines.")
def command(
    first: date | None, last: date | None, kind: str, out: Path | None, events: bool, flush: bool
) -> None:
    """Write out a period's lines, or feed an old MySQL database with the plays that it has not had."""
    if first and last:
        check_period(first, last)
    if events if kind == "legacy" else flush:
        raise click.UsageError(f"--{'events' if kind == 'legacy' else 'flush'} is not for --format {kind}.")
    try:
        if kind == "legacy" and out:
            _export_legacy(out, first, last, flush)
        elif kind != "csv" and not out:
            raise click.UsageError(f"--format {kind} needs --out.")
        elif first and last:
            _export_lines(out, first, last, kind, events)
        else:
            raise click.UsageError("Give the days with --from and --to.")
    except BrokenPipeError:
        raise  # Click ends quietly.
    except OSError as error:
        raise click.ClickException(
            f"{out or 'The output'} cannot be written: {error.strerror or error}."
        ) from error


def _export_legacy(folder: Path, first: date | None, last: date | None, flush: bool) -> None:
    from proofplay_dagster.reports.exporting import legacy
    from proofplay_dagster.warehouse.connect import open_warehouse

    with open_warehouse() as warehouse:
        exported = legacy.export(warehouse, folder, first, last, flush)
    for path in exported.files:
        click.echo(path)
    say(f"Exported {sum(exported.files.values()):,} plays.")
    if exported.waiting:
        say(f"{exported.waiting:,} wait until there are {legacy.MIN_FILE_LINES:,}. --flush writes them now.")
    if exported.voided:
        say(
            f"{exported.voided:,} plays of earlier files have been voided since. Delete them from the old "
            "database: `proofplay void list` names the corrections."
        )


def _export_lines(out: Path | None, first: date, last: date, kind: str, events: bool) -> None:
    from proofplay_dagster.reports.exporting import lines
    from proofplay_dagster.warehouse.connect import open_warehouse

    with _whole_or_not_at_all(out) as file, open_warehouse() as warehouse:
        blocks = lines.read(warehouse, first, last, events)
        count = (
            lines.write_csv(blocks, file, csv_cell) if kind == "csv" else lines.write_parquet(blocks, file)
        )
    say(f"Exported {count:,} lines.")


@contextmanager
def _whole_or_not_at_all(path: Path | None) -> Iterator[IO[bytes]]:
    if path is None:
        yield sys.stdout.buffer
        return
    if path.exists() and not path.is_file():
        raise click.UsageError(f"--out must name a file, and {path} is something else.")
    draft = path.with_name(f".{path.name}.part")
    try:
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
