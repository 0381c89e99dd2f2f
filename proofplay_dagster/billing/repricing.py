"""What a draft catalogue, lines that are not stored yet, or a correction would do to the money."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from string import Template
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from proofplay_dagster.billing import closes, contracts, delivery, recount, wanted
from proofplay_dagster.catalog import day_terms, terms
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline import verdicts, voids
from proofplay_dagster.pipeline.importing import batches
from proofplay_dagster.pipeline.summaries import watermarks
from proofplay_dagster.sql import statements
from proofplay_dagster.translation.phrases import grouped, phrase
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify import pricing
from proofplay_verify.months import Month

SQL = statements(__file__)

MAX_LINES = 100_000_000  # The most that a preview judges, before and after, while someone waits.

_WITH_NEW = Template(SQL["with_new_airings"]).substitute(
    stored=verdicts.STORED_AIRINGS, is_voided=voids.is_voided()
)

_SCREEN_DAYS = pa.schema({"day": pa.date32(), "screen_id": pa.string()})
_AUDIENCE = pa.decimal128(18, 6)

_Amounts = dict[tuple[str, Month], tuple[Decimal, Decimal]]  # An order's amount and its agency's discount.


class TooManyLines(ProofplayError):
    """The effect cannot be shown beforehand. That is no reason to refuse the change."""


@dataclass(frozen=True)
class Effect:
    order_id: str
    month: str
    before: Decimal  # The month's `amount`.
    after: Decimal
    change: Decimal
    closed: bool  # If so its invoice stays as it is, and the change is the next one's adjustment.
    discount_change: Decimal = pricing.NO_MONEY  # In the agency's discount, which comes off what is payable.


def effect(warehouse: Warehouse, old_version: int, new_version: int) -> list[Effect]:
    """Each order and month whose amount or discount differs between two versions, as summarized so far.

    `new_version` may be a draft. Raises `TooManyLines` rather than judge more than `MAX_LINES`.
    """
    orders = warehouse.query(SQL["affected_orders"], old=old_version, new=new_version)
    if not (order_ids := orders["order_id"].to_pylist()):
        return []
    rejudged = _screens_to_rejudge(warehouse, old_version, new_version)
    pairs = [
        {"day": day, "screen_id": screen_id}
        for day, (_, screens) in rejudged.items()
        for screen_id in screens["screen_id"].to_pylist()
    ]
    tables = {"wanted_orders": orders, "rejudged": pa.Table.from_pylist(pairs, _SCREEN_DAYS)}
    unaffected = warehouse.rows(SQL["not_rejudged"], tables=tables)
    reader = day_terms.Reader(warehouse, rejudged, sorted({pair["screen_id"] for pair in pairs}))

    def amounts(version: int) -> _Amounts:
        rows = list(unaffected)
        for day, (batch, screens) in rejudged.items():
            rows += recount.delivered(warehouse, day, batch, version, screens, order_ids, reader=reader)
        return _amounts(warehouse, version, rows)

    return _effects(warehouse, amounts(old_version), amounts(new_version))


def effect_of_lines(warehouse: Warehouse, airings: pa.Table) -> list[Effect]:
    """Each order and month whose amount would change if some new airings were loaded. Nothing is written.

    They have `screen_id`, `start_ms`, `boot`, `seq`, `clock_offset_ms`, `duration_ms`, `type`, `order_id`,
    `content_id` and `source`, and may have their log's `audience`.
    """
    return effect_of_correction(warehouse, warehouse, _SCREEN_DAYS.empty_table(), airings)


def effect_of_correction(
    warehouse: Warehouse, supposing: Warehouse, screen_days: pa.Table, airings: pa.Table | None
) -> list[Effect]:
    """Each order and month whose amount a correction would change. Nothing is written.

    `supposing` reads the warehouse with the correction's voids, which differ only on `screen_days`.
    `airings` are those that it would bring in, as for `effect_of_lines`.
    """
    version, batch = terms.current_version(warehouse), batches.progress(warehouse).loaded
    order_ids = list(terms.orders(warehouse, version))
    touched = screen_days.cast(_SCREEN_DAYS).append_column("airings", pa.repeat(0, len(screen_days)))
    new, without = {}, recount.billable(recount.judged())
    with_new = without if airings is None else recount.billable(recount.judged(stored=_WITH_NEW))
    if airings is not None:
        new = {"new_airings": _without_nulls(airings)}
        more = warehouse.query(SQL["touched_by_airings"], tables=new, zone=warehouse.zone.key)
        touched = pa.concat_tables([touched, more.cast(touched.schema)])
    by_day = {}
    for day in touched["day"].unique().to_pylist():
        among = touched.filter(pc.field("day") == day).drop_columns("day")
        stored = recount.screens(warehouse, day, batch, among).cast(among.schema)
        screens = pa.concat_tables([stored, among]).group_by("screen_id").aggregate([("airings", "sum")])
        by_day[day] = screens.rename_columns({"airings_sum": "airings"})
    if sum(pc.sum(screens["airings"]).as_py() for screens in by_day.values()) > MAX_LINES and screen_days:
        raise TooManyLines
    changes = []
    for day, screens in by_day.items():
        for arguments in recount.queries(warehouse, day, batch, version, screens, order_ids):
            changes += supposing.rows(with_new, **arguments | {"tables": arguments["tables"] | new})
            changes += [
                {**row, "plays": -row["plays"], "impressions": -row["impressions"]}
                for row in warehouse.rows(without, **arguments)
            ]
    tables = wanted.orders({row["order_id"] for row in changes}) | {"rejudged": _SCREEN_DAYS.empty_table()}
    before = warehouse.rows(SQL["not_rejudged"], tables=tables)
    return _effects(warehouse, *(_amounts(warehouse, version, rows) for rows in (before, before + changes)))


def _without_nulls(airings: pa.Table) -> pa.Table:
    """A table that is sent with a query cannot hold nulls, so a missing audience travels as -1."""
    if "audience" not in airings.column_names:
        airings = airings.append_column("audience", pa.nulls(len(airings), _AUDIENCE))
    audience = airings["audience"].cast(_AUDIENCE).fill_null(Decimal(-1))
    return airings.drop_columns("audience").append_column("audience", audience)


def _amounts(warehouse: Warehouse, version: int, rows: list[dict[str, Any]]) -> _Amounts:
    priced = delivery.price_all(contracts.load(warehouse, version), delivery.by_order(rows))
    return {
        (order_id, month): (
            pricing.amount(priced_days, month),
            pricing.discount(priced_days, month.last_day)
            - pricing.discount(priced_days, month.previous.last_day),
        )
        for order_id, priced_days in priced.items()
        for month in {Month.containing(day.day) for day in priced_days}
    }


def _effects(warehouse: Warehouse, old: _Amounts, new: _Amounts) -> list[Effect]:
    last_closed = closes.last_closed_day(warehouse) or date.min
    effects = []
    for key in sorted(old.keys() | new.keys()):
        (before, old_discount), (after, new_discount) = (
            amounts.get(key, (pricing.NO_MONEY, pricing.NO_MONEY)) for amounts in (old, new)
        )
        if (before, old_discount) != (after, new_discount):
            order_id, month = key
            closed = month.last_day <= last_closed
            effects.append(
                Effect(
                    order_id, str(month), before, after, after - before, closed, new_discount - old_discount
                )
            )
    return effects


def _screens_to_rejudge(
    warehouse: Warehouse, old_version: int, new_version: int
) -> dict[date, tuple[int, pa.Table]]:
    """For each day, its last summarized batch and the screens whose sums may not hold for both versions."""
    by_day = watermarks.load_watermarks(warehouse)
    by_versions = defaultdict(list)
    for day, watermark in by_day.items():
        judged_by = watermark.catalog_version
        by_versions[min(judged_by, old_version), max(judged_by, new_version)].append(day)
    rejudged, lines = {}, 0
    for versions, its_days in by_versions.items():
        touched = watermarks.screens_to_rejudge(warehouse, its_days, *versions)
        for day in touched["day"].unique().to_pylist():
            batch = by_day[day].batch
            screens = recount.screens(warehouse, day, batch, touched.filter(pc.field("day") == day))
            rejudged[day] = batch, screens
            if (lines := lines + pc.sum(screens["airings"], min_count=0).as_py()) > MAX_LINES:
                raise TooManyLines(
                    phrase(
                        "More than %(most)s airings must be judged again, which is too many to price "
                        "beforehand. After the change, `proofplay sync` and `proofplay invoice "
                        "preview` show it.",
                        most=grouped(MAX_LINES),
                    )
                )
    return rejudged
