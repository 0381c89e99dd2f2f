"""Each report over a generated month of the full network.

    python benchmarks/reports.py [--screens 15000] [--orders 2000] [--pdf FILE]

The proofs are of the order with the most screens, and of one added to run on every screen.
Exits 1 if a proof by day or by screen takes a second of query time.
"""

import subprocess
import sys
from collections import Counter
from functools import partial
from pathlib import Path

import click
import harness
import month
from harness import timed

from proofplay_dagster.catalog import terms
from proofplay_dagster.catalog.places import Places
from proofplay_dagster.cli.output import format_option, print_rows, say
from proofplay_dagster.pipeline.summaries import watermarks
from proofplay_dagster.pipeline.summaries.rollups import refreshing
from proofplay_dagster.reports import occupancy, pacing, proof_sources, sellers, workbook
from proofplay_dagster.reports.pdf import document
from proofplay_dagster.reports.proof import BREAKDOWNS
from proofplay_dagster.warehouse.connect import open_warehouse

PERIOD = (month.MONTH.first_day, month.MONTH.last_day)
EVERYWHERE = "EVERYWHERE"

# It takes over the house slot of every screen.
ADD_ORDER = """
INSERT INTO summaries (day, grain, order_id, screen_id, content_id, reason, plays, airtime_ms)
SELECT day, 'daily_delivery', {order_id:String}, screen_id, 'national', 'billable', plays, airtime_ms
FROM daily_delivery WHERE order_id = ''
"""


def add_order_on_every_screen(warehouse, screens):
    header = (
        "order_id",
        "advertiser",
        "starts_on",
        "ends_on",
        "pricing",
        "price",
        "contracted",
        "spot_seconds",
    )
    order = (EVERYWHERE, "Companhia Nacional", *PERIOD, "cpm", "4.75", 58_000 * screens, 5)
    harness.load_catalog(warehouse, orders=[header, order])
    watermarks.advance_untouched(warehouse)
    warehouse.execute(ADD_ORDER, order_id=EVERYWHERE)


def measure(warehouse, largest, pdf):
    """The first four are those with a target."""

    def proof_report(order, first, last, by):
        return proof_sources.gather(warehouse, order, first, last, [by]).report(by)

    def proof_pdf(order):
        return document.render(proof_sources.gather(warehouse, order, breakdowns=BREAKDOWNS))

    for order, name in ((largest, "largest booked order"), (EVERYWHERE, "order on every screen")):
        for by in ("day", "screen"):
            yield timed(f"proof by {by}, {name}", partial(proof_report, order, *PERIOD, by))
    yield timed("proof by window", partial(proof_report, largest, *PERIOD, "window"))
    line = [sys.executable, "-m", "proofplay_dagster", "report", "proof", largest]
    yield timed("proof by day, whole command", partial(subprocess.run, line, check=True, capture_output=True))
    by_screen = proof_report(EVERYWHERE, *PERIOD, "screen")
    yield timed("writing xlsx, every screen", partial(workbook.render, by_screen), 1)
    yield timed("PDF, largest booked order", partial(proof_pdf, largest), 3)
    yield timed("PDF, every screen", lambda: pdf(proof_pdf(EVERYWHERE)), 1)
    yield timed("pacing", partial(pacing.report, warehouse, PERIOD[0], PERIOD[1].replace(day=20)), 3)
    yield timed("sellers", partial(sellers.report, warehouse, *PERIOD), 3)
    for by in ("screen", "city", "hour"):
        yield timed(f"occupancy by {by}", partial(occupancy.report, warehouse, *PERIOD, by), 1)
    venue = Places(venues=(next(iter(terms.screens(warehouse, 1).values())).venue,))
    yield timed(
        "occupancy by hour, one venue", partial(occupancy.report, warehouse, *PERIOD, "hour", venue), 1
    )


@click.command()
@click.option("--screens", default=15_000, show_default=True)
@click.option("--orders", default=2_000, show_default=True)
@click.option("--pdf", type=Path, help="Keep the PDF of the order on every screen.")
@format_option
def main(screens, orders, pdf, output_format):
    with harness.fresh_home(), open_warehouse() as warehouse:
        say("Generating the month.")
        fleet = month.generate(warehouse, screens, orders, screen_windows=True)
        add_order_on_every_screen(warehouse, screens)
        harness.settle(warehouse)  # A real month is not written at once.
        rolling = timed("rolling up the month", partial(refreshing.refresh, warehouse), 1)
        [(largest, _)] = Counter(order for order, _ in fleet.bookings()).most_common(1)
        rows = [*measure(warehouse, largest, pdf.write_bytes if pdf else len), rolling]
    print_rows(rows, output_format)
    if slow := [row["work"] for row in rows[:4] if row["seconds"] >= 1]:
        raise click.ClickException(f"Over a second: {'; '.join(slow)}.")


if __name__ == "__main__":
    main()
