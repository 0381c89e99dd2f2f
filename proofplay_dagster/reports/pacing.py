"""Pacing: where each order will finish if it goes on as in its last week."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction

import pyarrow as pa

from proofplay_dagster import days
from proofplay_dagster.billing import contracts, delivery, progress
from proofplay_dagster.billing.contracts import ItemTerms
from proofplay_dagster.billing.pricing import PricedDay
from proofplay_dagster.catalog import terms as catalog
from proofplay_dagster.catalog.terms import FOREVER
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.reports import standing
from proofplay_dagster.reports.report import Report, percent
from proofplay_dagster.rows import Row, number
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

# Those that need someone's attention come first.
STATUSES = ("running_after_end", "not_started", "behind", "ended_short", "first_day", "on_track", "delivered")

_RATE_DAYS = 7  # A whole week, as weekends differ.


def report(warehouse: Warehouse, first: date, last: date) -> Report:
    """The orders in flight on any of these days, as of the last, and those that still air after their end."""
    if first > (today := days.today(warehouse.zone)):
        raise ProofplayError(f"Pacing looks ahead from today at the latest, and {first} has not come yet.")
    last = min(last, today)
    stands = standing.of(warehouse, first, last)
    # A day that is still being played or imported would drag the rate down.
    heard_on = min(stands.data_through.date(), today) if stands.data_through else today
    whole = min(last, heard_on - timedelta(days=1))

    version = catalog.current_version(warehouse)
    periods = contracts.load(warehouse, version)
    orders = [_terms(own, last) for own in periods.values()]
    after_end = _plays_after_end(warehouse, orders, min(first, last - timedelta(days=_RATE_DAYS - 1)), last)
    shown = {t.order_id: t for t in orders if t.order_id in after_end or progress.in_flight(t, first, last)}
    periods = {order_id: periods[order_id] for order_id in shown}

    def cuts(terms: ItemTerms) -> tuple[date, date]:
        since, until = _rate_days(shown[terms.order_id], whole)
        return since, until + timedelta(days=1)

    priced = delivery.price_all(
        periods, delivery.in_runs(warehouse, version, last, periods, cuts, cut_when_met=True), last
    )
    rows = [_row(terms, priced[name], last, whole, after_end.get(name, 0)) for name, terms in shown.items()]
    rows.sort(key=lambda row: (STATUSES.index(row["status"]), row["projected_percent"] or 0, row["order_id"]))
    period = f"on {last}" if first == last else f"from {first} to {last}"
    return Report(
        f"Pacing as of {last}",
        stands,
        rows,
        facts=dict(Counter(row["status"] for row in rows)),
        notes=[] if rows else [f"No order is in flight {period}."],
        rare=("plays_after_end",),
    )


def _terms(periods: Sequence[ItemTerms], day: date) -> ItemTerms:
    """Those of a day. A change that takes effect later does not end the order."""
    terms = progress.terms_by(periods, day)
    return (
        replace(terms, last_day=periods[-1].last_day)
        if day <= terms.last_day < periods[-1].last_day
        else terms
    )


def _plays_after_end(
    warehouse: Warehouse, orders: list[ItemTerms], since: date, last: date
) -> dict[str, int]:
    ends = {terms.order_id: progress.last_day(terms) for terms in orders}
    ended = pa.table({"order_id": pa.array([name for name, end in ends.items() if end < last], pa.string())})
    plays = Counter[str]()
    if len(ended):
        for row in warehouse.rows(SQL["unbilled_airings"], tables={"ended": ended}, since=since, last=last):
            if row["day"] > ends[row["order_id"]]:
                plays[row["order_id"]] += row["airings"]
    return plays


def _rate_days(terms: ItemTerms, whole: date) -> tuple[date, date]:
    """The first and last of the days that set the order's rate. There are none before its flight."""
    until = min(whole, progress.last_day(terms))
    return max(until - timedelta(days=_RATE_DAYS - 1), terms.starts_on), until


def _row(terms: ItemTerms, priced: Sequence[PricedDay], last: date, whole: date, plays_after_end: int) -> Row:
    """`whole` is the last day whose figures are taken to be complete."""
    ends_on = progress.last_day(terms)
    since, whole = _rate_days(terms, whole)
    delivered = progress.delivered(terms, priced, last)
    to_go = terms.contracted - Fraction(progress.delivered(terms, priced, whole))
    days_left = (ends_on - max(whole, terms.starts_on - timedelta(days=1))).days

    rate = projected = finish = None
    if (rate_days := (whole - since).days + 1) > 0:
        rate = Fraction(progress.delivered(terms, priced, whole, since)) / rate_days
        projected = max(terms.contracted - to_go + rate * days_left, Fraction(delivered))
    if delivered >= terms.contracted:
        met = bisect_left(
            priced, Decimal(terms.contracted), key=lambda day: progress.delivered(terms, priced, day.day)
        )
        finish = priced[met].day
    elif rate and days_left and (days_needed := math.ceil(to_go / rate)) <= (FOREVER - whole).days:
        finish = whole + timedelta(days=days_needed)

    if plays_after_end:
        status = "running_after_end"
    elif delivered >= terms.contracted:
        status = "delivered"
    elif ends_on < last or not days_left:
        status = "ended_short"
    elif not priced:
        status = "not_started"
    elif projected is None:
        status = "first_day"
    else:
        status = "behind" if projected < terms.contracted else "on_track"

    return {
        "order_id": terms.order_id,
        "advertiser": terms.advertiser,
        "seller": terms.seller,
        "status": status,
        "starts_on": terms.starts_on,
        "ends_on": ends_on,
        "unit": progress.unit(terms),
        "contracted": terms.contracted,
        "delivered": number(delivered),
        "expected": math.floor(terms.contracted * progress.elapsed(terms, whole)),
        "daily_rate": None if rate is None else round(float(rate), 1),
        "daily_needed": math.ceil(to_go / days_left) if days_left and delivered < terms.contracted else None,
        "projected": None if projected is None else math.floor(projected),
        "projected_percent": None if projected is None else percent(projected, terms.contracted),
        "projected_finish": finish,
        "plays_after_end": plays_after_end,
    }
