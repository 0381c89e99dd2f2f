"""The billable rule. Summaries, reports, invoices and evidence all read this one.

An auditor has no engine, so `proofplay_verify.verdicts` states it again. Property tests compare the two.
"""

from string import Template

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from proofplay_dagster.catalog.day_terms import DayTerms
from proofplay_dagster.pipeline import lookups, voids
from proofplay_dagster.pipeline.parsing.lines import changes
from proofplay_dagster.sql import statements
from proofplay_verify.verdicts import FIRST_RULES as FIRST_RULES
from proofplay_verify.verdicts import RULES as RULES
from proofplay_verify.verdicts import WHOLE_SECONDS

SQL = statements(__file__)

OVERLAP_TOLERANCE_MS = 1500  # An airing of under 4.5 seconds gets a third of its duration instead.
FROZEN_AFTER_MS = 60_000  # An airing that runs this far past its order's longest spot has frozen.

# Each one's place is the number that the summaries store, so new reasons go at the end.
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
    "outside_daypart",
    "wrong_creative",
)
REASON_NUMBERS = {name: number for number, name in enumerate(REASONS)}

# Every query that judges stored airings reads them from this one. It leaves out those that are voided as
# of the value `batch`, so they get no verdict and overlap nothing.
STORED_AIRINGS = Template(SQL["stored_airings"]).substitute(is_voided=voids.is_voided())
AIRINGS_WITHOUT_VOIDS = Template(SQL["stored_airings"]).substitute(is_voided="false")  # Quicker to plan.


def with_earlier_end(plays: str) -> str:
    """A query for the rows of the query `plays`, each with the `earlier_end_ms` that `judged` needs.

    It is right for an airing if the rows include all of its screen's for the hour before it.
    """
    return Template(SQL["with_earlier_end"]).substitute(plays=plays)


def judged(airings: str) -> str:
    """A query that judges the rows of the query `airings`. Send it with the `tables` of their day's terms.

    They all start on one network day, and have `screen_id`, `order_id`, `content_id`, `type`, `source`,
    `started_at`, `duration_ms`, `logged_audience` and `earlier_end_ms`. Each gains its `reason` (a place in
    `REASONS`), `item`, `audience`, `default_audience` (whether that fell back to 1) and `frozen_ms`.
    """
    return Template(SQL["judged"]).substitute(
        airings=airings,
        overlap_tolerance_ms=OVERLAP_TOLERANCE_MS,
        frozen_after_ms=FROZEN_AFTER_MS,
        whole_seconds=", ".join(map(repr, WHOLE_SECONDS)),
        **REASON_NUMBERS,
    )


def tables(terms: DayTerms) -> dict[str, pa.Table]:
    """What the query of `judged` reads besides the airings."""
    return {"lookups": lookups.lay_out(terms)}


def clear_by(start: NDArray[np.int64], duration: NDArray[np.integer]) -> NDArray[np.int64]:
    """For each airing, the instant by which its screen's earlier airings must end, or else it overlaps."""
    return start + np.minimum(duration // 3, OVERLAP_TOLERANCE_MS).astype(np.int64)


def may_overlap(start: NDArray[np.int64], duration: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Of airings along a `timeline`: true of every one that the rule finds overlapped, and of a few more."""
    may = ~changes(start)  # The rule breaks ties by boot and seq, and this order does not.
    may[1:] |= clear_by(start, duration)[1:] < np.maximum.accumulate(start + duration)[:-1]
    return may
