"""What delivered plays are worth. Previews, invoices, reports and `verify` all use this one arithmetic.

Values are exact fractions, since a flat price need not divide. Only totals are rounded.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from proofplay_verify import contracts
from proofplay_verify.contracts import FOREVER, ItemTerms
from proofplay_verify.months import Month
from proofplay_verify.verdicts import RULES

NO_MONEY = Decimal("0.00")
NO_UNITS = Decimal(0)


class Delivery(NamedTuple):
    """An item's billable plays on one day, and the sum of their audiences."""

    item: int
    day: date
    plays: int
    impressions: Decimal


@dataclass(frozen=True, slots=True)
class PricedDay:
    """What one item earned on one day."""

    day: date
    terms: ItemTerms  # In force on the day.
    plays: int  # Billable, bonus included.
    impressions: Decimal
    units: Decimal  # Delivered: the plays, or the impressions for `cpm`.
    billed_units: Decimal  # Those within the contract.
    value: Fraction  # Before the agency's discount.

    @property
    def bonus_units(self) -> Decimal:
        return self.units - self.billed_units

    @property
    def is_rest(self) -> bool:
        """Whether this is the rest of a flat price, which falls due on the last day and has no plays."""
        return not self.plays


def unit_price(terms: ItemTerms) -> Fraction:
    """The list price of a play, or of one impression for `cpm`."""
    return Fraction(terms.price) / {"per_play": 1, "cpm": 1000, "flat": terms.contracted or 1}[terms.pricing]


def contract_value(terms: ItemTerms) -> Fraction | None:
    """What the item is worth if it delivers in full, or None if it has no cap."""
    return None if terms.contracted is None else unit_price(terms) * terms.contracted


def units(terms: ItemTerms, plays: int, impressions: Decimal) -> Decimal:
    return impressions if terms.pricing == "cpm" else Decimal(plays)


def net(terms: ItemTerms, value: Fraction) -> Fraction:
    """A value less the agency's discount."""
    return value * (100 - Fraction(terms.agency_discount)) / 100 if terms.agency_discount else value


def price(
    contract: Sequence[ItemTerms], deliveries: Iterable[Delivery], through: date = FOREVER, rules: int = RULES
) -> list[PricedDay]:
    """Price all of one order's deliveries up to a day. The result is in order of day, then item."""
    by_item = defaultdict(list)
    for delivery in deliveries:
        by_item[delivery.item].append(delivery)
    priced = [
        day
        for item, periods in contracts.by_item(contract).items()
        for day in _price_item(periods, by_item[item], rules)
        if day.day <= through
    ]
    return sorted(priced, key=lambda day: (day.day, day.terms.item))


def _price_item(periods: Sequence[ItemTerms], deliveries: list[Delivery], rules: int) -> Iterator[PricedDay]:
    """A unit is bonus if, counting from the item's first, it is past the `contracted` of its own day.

    So a change of terms never re-prices an earlier day, and earlier plays count in the new kind of unit.
    Rule 1 priced every unit of a flat item at `price / contracted`, and had no rest.
    """
    plays_before, impressions_before, value_before = 0, NO_UNITS, Fraction(0)
    deliveries = sorted(deliveries)
    for terms in periods:
        spreads_rest = terms.pricing == "flat" and rules > 1
        for _, day, plays, impressions in deliveries:
            if terms.first_day <= day <= terms.last_day:
                billed = delivered = units(terms, plays, impressions)
                rate = unit_price(terms)
                if terms.contracted is not None:
                    room = max(terms.contracted - units(terms, plays_before, impressions_before), NO_UNITS)
                    billed = min(delivered, room)
                    if spreads_rest and room:
                        rate = max(Fraction(terms.price) - value_before, Fraction(0)) / Fraction(room)
                value = Fraction(billed) * rate
                yield PricedDay(day, terms, plays, impressions, delivered, billed, value)
                plays_before, impressions_before = plays_before + plays, impressions_before + impressions
                value_before += value
        if spreads_rest and _ends_fulfilled(terms, plays_before) and terms.price > value_before:
            rest = Fraction(terms.price) - value_before
            yield PricedDay(terms.ends_on, terms, 0, NO_UNITS, NO_UNITS, NO_UNITS, rest)
            value_before += rest


def _ends_fulfilled(terms: ItemTerms, plays: int) -> bool:
    """Whether the item's last day is under these terms, uncancelled, with the delivery within tolerance."""
    ends_here = terms.first_day <= terms.ends_on == terms.flies_until <= terms.last_day
    return ends_here and plays * 100 >= (100 - terms.tolerance) * (terms.contracted or 0)


def rounded(value: Fraction, places: int = 2) -> Decimal:
    """Half up, to the cent unless told otherwise."""
    numerator, denominator = value.as_integer_ratio()
    return Decimal(f"{(2 * numerator * 10**places + denominator) // (2 * denominator)}e-{places}")


def due(priced: Iterable[PricedDay], through: date) -> Decimal:
    """The value of all that was billed up to and including a day."""
    return rounded(sum((day.value for day in priced if day.day <= through), Fraction(0)))


def due_before(priced: Iterable[PricedDay], day: date) -> Decimal:
    return due(priced, day - timedelta(days=1))


def discount(priced: Iterable[PricedDay], through: date) -> Decimal:
    """The agency's discount on all that was billed up to and including a day."""
    discounted = (day for day in priced if day.day <= through and day.terms.agency_discount)
    return rounded(sum((day.value - net(day.terms, day.value) for day in discounted), Fraction(0)))


def amount_between(priced: Sequence[PricedDay], first: date, last: date) -> Decimal:
    """The money for some days. Those of a month add up to its `amount`, to the cent."""
    return due(priced, last) - due_before(priced, first)


def amount(priced: Sequence[PricedDay], month: Month) -> Decimal:
    return amount_between(priced, month.first_day, month.last_day)


def billed_units(priced: Iterable[PricedDay]) -> Decimal:
    return sum((day.billed_units for day in priced), NO_UNITS)


def apportion(total: Decimal, shares: Sequence[Fraction]) -> list[Decimal]:
    """Round shares to cents that add up to `total`, by largest remainder. The earlier share wins a tie.

    A share of exactly 0 stays 0, unless all are.
    """
    cents = [math.floor(share * 100) for share in shares]
    takers = [n for n, share in enumerate(shares) if share] or list(range(len(shares)))[:1]
    takers.sort(key=lambda n: cents[n] - shares[n] * 100)
    each, extra = divmod(int(total * 100) - sum(cents), len(takers) or 1)
    for rank, n in enumerate(takers):
        cents[n] += each + (rank < extra)
    return [Decimal(whole).scaleb(-2) for whole in cents]


def plain(number: Decimal, least_places: int = 0) -> Decimal:
    """The same number without its trailing zeros, for people to read."""
    whole, _, fraction = f"{number:f}".partition(".")
    return Decimal(f"{whole}.{fraction.rstrip('0').ljust(least_places, '0')}")
