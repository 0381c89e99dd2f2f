"""The network's days, and instants as Unix milliseconds."""

from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

HOUR_MS = 3_600_000
DAY_MS = 24 * HOUR_MS
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def instant(ms: int, zone: tzinfo) -> datetime:
    return (_EPOCH + timedelta(milliseconds=ms)).astimezone(zone)


def local_ms(day: date, clock: time, zone: ZoneInfo) -> int:
    """The instant at which the clocks of `zone` show `clock` on `day`."""
    return int(datetime.combine(day, clock, zone).timestamp()) * 1000


def start_ms(day: date, zone: ZoneInfo) -> int:
    """The first instant of `day`."""
    return local_ms(day, time(), zone)


def end_ms(day: date, zone: ZoneInfo) -> int:
    """The first instant after `day`, which may be 23 or 25 hours long."""
    return start_ms(day + timedelta(days=1), zone)


def bounds(first: date, last: date, zone: ZoneInfo) -> dict[str, Any]:
    """A query's `start_ms` and `end_ms` for the days from `first` to `last`, both included."""
    return {"start_ms": start_ms(first, zone), "end_ms": end_ms(last, zone)}


def between(first: date, last: date) -> list[date]:
    """The days from `first` to `last`, both included."""
    return [first + timedelta(days=offset) for offset in range((last - first).days + 1)]
