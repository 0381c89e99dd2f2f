from datetime import date
from decimal import Decimal

from proofplay_dagster.billing import amendments, contracts, delivery, repricing
from proofplay_dagster.catalog import terms
from proofplay_dagster_tests.network import EXAMPLE, example_uploads
from proofplay_verify import pricing
from proofplay_verify.months import Month


def effect_of(network, folder, effective, **files):
    """Of a draft, which nothing has been judged by."""
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / f"{name}.csv").write_text(text)
    effects = amendments.load(network.warehouse, [folder], effective, dry_run=True).money
    return (
        None if effects is None else {(e.order_id, e.month): (str(e.before), str(e.after)) for e in effects}
    )


def priced_days(warehouse):
    orders = contracts.load(warehouse, terms.current_version(warehouse))
    return delivery.price_all(orders, delivery.of_orders(warehouse, terms.FOREVER, orders))


def amounts(network):
    return {
        (order_id, month): str(pricing.amount(priced, Month.parse(month)))
        for order_id, priced in priced_days(network.warehouse).items()
        for month in ("2026-10", "2026-11")
    }


def test_effect_of_a_draft_is_what_the_amounts_become(network, tmp_path, monkeypatch):
    amendments.load(network.warehouse, [EXAMPLE / "catalog"])
    network.receive(*example_uploads("october"))
    before = amounts(network)
    assert [before[order, "2026-10"] for order in ("BANK", "GYM", "SODA")] == ["16.40", "28.57", "1.75"]
    assert priced_days(network.warehouse)["BANK"][1].units == Decimal("63.1")
    changes = {
        "orders": (EXAMPLE / "catalog/orders.csv").read_text().replace("0.35,9", "0.50,9"),
        "screens": "screen_id,opens,closes,audience\nMALL-1,09:00,23:00,40\n",
        "bookings": "order_id,screen_id\nGYM,MALL-1\n",
    }

    effects = effect_of(network, tmp_path / "change", date(2026, 10, 6), **changes)

    assert amounts(network) == before
    with monkeypatch.context() as patch:
        patch.setattr(repricing, "MAX_LINES", 1)
        assert effect_of(network, tmp_path / "change", date(2026, 10, 6)) is None
    amendments.load(network.warehouse, [tmp_path / "change"], date(2026, 10, 6))
    # The summaries are now a version behind, and that version's effect must not be shown again.
    screens = "screen_id,audience\nQUIET-1,3\n"
    assert effect_of(network, tmp_path / "idle", date(2026, 10, 6), screens=screens) == {}
    network.carry_on()
    after = amounts(network)
    assert effects == {key: (before[key], after[key]) for key in after if before[key] != after[key]}
    assert {order for order, _ in effects} == {"BANK", "GYM", "SODA"}

    (tmp_path / "agency.csv").write_text("order_id,agency_discount\nGYM,100\n")
    discounted = amendments.load(network.warehouse, [tmp_path / "agency.csv"], date(2026, 9, 1), dry_run=True)
    assert [(e.month, e.change, str(e.discount_change)) for e in discounted.money] == [
        ("2026-10", 0, after["GYM", "2026-10"])
    ]
