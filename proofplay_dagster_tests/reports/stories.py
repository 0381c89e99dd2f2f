"""Steps that the reports' tests share."""

import csv
import tempfile
from pathlib import Path

from proofplay_dagster.billing import closing
from proofplay_dagster.billing.amendments import load
from proofplay_dagster.billing.months import Month
from proofplay_dagster_tests.network import example_uploads

OCTOBER = ("--from", "2026-10-01", "--to", "2026-10-31")


def an_order(order_id="SODA", **terms):
    flight = {"starts_on": "2026-10-01", "ends_on": "2026-10-31", "spot_seconds": 10}
    deal = {"pricing": "per_play", "price": "1.00", "contracted": 100}
    return {"order_id": order_id, "advertiser": "Aurora", "seller": "north", **flight, **deal, **terms}


def load_catalog(network, effective=None, **files):
    """Each file is a list of rows by column."""
    with tempfile.TemporaryDirectory() as folder:
        for name, rows in files.items():
            with Path(folder, f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
                writer = csv.DictWriter(file, dict.fromkeys(column for row in rows for column in row))
                writer.writeheader()
                writer.writerows(rows)
        load(network.warehouse, [Path(folder)], effective)


def receive_example(network, month):
    network.receive(*example_uploads(month))


def close(network, month):
    """The month's invoices by order."""
    closed = closing.close(network.warehouse, Month.parse(month), sync=lambda _: None)
    return {invoice.order_id: invoice for invoice in closed.invoices}


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]
