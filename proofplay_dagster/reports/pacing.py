"""Pacing: where each order will finish if it goes on as in its last week."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction

import pyarrow as pa

from proofplay_dagster import days
from proofplay_dagster.billing import contracts, delivery
from proofplay_dagster.billing.contracts import Contract, ItemTerms
from proofplay_dagster.catalog import terms as catalog
from proofplay_dagster.catalog.terms import FOREVER
from proofplay_dagster.reports import standing
from proofplay_dagster.reports.report import Report, percent, summed
from proofplay_dagster.reports.standing import Standing
from proofplay_dagster.rows import Row, number
from proofplay_dagster.sql import statements
from proofplay_dagster.translation.phrases import phrase
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify import progress
from proofplay_verify.pricing import PricedDay

SQL = statements(__file__)

# Those that need someone's attention come first.
STATUSES = (
    "running_after_end",
    "not_started",
    "behind",
    "ended_short",
    "first_day",
    "on_track",
    "uncapped",
    "upcoming",
    "delivered",
    "cancelled",
)

_DAY = timedelta(days=1)
_RATE_DAYS = 7  # A whole week, as weekends differ.
_UNITS = ("delivered", "expected", "daily_rate", "daily_needed", "projected")


def report(
    warehouse: Warehouse, first: date, last: date, by: str = "order", every_order: bool = False
) -> Report:
    """By `order` or `item`: those in flight on any of these days, and those that still air after their end.

    The figures are as of the last day, or as of today if that is earlier. With `every_order`, those that
    ended before these days or start after them are listed too.
    """
    today = days.today(warehouse.zone)
    as_of = min(last, today)
    stands = standing.assess(warehouse, first, last)
    whole = min(as_of, _last_whole_day(stands, today))

    version = catalog.current_version(warehouse)
    orders = contracts.load(warehouse, version)
    items = {
        order_id: [_terms(periods, as_of) for periods in contracts.by_item(contract).values()]
        for order_id, contract in orders.items()
    }
    since = min(first, as_of - (_RATE_DAYS - 1) * _DAY)
    after_end = _plays_after_end(warehouse, items, since, as_of) if first <= today else {}
    shown = {
        order_id: orders[order_id]
        for order_id, its_items in items.items()
        if every_order
        or order_id in after_end
        or any(terms.starts_on <= last and first <= min(terms.ends_on, terms.last_day) for terms in its_items)
    }

    def cuts(terms: ItemTerms) -> tuple[date, date]:
        since, until = _rate_days(terms, whole)
        return since, until + _DAY

    deliveries = delivery.in_runs(warehouse, version, as_of, shown, cuts, cut_when_met=True)
    rows = []
    for order_id, priced in delivery.price_all(shown, deliveries, as_of).items():
        its_rows = [_item_row(terms, priced, as_of, whole) for terms in items[order_id]]
        if by == "item":
            rows += its_rows
        else:
            rows.append(_order_row(its_rows, items[order_id], after_end.get(order_id, 0)))
    rows.sort(
        key=lambda row: (
            not row.get("plays_after_end"),
            STATUSES.index(row["status"]),
            row["projected_percent"] or 0,
            row["order_id"],
        )
    )
    return Report(
        phrase("Pacing as of %(day)s", day=as_of),
        stands,
        rows,
        facts=dict(Counter(row["status"] for row in rows)),
        notes=[]
        if rows
        else [phrase("No order is in flight from %(first)s to %(last)s.", first=first, last=last)],
        rare=("plays_after_end",) if by == "order" else (),
    )


def item_rows(contract: Contract, priced: Sequence[PricedDay], stands: Standing, today: date) -> list[Row]:
    """One order's rows of the report by item, as of today, each with the item's `terms`."""
    items = (_terms(periods, today) for periods in contracts.by_item(contract).values())
    whole = _last_whole_day(stands, today)
    return [_item_row(terms, priced, today, whole) | {"terms": terms} for terms in items]


def _last_whole_day(stands: Standing, today: date) -> date:
    """A day that is still being played or imported would drag the rate down."""
    return (min(stands.data_through.date(), today) if stands.data_through else today) - _DAY


def _terms(periods: Sequence[ItemTerms], day: date) -> ItemTerms:
    """An item's terms on a day or, before its flight, on its first day.

    Their `last_day` is that of the item's last period, so that a later change is not taken for its end.
    """
    terms = progress.terms_by(periods, max(day, periods[-1].starts_on))
    return replace(terms, last_day=periods[-1].last_day) if day <= terms.last_day else terms


def _plays_after_end(
    warehouse: Warehouse, items: Mapping[str, list[ItemTerms]], since: date, last: date
) -> dict[str, int]:
    ends = {order_id: max(map(progress.last_day, its_items)) for order_id, its_items in items.items()}
    ended = pa.table({"order_id": pa.array([name for name, end in ends.items() if end < last], pa.string())})
    plays = Counter[str]()
    if len(ended):
        for row in warehouse.rows(SQL["unbilled_airings"], tables={"ended": ended}, since=since, last=last):
            if row["day"] > ends[row["order_id"]]:
                plays[row["order_id"]] += row["airings"]
    return plays


def _rate_days(terms: ItemTerms, whole: date) -> tuple[date, date]:
    """The first and last of the days that set the item's rate. There are none before its flight."""
    until = min(whole, progress.last_day(terms))
    return max(until - (_RATE_DAYS - 1) * _DAY, terms.starts_on), until


