"""A month of the full network as generated summaries, since its six billion lines would not fit."""

from datetime import date
from unittest import mock

import harness
import pyarrow as pa

from proofplay_dagster import days
from proofplay_dagster.billing import closing
from proofplay_dagster.catalog import terms
from proofplay_dagster.pipeline.summaries import watermarks
from proofplay_dagster.simulator.bulk import BulkFleet
from proofplay_dagster.sql import statements
from proofplay_verify.months import Month

SQL = statements(__file__)

MONTH = Month(date(2026, 10, 1))

_CITIES = ("São Paulo", "Rio de Janeiro", "Belo Horizonte", "Curitiba", "Recife", "Porto Alegre")
# Pricing, price and contracted. About half of the orders pass their cap.
_DEALS = (("per_play", "0.012", 2_200_000), ("cpm", "4.75", 9_000_000), ("flat", "25000.00", 2_200_000))


def generate(warehouse, screens=15_000, orders=2_000, *, screen_windows=False):
    """Load a catalogue and write MONTH's summaries, as batch 1. Returns the fleet.

    Each booking plays three times in every window, and on one day in a hundred its plays are short.
    Only occupancy and the rollups read `screen_windows`, which are seven times the rest.
    """
    fleet = BulkFleet(screens, orders, start_ms=days.start_ms(MONTH.first_day, warehouse.zone))
    bookings = fleet.bookings()
    harness.load_catalog(
        warehouse, screens=_screens(fleet), orders=_orders(fleet), bookings=_bookings(bookings)
    )

    spots = [(order, screen, fleet.spot_seconds[order] * 1000) for order, screen in bookings]
    spots += [("", screen, 5000) for screen in fleet.screens]
    tables = {"spots": pa.table(list(zip(*spots, strict=True)), ["order_id", "screen_id", "spot_ms"])}
    grains = ["daily_delivery", "order_windows", *["screen_windows"] * screen_windows]
    every_day = days.between(MONTH.first_day, MONTH.last_day)
    for day in every_day:
        start_s = days.start_ms(day, warehouse.zone) // 1000
        for grain in grains:
            warehouse.execute(
                SQL[grain].replace("$aired", SQL["aired"]), tables=tables, day=day, start_s=start_s
            )
    version = terms.current_version(warehouse)
    warehouse.insert("summaries", watermarks.rows(dict.fromkeys(every_day, watermarks.Watermark(1, version))))
    record_batch(warehouse, 1, every_day)
    return fleet


def close(warehouse):
    """Close MONTH without the checks against its lines, since it has none."""
    with (
        mock.patch.object(closing, "reconciliation") as books,
        mock.patch.object(closing, "recounted_days") as recount,
    ):
        books.everything.return_value.problems = recount.problems.return_value = []
        return closing.close(warehouse, MONTH, sync=lambda _: None)


def record_batch(warehouse, batch, its_days, plays=0):
    """Enter generated rows in the importer's ledgers."""
    received = [days.instant(days.end_ms(its_days[-1], warehouse.zone), warehouse.zone)]
    times = {"first_received_at": received, "last_received_at": received}
    warehouse.insert("raw_batches", pa.table({"batch": [batch], **times}))
    warehouse.insert("staged_batches", pa.table({"batch": [batch], "received": [plays], "accepted": [plays]}))
    warehouse.insert("loaded_batches", pa.table({"batch": [batch], "days": [its_days], "plays": [plays]}))


def _screens(fleet):
    yield "screen_id", "venue", "venue_type", "city", "audience"
    for n, screen in enumerate(fleet.screens):
        yield screen, f"Edifício {n // 5}", "lift", _CITIES[n // 5 % len(_CITIES)], f"{1 + n % 7}.5"


def _orders(fleet):
    deal = ("pricing", "price", "contracted")
    yield "order_id", "advertiser", "seller", "starts_on", "ends_on", *deal, "spot_seconds"
    for n, (order, seconds) in enumerate(fleet.spot_seconds.items()):
        flight = (MONTH.first_day, MONTH.last_day)
        yield order, f"Advertiser {n // 3}", f"Seller {n % 40}", *flight, *_DEALS[n % 3], seconds


def _bookings(bookings):
    return [("order_id", "screen_id"), *bookings]
