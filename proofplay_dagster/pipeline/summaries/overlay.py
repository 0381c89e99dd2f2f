"""Several days laid over one another, so that the billable rule judges all of their airings in one query.

The rule knows one day. So each id gets its day's date in front, and each instant is counted from its own
day's start. The same order on two days is then two orders, each with that day's terms.
"""

from collections.abc import Sequence
from datetime import date
from string import Template
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from proofplay_dagster import days
from proofplay_dagster.catalog import day_terms
from proofplay_dagster.catalog.day_terms import DayTerms
from proofplay_dagster.pipeline import verdicts
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

AIRINGS = Template(SQL["airings"]).substitute(stored=verdicts.AIRINGS_WITHOUT_VOIDS)

_IDS = ("order_id", "screen_id", "content_id")
_DATE_LENGTH = len("2026-10-05")


class Overlay:
    def __init__(self, warehouse: Warehouse, period: Sequence[date]) -> None:
        """The days are in order, and need not be neighbours."""
        self._warehouse, self._period = warehouse, period
        self._starts_ms = [days.start_ms(day, warehouse.zone) for day in period]
        ends_ms = [days.end_ms(day, warehouse.zone) for day in period]
        # For a query over `AIRINGS`. The one day starts at instant 0, and is as long as any.
        self.values: dict[str, Any] = {
            "days": list(period),
            "starts_ms": self._starts_ms,
            "ends_ms": ends_ms,
            "first_hour": self._starts_ms[0] // days.HOUR_MS,
            "last_hour": (ends_ms[-1] - 1) // days.HOUR_MS,
            "day": period[0],
            "start_ms": 0,
            "end_ms": 2 * days.DAY_MS,
        }

    def terms(self, version: int, screen_ids: Sequence[str]) -> DayTerms:
        tables = day_terms.for_days(self._warehouse, self._period, version, screen_ids)
        return DayTerms(start_ms=0, **{name: self._laid_over(rows) for name, rows in tables.items()})

    def taken_apart(self, totals: pa.Table) -> pa.Table:
        """Rows for `summaries` that were added up from `AIRINGS`, with their real days, ids and windows."""
        labels = (pc.utf8_slice_codeunits(totals[name], 0, _DATE_LENGTH) for name in _IDS)
        day = pc.max_element_wise(*labels).cast(pa.date32())
        has_window = pc.not_equal(totals["grain"], 1)
        start_s = pc.if_else(has_window, pc.divide(self._start_ms(day), 1000), 0)
        real = {name: pc.utf8_slice_codeunits(totals[name], _DATE_LENGTH) for name in _IDS}
        real |= {"day": day, "window": pc.add(totals["window"], start_s).cast(pa.uint32())}
        return pa.table({name: real.get(name, totals[name]) for name in totals.column_names})

    def _laid_over(self, rows: pa.Table) -> pa.Table:
        label, start_ms = rows["on_day"].cast(pa.string()), self._start_ms(rows["on_day"])

        def moved(name: str, values: pa.Array) -> pa.Array:
            if name in (*_IDS, "timezone"):
                return pc.binary_join_element_wise(label, values, "")
            if name == "from_ms":
                return pc.subtract(values, start_ms)
            if name in ("opens_ms", "closes_ms", "starts_ms", "ends_ms"):
                instants = pc.subtract(values.flatten(), start_ms.take(values.value_parent_indices()))
                return pa.ListArray.from_arrays(values.offsets, instants)
            return values

        names = [name for name in rows.column_names if name != "on_day"]
        return pa.table({name: moved(name, rows[name].combine_chunks()) for name in names})

    def _start_ms(self, its_days: pa.ChunkedArray) -> pa.Array:
        nth = pc.index_in(its_days.combine_chunks().cast(pa.date32()), pa.array(self._period))
        return pa.array(self._starts_ms).take(nth)
