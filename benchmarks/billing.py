"""The close of a full month from fresh summaries, and the evidence of a ten-million-line invoice.

    python benchmarks/billing.py [--screens 15000] [--orders 2000] [--lines 10000000]

Each step is the real command in a process of its own, timed with its start-up. The close reads generated
summaries. The evidence is of the next month, whose lines are real rows of `plays`.
"""

import json

import click
import harness
import month

from proofplay_dagster import days
from proofplay_dagster.cli.output import print_rows, say
from proofplay_dagster.local import services
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.pipeline.summaries import summarizing
from proofplay_dagster.warehouse.connect import open_warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

EVIDENCE_DAYS = 10
SPOTS_A_DAY = 8000  # Of ten seconds. Every other one is the order's, and the rest are house content.


def air_one_order(warehouse, fleet, its_month, lines):
    """Returns how many plays it has."""
    screens = fleet.screens[: -(-lines // (EVIDENCE_DAYS * SPOTS_A_DAY // 2))]
    terms = {
        "order_id": "LARGE",
        "advertiser": "Large",
        "starts_on": its_month.first_day,
        "ends_on": its_month.last_day,
    }
    terms |= {"pricing": "cpm", "price": "4.75", "contracted": 10**9, "spot_seconds": 10}
    harness.load_catalog(warehouse, orders=[terms.keys(), terms.values()])
    its_days = days.between(its_month.first_day, its_month.last_day)[:EVIDENCE_DAYS]
    for n, day in enumerate(its_days):
        start_ms = days.start_ms(day, warehouse.zone)
        warehouse.execute(SQL["plays"], screens=screens, start_ms=start_ms, spots=SPOTS_A_DAY, day=n)
    month.record_batch(warehouse, 2, its_days)
    for day in its_days:
        summarizing.recalculate(warehouse, day, Stopwatch())
    return len(screens) * EVIDENCE_DAYS * SPOTS_A_DAY // 2


@click.command(help=__doc__)
@click.option("--screens", default=15_000)
@click.option("--orders", default=2_000)
@click.option("--lines", default=10_000_000, help="In the evidence file.")
def main(screens, orders, lines):
    with harness.fresh_home(), open_warehouse() as warehouse, services.broker_url(warehouse.home):
        say("Generating a month of summaries.")
        fleet = month.generate(warehouse, screens, orders)
        harness.command("sync")  # Creates Dagster's storage, as `up` does.
        preview, _ = harness.command("invoice", "preview", month.MONTH)
        close, printed = harness.command("invoice", "close", month.MONTH, "--format", "json")
        billed = [invoice["billable_plays"] for invoice in json.loads(printed)]
        if (len(billed), sum(billed)) != (orders, warehouse.value(SQL["billable"])):
            raise click.ClickException(f"The close billed {sum(billed):,} plays of {len(billed):,} orders.")

        say("Generating the lines of a large order.")
        following, file = month.MONTH.next, warehouse.home.path / "evidence.jsonl.gz"
        plays = air_one_order(warehouse, fleet, following, lines)
        harness.command("invoice", "close", following)
        evidence, _ = harness.command("invoice", "evidence", following, "LARGE", "--out", file)
        verify, printed = harness.command("verify", file, "--format", "json")
        if (counted := json.loads(printed)["billable_plays"]) != plays:
            raise click.ClickException(f"verify counted {counted:,} plays of {plays:,}.")

        print_rows([preview, close, evidence, verify], "table")
        say(f"The close made {len(billed):,} invoices of {sum(billed):,} plays.")
        say(f"The evidence file has {plays:,} lines in {file.stat().st_size / 10**6:.0f} MB.")


if __name__ == "__main__":
    main()
