"""Steps that the reports' tests share."""

import csv
import shutil
import tempfile
from pathlib import Path

from python_calamine import CalamineWorkbook

from proofplay_dagster.billing import closing
from proofplay_dagster.billing.amendments import load
from proofplay_dagster_tests.network import example_uploads
from proofplay_verify.months import Month

OCTOBER = ("--from", "2026-10-01", "--to", "2026-10-31")


def an_order(order_id="SODA", **terms):
    flight = {"starts_on": "2026-10-01", "ends_on": "2026-10-31", "spot_seconds": 10}
    deal = {"pricing": "per_play", "price": "1.00", "contracted": 100}
    return {"order_id": order_id, "advertiser": "Aurora", "seller": "north", **flight, **deal, **terms}


def order_of_items(**terms):
    """Its prices are in items.csv."""
    priced = ("pricing", "price", "contracted", "spot_seconds")
    return {name: value for name, value in an_order(**terms).items() if name not in priced}


def an_item(item, **terms):
    return {
        "order_id": "SODA",
        "item": item,
        "pricing": "per_play",
        "price": "1.00",
        "spot_seconds": 10,
        **terms,
    }


def load_catalog(network, effective=None, /, beside=(), **files):
    """Each file is a list of rows by column. The files `beside` them are copied as they are."""
    with tempfile.TemporaryDirectory() as folder:
        for path in beside:
            shutil.copy(path, folder)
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


def sheets(path):
    book = CalamineWorkbook.from_path(path)
    return {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in book.sheet_names
    }


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]
