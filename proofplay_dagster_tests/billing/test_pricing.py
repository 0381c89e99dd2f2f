"""The arithmetic of an invoice, with no service."""

from dataclasses import replace
from datetime import date
from decimal import Decimal
from fractions import Fraction

import pytest

from proofplay_dagster.billing.contracts import ItemTerms
from proofplay_dagster.catalog.terms import BEGINNING, FOREVER
from proofplay_verify import invoices, pricing
from proofplay_verify.invoices import Credit, Invoiced
from proofplay_verify.months import Month
from proofplay_verify.pricing import Delivery

OCTOBER, NOVEMBER, DECEMBER = (Month.parse(f"2026-{month}") for month in (10, 11, 12))
SODA = ItemTerms(
    *(
        "SODA",
        1,
        BEGINNING,
        FOREVER,
        OCTOBER.first_day,
        DECEMBER.last_day,
        "per_play",
        Decimal(1),
        10,
        10_000,
    ),
    advertiser="Aurora",
    order_starts_on=OCTOBER.first_day,
    order_ends_on=DECEMBER.last_day,
)


def changed(on, terms=SODA, **changes):
    day = date.fromisoformat(f"2026-{on}")
    return [
        replace(terms, last_day=date.fromordinal(day.toordinal() - 1)),
        replace(terms, first_day=day, **changes),
    ]


def flat(price, contracted, **terms):
    return replace(SODA, pricing="flat", price=Decimal(price), contracted=contracted, **terms)


def price(contract, plays, **options):
    """`plays` is by day, such as "10-14", for every item alike. Each has 100 impressions."""
    deliveries = [
        Delivery(item, date.fromisoformat(f"2026-{day}"), count, Decimal(100 * count))
        for day, count in plays.items()
        for item in {terms.item for terms in contract}
    ]
    return pricing.price(contract, deliveries, **options)


def october(contract, before, after, credits=()):
    """The invoice for some plays before the 15th and some after."""
    return invoices.draw_up(
        OCTOBER, contract, price(contract, {"10-14": before, "10-15": after}), [], credits
    )


def amounts(priced):
    return [str(pricing.amount(priced, month)) for month in (OCTOBER, NOVEMBER, DECEMBER)]


def test_a_flat_price_that_does_not_divide_still_adds_up():
    assert amounts(price([flat(100, 3)], {"10-01": 1, "11-01": 1, "12-01": 1})) == ["33.33", "33.34", "33.33"]


def test_a_larger_contract_spreads_what_is_left_of_a_flat_price():
    contract, plays = changed("11-01", flat(10_000, 100), contracted=200), {"10-05": 80, "11-05": 120}
    assert amounts(price(contract, plays)) == ["8000.00", "2000.00", "0.00"]
    assert amounts(price(contract, plays, rules=1)) == ["8000.00", "6000.00", "0.00"]


def test_a_lower_flat_price_refunds_nothing():
    contract = changed("11-01", flat(10_000, 100), price=Decimal(5000))
    assert amounts(price(contract, {"10-05": 80, "11-05": 20})) == ["8000.00", "0.00", "0.00"]


@pytest.mark.parametrize(
    ("plays", "cancelled_on", "rows"),
    [
        (950, None, [("delivery", 19_000), ("rest", 1000)]),
        (949, None, [("delivery", 18_980)]),
        (950, date(2026, 10, 31), [("delivery", 19_000)]),
        (950, date(2026, 11, 1), [("delivery", 19_000), ("rest", 1000)]),
    ],
)
def test_the_rest_of_a_flat_price_falls_due_within_the_tolerance(plays, cancelled_on, rows):
    contract = [flat(20_000, 1000, ends_on=OCTOBER.last_day, tolerance=Decimal(5), cancelled_on=cancelled_on)]
    priced = price(contract, {"10-05": plays})
    assert [(row.kind, row.amount) for row in invoices.item_rows(OCTOBER, contract, priced)] == rows
    assert pricing.due(priced, date(2026, 10, 30)) == 20 * plays


