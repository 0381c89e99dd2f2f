"""Turns a close and the catalogue's terms into the records of evidence files."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal
from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from proofplay_dagster.billing import credits, issued, scope, wanted
from proofplay_dagster.billing.closes import Close
from proofplay_dagster.catalog import terms
from proofplay_dagster.catalog.day_terms import NO_AUDIENCE, DayTerms
from proofplay_dagster.pipeline.importing import corrections
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify import contracts, pricing, records
from proofplay_verify.contracts import ItemTerms
from proofplay_verify.corrections import Correction
from proofplay_verify.invoices import Invoice
from proofplay_verify.records import (
    AnyHeader,
    Creative,
    FirstHeader,
    FirstScreenDay,
    FirstTerms,
    Header,
    OrderDay,
    ScreenDay,
)

SQL = statements(__file__)


def headers(warehouse: Warehouse, close: Close, invoices: Sequence[Invoice]) -> dict[str, AnyHeader]:
    """By order, the header of each invoice's evidence, in the format of the rules that closed it."""
    month, order_ids = close.month, [invoice.order_id for invoice in invoices]
    only = order_ids[0] if len(order_ids) == 1 else None
    signed = scope.billable_contracts(warehouse, month, close.catalog_version, only)
    charged, credited = issued.invoiced(warehouse, month), credits.of_month(warehouse, month)
    items, corrected = issued.item_rows(warehouse, month), _corrections(warehouse, close, order_ids)

    def header(invoice: Invoice) -> AnyHeader:
        order_id, contract = invoice.order_id, signed[invoice.order_id]
        in_force = [_plain(period) for period in contract if period.first_day <= month.last_day]
        in_force = in_force or [_plain(contracts.order_terms(contract, month.last_day))]
        fields: dict[str, Any] = {
            "invoice": invoice,
            "timezone": warehouse.zone.key,
            "closed_at": close.closed_at,
            "batch": close.batch,
            "catalog_version": close.catalog_version,
            "charged": charged.get(order_id, []),
            "credits": credited.get(order_id, []),
            "columns": records.columns(close.rules),
        }
        if close.rules == FirstHeader.rules:
            return FirstHeader(terms=list(map(FirstTerms.of_item, in_force)), **fields)
        fields |= {"rules": close.rules, "items": items.get(order_id, []), "corrections": corrected[order_id]}
        return Header(terms=in_force, **fields)

    return {invoice.order_id: header(invoice) for invoice in invoices}


def _corrections(warehouse: Warehouse, close: Close, order_ids: list[str]) -> dict[str, list[Correction]]:
    """By order, those that a close saw and that bear on it, with their withdrawals."""
    by_order: dict[str, list[Correction]] = defaultdict(list)
    if seen := [each for each in corrections.ledger(warehouse) if each.batch <= close.batch]:
        values = {"batch": close.batch, "last": close.month.last_day, "zone": warehouse.zone.key}
        for row in warehouse.rows(SQL["corrected"], tables=wanted.orders(order_ids), **values):
            bearing = {each.number for each in seen if each.batch in row["batches"]}
            by_order[row["order_id"]] = [each for each in seen if {each.number, each.withdraws} & bearing]
    return by_order


class DayLines:
    """The lines of terms that some orders' files have for one day. `known` is None under rule 1."""

    def __init__(
        self,
        warehouse: Warehouse,
        close: Close,
        day: date,
        known: DayTerms | None,
        order_ids: Sequence[str],
        screen_ids: pa.Array,
    ) -> None:
        theirs = pc.field("screen_id").isin(screen_ids)
        values: dict[str, Any] = {"day": day, "version": close.catalog_version}
        bookings = warehouse.query(SQL["bookings"], tables=wanted.orders(order_ids), **values).to_pydict()
        self._booked = dict(
            zip(zip(bookings["of_order"], bookings["id"], strict=True), bookings["items"], strict=True)
        )
        self._day, self._is_first = day, known is None
        if known is None:
            screens = terms.openings(warehouse, day, day, close.catalog_version).of_day(day).filter(theirs)
            self._usual = {r["screen_id"]: r["audience"] for r in warehouse.rows(SQL["audiences"], **values)}
        else:
            screens = known.screens.filter(theirs)
            self._listed, self._zones = (
                set(known.orders["order_id"].to_pylist()),
                dict(_rows(screens, "timezone")),
            )
            self._audiences: dict[str, list[tuple[int, Decimal | None]]] = defaultdict(list)
            self._creatives: dict[str, list[Creative]] = defaultdict(list)
            for screen_id, from_ms, millionths in _rows(
                known.audiences.filter(theirs), "from_ms", "audience"
            ):
                # Only changes, since how finely a day is cut depends on what else was read with it.
                steps, audience = self._audiences[screen_id], _audience(millionths)
                if not steps or steps[-1][1] != audience:
                    steps.append((from_ms, audience))
            for row in known.creatives.sort_by(
                [("item", "ascending"), ("content_id", "ascending")]
            ).to_pylist():
                self._creatives[row.pop("order_id")].append(Creative(**row))
        self._hours = {
            screen_id: list(zip(opens, closes, strict=True))
            for screen_id, opens, closes in _rows(screens, "opens_ms", "closes_ms")
        }

    def opening(self, order_id: str) -> bytes:
        if self._is_first:
            return b""
        return OrderDay(self._day, order_id in self._listed, self._creatives[order_id]).line()

    def screen(self, order_id: str, screen_id: str) -> bytes:
        booked, open_ms = self._booked.get((order_id, screen_id), []), self._hours.get(screen_id, [])
        named = self._day, screen_id, screen_id in self._hours
        if self._is_first:
            audience = pricing.plain(self._usual.get(screen_id, Decimal(0)))
            return FirstScreenDay(*named, bool(booked), audience, open_ms).line()
        return ScreenDay(
            *named, self._zones.get(screen_id, ""), booked, open_ms, self._audiences[screen_id]
        ).line()


def _rows(table: pa.Table, *names: str) -> list[Any]:
    return list(zip(*table.select(["screen_id", *names]).to_pydict().values(), strict=True))


def _plain(period: ItemTerms) -> ItemTerms:
    return replace(
        period,
        price=pricing.plain(period.price, least_places=2),
        share=pricing.plain(period.share),
        tolerance=pricing.plain(period.tolerance),
        agency_discount=pricing.plain(period.agency_discount),
    )


@lru_cache(maxsize=16_384)
def _audience(millionths: int) -> Decimal | None:
    return None if millionths == NO_AUDIENCE else pricing.plain(Decimal(millionths).scaleb(-6))