def _item_row(terms: ItemTerms, priced: Sequence[PricedDay], as_of: date, whole: date) -> Row:
    """`whole` is the last day whose figures are taken to be complete."""
    priced = [day for day in priced if day.terms.item == terms.item]
    ends_on, contracted = progress.last_day(terms), terms.contracted
    since, whole = _rate_days(terms, whole)
    delivered = progress.delivered(terms, priced, as_of)
    counted = Fraction(progress.delivered(terms, priced, whole))
    days_left = progress.airing_days(terms, max(whole + _DAY, terms.starts_on), ends_on)

    rate = projected = finish = needed = None
    if rate_days := progress.airing_days(terms, since, whole):
        rate = Fraction(progress.delivered(terms, priced, whole, since)) / rate_days
        projected = max(counted + rate * days_left, Fraction(delivered))
    if contracted and delivered >= contracted:
        met = bisect_left(
            priced, Decimal(contracted), key=lambda day: progress.delivered(terms, priced, day.day)
        )
        finish = priced[met].day
    elif contracted and days_left and not terms.cancelled_on:
        needed = math.ceil((contracted - counted) / days_left)
        weekly = rate and rate * terms.weekdays.bit_count()
        if (
            weekly
            and (days_needed := math.ceil(7 * (contracted - counted) / weekly)) <= (FOREVER - whole).days
        ):
            finish = whole + days_needed * _DAY

    if terms.flies_until < terms.ends_on:
        status = "cancelled"
    elif contracted and delivered >= contracted:
        status = "delivered"
    elif as_of < terms.starts_on:
        status = "upcoming"
    elif contracted and (ends_on < as_of or not days_left):
        status = "delivered" if progress.is_met(terms, delivered) else "ended_short"
    elif not priced and as_of <= ends_on and progress.airing_days(terms, terms.starts_on, as_of):
        status = "not_started"
    elif not contracted:
        status = "uncapped"
    elif projected is None or not priced:
        status = "first_day"
    else:
        status = "on_track" if progress.is_met(terms, projected) else "behind"

    return {
        "order_id": terms.order_id,
        "item": terms.item,
        "name": terms.name,
        "advertiser": terms.advertiser,
        "seller": terms.seller,
        "status": status,
        "starts_on": terms.starts_on,
        "ends_on": ends_on,
        "unit": progress.unit(terms),
        "contracted": contracted,
        "delivered": number(delivered),
        "expected": contracted and math.floor(contracted * progress.elapsed(terms, whole)),
        "daily_rate": None if rate is None else round(float(rate), 1),
        "daily_needed": needed,
        "projected": None if projected is None else math.floor(projected),
        "projected_percent": None if projected is None else percent(projected, contracted or 0),
        "projected_finish": finish,
    }


def _order_row(item_rows: list[Row], items: Sequence[ItemTerms], plays_after_end: int) -> Row:
    """The status and the projection are those of its worst item. Units add up if they are alike."""
    row = dict(min(item_rows, key=lambda row: (STATUSES.index(row["status"]), row["projected_percent"] or 0)))
    del row["item"], row["name"]
    if len(items) > 1:
        unit, finishes = progress.shared_unit(items), [each["projected_finish"] for each in item_rows]
        row |= summed(item_rows, _UNITS) if unit else dict.fromkeys(_UNITS)
        row |= {
            "starts_on": min(each["starts_on"] for each in item_rows),
            "ends_on": max(each["ends_on"] for each in item_rows),
            "unit": unit,
            "contracted": progress.contracted_in_all(items),
            "daily_rate": row["daily_rate"] and round(row["daily_rate"], 1),
            "projected_finish": max(finishes) if all(finishes) else None,
        }
    if any(terms.flies_until < terms.ends_on for terms in items):
        row["status"] = "cancelled"
    elif plays_after_end:
        row["status"] = "running_after_end"
    return row | {"plays_after_end": plays_after_end}
