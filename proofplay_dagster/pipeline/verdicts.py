"""The billable rule. Summaries, reports, invoices and evidence all read this one."""

from string import Template

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from proofplay_dagster.catalog.terms import DayTerms
from proofplay_dagster.pipeline.parsing.lines import changes
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

OVERLAP_TOLERANCE_MS = 1500

# `billable`, then the reasons not to bill in the order that they are tried.
REASONS = (
    "billable",
    "house",
    "partial",
    "unknown_order",
    "unknown_screen",
    "outside_flight",
    "not_booked",
    "closed_hours",
    "short",
    "overlap",
)


def with_earlier_end(plays: str) -> str:
    """A query for the rows of the query `plays`, each with the `earlier_end_ms` that `judged` needs.

    It is right for an airing if the rows include all of its screen's for the hour before it.
    """
    return Template(SQL["with_earlier_end"]).substitute(plays=plays)


def judged(airings: str) -> str:
    """A query for the rows of the query `airings`, each with its `reason`: a place in `REASONS`.

    They all start on one network day, and have `screen_id`, `order_id`, `type`, `source`, `started_at`,
    `duration_ms` and `earlier_end_ms`. Send it with `tables` of that day's terms.
    """
    return Template(SQL["judged"]).substitute(
        airings=airings,
        overlap_tolerance_ms=OVERLAP_TOLERANCE_MS,
        **{name: n for n, name in enumerate(REASONS)},
    )


def may_overlap(start: NDArray[np.int64], duration: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Of airings along a `timeline`: never false of one that the rule finds overlapped by another."""
    may = ~changes(start)  # The rule breaks ties by boot and seq, and this order does not.
    may[1:] |= start[1:] < np.maximum.accumulate(start + duration)[:-1] - OVERLAP_TOLERANCE_MS
    return may


def tables(terms: DayTerms) -> dict[str, pa.Table]:
    return {"day_orders": terms.orders, "day_screens": terms.screens, "day_bookings": terms.bookings}
