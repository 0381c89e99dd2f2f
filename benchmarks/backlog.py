"""The importer has stood still for 39 hours: how long the broker takes to drain, and in how much memory.

    python benchmarks/backlog.py [--hours 39] [--screens 15000]

Each step has a process of its own, and is timed with its merges. At full size it takes 20 GB of disk.
"""

import click
import harness

from proofplay_dagster.cli.output import print_rows, say
from proofplay_dagster.local import services
from proofplay_dagster.warehouse.connect import open_warehouse

STEPS = {"import": "import_waiting", "summaries": "summarize", "gap map": "refresh"}


@click.command(help=__doc__)
@click.option("--hours", type=click.IntRange(1, 48), default=39)
@click.option("--screens", default=15_000)
def main(hours, screens):
    with harness.fresh_home() as home, services.broker_url(home) as url, open_warehouse(home) as warehouse:
        fleet = harness.recent_fleet(home, screens, late=0.02)
        harness.book(warehouse, fleet)
        lines = harness.publish(url, map(fleet.cycle, range(hours * 4)))
        say(f"{lines:,} lines wait in Kafka.")
        runs = {step: harness.measured(home, harness.through_the_jobs, job) for step, job in STEPS.items()}
        harness.check("Proofplay", harness.plays_by_order(warehouse), fleet.plays_by_order(hours * 4))
    rows = [
        {
            "step": step,
            "seconds": round(*run.result.values()),
            "mb": run.peak_mb,
            "engine_mb": run.engine_peak_mb,
        }
        for step, run in runs.items()
    ]
    print_rows(rows, "table")


if __name__ == "__main__":
    main()
