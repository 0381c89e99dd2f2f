"""Opening hours against a plain reading of the local clock."""

import random
from datetime import date, timedelta
from zoneinfo import ZoneInfo

import pytest

from proofplay_dagster import days
from proofplay_dagster.billing import amendments
from proofplay_dagster.catalog import terms
from proofplay_verify.opening import WEEKDAYS

ZONES = ["America/Sao_Paulo", "America/Manaus", "America/New_York", "America/Santiago", "Pacific/Kiritimati"]
HALF_HOUR_MS = 1_800_000


def clock(half_hours):
    return f"{half_hours // 2}:{half_hours % 2 * 30:02}"


def is_open(screen, ms):
    now = days.instant(ms, ZoneInfo(screen["zone"]))
    today, half_hour = now.date(), now.hour * 2 + now.minute // 30

    def hours(day):
        own = screen["own"]
        return own.get(str(day), own.get(WEEKDAYS[day.weekday()], [screen["usual"] or (0, 48)]))

    return screen["from"] <= today <= screen["until"] and (
        any(opens <= half_hour and (half_hour < closes or closes < opens) for opens, closes in hours(today))
        or any(half_hour < closes < opens for opens, closes in hours(today - timedelta(days=1)))
    )


# Clocks go back in New York, forward at midnight in Santiago, and back in the network's own zone.
@pytest.mark.parametrize("day", [date(2026, 11, 1), date(2026, 9, 6), date(2019, 2, 16)])
def test_open_times_are_when_the_local_clock_shows_an_open_hour(warehouse, write, day):
    chance = random.Random(day.toordinal())
    near = days.between(day - timedelta(days=2), day + timedelta(days=2))

    def some_hours():
        opens, closes = chance.sample([*range(1, 8), *range(40, 48)], 2)
        return chance.choice([(opens, closes), (opens, closes), (0, closes), (opens, 48)])

    screens = {
        f"S{number}": {
            "zone": chance.choice(ZONES),
            "usual": chance.choice([None, some_hours(), some_hours()]),
            "own": {
                chance.choice([str(own), WEEKDAYS[own.weekday()]]): [
                    some_hours() for _ in range(chance.randrange(3))
                ]
                for own in chance.choices(near, k=chance.randrange(5))
            },
            "from": chance.choice([date(2010, 1, 1), *near[:3]]),
            "until": chance.choice([date(2040, 1, 1), *near[2:]]),
        }
        for number in range(300)
    }

    def cells(hours):
        return ",".join(map(clock, hours)) if hours else ","

    folder = write(
        screens="screen_id,timezone,opens,closes,active_from,active_until\n"
        + "".join(
            f"{name},{s['zone']},{cells(s['usual'])},{s['from']},{s['until']}\n"
            for name, s in screens.items()
        ),
        hours="screen_id,day,opens,closes\n"
        + "".join(
            f"{name},{own},{cells(hours)}\n"
            for name, screen in screens.items()
            for own, ranges in screen["own"].items()
            for hours in ranges or [None]
        ),
    )
    amendments.load(warehouse, [folder])

    rows = terms.openings(warehouse, day, day, 1).of_day(day).to_pylist()
    instants = range(days.start_ms(day, warehouse.zone), days.end_ms(day, warehouse.zone), HALF_HOUR_MS)
    assert {
        row["screen_id"]: [
            ms
            for interval in zip(row["opens_ms"], row["closes_ms"], strict=True)
            for ms in range(*interval, HALF_HOUR_MS)
        ]
        for row in rows
    } == {name: [ms for ms in instants if is_open(screen, ms)] for name, screen in screens.items()}
