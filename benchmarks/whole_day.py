"""A day of the largest network, a quarter of an hour at a time: no `sync` may stall, or slow down much.

    python benchmarks/whole_day.py [--screens 150000] [--hours 24]

At full size it takes many hours, and 60 GB of disk. The broker drops each cycle once it is imported.
"""

import click
import harness
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from proofplay_dagster.broker.kafka.topic import Address
from proofplay_dagster.cli.output import print_rows, say
from proofplay_dagster.local import services
from proofplay_dagster.pipeline.importing import raw
from proofplay_dagster.warehouse.connect import open_warehouse

# ClickHouse slows inserts down at 1,000, and refuses them at 3,000.
MOST_PARTS = (
    "SELECT max(n) FROM (SELECT count() AS n FROM system.parts WHERE active GROUP BY table, partition)"
)


def drop_imported(url, warehouse):
    """All but each partition's last upload, by which the importer knows the topic."""
    address = Address.parse(url)
    admin, ends = AdminClient(address.client_settings()), raw.position(warehouse).next_offsets
    before = [TopicPartition(address.topic, partition, max(end - 1, 0)) for partition, end in ends.items()]
    for deletion in admin.delete_records(before).values():
        deletion.result()


@click.command(help=__doc__)
@click.option("--screens", default=150_000)
@click.option("--hours", type=click.FloatRange(0.25, 24), default=24)
def main(screens, hours):
    rows, cycles = [], round(hours * 4)
    with harness.fresh_home() as home, services.broker_url(home) as url, open_warehouse(home) as warehouse:
        harness.book(warehouse, fleet := harness.recent_fleet(home, screens, late=0.02))
        for cycle in range(cycles):
            lines = harness.publish(url, [fleet.cycle(cycle)])
            run = harness.measured(home, harness.sync)
            rows.append(
                {
                    "lines": lines,
                    **{name: round(value, 1) for name, value in run.result._asdict().items()},
                    "mb": run.peak_mb,
                    "engine_mb": run.engine_peak_mb,
                    "most_parts_in_a_partition": warehouse.value(MOST_PARTS),
                }
            )
            say(f"Cycle {cycle + 1} of {cycles}: {rows[-1]}")
            drop_imported(url, warehouse)
        harness.check("Proofplay", harness.plays_by_order(warehouse), fleet.plays_by_order(cycles))
    print_rows(rows, "table")


if __name__ == "__main__":
    main()