def test_half_a_cent_is_rounded_up_and_only_once():
    assert october([replace(SODA, price=Decimal("0.0025"))], 1, 1).amount == Decimal("0.01")
    assert october([replace(SODA, price=Decimal("0.005"))], 1, 1).amount == Decimal("0.01")


def test_each_item_has_its_own_cap_or_none_and_the_rows_add_up():
    third = replace(SODA, price=Decimal("0.3334"), contracted=1)
    contract = [
        third,
        replace(third, item=2),
        replace(SODA, item=7, price=Decimal("0.01668"), contracted=None),
    ]
    priced = price(contract, {"10-05": 20})

    rows = invoices.item_rows(OCTOBER, contract, priced)

    assert [(row.item, row.bonus_units, str(row.amount)) for row in rows] == [
        (1, 19, "0.33"),
        (2, 19, "0.33"),
        (7, 0, "0.34"),
    ]
    invoice = invoices.draw_up(OCTOBER, contract, priced, [], [])
    assert (invoice.amount, invoice.pricing, invoice.unit_price) == (1, "mixed", None)


def test_apportioning_keeps_the_total_with_refunds_and_leaves_nothing_as_nothing():
    shares = [Fraction(-1, 3), Fraction(0), Fraction(2, 3), Fraction(2, 3)]
    assert list(map(str, pricing.apportion(Decimal("1.00"), shares))) == ["-0.33", "0.00", "0.67", "0.66"]
    assert list(map(str, pricing.apportion(Decimal("0.97"), shares))) == ["-0.34", "0.00", "0.66", "0.65"]


def test_a_new_price_leaves_earlier_days_alone_and_both_are_shown():
    invoice = october(changed("10-15", price=Decimal(2)), 4, 8)
    assert (invoice.amount, invoice.bonus_units) == (16, 2)
    assert invoice.rates == "4 plays at 1.00; 6 plays at 2.00"


def test_an_invoice_shows_the_price_that_it_billed_rather_than_a_later_one():
    assert october(changed("10-20", price=Decimal(2)), 4, 1).unit_price == 1


def test_a_larger_contract_does_not_bill_what_was_bonus():
    invoice = october(changed("10-15", contracted=20), 15, 10)
    assert (invoice.billed_units, invoice.bonus_units) == (15, 10)


def test_a_smaller_contract_does_not_refund_what_was_billed():
    assert october(changed("10-15", contracted=5), 8, 3).amount == 8


def test_earlier_plays_count_toward_the_cap_in_the_new_unit():
    invoice = october(changed("10-15", pricing="cpm", price=Decimal(10), contracted=1000), 4, 8)
    assert invoice.rates == "4 plays at 1.00; 600 impressions at 10.00 per thousand"


def test_the_discount_follows_the_day_and_a_waiver_is_net_of_it_but_leaves_a_charge():
    contract = changed("10-15", agency_discount=Decimal(20), due_days=15)
    entries = [Credit(1, "waiver", Decimal(0), "Why"), Credit(2, "charge", Decimal(3), "Artwork")]
    invoice = october(contract, 4, 5, entries)
    assert (invoice.total, invoice.discount, invoice.credits, invoice.payable) == (9, 1, 8, 3)
    assert invoice.due_on == date(2026, 11, 15)


def test_a_waiver_never_takes_a_refund_away():
    invoiced, waiver = Invoiced(1, "2026-10", Decimal(2), Decimal(2)), Credit(1, "waiver", Decimal(0), "Why")
    assert invoices.draw_up(NOVEMBER, [SODA], [], [invoiced], [waiver]).payable == -2


def test_a_cancelled_order_gets_no_more_invoices_unless_it_is_charged():
    cancelled = [replace(SODA, cancelled_on=NOVEMBER.first_day)]
    assert invoices.draw_up(NOVEMBER, cancelled, [], [], []) is None
    assert (
        invoices.draw_up(NOVEMBER, cancelled, [], [], [Credit(1, "charge", Decimal(5), "Fee")]).payable == 5
    )
