from dataclasses import replace
from datetime import date
from decimal import Decimal

from proofplay_dagster.billing import invoices, pricing
from proofplay_dagster.billing.invoices import Charged, Credit
from proofplay_dagster.billing.months import Month
from proofplay_dagster.billing.pricing import Delivery
from proofplay_dagster.catalog.terms import BEGINNING, FOREVER, Order

OCTOBER, NOVEMBER, DECEMBER = (Month.parse(f"2026-{month}") for month in (10, 11, 12))
FLIGHT = (OCTOBER.first_day, DECEMBER.last_day)
SODA = Order(
    "SODA", BEGINNING, FOREVER, "Aurora", "", "", *FLIGHT, "per_play", Decimal(1), 10, 10_000, "", False
)


def changed_on_the_15th(**changes):
    return [
        replace(SODA, last_day=date(2026, 10, 14)),
        replace(SODA, first_day=date(2026, 10, 15), **changes),
    ]


def october(periods, before, after):
    """The invoice for some plays before the 15th and some after, each of 100 impressions."""
    days = {date(2026, 10, 14): before, date(2026, 10, 15): after}
    priced = pricing.price(periods, [Delivery(day, n, Decimal(100 * n)) for day, n in days.items()])
    return invoices.draw_up(OCTOBER, periods, priced, [], [])


def test_a_flat_price_that_does_not_divide_still_adds_up():
    flat = [replace(SODA, pricing="flat", price=Decimal(100), contracted=3)]
    months = (OCTOBER, NOVEMBER, DECEMBER)
    priced = pricing.price(flat, [Delivery(month.first_day, 1, Decimal(1)) for month in months])
    assert [str(pricing.amount(priced, month)) for month in months] == ["33.33", "33.34", "33.33"]


def test_half_a_cent_is_rounded_up_and_only_once():
    assert october([replace(SODA, price=Decimal("0.0025"))], 1, 1).amount == Decimal("0.01")
    assert october([replace(SODA, price=Decimal("0.005"))], 1, 1).amount == Decimal("0.01")


def test_a_new_price_leaves_earlier_days_alone_and_both_are_shown():
    invoice = october(changed_on_the_15th(price=Decimal(2)), 4, 8)
    assert (invoice.amount, invoice.bonus_units) == (16, 2)
    assert invoice.rates == "4 plays at 1.00; 6 plays at 2.00"


def test_a_larger_contract_does_not_bill_what_was_bonus():
    invoice = october(changed_on_the_15th(contracted=20), 15, 10)
    assert (invoice.billed_units, invoice.bonus_units) == (15, 10)


def test_a_smaller_contract_does_not_refund_what_was_billed():
    assert october(changed_on_the_15th(contracted=5), 8, 3).amount == 8


def test_earlier_plays_count_toward_the_cap_in_the_new_unit():
    invoice = october(changed_on_the_15th(pricing="cpm", price=Decimal(10), contracted=1000), 4, 8)
    assert invoice.rates == "4 plays at 1.00; 600 impressions at 0.01"


def test_a_waiver_never_takes_a_refund_away():
    charged, waiver = (
        [Charged(1, "2026-10", Decimal(2), Decimal(2))],
        [Credit(1, "waiver", Decimal(0), "Why")],
    )
    assert invoices.draw_up(NOVEMBER, [SODA], [], charged, waiver).payable == -2
