"""Turns the catalogue's terms into an evidence file's records, and those back into the rule's tables.

A file is of one order, so the tables call it `ORDER`, whatever its id.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal
from functools import lru_cache
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from proofplay_dagster import days
from proofplay_dagster.billing import closes, contracts, credits, issued, pricing, scope
from proofplay_dagster.billing.contracts import ItemTerms
from proofplay_dagster.billing.evidence.records import (
    AnyHeader,
    FirstHeader,
    FirstScreenDay,
    FirstTerms,
    Header,
    OrderDay,
    ScreenDay,
)
from proofplay_dagster.billing.months import Month
from proofplay_dagster.catalog import day_terms, terms
from proofplay_dagster.catalog.day_terms import NO_AUDIENCE, DayTerms
from proofplay_dagster.catalog.opening import ALWAYS
from proofplay_dagster.pipeline import verdicts
from proofplay_dagster.pipeline.importing import corrections
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

ORDER = "order"

_INSTANTS, _PLACES = pa.list_(pa.int64()), pa.list_(pa.uint64())
_OF_ITEM = {"order_id": pa.string(), "item": pa.uint64()}
_HOURS = {"screen_id": pa.string(), "opens_ms": _INSTANTS, "closes_ms": _INSTANTS}
_ITEMS = pa.schema(
    _OF_ITEM
    | dict.fromkeys(("needs_booking", "has_own_bookings", "has_creatives"), pa.bool_())
    | dict.fromkeys(("spot_ms", "weekdays", "from_s", "until_s"), pa.uint32())
    | {"places": _PLACES, "daypart": pa.uint64()}
)
_BOOKINGS = pa.schema(_OF_ITEM | {"screen_id": pa.string()})
_CREATIVES = pa.schema(_OF_ITEM | {"content_id": pa.string(), "spot_ms": pa.uint32(), "is_own": pa.bool_()})
_SCREENS = pa.schema(_HOURS | {"timezone": pa.string(), "places": _PLACES})
_AUDIENCES = pa.schema({"screen_id": pa.string(), "from_ms": pa.int64(), "audience": pa.int64()})
_FIRST_ORDERS = pa.schema(
    {"order_id": pa.string(), "in_flight": pa.bool_(), "has_bookings": pa.bool_(), "spot_ms": pa.uint32()}
)
_FIRST_SCREENS = pa.schema(_HOURS | {"audience": pa.decimal128(18, 6)})


def header(warehouse: Warehouse, month: Month, order_id: str) -> AnyHeader:
    """The header of an invoice's evidence, in the format of the rules that closed it."""
    close, invoice = closes.require(warehouse, month), issued.invoice(warehouse, month, order_id)
    contract = scope.billable_contracts(warehouse, month, close.catalog_version, order_id)[order_id]
    in_force = [_plain(period) for period in contract if period.first_day <= month.last_day]
    in_force = in_force or [_plain(contracts.order_terms(contract, month.last_day))]
    fields = {
        "invoice": invoice,
        "timezone": warehouse.zone.key,
        "closed_at": close.closed_at,
        "batch": close.batch,
        "catalog_version": close.catalog_version,
        "charged": issued.invoiced(warehouse, month).get(order_id, []),
        "credits": credits.of_month(warehouse, month).get(order_id, []),
    }
    if close.rules == FirstHeader.rules:
        named = [vars(period) | {"has_bookings": period.needs_booking} for period in in_force]
        first_terms = [{name: period[name] for name in FirstTerms.model_fields} for period in named]
        fields |= {
            "format": "proofplay-evidence-1",
            "terms": first_terms,
            "columns": [*FirstHeader.column_types],
        }
        return FirstHeader.model_validate(fields)
    fields |= {"format": "proofplay-evidence-2", "terms": in_force, "columns": [*Header.column_types]}
    items = issued.item_rows(warehouse, month).get(order_id, [])
    fields |= {"rules": close.rules, "items": items, "corrections": _corrections(warehouse, close, order_id)}
    return Header.model_validate(fields)


def _corrections(warehouse: Warehouse, close: closes.Close, order_id: str) -> list[corrections.Correction]:
    """Those that a close saw and that bear on an order, with their withdrawals."""
    if not (seen := [each for each in corrections.ledger(warehouse) if each.batch <= close.batch]):
        return []
    batches = warehouse.query(
        SQL["corrected"],
        order_id=order_id,
        batch=close.batch,
        last=close.month.last_day,
        zone=warehouse.zone.key,
    )["batch"].to_pylist()
    bearing = {each.number for each in seen if each.batch in batches}
    return [each for each in seen if each.number in bearing or each.withdraws in bearing]


