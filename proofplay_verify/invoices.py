"""An order's invoice for a month, as a pure function of what was delivered, invoiced and credited."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Protocol

from proofplay_verify import contracts, pricing, progress
from proofplay_verify.contracts import ItemTerms
from proofplay_verify.months import Month
from proofplay_verify.pricing import NO_MONEY, NO_UNITS, PricedDay
from proofplay_verify.verdicts import RULES

ROWS_DIFFER = "its items' rows are not those that the lines give"
MIXED = "mixed"  # The `pricing` of an invoice whose items have no price in common.


class Wording(Protocol):
    """A reader's language. Calling it translates a message and fills it in."""

    @property
    def code(self) -> str: ...

    def __call__(self, message: str, /, **values: object) -> str: ...


class _English:
    code = "en"

    def __call__(self, message: str, /, **values: object) -> str:
        return message % values


_ENGLISH = _English()


@dataclass(frozen=True)
class Invoice:
    """The `invoices` table describes each field. Those with a default came with rule 2."""

    number: int | None  # None until the month is closed.
    month: str
    order_id: str
    advertiser: str
    tax_id: str
    seller: str
    makes_good: str
    pricing: str
    unit_price: Decimal | None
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
    discount: Decimal = NO_MONEY
    charges: Decimal = NO_MONEY
    due_on: date | None = None
    campaign: str = ""
    agency: str = ""
    agency_tax_id: str = ""


@dataclass(frozen=True)
class ItemRow:
    """An item's units at one price or, of the kind `rest`, the rest of its flat price."""

    item: int
    name: str
    kind: str  # `delivery` or `rest`.
    pricing: str
    price: Decimal | None  # Of a play, or of a thousand impressions for `cpm`.
    billable_plays: int
    billed_units: Decimal
    bonus_units: Decimal
    amount: Decimal


@dataclass(frozen=True)
class Invoiced:
    """What an earlier invoice came to or, with no number, what a close left to another system."""

    number: int | None
    month: str
    billed_units: Decimal  # Its late units included.
    total: Decimal
    discount: Decimal = NO_MONEY


@dataclass(frozen=True)
class Credit:
    """A credit, a waiver or a charge that stands on an invoice."""

    number: int
    kind: str  # `credit`, `waiver` of the total, `adjustment_waiver` or `charge`.
    amount: Decimal  # Of a `credit` or a `charge`.
    reason: str


def draw_up(
    month: Month,
    contract: Sequence[ItemTerms],
    priced: Sequence[PricedDay],
    invoiced: Sequence[Invoiced],
    credits: Sequence[Credit],
    rules: int = RULES,
) -> Invoice | None:
    """The order's invoice, unnumbered, or None if it gets none this month."""
    current = [day for day in priced if day.day in month]
    earlier = [day for day in priced if day.day < month.first_day]
    amount = pricing.amount(priced, month)
    adjustment = pricing.due(earlier, month.last_day) - sum(entry.total for entry in invoiced)
    total = amount + adjustment
    discounted = sum(entry.discount for entry in invoiced)
    discount = pricing.discount(priced, month.last_day) - discounted
    net_adjustment = adjustment - (pricing.discount(earlier, month.last_day) - discounted)
    charges = _sum_of_kind(credits, "charge")
    credited = _sum_of_kind(credits, "credit") + _waived(credits, total - discount, net_adjustment)
    if not (total or discount or charges or credited or _is_in_flight(contract, month)):
        return None
    terms = contracts.order_terms(contract, month.last_day)
    unit_price: Decimal | None
    if rules == 1:
        shared_pricing, unit_price, rates = (
            terms.pricing,
            _shown(pricing.unit_price(terms)),
            _rates_1(current),
        )
    else:
        rows = item_rows(month, contract, priced)
        (shared_pricing, unit_price), rates = _shared_price(rows, terms), describe(rows)
    return Invoice(
        number=None,
        month=str(month),
        order_id=terms.order_id,
        advertiser=terms.advertiser,
        tax_id=terms.tax_id,
        seller=terms.seller,
        makes_good=terms.makes_good,
        pricing=shared_pricing,
        unit_price=unit_price,
        billable_plays=sum(day.plays for day in current),
        billed_units=pricing.plain(pricing.billed_units(current)),
        bonus_units=pricing.plain(sum((day.bonus_units for day in current), NO_UNITS)),
        late_units=pricing.plain(
            pricing.billed_units(earlier) - sum(entry.billed_units for entry in invoiced)
        ),
        rates=rates,
        amount=amount,
        adjustment=adjustment,
        total=total,
        credits=credited,
        payable=total - discount + charges - credited,
        discount=discount,
        charges=charges,
        due_on=None if terms.due_days is None else month.last_day + timedelta(days=terms.due_days),
        campaign=terms.campaign,
        agency=terms.agency,
        agency_tax_id=terms.agency_tax_id,
    )


