"""The rows of the view `delivery`: each item's days as `billing.pricing` values them, split among screens."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal
from fractions import Fraction
from functools import partial
from itertools import accumulate, groupby

import pyarrow as pa

from proofplay_dagster import days
from proofplay_dagster.bi import marks, views
from proofplay_dagster.bi.marks import State
from proofplay_dagster.billing import contracts, delivery
from proofplay_dagster.billing.contracts import Contract
from proofplay_dagster.pipeline.verdicts import RULES
from proofplay_dagster.rows import Row
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify import pricing, progress
from proofplay_verify.pricing import PricedDay

SQL = statements(__file__)

_ROWS_AT_ONCE = 500_000  # Sorted in the engine's memory. A larger day goes alone.
_NAMES = ("order_id", "pricing", "advertiser", "campaign", "agency", "seller")
_PRICED = pa.schema(
    {"day": pa.date32(), "item": pa.uint64()}
    | dict.fromkeys(("kind", "item_name", *_NAMES), pa.string())
    | dict.fromkeys(("billed_units", "amount", "discount"), pa.decimal128(38, 6))
)


def refresh(warehouse: Warehouse, period: Sequence[date], tell: Callable[[str], None]) -> int:
    return marks.rebuild(warehouse, "delivery", period, _inputs, partial(_write, tell=tell))


def _inputs(warehouse: Warehouse, state: State, period: Sequence[date]) -> dict[date, str]:
    """A cap counts from an item's first play, so a day's money rests on every day up to it."""
    so_far, inputs, today = views.fingerprint(RULES, state.version), {}, marks.today(warehouse, state)
    for day in sorted({*period, *state.summaries}):
        if watermark := state.summaries.get(day):
            so_far = views.fingerprint(so_far, day, watermark)
        inputs[day] = so_far if day <= today else f"{so_far} ahead"
    return inputs


def _write(
    warehouse: Warehouse, state: State, period: Sequence[date], tell: Callable[[str], None]
) -> Iterator[tuple[int, Sequence[date]]]:
    signed = contracts.load(warehouse, state.version)
    for _, of_month in groupby(period, lambda day: day.replace(day=1)):
        wanted = list(of_month)
        if not (rows := _priced(warehouse, state, signed, wanted[0], wanted[-1])):
            yield 0, wanted
            continue
        tell(f"Working out the delivery of {wanted[0]} to {wanted[-1]}.")
        sizes = {row["day"]: row["rows"] for row in warehouse.rows(SQL["sizes"], days=wanted)}
        so_far = dict(zip(wanted, accumulate(sizes.get(day, 0) for day in wanted), strict=True))
        for run in sorted({count // _ROWS_AT_ONCE for count in so_far.values()}):
            some, build = [day for day in wanted if so_far[day] // _ROWS_AT_ONCE == run], marks.new_build()
            if its_rows := [row for row in rows if row["day"] in some]:
                warehouse.execute(
                    views.named(warehouse, SQL["write"]),
                    tables={"priced": pa.Table.from_pylist(its_rows, _PRICED)},
                    days=some,
                    build=build,
                    version=state.version,
                )
            yield build, some


def _priced(
    warehouse: Warehouse, state: State, signed: Mapping[str, Contract], first: date, last: date
) -> list[Row]:
    """Every item's days from `first` to `last`. The days before those are read and priced as one."""
    orders = {
        order_id: contract
        for order_id, contract in signed.items()
        if any(progress.in_flight(terms, first, last) for terms in contract)
    }
    cuts, today = days.between(first, last), marks.today(warehouse, state)
    delivered = delivery.in_runs(warehouse, state.version, last, orders, lambda _: cuts)
    return [
        row
        for priced in delivery.price_all(orders, delivered, last).values()
        for row in _in_money([day for day in priced if day.day <= today or not day.is_rest], first)
    ]


def _in_money(priced: Sequence[PricedDay], first: date) -> Iterator[Row]:
    """One order's items on each day from `first`.

    A day gets what it adds to the order's rounded total, so that any month's days add up to its invoice.
    """
    value = discount = Fraction(0)
    for day, group in groupby(priced, lambda each: each.day):
        items = list(group)
        values = [item.value for item in items]
        discounts = [item.value - pricing.net(item.terms, item.value) for item in items]
        if day >= first:
            for item, its_amount, its_discount in zip(
                items, _rounded_after(value, values), _rounded_after(discount, discounts), strict=True
            ):
                yield {
                    "day": day,
                    "item": item.terms.item,
                    "kind": "rest" if item.is_rest else "delivery",
                    "item_name": item.terms.name,
                    **{name: getattr(item.terms, name) for name in _NAMES},
                    "billed_units": item.billed_units,
                    "amount": its_amount,
                    "discount": its_discount,
                }
        value, discount = value + sum(values), discount + sum(discounts)


def _rounded_after(before: Fraction, values: Sequence[Fraction]) -> list[Decimal]:
    """The cents that some values add to a rounded total, split among them in proportion, to the millionth."""
    if not (added := sum(values)):
        return [pricing.NO_MONEY] * len(values)
    cents = pricing.rounded(before + added) - pricing.rounded(before)
    if len(values) == 1:
        return [cents]
    scale = Fraction(cents) / added * 10**4
    parts = pricing.apportion(cents.scaleb(4), [value * scale for value in values])
    return [part.scaleb(-4) for part in parts]
