"""How far an item has come toward its contract."""

from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from fractions import Fraction

from proofplay_verify import pricing
from proofplay_verify.contracts import BEGINNING, ItemTerms
from proofplay_verify.pricing import PricedDay


def terms_by(periods: Sequence[ItemTerms], day: date) -> ItemTerms:
    """One item's terms in force on a day, or else the last before it, or else the first."""
    return next((terms for terms in reversed(periods) if terms.first_day <= day), periods[0])


def last_day(terms: ItemTerms) -> date:
    """The last day of the flight under these terms. Cancelling or removing the order ends it early."""
    return min(terms.flies_until, terms.last_day)


def in_flight(terms: ItemTerms, first: date, last: date) -> bool:
    """Whether the item is in flight on any of these days."""
    return max(terms.starts_on, first) <= min(last, last_day(terms))


def unit(terms: ItemTerms) -> str:
    return "impressions" if terms.pricing == "cpm" else "plays"


def delivered(
    terms: ItemTerms, priced: Sequence[PricedDay], through: date, since: date = BEGINNING
) -> Decimal:
    """The item's delivery in the unit of `terms`, bonus included. Other items' days are passed over."""
    counted = [day for day in priced if day.terms.item == terms.item and since <= day.day <= through]
    return pricing.units(
        terms, sum(day.plays for day in counted), sum((day.impressions for day in counted), Decimal())
    )


def fulfilment(terms: ItemTerms, priced: Sequence[PricedDay], through: date) -> Fraction:
    """The share of the contract that has been delivered, 1 at most. An item with no cap owes nothing."""
    if terms.contracted is None:
        return Fraction(1)
    return min(Fraction(delivered(terms, priced, through)) / terms.contracted, Fraction(1))


def is_met(terms: ItemTerms, units: Decimal | Fraction) -> bool:
    """Whether so many units are the contract, within the item's tolerance."""
    return Fraction(units) * 100 >= (100 - Fraction(terms.tolerance)) * (terms.contracted or 0)


def airing_days(terms: ItemTerms, first: date, last: date) -> int:
    """How many of these days are weekdays of the item's daypart."""
    weeks, more = divmod(max((last - first).days + 1, 0), 7)
    odd_days = sum(terms.weekdays >> (first.weekday() + n) % 7 & 1 for n in range(more))
    return weeks * terms.weekdays.bit_count() + odd_days


def elapsed(terms: ItemTerms, through: date) -> Fraction:
    """The share of the flight's airing days that have passed by the end of a day."""
    passed = airing_days(terms, terms.starts_on, min(through, terms.ends_on))
    return Fraction(passed, airing_days(terms, terms.starts_on, terms.ends_on) or 1)


def shared_unit(items: Sequence[ItemTerms]) -> str | None:
    """The unit of all of an order's items, or None if some count plays and others impressions."""
    units = set(map(unit, items))
    return units.pop() if len(units) == 1 else None


def contracted_in_all(items: Sequence[ItemTerms]) -> int | None:
    """The sum of the items' caps, or None if one has no cap or their units differ."""
    caps = [terms.contracted for terms in items if terms.contracted]
    return sum(caps) if len(caps) == len(items) and shared_unit(items) else None


def fulfilment_in_all(items: Sequence[ItemTerms], priced: Sequence[PricedDay], through: date) -> Fraction:
    """Each item weighs in by its value, and one's bonus makes up for no other's shortfall."""
    weights = [pricing.contract_value(terms) or Fraction(0) for terms in items]
    weights = weights if any(weights) else [Fraction(1)] * len(items)
    shares = (
        weight * fulfilment(terms, priced, through) for weight, terms in zip(weights, items, strict=True)
    )
    return sum(shares, Fraction(0)) / sum(weights)
