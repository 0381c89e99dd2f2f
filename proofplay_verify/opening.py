"""When a screen is open: local hours turned into instants."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from proofplay_verify.days import DAY_MS, instant
from proofplay_verify.ranges import end_s, joined

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_EPOCH = date(1970, 1, 1)


@dataclass(frozen=True)
class Opening:
    """Hours are pairs of seconds after local midnight, and belong to the day on which they open."""

    zone: ZoneInfo
    usual: tuple[int, int]
    exceptions: Mapping[str, Sequence[Sequence[int]]]  # By date, which wins, or by weekday.
    active_from: date
    active_until: date

    def intervals(self, start_ms: int, end_ms: int) -> list[tuple[int, int]]:
        """The disjoint times, within one network day, at which the local clock shows an open hour."""
        intervals = []
        for first, last, offset in steady_offsets(self.zone, start_ms, end_ms):
            # From here on, milliseconds are those of the local clock.
            first = max(first + offset, (self.active_from - _EPOCH).days * DAY_MS)
            last = min(last + offset, ((self.active_until - _EPOCH).days + 1) * DAY_MS)
            for number in range(first // DAY_MS - 1, (last - 1) // DAY_MS + 1):
                for opens_s, closes_s in self._hours(_EPOCH + timedelta(days=number)):
                    opens = max(first, number * DAY_MS + opens_s * 1000)
                    closes = min(last, (number + (closes_s < opens_s)) * DAY_MS + closes_s * 1000)
                    if opens < closes:
                        intervals.append((opens - offset, closes - offset))
        return joined(intervals)

    def _hours(self, day: date) -> Sequence[Sequence[int]]:
        return self.exceptions.get(
            day.isoformat(), self.exceptions.get(WEEKDAYS[day.weekday()], [self.usual])
        )


class Daypart(NamedTuple):
    """Local hours on some weekdays. Hours that span midnight belong to the day on which they begin."""

    weekdays: int = 0b1111111  # A bit for each day. Monday is the lowest.
    from_s: int = 0
    until_s: int = DAY_MS // 1000

    def intervals(self, zone: ZoneInfo, start_ms: int, end_ms: int) -> list[tuple[int, int]]:
        """The disjoint times, within one network day, at which the local clock is in the daypart."""
        days_off = {name: () for bit, name in enumerate(WEEKDAYS) if not self.weekdays >> bit & 1}
        hours = Opening(zone, (self.from_s, self.until_s), days_off, date.min, date.max)
        return hours.intervals(start_ms, end_ms)

    def beginning_on(self, day: date, zone: ZoneInfo) -> tuple[int, int]:
        """The instants at which the hours of one local day start and end, whatever its weekday."""
        midnight = datetime.combine(day, time(), zone)
        start, end = (midnight + timedelta(seconds=seconds) for seconds in (self.from_s, end_s(self[1:])))
        return int(start.timestamp()) * 1000, int(end.timestamp()) * 1000

    def covers(self, other: "Daypart") -> bool:
        """Whether this has each of the other's days, and all of its hours on them."""
        has_hours = self.from_s <= other.from_s and end_s(other[1:]) <= end_s(self[1:])
        return self == ALWAYS or (has_hours and not other.weekdays & ~self.weekdays)

    def cells(self) -> dict[str, str]:
        """As the columns of a file."""
        return {
            "weekdays": weekdays_text(self.weekdays),
            "from": clock_text(self.from_s),
            "until": clock_text(self.until_s),
        }


ALWAYS = Daypart()


def clock_text(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}" + f":{seconds % 60:02}" * bool(seconds % 60)


def weekdays_text(weekdays: int) -> str:
    """Such as `mon-fri` or `wed sat-sun`."""
    runs = joined((bit, bit + 1) for bit in range(7) if weekdays >> bit & 1)
    return " ".join("-".join(WEEKDAYS[bit][:3] for bit in sorted({first, end - 1})) for first, end in runs)


@lru_cache(maxsize=1024)
def steady_offsets(zone: ZoneInfo, start_ms: int, end_ms: int) -> list[tuple[int, int, int]]:
    """A day cut where the zone's clocks change, which they do once at most, with each part's UTC offset."""

    def offset(ms: int) -> int:
        return (instant(ms, zone).utcoffset() or timedelta()) // timedelta(milliseconds=1)

    before, after = offset(start_ms), offset(end_ms - 1)
    if before == after:
        return [(start_ms, end_ms, before)]
    change = start_ms + bisect_left(range(start_ms, end_ms), True, key=lambda ms: offset(ms) == after)
    return [(start_ms, change, before), (change, end_ms, after)]
