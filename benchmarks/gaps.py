"""The gap map of the full network: building it, refreshing it, and what the console reads of it.

    python benchmarks/gaps.py [--screens 15000] [--orders 2000] [--days 31]

The history is generated as one airing an hour, which digests to the same runs as real lines do. In
a hundred screens, one has died two days before the end, and each loses lines on one day in fifty.
The refresh that is timed reads a real 15-minute cycle of 139 lines a screen.
Exits 1 if the heat map of a day, or the morning check, takes half a second.
"""

from datetime import timedelta
from functools import partial
from types import SimpleNamespace
from unittest import mock

import click
import harness
import month
import pyarrow as pa
from harness import timed

from proofplay_dagster import days
from proofplay_dagster.broker.interface import Lag, Position
from proofplay_dagster.catalog.places import Places
from proofplay_dagster.cli.output import format_option, print_rows, say
from proofplay_dagster.gaps import mapping, overview
from proofplay_dagster.gaps.make_goods import shortfall
from proofplay_dagster.reports import gaps
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.connect import open_warehouse

SQL = statements(__file__)

EMPTY_BROKER = SimpleNamespace(lag=lambda after: Lag(0, None, Position()))


def measure(warehouse, fleet, its_days):
    """The first two of the readings are those with a target."""
    first, last, zone = its_days[0], its_days[-1], warehouse.zone
    noon = (days.start_ms(last, zone) + 12 * days.HOUR_MS) // days.HOUR_MS
    origin = days.start_ms(first, zone) // days.HOUR_MS

    def add(batch, day, start, end, lines, duration_ms):
        values = {"batch": batch, "origin": origin, "dead_from": noon - 48, "start": start, "end": end}
        for table in ("plays", "line_spans"):
            sql = SQL[table].replace("$cells", SQL["cells"])
            screens = {"screens": pa.table({"id": fleet.screens})}
            warehouse.execute(sql, tables=screens, lines=lines, duration_ms=duration_ms, **values)
        month.record_batch(warehouse, batch, [day])

    for batch, day in enumerate(its_days, start=2):
        start = days.start_ms(day, zone) // days.HOUR_MS
        add(batch, day, start, min(start + 24, noon), 1, days.HOUR_MS)
    refresh = partial(mapping.refresh, warehouse, EMPTY_BROKER)
    with mock.patch.object(days, "now_ms", return_value=noon * days.HOUR_MS + 900_000):
        writing = [timed(f"first refresh, of {len(its_days)} days", refresh, 1)]
        add(len(its_days) + 2, last, noon, noon + 1, 139, 6_400)
        writing.append(timed("refresh, one cycle of every screen", refresh, 1))
        writing.append(timed("refresh, nothing new", refresh))
        one, order = Places(screens=(fleet.screens[0],)), next(iter(fleet.spot_seconds))
        week = max(first, last - timedelta(days=6))
        return [
            timed("heat map of a day", partial(overview.heat_map, warehouse, last, last)),
            timed("morning check", partial(overview.silent_screens, warehouse)),
            timed("heat map of a week", partial(overview.heat_map, warehouse, week, last)),
            timed("gaps of a day", partial(gaps.report, warehouse, last, last)),
            timed("gaps of all days", partial(gaps.report, warehouse, first, last), 1),
            timed("gaps of one screen, all days", partial(gaps.report, warehouse, first, last, one)),
            timed("an order's shortfall", partial(shortfall.assess, warehouse, order, first, last), 1),
            *writing,
        ]


@click.command()
@click.option("--screens", default=15_000, show_default=True)
@click.option("--orders", default=2_000, show_default=True)
@click.option("--days", "count", type=click.IntRange(3, 31), default=31, show_default=True)
@format_option
def main(screens, orders, count, output_format):
    with harness.fresh_home(), open_warehouse() as warehouse:
        say("Generating the month.")
        fleet = month.generate(warehouse, screens, orders)
        rows = measure(warehouse, fleet, days.between(month.MONTH.first_day, month.MONTH.last_day)[:count])
    print_rows(rows, output_format)
    if slow := [row["work"] for row in rows[:2] if row["seconds"] >= 0.5]:
        raise click.ClickException(f"Half a second or more: {'; '.join(slow)}.")


if __name__ == "__main__":
    main()
