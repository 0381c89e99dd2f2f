"""What each order has agreed to pay: its items' terms over time, with those of the order beside them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date

from proofplay_dagster.catalog import terms as catalog
from proofplay_dagster.catalog.terms import Item
from proofplay_dagster.warehouse.client import Warehouse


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

_OF_ORDER = (
    "advertiser",
    "tax_id",
    "seller",
    "makes_good",
    "campaign",
    "agency",
    "agency_tax_id",
    "due_days",
)


def load(warehouse: Warehouse, version: int, only: str | None = None) -> dict[str, list[ItemTerms]]:
    """The contract of each order that has ever had an item, in order of `order_id`, or of `only` one."""
    orders = catalog.order_periods(warehouse, version, only)

    def with_order(item: Item) -> ItemTerms:
        order = next(order for order in orders[item.order_id] if item.first_day <= order.last_day)
        return ItemTerms(
            **vars(item),
            **{name: getattr(order, name) for name in _OF_ORDER},
            order_starts_on=order.starts_on,
            order_ends_on=order.ends_on,
        )

    return {
        order_id: [with_order(item) for periods in items.values() for item in periods]
        for order_id, items in catalog.item_periods(warehouse, version, only).items()
    }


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
