"""What a report can be asked for, and its default period. It imports little, so that `--help` can use it."""

from datetime import date, timedelta
from typing import Literal

# What a row can stand for. The first is the default.
ProofBy = Literal[
    "day", "item", "screen", "content", "window", "hour", "venue", "venue_type", "city", "month", "order"
]
AvailabilityBy = Literal[
    "screen", "venue", "venue_type", "city", "package", "tag", "day", "hour", "hour_of_week"
]
OccupancyBy = Literal["screen", "venue", "venue_type", "city", "day", "hour", "hour_of_week"]
PacingBy = Literal["order", "item"]
SellersBy = Literal["seller", "order"]


def one_day(today: date, first: date | None, last: date | None) -> tuple[date, date]:
    """By default the period ends today, and is one day long."""
    last = last or max(today, first or today)
    return first or last, last


def month_to_date(today: date, first: date | None, last: date | None) -> tuple[date, date]:
    _, last = one_day(today, first, last)
    return first or last.replace(day=1), last


def week_ahead(today: date, first: date | None, last: date | None) -> tuple[date, date]:
    first = first or min(today, last or today)
    return first, last or first + timedelta(days=6)
