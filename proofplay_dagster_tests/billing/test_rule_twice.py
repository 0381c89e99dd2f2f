"""The rule is stated twice: in SQL for the warehouse, and in Python for an auditor. Each version must agree.

The SQL judges random airings under random terms. `verify` has to accept every verdict, item and audience.
"""

import json
import random
from collections import Counter
from datetime import date
from decimal import Decimal
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
from msgspec.structs import asdict

from proofplay_dagster import days
from proofplay_dagster.catalog import day_terms
from proofplay_dagster.pipeline import first_rules, verdicts
from proofplay_verify import recount
from proofplay_verify.blocks import Block, Run
from proofplay_verify.contracts import Item
from proofplay_verify.envelope import Rejected
from proofplay_verify.opening import ALWAYS
from proofplay_verify.records import Creative, FirstScreenDay, OrderDay, ScreenDay, columns
from proofplay_verify.verdicts import WHOLE_SECONDS

NETWORK = ZoneInfo("Europe/Lisbon")
DAYS = (date(2026, 3, 29), date(2026, 10, 25), date(2026, 4, 4), date(2026, 10, 5))  # Clocks change on three.
ZONES = ("Europe/Lisbon", "America/Manaus", "Asia/Kathmandu", "Australia/Lord_Howe")
SPOTS_MS = (2000, 10_000, 10_000, 25_000)
AUDIENCES = (None, Decimal(0), Decimal("2.5"), Decimal("999999.000001"))
TEXT, WHOLE, INSTANTS = pa.string(), pa.uint64(), pa.list_(pa.int64())
AIRINGS = """
    SELECT * EXCEPT logged, toLowCardinality(materialize('O')) AS order_id,
        fromUnixTimestamp64Milli(start_ms, 'UTC') AS started_at,
        toDecimal64OrNull(logged, 6) AS logged_audience
    FROM aired
"""


def an_item(rng, number, day, rules):
    hours = rng.choice([(0, 86_400), (3600, 7200), (72_000, 5400), (21_600, 64_800)])
    daypart = (
        rng.choice([ALWAYS, (rng.choice([127, rng.randrange(1, 128)]), *hours)]) if rules > 1 else ALWAYS
    )
    return Item(
        *("O", number, day, day, day, day, "per_play", Decimal(1), None, rng.choice(SPOTS_MS)),
        **dict(zip(ALWAYS._fields, daypart, strict=True)),
        needs_booking=rng.random() < 0.6,
        has_own_bookings=rng.random() < 0.3,
    )


def a_screen(rng, screen_id, day, numbers, rules):
    start, end = days.start_ms(day, NETWORK), days.end_ms(day, NETWORK)
    edges = sorted(rng.sample(range(start + 900_000, end, 900_000), 4))
    hours = rng.choice([[], [(start, end)], [(start, end)], [(start, edges[0]), (edges[1], edges[3])]])
    if not (listed := rng.random() < 0.9):
        hours = []
    booked = rng.sample([0, *numbers], rng.randint(0, min(2, 1 + len(numbers))))
    if rules == 1:
        return FirstScreenDay(day, screen_id, listed, bool(booked), Decimal("2.5"), hours).as_screen()
    audiences = [(ms, rng.choice(AUDIENCES)) for ms in [start, *edges[: rng.randrange(5)]]]
    return ScreenDay(day, screen_id, listed, rng.choice(ZONES) * listed, booked, hours, audiences * listed)


def airings_of(rng, screen):
    """Bursts that begin on a quarter of an hour or just before it, where the terms change."""
    for quarter in sorted(rng.sample(range(1, 92), 30)):
        start = days.start_ms(screen.day, NETWORK) + quarter * 900_000 - rng.choice([0, 1])
        for seq in range(3):
            duration = rng.choice(SPOTS_MS) - rng.choice([0, 0, 0, 500, 501, 1000, 1001])
            yield {
                "screen_id": screen.screen_id,
                "boot": rng.choice([9, 10]),
                "seq": 3 * quarter + seq,
                "start_ms": start,
                "duration_ms": duration,
                "type": rng.choice(["play"] * 15 + ["partial"]),
                "content_id": rng.choice("abc"),
                "source": rng.choice(["player", "player", "other", *WHOLE_SECONDS]),
                "logged": rng.choice(["", "", "0", "7.25"]),
            }
            start += rng.choice([0, *(max(duration - ms, 0) for ms in (-80, 0, 0, 666, 667, 1500, 1501))])


def table(rows, **types):
    return pa.Table.from_pylist([{"order_id": "O", "places": [], **row} for row in rows], pa.schema(types))


