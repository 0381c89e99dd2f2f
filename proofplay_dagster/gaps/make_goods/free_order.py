"""The catalogue's rows for an order of free airtime, which runs as the items that it makes good did."""

from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from typing import Any

from proofplay_dagster.catalog.terms import current_version
from proofplay_dagster.gaps.make_goods.shortfall import ItemShortfall, Shortfall
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify import progress

SQL = statements(__file__)


def rows(
    warehouse: Warehouse,
    shortfall: Shortfall,
    order_id: str,
    starts_on: date,
    ends_on: date,
    screens: Sequence[str],
) -> dict[str, list[dict[str, Any]]]:
    """By kind of file. With `screens`, the order is booked on those rather than on the original's places."""
    original, short = shortfall.terms, [item for item in shortfall.items if item.explained]
    order: dict[str, Any] = {
        "order_id": order_id,
        **{
            name: getattr(original, name) for name in ("advertiser", "tax_id", "seller", "campaign", "agency")
        },
        "agency_tax_id": original.agency_tax_id,
        "starts_on": starts_on,
        "ends_on": ends_on,
        "makes_good": original.order_id,
    }

    def copied(name: str) -> list[dict[str, Any]]:
        return [
            {"order_id": order_id, **row, "item": row["item"] or ""}
            for row in warehouse.rows(
                SQL[name],
                version=current_version(warehouse),
                order_id=original.order_id,
                items=[item.terms.item for item in short],
                first=min(item.terms.starts_on for item in short),
                last=max(progress.last_day(item.terms) for item in short),
            )
        ]

    items = [{"order_id": order_id, "item": item.terms.item, **_item_terms(item)} for item in short]
    if [item.terms.item for item in short] == [1]:
        order, items = order | _item_terms(short[0]), []
    return {
        "orders": [order],
        "items": items,
        "bookings": [{"order_id": order_id, "screen_id": screen} for screen in screens] or copied("bookings"),
        "creatives": copied("creatives"),
    }


def _item_terms(item: ItemShortfall) -> dict[str, Any]:
    return {
        "name": item.terms.name,
        "pricing": "cpm" if item.terms.pricing == "cpm" else "per_play",
        "price": 0,
        "contracted": item.explained,
        "spot_seconds": Decimal(item.terms.spot_ms) / 1000,
        **item.terms.daypart.cells(),
    }
