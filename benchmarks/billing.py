"""The close of a month, and the evidence of a large invoice.

    python benchmarks/billing.py [--screens 15000] [--orders 2000] [--lines 2000000] [--loop 25]

A month's six billion lines would not fit, so a close is measured in two parts. The pricing and freezing read
generated summaries of the whole network. The checks, the evidence and `verify` read two days of real rows of
`plays`, where one spot in each `--loop` is the order's. Start-up is not timed.
"""

import time
from datetime import timedelta

import click
import harness
import month

from proofplay_dagster import days
from proofplay_dagster.billing import drafts, recounted_days
from proofplay_dagster.billing.evidence import export, keys
from proofplay_dagster.cli.output import print_rows, say
from proofplay_dagster.pipeline.checks import reconciliation
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.pipeline.summaries import summarizing
from proofplay_dagster.warehouse.connect import open_warehouse
from proofplay_dagster.warehouse.sql import statements
from proofplay_verify import verify

SQL = statements(__file__)

DAYS = (month.MONTH.first_day, month.MONTH.first_day + timedelta(days=1))
SPOTS_A_DAY = 8000  # Of ten seconds.


def step(name, lines, work):
    """Runs it once. Returns its row of the table, and its result."""
    began = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - began
    return {
        "step": name,
        "seconds": round(seconds, 2),
        "lines_a_second": lines and round(lines / seconds),
    }, result


def on_summaries(screens, orders):
    with harness.fresh_home(), open_warehouse() as warehouse:
        say("Generating a month of summaries.")
        month.generate(warehouse, screens, orders)
        preview, _ = step("preview", None, lambda: drafts.preview(warehouse, month.MONTH))
        freeze, closed = step("close: pricing and freezing", None, lambda: month.close(warehouse))
        billed = sum(invoice.billable_plays for invoice in closed.invoices)
        if (len(closed.invoices), billed) != (orders, warehouse.value(SQL["billable"])):
            raise click.ClickException(
                f"The close billed {billed:,} plays of {len(closed.invoices):,} orders."
            )
        return [preview, freeze]


def air_one_order(warehouse, lines, loop):
    """Returns how many airings there are, the order's and the others."""
    screens = [f"S{n:05}" for n in range(-(-lines * loop // (len(DAYS) * SPOTS_A_DAY)))]
    terms = {"order_id": "LARGE", "advertiser": "Large", "starts_on": DAYS[0], "ends_on": DAYS[-1]}
    terms |= {"pricing": "cpm", "price": "4.75", "contracted": 10**11, "spot_seconds": 10}
    audiences = [("screen_id", "audience"), *((screen, "2.5") for screen in screens)]
    harness.load_catalog(warehouse, screens=audiences, orders=[terms.keys(), terms.values()])
    for n, day in enumerate(DAYS):
        start_ms = days.start_ms(day, warehouse.zone)
        warehouse.execute(
            SQL["plays"], screens=screens, start_ms=start_ms, spots=SPOTS_A_DAY, day=n, loop=loop
        )
    warehouse.execute(SQL["spans"])
    airings = len(screens) * len(DAYS) * SPOTS_A_DAY
    month.record_batch(warehouse, 1, DAYS, airings)
    for day in DAYS:
        summarizing.recalculate(warehouse, day, Stopwatch())
    return airings


def on_lines(lines, loop):
    with harness.fresh_home(), open_warehouse() as warehouse:
        say("Generating the lines of a large order.")
        airings, file = air_one_order(warehouse, lines, loop), warehouse.home.path / "evidence.jsonl.gz"
        plays, key = warehouse.value(SQL["billable"]), keys.signing_key(warehouse.home).public_key()

        def check():
            if problems := reconciliation.everything(
                warehouse, quick=True
            ).problems + recounted_days.catch_up(warehouse):
                raise click.ClickException(" ".join(problems))

        rows = [step(name, airings, check)[0] for name in ("checks, at night", "close: checks, after that")]
        month.close(warehouse)
        rows.append(step("evidence", plays, lambda: export.save(warehouse, month.MONTH, "LARGE", file))[0])
        row, verified = step("verify", plays, lambda: verify.verify(file, [key]))
        if verified.verdicts != {"billable": plays}:
            raise click.ClickException(f"verify counted {verified.verdicts} of {plays:,} plays.")
        say(f"The evidence file has {plays:,} of {airings:,} lines in {file.stat().st_size / 10**6:.0f} MB.")
        return [*rows, row]


@click.command(help=__doc__)
@click.option("--screens", default=15_000)
@click.option("--orders", default=2_000)
@click.option("--lines", default=2_000_000, help="In the evidence file.")
@click.option("--loop", default=25, help="The spots in a screen's loop.")
def main(screens, orders, lines, loop):
    print_rows([*on_summaries(screens, orders), *on_lines(lines, loop)], "table")


if __name__ == "__main__":
    main()
