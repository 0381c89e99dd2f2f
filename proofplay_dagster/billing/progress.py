"""How far an order has come toward its contract."""

from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from fractions import Fraction

from proofplay_dagster.billing import pricing
from proofplay_dagster.billing.pricing import PricedDay
from proofplay_dagster.catalog.terms import BEGINNING, Order


def terms_by(periods: Sequence[Order], day: date) -> Order:
    """The terms in force on a day, or else the last before it, or else the first."""
    return next((terms for terms in reversed(periods) if terms.first_day <= day), periods[0])


def last_day(terms: Order) -> date:
    """Removing an order ends it too."""
    return min(terms.ends_on, terms.last_day)


def in_flight(terms: Order, first: date, last: date) -> bool:
    """On any of these days, and not removed before them."""
    return terms.starts_on <= last and first <= last_day(terms)


def unit(terms: Order) -> str:
    return "impressions" if terms.pricing == "cpm" else "plays"


def delivered(terms: Order, priced: Sequence[PricedDay], through: date, since: date = BEGINNING) -> Decimal:
    """In the unit of `terms`, bonus included."""
    some = [day for day in priced if since <= day.day <= through]
    return pricing.units(
        terms, sum(day.plays for day in some), sum((day.impressions for day in some), Decimal())
    )


def fulfilment(terms: Order, priced: Sequence[PricedDay], through: date) -> Fraction:
    """The share of the contract that has been delivered: 1 at most."""
    return min(Fraction(delivered(terms, priced, through)) / terms.contracted, Fraction(1))


def elapsed(terms: Order, through: date) -> Fraction:
    """The share of the flight's days that have passed by the end of a day."""
    passed = (min(through, terms.ends_on) - terms.starts_on).days + 1
    return Fraction(max(passed, 0), (terms.ends_on - terms.starts_on).days + 1)