def lines_of_day(
    warehouse: Warehouse, header: AnyHeader, day: date, screen_ids: pa.Array
) -> tuple[bytes, dict[str, bytes]]:
    """The line that opens a day, if the format has one, and each of some screens' lines."""
    version, order_id = header.catalog_version, header.invoice.order_id
    theirs, values = pc.field("screen_id").isin(screen_ids), {"day": day, "version": version}
    bookings = warehouse.rows(SQL["bookings"], order_id=order_id, **values)
    booked = {row["id"]: row["items"] for row in bookings}
    if isinstance(header, FirstHeader):
        hours = _open_ms(terms.openings(warehouse, day, day, version).of_day(day).filter(theirs))
        usual = {row["screen_id"]: row["audience"] for row in warehouse.rows(SQL["audiences"], **values)}
        return b"", {
            screen_id: FirstScreenDay(
                day=day,
                screen_id=screen_id,
                listed=screen_id in hours,
                booked=screen_id in booked,
                audience=pricing.plain(usual.get(screen_id, Decimal(0))),
                open_ms=hours.get(screen_id, []),
            ).line()
            for screen_id in screen_ids.to_pylist()
        }

    known = day_terms.for_day(warehouse, day, version).of_orders([order_id])
    screens, steps = known.screens.filter(theirs), known.audiences.filter(theirs)
    hours, audiences = _open_ms(screens), defaultdict(list)
    zones = dict(zip(screens["screen_id"].to_pylist(), screens["timezone"].to_pylist(), strict=True))
    for screen_id, from_ms, millionths in zip(
        *steps.select(_AUDIENCES.names).to_pydict().values(), strict=True
    ):
        audiences[screen_id].append((from_ms, _audience(millionths)))
    creatives = known.creatives.drop_columns("order_id").sort_by(
        [("item", "ascending"), ("content_id", "ascending")]
    )
    order = OrderDay(day=day, listed=bool(known.orders), creatives=creatives.to_pylist())
    return order.line(), {
        screen_id: ScreenDay(
            day=day,
            screen_id=screen_id,
            listed=screen_id in hours,
            timezone=zones.get(screen_id, ""),
            booked=booked.get(screen_id, []),
            open_ms=hours.get(screen_id, []),
            audiences=audiences[screen_id],
        ).line()
        for screen_id in screen_ids.to_pylist()
    }


def first_tables(header: FirstHeader, screens: Sequence[FirstScreenDay]) -> dict[str, pa.Table]:
    """What rule 1 reads to judge the airings of some screens on their day."""
    day = screens[0].day
    orders = [
        vars(period) | {"order_id": ORDER, "in_flight": period.starts_on <= day <= period.ends_on}
        for period in header.terms
        if period.first_day <= day <= period.last_day
    ]
    listed = [vars(screen) | _edges(screen.open_ms) for screen in screens if screen.listed]
    booked = [
        {"order_id": ORDER, "item": 1, "screen_id": screen.screen_id} for screen in screens if screen.booked
    ]
    return {
        "day_orders": pa.Table.from_pylist(orders[:1], _FIRST_ORDERS),
        "day_screens": pa.Table.from_pylist(listed, _FIRST_SCREENS),
        "day_bookings": pa.Table.from_pylist(booked, _BOOKINGS),
    }


def tables(header: Header, order: OrderDay, screens: Sequence[ScreenDay]) -> dict[str, pa.Table]:
    """What rule 2 reads to judge the airings of some screens on a day."""
    day, zone, listed = order.day, ZoneInfo(header.timezone), [screen for screen in screens if screen.listed]
    in_force = [period for period in header.terms if period.first_day <= day <= period.last_day]
    with_creatives = {creative.item for creative in order.creatives}
    flying = [
        vars(period)
        | {"order_id": ORDER, "places": [], "has_creatives": period.item in with_creatives}
        | {"daypart": 0 if period.daypart == ALWAYS else number}
        for number, period in enumerate(in_force, start=1)
        if period.starts_on <= day <= period.flies_until
    ]
    items, bounds = pa.Table.from_pylist(flying, _ITEMS), (days.start_ms(day, zone), days.end_ms(day, zone))
    bookings = [
        {"order_id": ORDER, "item": item, "screen_id": s.screen_id} for s in listed for item in s.booked
    ]
    audiences = [
        {"screen_id": screen.screen_id, "from_ms": from_ms, "audience": _millionths(audience)}
        for screen in listed
        for from_ms, audience in screen.audiences
    ]
    return verdicts.tables(
        DayTerms(
            start_ms=bounds[0],
            orders=pa.table({"order_id": pa.array([ORDER] * order.listed, pa.string())}),
            items=items,
            bookings=pa.Table.from_pylist(bookings, _BOOKINGS),
            creatives=pa.Table.from_pylist(
                [vars(c) | {"order_id": ORDER} for c in order.creatives], _CREATIVES
            ),
            screens=pa.Table.from_pylist(
                [vars(s) | _edges(s.open_ms) | {"places": []} for s in listed], _SCREENS
            ),
            dayparts=day_terms.daypart_times(items, [*map(ZoneInfo, {s.timezone for s in listed})], bounds),
            audiences=pa.Table.from_pylist(audiences, _AUDIENCES),
        )
    )


def _plain(period: ItemTerms) -> ItemTerms:
    return replace(
        period,
        price=pricing.plain(period.price, least_places=2),
        share=pricing.plain(period.share),
        tolerance=pricing.plain(period.tolerance),
        agency_discount=pricing.plain(period.agency_discount),
    )


def _open_ms(screens: pa.Table) -> dict[str, list[tuple[int, int]]]:
    rows = screens.select(list(_HOURS)).to_pylist()
    return {row["screen_id"]: list(zip(row["opens_ms"], row["closes_ms"], strict=True)) for row in rows}


def _edges(open_ms: Sequence[tuple[int, int]]) -> dict[str, list[int]]:
    return {"opens_ms": [opens for opens, _ in open_ms], "closes_ms": [closes for _, closes in open_ms]}


@lru_cache(maxsize=16_384)
def _audience(millionths: int) -> Decimal | None:
    return None if millionths == NO_AUDIENCE else pricing.plain(Decimal(millionths).scaleb(-6))


def _millionths(audience: Decimal | None) -> int:
    return NO_AUDIENCE if audience is None else int(audience.scaleb(6))
