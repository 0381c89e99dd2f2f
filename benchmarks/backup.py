"""Time a backup and its restore: `python benchmarks/backup.py --lines 10000000`."""

import tempfile
import time
from datetime import date
from pathlib import Path

import click
import harness

from proofplay_dagster import days
from proofplay_dagster.cli.output import format_option, print_rows, say
from proofplay_dagster.local import services
from proofplay_dagster.pipeline.importing import batches, importer, raw
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.pipeline.summaries import summarizing, watermarks
from proofplay_dagster.simulator.bulk import BulkFleet
from proofplay_dagster.warehouse.connect import open_warehouse

_CHECKSUM = "SELECT count(), sum(cityHash64(screen_id, started_at, boot, seq, order_id, batch)) FROM plays"


def fill(warehouse, lines):
    fleet = BulkFleet(10_000, start_ms=days.start_ms(date(2026, 10, 5), warehouse.zone))
    cycle = 0
    while fleet.unique_lines(cycle) < lines:
        uploads = fleet.cycle(cycle)
        raw.store(warehouse, uploads, ["benchmark"] * len(uploads), raw.PLAYER)
        importer.import_stored(warehouse)
        cycle += 1
    for day in watermarks.stale_days(warehouse):
        summarizing.refresh(warehouse, day, Stopwatch())


@click.command()
@click.option("--lines", default=10_000_000, show_default=True)
@format_option
def main(lines, output_format):
    with tempfile.TemporaryDirectory() as folder:
        path, waits = Path(folder, "backup.zip"), []
        with harness.fresh_home(), open_warehouse() as warehouse, services.broker_url(warehouse.home):
            say("Filling the warehouse.")
            fill(warehouse, lines)
            before = warehouse.row(_CHECKSUM)

            def take_the_imports_lock():
                began = time.monotonic()
                with warehouse.home.lock(f"{warehouse.database}.{batches.WRITER}"):
                    waits.append(time.monotonic() - began)

            backup, _ = harness.command("backup", path, meanwhile=take_the_imports_lock)
        with harness.fresh_home():
            restore, _ = harness.command("restore", path)
            with open_warehouse() as warehouse:
                if warehouse.row(_CHECKSUM) != before:
                    raise click.ClickException("The restored plays differ.")
        print_rows([backup, restore], output_format)
        say(
            f"{before['count()']:,} plays, with uploads and stage, in {path.stat().st_size >> 20} MB. "
            f"The import's longest wait was {max(waits):.1f} s."
        )


if __name__ == "__main__":
    main()
