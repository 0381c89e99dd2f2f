"""What each order has earned each venue, net of the agency's discount and before any rounding.

A close records only the differences from what earlier closes recorded, so orders that are long over
need no reading again.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal
from fractions import Fraction
from string import Template
from typing import Any

import pyarrow as pa

from proofplay_dagster.billing import closes, contracts, delivery, drafts, issued, recount, wanted
from proofplay_dagster.billing.closes import Close
from proofplay_dagster.billing.drafts import Draft
from proofplay_dagster.catalog.terms import BEGINNING
from proofplay_dagster.pipeline.summaries import watermarks
from proofplay_dagster.pipeline.verdicts import FIRST_RULES
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify import pricing
from proofplay_verify.months import Month
from proofplay_verify.pricing import PricedDay

SQL = statements(__file__)

_RATE_PLACES = 18
_RATE = pa.decimal128(38, _RATE_PLACES)
_ITEM_DAY = {"order_id": pa.string(), "item": pa.uint64(), "day": pa.date32()}
_RATES = pa.schema(_ITEM_DAY | {"is_earlier": pa.bool_(), "per_play": _RATE, "per_impression": _RATE})
_DELIVERED = pa.schema(
    _ITEM_DAY | {"screen_id": pa.string(), "plays": pa.int64(), "impressions": pa.decimal128(38, 6)}
)
_SCREEN_DAYS = pa.schema({"day": pa.date32(), "screen_id": pa.string()})
_EARNED = pa.schema(
    dict.fromkeys(("order_id", "venue", "city"), pa.string())
    | {"is_earlier": pa.bool_(), "earned": pa.decimal128(38, 12)}
)

_Priced = Mapping[str, Sequence[PricedDay]]


def unrecorded(warehouse: Warehouse, draft: Draft) -> pa.Table:
    """The rows that a close would add to `venue_earnings`. The draft must have been priced `by_day`."""
    ledger = closes.ledger(warehouse)
    first, is_ahead = ledger[0].month if ledger else draft.month, drafts.is_ahead(draft.month, ledger)
    since = draft.month.first_day if is_ahead else BEGINNING
    orders = wanted.orders(draft.priced)
    rates = pa.Table.from_pylist(list(_rates(draft.priced, first, since)), _RATES)
    earned = warehouse.query(
        Template(SQL["split"]).substitute(delivered=SQL["summarized"]),
        tables={"rates": rates, **orders},
        version=draft.catalog_version,
        through=draft.month.last_day,
    )
    stated = _EARNED.empty_table()
    if not is_ahead and (without_statements := [close for close in ledger if close.rules == FIRST_RULES]):
        stated = _invoiced_without_statements(warehouse, draft, first, without_statements[-1])
    return warehouse.query(
        SQL["unrecorded"],
        tables={"earned_now": earned, "stated": stated, **orders},
        with_closed=not is_ahead,
        is_settled=draft.earlier == "settled",
    )


def _rates(
    priced: _Priced, first: Month, since: date, scales: Mapping[str, Fraction] | None = None
) -> Iterator[dict[str, Any]]:
    """What a unit delivered on an item's day earned its venue. A flat price's rest goes to all its plays."""
    for order_id, days in priced.items():
        for day in days:
            if day.value and day.day >= since:
                item, spread_over, units = day.terms.item, [day], day.units
                if day.is_rest:
                    spread_over = [
                        other for other in days if other.terms.item == item and other.day <= day.day
                    ]
                    units = Decimal(sum(other.plays for other in spread_over))
                value = pricing.net(day.terms, day.value) * (scales[order_id] if scales else 1)
                rate = pricing.rounded(value / Fraction(units), _RATE_PLACES)
                is_cpm = day.terms.pricing == "cpm"
                for aired_on in {other.day for other in spread_over}:
                    yield {
                        "order_id": order_id,
                        "item": item,
                        "day": aired_on,
                        "is_earlier": day.day < first.first_day,
                        "per_play": 0 if is_cpm else rate,
                        "per_impression": rate if is_cpm else 0,
                    }


def _invoiced_without_statements(warehouse: Warehouse, draft: Draft, first: Month, close: Close) -> pa.Table:
    """Split what orders had been invoiced by the last close under rule 1, for those that have no rows yet.

    It is split by their delivery as that close saw it, so that a late play goes to its own venue.
    """
    recorded = set(warehouse.query(SQL["recorded_orders"])["order_id"].to_pylist())
    totals = {
        order_id: total
        for order_id, entries in issued.invoiced(warehouse, draft.month).items()
        if order_id in draft.priced and order_id not in recorded
        if (total := sum(entry.total for entry in entries if entry.month <= str(close.month)))
    }
    if not totals:
        return _EARNED.empty_table()
    tables = wanted.orders(totals) | _changed_since(warehouse, draft, close, list(totals))
    delivered = Template(SQL["as_closed"]).substitute(summarized=SQL["summarized"])
    values: dict[str, Any] = {"version": close.catalog_version, "through": close.month.last_day}

    by_day = warehouse.rows(Template(SQL["by_day"]).substitute(delivered=delivered), tables=tables, **values)
    signed = contracts.load(warehouse, close.catalog_version)
    priced = delivery.price_all(
        {name: signed[name] for name in totals}, delivery.by_order(by_day), rules=close.rules
    )
    worth = {order_id: sum(day.value for day in days) for order_id, days in priced.items()}
    scales = {order_id: Fraction(totals[order_id]) / value for order_id, value in worth.items() if value}
    tables["rates"] = pa.Table.from_pylist(list(_rates(priced, first, BEGINNING, scales)), _RATES)
    split = warehouse.query(Template(SQL["split"]).substitute(delivered=delivered), tables=tables, **values)
    nowhere = [
        {"order_id": order_id, "venue": "", "city": "", "is_earlier": False, "earned": total}
        for order_id, total in totals.items()
        if order_id not in scales
    ]
    return pa.concat_tables([split.cast(_EARNED), pa.Table.from_pylist(nowhere, _EARNED)])


def _changed_since(
    warehouse: Warehouse, draft: Draft, close: Close, order_ids: list[str]
) -> dict[str, pa.Table]:
    """The screens' days that lines or terms have changed since a close, and what it saw on them."""
    last_day = close.month.last_day
    summarized = list(watermarks.load_watermarks(warehouse, last=last_day))
    changed = [
        *warehouse.rows(SQL["with_late_lines"], after=close.batch, through=last_day, zone=warehouse.zone.key),
        *watermarks.screens_to_rejudge(
            warehouse, summarized, close.catalog_version, draft.catalog_version
        ).to_pylist(),
    ]
    by_day = defaultdict(list)
    for row in changed:
        by_day[row["day"]].append(row["screen_id"])
    sql, recounted = recount.billable_by_screen(close.rules), []
    for day, screen_ids in by_day.items():
        screens = recount.screens(warehouse, day, close.batch, pa.table({"screen_id": screen_ids}))
        for arguments in recount.queries(
            warehouse, day, close.batch, close.catalog_version, screens, order_ids, close.rules
        ):
            recounted.append(warehouse.query(sql, **arguments).select(_DELIVERED.names).cast(_DELIVERED))
    return {
        "changed": pa.Table.from_pylist(changed, _SCREEN_DAYS),
        "recounted": pa.concat_tables([_DELIVERED.empty_table(), *recounted]),
    }
