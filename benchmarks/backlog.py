"""The importer has stood still for 39 hours: how long the broker takes to drain, and in how much memory.

    python benchmarks/backlog.py [--hours 39] [--screens 15000]

It is timed as `proofplay sync` runs it, merges and all. At full size it takes 20 GB of disk.
"""

import click
import harness

from proofplay_dagster.cli.output import print_rows, say
from proofplay_dagster.local import services
from proofplay_dagster.warehouse.connect import open_warehouse


@click.command(help=__doc__)
@click.option("--hours", type=click.IntRange(1, 48), default=39)
@click.option("--screens", default=15_000)
def main(hours, screens):
    with harness.fresh_home() as home, services.broker_url(home) as url, open_warehouse(home) as warehouse:
        fleet = harness.recent_fleet(home, screens, late=0.02)
        harness.book(warehouse, fleet)
        lines = harness.publish(url, map(fleet.cycle, range(hours * 4)))
        say(f"{lines:,} lines wait in Kafka.")
        run = harness.measured(home, harness.through_the_jobs, "import_waiting", "summarize", "refresh")
        harness.check("Proofplay", harness.plays_by_order(warehouse), fleet.plays_by_order(hours * 4))
    seconds = dict(zip(("drain_s", "summaries_s", "gap_map_s"), map(round, run.result.values()), strict=True))
    memory = {"importer_mb": run.peak_mb, "engine_mb": run.engine_peak_mb}
    print_rows([{"lines": lines, **seconds, **memory}], "table")


if __name__ == "__main__":
    main()
