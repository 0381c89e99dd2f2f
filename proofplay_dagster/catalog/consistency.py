"""Checks that one entry's terms do not contradict each other."""

from proofplay_dagster.catalog.kinds import ITEMS, ORDERS, QUANTITIES, Terms, is_worked_out
from proofplay_dagster.translation.phrases import phrase

# The columns of orders.csv that make the order its own item 1. A name alone does not.
_ITEM_COLUMNS = [
    column
    for column in ORDERS.terms
    if column.term in ITEMS.blank and column.name not in ("name", "starts_on", "ends_on")
]


def contradictions(terms: Terms) -> list[str]:
    """Why these terms contradict each other. Any of them may be missing, as in one row of a file."""
    causes: list[str] = [
        phrase(
            "%(last)s (%(end)s) is before %(first)s (%(start)s)",
            last=last,
            end=terms[last],
            first=first,
            start=terms[first],
        )
        for first, last in (("starts_on", "ends_on"), ("active_from", "active_until"))
        if first in terms and last in terms and terms[last] < terms[first]
    ]
    if terms.get("makes_good") and terms.get("price"):
        causes.append(phrase("it makes good %(id)s, so its price must be 0", id=terms["makes_good"]))
    if "from_s" in terms and terms["from_s"] == terms.get("until_s"):
        causes.append(phrase("from and until are the same time. For the whole day, leave both empty"))
    if terms.get("tolerance") == 100:
        causes.append(phrase("tolerance must be below 100"))
    return causes


def item_faults(terms: Terms) -> list[str]:
    """Why an item, or an order that is its own item 1, cannot be priced. It takes all of its terms."""
    if all(terms[column.term] == column.blank for column in _ITEM_COLUMNS):
        return []
    needed = [column for column in _ITEM_COLUMNS if column.name in ("pricing", "price", "spot_seconds")]
    if empty := [column.name for column in needed if terms[column.term] == column.blank]:
        return [
            phrase(
                "%(names)s is missing. An order needs pricing, price and spot_seconds, or else leaves "
                "every term of an item to items.csv",
                names=", ".join(empty),
            )
        ]
    if terms["pricing"] == "cpm" and is_worked_out(terms):
        return [phrase("a cpm item is sold in impressions. Give contracted, not plays_per_day or share")]
    if terms["pricing"] == "flat" and not any(terms[name] for name in QUANTITIES):
        return [phrase("a flat item needs one of contracted, plays_per_day and share")]
    return []


def two_first_items(order_id: str) -> str:
    return phrase(
        "order %(id)s would have two items 1, as its own pricing columns are one. Empty those, or "
        "give the item another number",
        id=order_id,
    )
