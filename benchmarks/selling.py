"""Time the load of orders of five items with packages and dayparts, and hourly audiences."""

import csv
import random
import resource
import tempfile
import time
from pathlib import Path

import click
import harness

from proofplay_dagster.billing import amendments
from proofplay_dagster.warehouse.connect import open_warehouse

DAYPARTS = [
    ("", "", ""),
    ("mon-fri", "06:00", "10:00"),
    ("mon-fri", "17:00", "21:00"),
    ("sat sun", "", ""),
    ("thu-sat", "18:00", "02:00"),
]
# Pricing, price, contracted, plays_per_day and share.
SALES = [
    ("per_play", "0.10", "", 72, ""),
    ("per_play", "0.50", "", "", 2),
    ("cpm", "25.00", 5_000_000, "", ""),
    ("flat", "20000.00", "", 36, ""),
    ("per_play", "0.35", "", "", ""),
]
PACKAGES = 50


def tables(screens, orders, hourly):
    chance = random.Random(1)
    audiences = [f"{tenths / 10}" for tenths in range(500)]
    yield (
        "screens",
        "screen_id venue venue_type city timezone opens closes tags audience",
        (
            (
                f"S{n:06}",
                f"Building {n // 4}",
                f"type {n // 4 % 5}",
                f"City {n // 4 % 30}",
                "America/Manaus" if n // 4 % 30 == 0 else "",
                f"0{5 + n // 4 % 4}:00",
                f"{19 + n // 4 % 5}:00",
                f"package {n % PACKAGES}, package {n // 7 % PACKAGES}",
                " ".join(chance.choices(audiences, k=168 if hourly else 1)),
            )
            for n in range(screens)
        ),
    )
    yield (
        "orders",
        "order_id advertiser starts_on ends_on agency_discount",
        (
            (f"PI-{n}", f"Advertiser {n}", f"2026-10-{1 + n % 28:02}", f"2026-12-{1 + n % 31:02}", 20)
            for n in range(orders)
        ),
    )
    yield (
        "items",
        "order_id item spot_seconds pricing price contracted plays_per_day share weekdays from until",
        (
            (f"PI-{n}", item + 1, 10, *SALES[item], *DAYPARTS[item])
            for n in range(orders)
            for item in range(5)
        ),
    )
    yield (
        "bookings",
        "order_id item tag",
        (
            (f"PI-{n}", item + 1, f"package {chance.randrange(PACKAGES)}")
            for n in range(orders)
            for item in range(5)
        ),
    )


@click.command(help=__doc__)
@click.option("--screens", default=15_000, type=click.IntRange(PACKAGES))
@click.option("--orders", default=2_000)
@click.option("--hourly/--no-hourly", default=True, help="Give each screen 168 audiences, or one.")
def main(screens, orders, hourly):
    with (
        harness.fresh_home() as home,
        open_warehouse(home) as warehouse,
        tempfile.TemporaryDirectory() as folder,
    ):
        for name, header, rows in tables(screens, orders, hourly):
            with Path(folder, f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows([header.split(), *rows])
        for step in ("First load", "The same files again"):
            began, cpu = time.perf_counter(), time.process_time()
            summary = amendments.load(warehouse, [Path(folder)]).plan.summary() or "no change"
            seconds, cpu = time.perf_counter() - began, time.process_time() - cpu
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
            click.echo(f"{step}: {seconds:.1f} s, {cpu:.1f} s of CPU here, peak {peak:,} MiB ({summary})")


if __name__ == "__main__":
    main()
