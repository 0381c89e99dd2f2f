"""An order's invoice for a month, as a pure function of what was delivered, invoiced and credited."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from decimal import Decimal
from fractions import Fraction

from proofplay_dagster.billing import pricing
from proofplay_dagster.billing.months import Month
from proofplay_dagster.billing.pricing import NO_MONEY, PricedDay
from proofplay_dagster.catalog.terms import Order


@dataclass(frozen=True)
class Invoice:
    """The `invoices` table describes each field."""

    number: int | None  # None until the month is closed.
    month: str
    order_id: str
    advertiser: str
    tax_id: str
    seller: str
    makes_good: str
    pricing: str
    unit_price: Decimal
    billable_plays: int
    billed_units: Decimal
    bonus_units: Decimal
    late_units: Decimal
    rates: str
    amount: Decimal
    adjustment: Decimal
    total: Decimal
    credits: Decimal
    payable: Decimal


@dataclass(frozen=True)
class Charged:
    """What an earlier invoice came to or, with no number, what a close left to another system."""

    number: int | None
    month: str
    billed_units: Decimal  # Its late units included.
    total: Decimal


@dataclass(frozen=True)
class Credit:
    number: int
    kind: str  # `credit`, `waiver` of the total, or `adjustment_waiver`.
    amount: Decimal  # Of a `credit`.
    reason: str


def draw_up(
    month: Month,
    periods: Sequence[Order],
    priced: Sequence[PricedDay],
    charged: Sequence[Charged],
    credits: Sequence[Credit],
) -> Invoice | None:
    """The order's invoice, unnumbered, or None if it gets none this month."""
    own = [day for day in priced if month.first_day <= day.day <= month.last_day]
    earlier = [day for day in priced if day.day < month.first_day]
    amount = pricing.amount(priced, month)
    adjustment = pricing.due_before(priced, month.first_day) - sum(entry.total for entry in charged)
    total = amount + adjustment
    credited = _credited(credits, total, adjustment)
    if not (total or credited or in_flight(periods, month)):
        return None
    terms = latest_terms(periods, month)
    return Invoice(
        number=None,
        month=str(month),
        order_id=terms.order_id,
        advertiser=terms.advertiser,
        tax_id=terms.tax_id,
        seller=terms.seller,
        makes_good=terms.makes_good,
        pricing=terms.pricing,
        unit_price=_shown(pricing.unit_price(terms)),
        billable_plays=sum(day.plays for day in own),
        billed_units=pricing.plain(billed_units(own)),
        bonus_units=pricing.plain(sum((day.bonus_units for day in own), Decimal(0))),
        late_units=pricing.plain(billed_units(earlier) - sum(entry.billed_units for entry in charged)),
        rates=_rates(own),
        amount=amount,
        adjustment=adjustment,
        total=total,
        credits=credited,
        payable=total - credited,
    )


def in_flight(periods: Sequence[Order], month: Month) -> bool:
    return any(
        max(terms.first_day, terms.starts_on, month.first_day)
        <= min(terms.last_day, terms.ends_on, month.last_day)
        for terms in periods
    )


def latest_terms(periods: Sequence[Order], month: Month) -> Order:
    return next((terms for terms in reversed(periods) if terms.first_day <= month.last_day), periods[0])


def billed_units(priced: Sequence[PricedDay]) -> Decimal:
    return sum((day.billed_units for day in priced), Decimal(0))


def differences(issued: Invoice, recounted: Invoice | None) -> list[str]:
    """Each figure of an invoice that a recount does not bear out."""
    if not recounted:
        return ["the lines call for no invoice"]
    stated, found = asdict(issued), asdict(recounted) | {"number": issued.number}
    return [
        f"{name} is {_quoted(value)}, but the lines give {_quoted(found[name])}"
        for name, value in stated.items()
        if value != found[name]
    ]


def _quoted(value: object) -> object:
    return repr(value) if isinstance(value, str) else value


def _credited(credits: Sequence[Credit], total: Decimal, adjustment: Decimal) -> Decimal:
    """A waiver forgoes a charge once, and never a refund."""
    waivable = {"waiver": total, "adjustment_waiver": adjustment}
    waived = max([NO_MONEY, *(waivable[credit.kind] for credit in credits if credit.kind in waivable)])
    return waived + sum(credit.amount for credit in credits if credit.kind == "credit")


def _shown(unit_price: Fraction) -> Decimal:
    return pricing.plain(pricing.rounded(unit_price, 9), least_places=2)


def _rates(priced: Sequence[PricedDay]) -> str:
    """Such as `400 plays at 0.35; 120 plays at 0.40`."""
    units: dict[tuple[str, Fraction], Decimal] = defaultdict(Decimal)
    for day in priced:
        if day.billed_units:
            unit = "impressions" if day.terms.pricing == "cpm" else "plays"
            units[unit, pricing.unit_price(day.terms)] += day.billed_units
    return "; ".join(
        f"{pricing.plain(n):f} {unit} at {_shown(price):f}" for (unit, price), n in units.items()
    )
