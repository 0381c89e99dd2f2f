"""What delivered plays are worth. Previews, invoices, reports and `verify` all use this one arithmetic.

Values are exact fractions, since a flat price need not divide. Only `due` rounds.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from proofplay_dagster.billing.months import Month
from proofplay_dagster.catalog.terms import Order

NO_MONEY = Decimal("0.00")


class Delivery(NamedTuple):
    """An order's billable plays on one day, and the sum of their screens' audience."""

    day: date
    plays: int
    impressions: Decimal


@dataclass(frozen=True, slots=True)
class PricedDay:
    day: date
    terms: Order  # In force on the day.
    plays: int  # Billable, bonus included.
    impressions: Decimal
    units: Decimal  # Delivered: the plays, or the impressions for `cpm`.
    billed_units: Decimal  # Those within the contract.
    value: Fraction  # Of the billed units.

    @property
    def bonus_units(self) -> Decimal:
        return self.units - self.billed_units


def terms_on(periods: Sequence[Order], day: date) -> Order | None:
    return next((terms for terms in periods if terms.first_day <= day <= terms.last_day), None)


@lru_cache(maxsize=16_384)
def unit_price(terms: Order) -> Fraction:
    return Fraction(terms.price) / {"per_play": 1, "cpm": 1000, "flat": terms.contracted}[terms.pricing]


def units(terms: Order, plays: int, impressions: Decimal) -> Decimal:
    return impressions if terms.pricing == "cpm" else Decimal(plays)


def price(periods: Sequence[Order], deliveries: Iterable[Delivery]) -> list[PricedDay]:
    """Price one order's deliveries: one for each day, from the start of its flight.

    A unit is bonus if, counting from the first, it is past the `contracted` of its own day. So a change
    of terms never re-prices an earlier day, and all that came before it counts in the new kind of unit.
    """
    priced, plays_before, impressions_before = [], 0, Decimal(0)
    for day, plays, impressions in sorted(deliveries):
        if terms := terms_on(periods, day):
            delivered = units(terms, plays, impressions)
            room = max(terms.contracted - units(terms, plays_before, impressions_before), Decimal(0))
            billed = min(delivered, room)
            value = Fraction(billed) * unit_price(terms)
            priced.append(PricedDay(day, terms, plays, impressions, delivered, billed, value))
            plays_before, impressions_before = plays_before + plays, impressions_before + impressions
    return priced


def rounded(value: Fraction, places: int = 2) -> Decimal:
    """Half up, to the cent unless told otherwise."""
    numerator, denominator = value.as_integer_ratio()
    return Decimal(f"{(2 * numerator * 10**places + denominator) // (2 * denominator)}e-{places}")


def due(priced: Iterable[PricedDay], through: date) -> Decimal:
    """The value of all that was billed up to and including a day."""
    values = [day.value for day in priced if day.day <= through]
    return rounded(sum(values[1:], values[0])) if values else NO_MONEY


def due_before(priced: Iterable[PricedDay], day: date) -> Decimal:
    return due(priced, day - timedelta(days=1))


def amount_between(priced: Sequence[PricedDay], first: date, last: date) -> Decimal:
    """The money for some days. Those of a month add up to its `amount`, to the cent."""
    return due(priced, last) - due_before(priced, first)


def amount(priced: Sequence[PricedDay], month: Month) -> Decimal:
    return amount_between(priced, month.first_day, month.last_day)


def plain(number: Decimal, least_places: int = 0) -> Decimal:
    """The same number without its trailing zeros, for people to read."""
    whole, _, fraction = f"{number:f}".partition(".")
    return Decimal(f"{whole}.{fraction.rstrip('0').ljust(least_places, '0')}")
