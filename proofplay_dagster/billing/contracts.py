"""Reads each order's contract from the catalogue."""

from proofplay_dagster.catalog import terms as catalog
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify.contracts import Contract as Contract
from proofplay_verify.contracts import Item
from proofplay_verify.contracts import ItemTerms as ItemTerms
from proofplay_verify.contracts import by_item as by_item
from proofplay_verify.contracts import order_terms as order_terms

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
