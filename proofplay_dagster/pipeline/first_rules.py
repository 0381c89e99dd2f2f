"""Version 1 of the billable rule, for the invoices and evidence made under it. It must never change.

It knows one item for each order, gives every play its screen's audience, and tolerates an overlap of 1,500 ms
whatever the airing's length.
"""

from datetime import date
from string import Template

import pyarrow as pa

from proofplay_dagster.catalog import terms
from proofplay_dagster.pipeline.verdicts import REASON_NUMBERS
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)


def judged(airings: str) -> str:
    """A query for the rows of the query `airings`, each with its `reason`. Send it with `tables`."""
    return Template(SQL["judged"]).substitute(airings=airings, **REASON_NUMBERS)


def with_audience(judged_airings: str) -> str:
    """Adds each airing's `item`, `audience` and `frozen_ms`. It takes the values `day` and `version`."""
    return Template(SQL["with_audience"]).substitute(judged=judged_airings)


def tables(warehouse: Warehouse, day: date, version: int, orders: pa.Table) -> dict[str, pa.Table]:
    """The terms by which to judge the airings of some orders on a day."""
    return {
        "day_screens": terms.openings(warehouse, day, day, version).of_day(day),
        **{
            name: warehouse.query(SQL[name], day=day, version=version, tables={"wanted_orders": orders})
            for name in ("day_orders", "day_bookings")
        },
    }
