"""What each order has agreed to pay: its items' terms over time, with those of the order beside them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal

from proofplay_verify.opening import ALWAYS, Daypart

BEGINNING = date(2000, 1, 1)  # Stands for "no start".
FOREVER = date(2099, 12, 31)  # Stands for "no end".


@dataclass(frozen=True)
class Item:
    """One priced row of an order, from `first_day` to `last_day`. An order's own pricing is its item 1."""

    order_id: str
    item: int
    first_day: date
    last_day: date
    starts_on: date  # The flight lies within the order's.
    ends_on: date
    pricing: str
    price: Decimal
    contracted: int | None  # None is no cap. It is already worked out from `plays_per_day` or `share`.
    spot_ms: int
    name: str = ""
    plays_per_day: int = 0
    share: Decimal = Decimal(0)  # Percent, as are the tolerance and the discount.
    tolerance: Decimal = Decimal(0)
    weekdays: int = ALWAYS.weekdays
    from_s: int = ALWAYS.from_s
    until_s: int = ALWAYS.until_s
    needs_booking: bool = False
    has_own_bookings: bool = False
    agency_discount: Decimal = Decimal(0)  # The order's, as is the cancellation.
    cancelled_on: date | None = None

    @property
    def daypart(self) -> Daypart:
        return Daypart(self.weekdays, self.from_s, self.until_s)

    @property
    def flies_until(self) -> date:
        """The last day in flight, which a cancellation can bring forward."""
        return min(self.ends_on, self.cancelled_on - timedelta(days=1)) if self.cancelled_on else self.ends_on


@dataclass(frozen=True, kw_only=True)
class ItemTerms(Item):
    """An item's terms from `first_day` to `last_day`, during which its order's do not change either."""

    advertiser: str
    tax_id: str = ""
    seller: str = ""
    makes_good: str = ""
    campaign: str = ""
    agency: str = ""
    agency_tax_id: str = ""
    due_days: int | None = None
    order_starts_on: date
    order_ends_on: date


# Every period of every item of one order, by item and then earliest first.
Contract = Sequence[ItemTerms]


def by_item(contract: Iterable[ItemTerms]) -> dict[int, list[ItemTerms]]:
    """Each item's terms over time, earliest first."""
    items: dict[int, list[ItemTerms]] = {}
    for terms in contract:
        items.setdefault(terms.item, []).append(terms)
    return items


def order_terms(contract: Contract, day: date) -> ItemTerms:
    """Some item's terms that hold the order's own as of a day, or its first if it was unknown until later."""
    begun = [terms for terms in contract if terms.first_day <= day]
    if not begun:
        return min(contract, key=lambda terms: terms.first_day)
    return max(begun, key=lambda terms: min(terms.last_day, day))
