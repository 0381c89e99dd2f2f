"""The network's days, and instants as Unix milliseconds."""

import time
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

HOUR_MS = 3_600_000
DAY_MS = 24 * HOUR_MS
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def instant(ms: int, zone: ZoneInfo) -> datetime:
    return (_EPOCH + timedelta(milliseconds=ms)).astimezone(zone)


def today(zone: ZoneInfo) -> date:
    return instant(now_ms(), zone).date()


def start_ms(day: date, zone: ZoneInfo) -> int:
    """The first instant of `day`."""
    return int(datetime(day.year, day.month, day.day, tzinfo=zone).timestamp()) * 1000


def end_ms(day: date, zone: ZoneInfo) -> int:
    """The first instant after `day`, which may be 23 or 25 hours long."""
    return start_ms(day + timedelta(days=1), zone)


def between(first: date, last: date) -> list[date]:
    """The days from `first` to `last`, both included."""
    return [first + timedelta(days=offset) for offset in range((last - first).days + 1)]
