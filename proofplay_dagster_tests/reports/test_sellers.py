from datetime import date

from proofplay_dagster_tests.network import an_upload, plays
from proofplay_dagster_tests.reports.stories import OCTOBER, an_order, close, columns, load_catalog


def test_revenue_follows_the_days_seller_and_adds_up_to_the_invoices(network):
    thirds = {"pricing": "flat", "price": "100.00", "contracted": 3}
    orders = [an_order("SODA", **thirds), an_order("GYM", contracted=300), an_order("BANK", contracted=2)]
    load_catalog(network, screens=[{"screen_id": "LIFT-1"}], orders=orders)
    network.receive(
        an_upload(plays(1, "2026-10-05 09:00")),
        an_upload(plays(1, "2026-10-20 09:00", boot=2)),
        an_upload(plays(30, "2026-10-21 09:00", boot=3, order="GYM")),
        an_upload(plays(50, "2026-10-22 09:00", boot=4, order="BANK")),  # Its bonus hides no shortfall.
    )
    load_catalog(network, date(2026, 10, 10), orders=[an_order("SODA", **thirds, seller="south")])

    shown = ("seller", "orders", "revenue", "contracted_value", "fulfilment_percent", "orders_ended_short")
    assert columns(network.json("report", "sellers", *OCTOBER), *shown, "provisional") == [
        ("north", 3, "65.33", "302.00", 10.59, 1, True),
        ("south", 1, "33.34", "100.00", 66.66, 1, True),
    ]
    assert str(sum(invoice.amount for invoice in close(network, "2026-10").values())) == "98.67"
    assert columns(network.json("report", "sellers", *OCTOBER, "--by", "order"), "order_id", "revenue") == [
        ("BANK", "2.00"),
        ("GYM", "30.00"),
        ("SODA", "33.33"),
        ("SODA", "33.34"),
    ]