def item_rows(month: Month, contract: Sequence[ItemTerms], priced: Sequence[PricedDay]) -> list[ItemRow]:
    """A row for each item in flight and each price that it billed. They add up to the month's `amount`."""
    rows, values = [], []
    for item, periods in contracts.by_item(contract).items():
        terms = progress.terms_by(periods, month.last_day)
        by_price = _days_by_price([day for day in priced if day.terms.item == item and day.day in month])
        if not by_price and any(_flies_in(period, month) for period in periods):
            by_price = {(terms.pricing, pricing.unit_price(terms)): []}
        for (its_pricing, rate), days in by_price.items():
            row = ItemRow(
                item,
                terms.name,
                "rest" if rate is None else "delivery",
                its_pricing,
                None if rate is None else _shown(rate * _quoted_per(its_pricing)),
                sum(day.plays for day in days),
                pricing.plain(pricing.billed_units(days)),
                pricing.plain(sum((day.bonus_units for day in days), NO_UNITS)),
                NO_MONEY,
            )
            rows.append(row)
            values.append(sum((day.value for day in days), Fraction(0)))
    amounts = pricing.apportion(pricing.amount(priced, month), values)
    return [replace(row, amount=amount) for row, amount in zip(rows, amounts, strict=True)]


def describe(rows: Sequence[ItemRow], _: Wording = _ENGLISH) -> str:
    """Such as `item 1: 400 plays at 0.35; item 2: 9000 impressions at 12.00 per thousand`.

    Signed evidence holds the English, so it cannot change under the same rules.
    """
    has_items = any(row.item != 1 for row in rows)
    return "; ".join(
        f"item {row.item}: " * has_items + describe_row(row, _)
        for row in rows
        if row.price is None or row.billed_units
    )


def describe_row(row: ItemRow, _: Wording) -> str:
    if row.price is None:
        return _("%(amount)s as the rest of the flat price", amount=figure(row.amount, _))
    values = {"units": figure(row.billed_units, _), "price": figure(row.price, _)}
    if row.pricing == "cpm":
        return _("%(units)s impressions at %(price)s per thousand", **values)
    return _("%(units)s plays at %(price)s", **values)


def figure(number: Decimal, language: Wording) -> str:
    """A number with all of its places and no grouping, as another program can read it."""
    return f"{number:f}".replace(".", "," if language.code == "pt" else ".")


def differences(issued: Invoice, recounted: Invoice | None) -> list[str]:
    """Each figure of an invoice that a recount does not bear out."""
    if not recounted:
        return ["the lines call for no invoice"]
    stated, counted = asdict(issued), asdict(recounted) | {"number": issued.number}
    return [
        f"{name} is {_quoted(value)}, but the lines give {_quoted(counted[name])}"
        for name, value in stated.items()
        if value != counted[name]
    ]


def _quoted(value: object) -> object:
    return repr(value) if isinstance(value, str) else value


def _flies_in(terms: ItemTerms, month: Month) -> bool:
    return progress.in_flight(terms, max(month.first_day, terms.first_day), month.last_day)


def _is_in_flight(contract: Sequence[ItemTerms], month: Month) -> bool:
    """Whether the month touches the order's flight or an item's."""
    whole = [
        replace(terms, starts_on=terms.order_starts_on, ends_on=terms.order_ends_on) for terms in contract
    ]
    return any(_flies_in(terms, month) for terms in (*contract, *whole))


def _sum_of_kind(credits: Sequence[Credit], kind: str) -> Decimal:
    return sum((credit.amount for credit in credits if credit.kind == kind), NO_MONEY)


def _waived(credits: Sequence[Credit], net_total: Decimal, net_adjustment: Decimal) -> Decimal:
    """Two waivers forgo the same money only once, and neither takes a refund away."""
    waivable = {"waiver": net_total, "adjustment_waiver": net_adjustment}
    return max([NO_MONEY, *(waivable[credit.kind] for credit in credits if credit.kind in waivable)])


def _days_by_price(days: Sequence[PricedDay]) -> dict[tuple[str, Fraction | None], list[PricedDay]]:
    """One item's days by pricing and unit price, which is None for a rest.

    A day that is all bonus has no price of its own, and joins the row before it.
    """
    by_price: dict[tuple[str, Fraction | None], list[PricedDay]] = {}
    key: tuple[str, Fraction | None] = ("", None)
    for day in days:
        if day.is_rest:
            key = (day.terms.pricing, None)
        elif day.billed_units:
            key = (day.terms.pricing, day.value / Fraction(day.billed_units))
        elif key[0] != day.terms.pricing or key[1] is None:
            key = (day.terms.pricing, pricing.unit_price(day.terms))
        by_price.setdefault(key, []).append(day)
    return by_price


def _quoted_per(its_pricing: str) -> int:
    return 1000 if its_pricing == "cpm" else 1


def _shown(price: Fraction) -> Decimal:
    return pricing.plain(pricing.rounded(price, 9), least_places=2)


def _shared_price(rows: Sequence[ItemRow], terms: ItemTerms) -> tuple[str, Decimal | None]:
    """The pricing and the unit price at which every item last billed, if they agree."""
    last_prices = {row.item: (row.pricing, row.price) for row in rows if row.price is not None}
    if not last_prices:
        return terms.pricing, _shown(pricing.unit_price(terms))
    (its_pricing, price), *others = set(last_prices.values())
    return (MIXED, None) if others else (its_pricing, _shown(Fraction(price) / _quoted_per(its_pricing)))


def _rates_1(priced: Sequence[PricedDay]) -> str:
    """The words of rule 1, which signed evidence holds. It gave the price of one impression."""
    units: dict[tuple[str, Fraction], Decimal] = defaultdict(Decimal)
    for day in priced:
        if day.billed_units:
            units[progress.unit(day.terms), pricing.unit_price(day.terms)] += day.billed_units
    return "; ".join(
        f"{pricing.plain(count):f} {unit} at {_shown(price):f}" for (unit, price), count in units.items()
    )
