"""The types of the reports' rows. A test holds them to what the reports give, by every breakdown."""

from datetime import date, datetime
from decimal import Decimal
from typing import Literal

from proofplay_dagster.billing.revenue_share import Statement
from proofplay_dagster.console.api.shapes import STANDING, fields_of, shape
from proofplay_dagster.gaps.kinds import KINDS
from proofplay_dagster.pipeline.summaries.rollups.screen_days import TIMES
from proofplay_dagster.reports.airings import COUNTS
from proofplay_dagster.reports.pacing import STATUSES

GapKind = Literal[KINDS]  # type: ignore[valid-type]

_each = dict.fromkeys
_BY = "The fields that are not required depend on `by`."
_PLACE = {**_each(("screen_id", "venue", "venue_type", "city"), str), "screens": int}
_TIME = {"day": date, "hour": int}

PROOF = shape(
    "ProofRow",
    f"An order's airings by verdict. {_BY} A proof of some places has no money.",
    {**_each(COUNTS, int), "airtime_seconds": float, **STANDING},
    {
        **_PLACE,
        **_TIME,
        **_each(("order_id", "advertiser", "content_id", "address", "month"), str),
        **_each(("name", "unit"), str | None),
        **_each(("item", "contracted", "planned", "invoice", "late_plays"), int | None),
        **_each(("delivered", "delivered_to_date", "bonus"), float | None),
        **_each(("delivered_percent", "planned_percent"), float | None),
        **_each(("starts_on", "ends_on"), date),
        "window": datetime,
        "impressions": float,
        "amount": Decimal | None,
    },
)
AVAILABILITY = shape(
    "AvailabilityRow",
    f"Open time, less what orders still need. {_BY}",
    {
        **_each(("open_seconds", "committed_seconds", "free_seconds"), int),
        "free_percent": float | None,
        **STANDING,
    },
    {**_PLACE, **_TIME, **_each(("weekday", "package", "tag"), str)},
)
OCCUPANCY = shape(
    "OccupancyRow",
    f"Airtime against opening hours. {_BY}",
    {
        **_each(("paid_percent", "empty_percent"), float | None),
        **{f"{name}_seconds": float for name in TIMES},
        "plays": int,
        **STANDING,
    },
    {**_PLACE, **_TIME, "weekday": str, "silent_screens": int},
)
VENUE = shape(
    "VenueRow", "A building's revenue, and what its owner is owed.", fields_of(Statement) | STANDING
)
GAP = shape(
    "GapRow",
    "A stretch that is missing on one screen. Its estimates are never billed.",
    {
        **_each(("screen_id", "venue", "orders"), str),
        "kind": GapKind,
        **_each(("start", "end"), datetime),
        **_each(("missing_lines", "estimated_plays"), int | None),
        "open_time_seconds": float,
        "estimated_money": Decimal | None,
        **STANDING,
    },
)
PACING = shape(
    "PacingRow",
    f"An order's or an item's projected finish. {_BY}",
    {
        **_each(("order_id", "advertiser", "seller"), str),
        "status": Literal[STATUSES],
        **_each(("starts_on", "ends_on"), date),
        "unit": str | None,
        **_each(("contracted", "expected", "daily_needed", "projected"), int | None),
        **_each(("delivered", "daily_rate", "projected_percent"), float | None),
        "projected_finish": date | None,
        **STANDING,
    },
    {"item": int, "name": str, "plays_after_end": int},
)
SELLER = shape(
    "SellerRow",
    f"A seller's revenue and fulfilment. {_BY}",
    {
        "seller": str,
        **_each(("orders", "orders_delivered", "orders_ended_short"), int),
        **_each(("revenue", "revenue_to_come", "contracted_value"), Decimal),
        **_each(("fulfilment_percent", "elapsed_percent"), float | None),
        **STANDING,
    },
    _each(("order_id", "advertiser"), str),
)
SCREEN = shape(
    "ScreenRow",
    "A screen's last contact. What is not known is null.",
    {
        **_each(("screen_id", "venue", "city"), str),
        "listed": bool,
        **_each(("last_contact", "last_line"), datetime | None),
        "agent": str | None,
        **_each(("backlog_lines", "clock_ahead_seconds"), int | None),
        "clock_is_wrong": bool | None,
        "held_lines": int,
        **STANDING,
    },
)
