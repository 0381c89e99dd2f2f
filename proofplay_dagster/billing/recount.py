"""Judging a day's airings afresh from `plays`, as of any batch and catalogue version. Nothing is written."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from string import Template
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proofplay_dagster import days
from proofplay_dagster.catalog import audience, terms
from proofplay_dagster.pipeline import verdicts
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

_LINES_AT_ONCE = 1_000_000  # Sorted in the engine's memory, to find overlaps.

# The airings of `wanted_orders` on `wanted_screens`, each with its `reason`. Send it with `queries`.
JUDGED = verdicts.judged(Template(SQL["airings"]).substitute(plays=verdicts.with_earlier_end(SQL["plays"])))

_DELIVERED = audience.totals_of(Template(SQL["billable"]).substitute(judged=JUDGED))


def screens(warehouse: Warehouse, day: date, batch: int, among: pa.Table | None = None) -> pa.Table:
    """Each `screen_id` with `airings` around a day, in order: of all screens, or of those `among` these."""
    wanted = among.select(["screen_id"]) if among is not None else _ids("screen_id", [])
    return warehouse.query(
        SQL["screens" if among is None else "some_screens"],
        tables={"wanted_screens": wanted},
        batch=batch,
        **_bounds(warehouse, day),
    )


def queries(
    warehouse: Warehouse, day: date, batch: int, day_terms: terms.DayTerms, of: pa.Table, orders: list[str]
) -> Iterator[dict[str, Any]]:
    """The arguments for `JUDGED`, for each run of the screens `of` that is small enough to sort at once."""
    wanted = {"wanted_orders": _ids("order_id", orders)}
    runs = np.cumsum(of["airings"].to_numpy()) // _LINES_AT_ONCE
    for run in np.unique(runs):
        some = of.filter(runs == run).select(["screen_id"])
        theirs = pc.field("screen_id").isin(some["screen_id"].combine_chunks())
        own = replace(
            day_terms, screens=day_terms.screens.filter(theirs), bookings=day_terms.bookings.filter(theirs)
        )
        tables = {**verdicts.tables(own), **wanted, "wanted_screens": some}
        yield {"tables": tables, "batch": batch, **_bounds(warehouse, day)}


def delivered(
    warehouse: Warehouse, day: date, batch: int, version: int, of: pa.Table, orders: list[str]
) -> Iterator[dict[str, Any]]:
    """Rows for `delivery.by_order`: the orders' billable plays on the screens `of`."""
    if of.num_rows:
        for arguments in queries(warehouse, day, batch, terms.for_day(warehouse, day, version), of, orders):
            yield from warehouse.rows(_DELIVERED, version=version, day=day, **arguments)


def _ids(name: str, ids: list[str]) -> pa.Table:
    return pa.table({name: pa.array(ids, pa.string())})


def _bounds(warehouse: Warehouse, day: date) -> dict[str, Any]:
    start, end = days.start_ms(day, warehouse.zone), days.end_ms(day, warehouse.zone)
    # An airing lasts an hour at most, so none from further back can overlap the day's.
    first_hour, last_hour = start // days.HOUR_MS - 1, (end - 1) // days.HOUR_MS
    return {"start_ms": start, "end_ms": end, "first_hour": first_hour, "last_hour": last_hour}
