"""Build, query and export the views for BI: `python benchmarks/bi.py`.

Times are CPU seconds, with the engine's. The counts of the views and of the files must be the summaries'.
"""

import tempfile
import time
from pathlib import Path

import click
import harness
import psutil
import pyarrow.dataset

from proofplay_dagster.bi import parquet, querying, views
from proofplay_dagster.cli.output import format_option, print_rows, say
from proofplay_dagster.local import services
from proofplay_dagster.pipeline.importing import importer, raw
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.pipeline.summaries import summarizing, watermarks
from proofplay_dagster.storage import open_storage
from proofplay_dagster.warehouse.connect import open_warehouse

_BYTES = "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = {data:String}"


@click.command()
@click.option("--screens", default=15_000, show_default=True)
@click.option("--orders", default=2_000, show_default=True)
@click.option("--cycles", default=4, show_default=True, help="Of 15 minutes, with 139 lines a screen.")
@format_option
def main(screens, orders, cycles, output_format):
    with harness.fresh_home() as home, open_warehouse() as warehouse, tempfile.TemporaryDirectory() as folder:
        fleet, rows = harness.recent_fleet(home, screens, orders=orders), []
        harness.book(warehouse, fleet)
        (engine,) = (psutil.Process(each.pid) for each in services.health(home) if each.name == "warehouse")

        def receive(uploads):
            raw.store(warehouse, uploads, ["benchmark"] * len(uploads), raw.PLAYER)
            importer.import_stored(warehouse)
            for stale in watermarks.stale_days(warehouse):
                summarizing.refresh(warehouse, stale, Stopwatch())

        def timed(name, work):
            harness.settle(warehouse)
            began = time.process_time() + sum(engine.cpu_times()[:2])
            result = work()
            seconds = time.process_time() + sum(engine.cpu_times()[:2]) - began
            say(f"{name}: {seconds:.2f} s")
            rows.append({"work": name, "cpu_seconds": round(seconds, 2)})
            return result

        def total(view, column, by):
            sql = f"SELECT {column} AS n FROM {view} WHERE day = '{day}' GROUP BY {by}"
            answer = querying.ask(
                warehouse, sql, lambda text, limits: warehouse.client.query(text, settings=limits)
            )
            return sum(count for (count,) in answer.result_rows)

        def export():
            list(parquet.export(warehouse, open_storage(folder, "The folder"), [day]))
            return pyarrow.dataset.dataset(Path(folder, "airings")).count_rows()

        late = []
        for cycle in range(cycles):
            uploads = fleet.cycle(cycle)
            late += uploads[: screens // 100]
            receive(uploads[screens // 100 :])
        day = max(watermarks.load_watermarks(warehouse))
        views.install(warehouse)
        for when in ("first", "again", "after 1% of the screens came late"):
            if when.startswith("after"):
                receive(late)
            due = summarizing.day_totals(warehouse, day)
            airings = timed(f"airings by verdict, {when}", lambda: total("airings", "count()", "verdict"))
            plays = timed(
                f"delivery by order, {when}", lambda: total("delivery", "sum(billable_plays)", "order_id")
            )
            harness.check("airings", airings, due.airings)
            harness.check("delivery", plays, due.billable_plays)
            harness.check("Parquet", timed(f"Parquet, {when}", export), due.airings)
        stored = warehouse.value(_BYTES, **views.databases(warehouse))
        files = sum(path.stat().st_size for path in Path(folder).rglob("*.parquet"))
    print_rows(rows, output_format)
    say(f"{airings:,} airings: {stored / airings:.1f} bytes each, and {files / airings:.1f} in Parquet.")


if __name__ == "__main__":
    main()