def judged_by_the_warehouse(warehouse, rules, order, items, screens, airings):
    listed = [
        asdict(s) | {"opens_ms": [a for a, _ in s.open_ms], "closes_ms": [b for _, b in s.open_ms]}
        for s in screens
        if s.listed
    ]
    booked = [{"item": item, "screen_id": s.screen_id} for s in screens for item in s.booked]
    bookings = table(booked, order_id=TEXT, item=WHOLE, screen_id=TEXT)
    hours = {"screen_id": TEXT, "opens_ms": INSTANTS, "closes_ms": INSTANTS}
    with_ends = verdicts.with_earlier_end(AIRINGS)
    if rules == 1:
        terms = {"in_flight": bool(items), "has_bookings": any(item.needs_booking for item in items)}
        terms["spot_ms"] = sum(item.spot_ms for item in items)
        flags = dict.fromkeys(("in_flight", "has_bookings"), pa.bool_())
        sql, tables = (
            first_rules.judged(with_ends),
            {
                "day_orders": table([terms] * order.listed, order_id=TEXT, **flags, spot_ms=pa.uint32()),
                "day_screens": table(listed, **hours),
                "day_bookings": bookings,
            },
        )
    else:
        assert rules == 2, "A new version of the rule needs its own branch here, and the old ones stay."
        flying = table(
            [
                vars(item)
                | {"has_creatives": any(creative.item == item.item for creative in order.creatives)}
                | {"daypart": item.item * (item.daypart != ALWAYS)}
                for item in items
            ],
            order_id=TEXT,
            item=WHOLE,
            places=pa.list_(WHOLE),
            daypart=WHOLE,
            **dict.fromkeys(("needs_booking", "has_own_bookings", "has_creatives"), pa.bool_()),
            **dict.fromkeys(("spot_ms", *ALWAYS._fields), pa.uint32()),
        )
        steps = [
            {"screen_id": s.screen_id, "from_ms": ms, "audience": -1 if heads is None else int(heads * 10**6)}
            for s in screens
            for ms, heads in s.audiences
        ]
        creative = {"content_id": TEXT, "spot_ms": pa.uint32(), "is_own": pa.bool_()}
        bounds = days.start_ms(order.day, NETWORK), days.end_ms(order.day, NETWORK)
        known = day_terms.DayTerms(
            start_ms=bounds[0],
            orders=table([{}] * order.listed, order_id=TEXT),
            items=flying,
            bookings=bookings,
            creatives=table(map(asdict, order.creatives), order_id=TEXT, item=WHOLE, **creative),
            screens=table(listed, **hours, timezone=TEXT, places=pa.list_(WHOLE)),
            dayparts=day_terms.daypart_times(flying, [*map(ZoneInfo, ZONES)], bounds),
            audiences=table(steps, screen_id=TEXT, from_ms=pa.int64(), audience=pa.int64()),
        )
        sql, tables = verdicts.judged(with_ends), verdicts.tables(known)
    sql = f"SELECT * EXCEPT started_at FROM ({sql}) ORDER BY screen_id, start_ms, boot, seq"
    return warehouse.rows(sql, tables=tables | {"aired": pa.Table.from_pylist(airings)})


def as_line(row, rules):
    """No overlap is stated, so the auditor has to find each."""
    row = row | {
        "clock_offset_ms": 0,
        "received_ms": 0,
        "batch": 1,
        "overlap_ms": 0,
        "boot": str(row["boot"]),
    }
    row.setdefault("verdict", verdicts.REASONS[row["reason"]])
    return json.dumps([row[name] for name in columns(rules)], default=float).encode() + b"\n"


@pytest.mark.parametrize("rules", range(1, verdicts.RULES + 1))
def test_an_auditor_judges_every_airing_as_the_warehouse_does(warehouse, rules):
    seen = Counter()
    for seed in range(12):
        rng, day = random.Random(seed), DAYS[seed % len(DAYS)]
        # The first order is unknown, the next is out of flight, and some have more items than fit in a byte.
        numbers = [1] if rules == 1 else rng.sample(range(1, 40), (1, 2, 3, 5, 11)[seed % 5])
        numbers *= seed > 1
        items = [an_item(rng, number, day, rules) for number in sorted(numbers)]
        creatives = [
            Creative(number, content_id, rng.choice(SPOTS_MS), rng.random() < 0.4)
            for number in numbers
            if rules > 1 and rng.random() < 0.5
            for content_id in rng.sample("abc", 2)
        ]
        order = OrderDay(day, seed > 0, creatives)
        screens = [a_screen(rng, f"S{n:02}", day, numbers, rules) for n in range(14)]
        airings = [airing for screen in screens for airing in airings_of(rng, screen)]
        rows = judged_by_the_warehouse(warehouse, rules, order, items, screens, airings)

        def count(rows, order=order, items=items, screens=screens):
            runs = {screen.screen_id: Run(screen) for screen in screens}
            for row in rows:
                runs[row["screen_id"]].airings.append(as_line(row, rules))
            return recount.count(recount.Scope(rules, 1, NETWORK.key, items), Block(order, [*runs.values()]))

        counted, billable = count(rows), [row for row in rows if not row["reason"]]
        assert counted.verdicts == Counter(verdicts.REASONS[row["reason"]] for row in rows)
        assert counted.plays == Counter(row.get("item", 1) for row in billable)
        assert counted.millionths.total() == sum(row.get("audience", 2.5) * 10**6 for row in billable)
        with pytest.raises(Rejected, match="and the rule says"):
            count([rows[0] | {"verdict": "short" if rows[0]["reason"] == 0 else "billable"}])
        seen += counted.verdicts
    later = {"outside_daypart", "wrong_creative"} if rules == 1 else set()
    assert seen.keys() == set(verdicts.REASONS) - {"house"} - later
