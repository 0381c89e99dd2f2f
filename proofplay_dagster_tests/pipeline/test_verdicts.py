"""The billable rule: worked cases, an upgrade from rule 1, and random catalogues against a plain model."""

import random
from collections import Counter
from copy import deepcopy
from datetime import date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pyarrow as pa

from proofplay_dagster.billing import repricing
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.pipeline.summaries import summarizing, watermarks
from proofplay_dagster.pipeline.verdicts import REASONS
from proofplay_dagster.reports import occupancy
from proofplay_dagster.warehouse import schema
from proofplay_dagster_tests.network import Line, an_upload, at, plays
from proofplay_dagster_tests.reports.stories import an_order, load_catalog

FIFTH, SIXTH = date(2026, 10, 5), date(2026, 10, 6)  # A Monday and a Tuesday.
FLIGHT = {"advertiser": "Aurora", "starts_on": "2026-10-01", "ends_on": "2026-10-31"}
ITEM = {"pricing": "per_play", "price": "0.10", "spot_seconds": 10}


def sums(network, view, keys, figures="sum(plays)", where="true"):
    """The figures by key, without the keys whose rows have all been taken back."""
    sql = f"SELECT ({keys}) AS key, ({figures}) AS figures FROM {view} WHERE {where} GROUP BY key"
    rows = network.warehouse.rows(f"{sql} HAVING sum(plays) != 0 OR sum(airtime_ms) != 0")
    return {
        tuple(row["key"].values()): tuple(f.values()) if isinstance(f := row["figures"], dict) else f
        for row in rows
    }


def test_a_day_in_one_lift(network):
    load_catalog(
        network,
        screens=[{"screen_id": "LIFT-1", "opens": "08:00", "closes": "16:00"}],
        audience=[
            {"screen_id": "LIFT-1", "day": "monday", "from": "09:00", "until": "09:30", "audience": "2.5"}
        ],
        orders=[{"order_id": "SODA", **FLIGHT}, an_order("BLINK", spot_seconds=2)],
        items=[
            {"order_id": "SODA", "item": 1, **ITEM},
            {"order_id": "SODA", "item": 7, **ITEM, "price": "0.50", "from": "06:00", "until": "12:00"},
        ],
        creatives=[{"order_id": "SODA", "content_id": "soda-a"}],
    )
    frozen = Line(4, at("2026-10-05 14:00"), 58 * 60_000)
    blink = Line(5, at("2026-10-05 15:00"), 2_000, order="BLINK")
    rival = Line(3, at("2026-10-05 13:00"), content="rival")
    network.receive(an_upload([*plays(2, "2026-10-05 09:29:50"), rival, frozen, blink]))
    network.receive(an_upload([blink.but(boot=2, start=blink.start + 1_000)]))  # As a second system saw it.

    figures = "sum(plays), sum(impressions), sum(default_audience_plays), sum(airtime_ms)"
    assert sums(network, "daily_delivery", "order_id, item, toString(reason)", figures) == {
        ("SODA", 7, "billable"): (2, Decimal("3.5"), 1, 20_000),
        ("SODA", 1, "billable"): (1, 1, 1, 10_000),
        ("SODA", 1, "wrong_creative"): (1, 1, 1, 10_000),
        ("BLINK", 1, "billable"): (1, 1, 1, 2_000),
        ("BLINK", 1, "overlap"): (1, 1, 1, 2_000),
    }
    assert occupancy.report(network.warehouse, FIFTH, FIFTH).total["paid"] == timedelta(seconds=32)
    (traced,) = network.json("trace", "--screen", "LIFT-1", "--at", "2026-10-05 09:29:55")
    assert (traced["verdict"], traced["item"], Decimal(traced["audience"])) == ("billable", 7, Decimal("2.5"))

    # A morning's play that is not stored yet, and that overlaps nothing, would add 0.50.
    new = {"screen_id": "LIFT-1", "start_ms": at("2026-10-05 10:00"), "duration_ms": 10_000, "type": "play"}
    new |= {"order_id": "SODA", "content_id": "soda-a", "source": "player", "clock_offset_ms": 0}
    airings = pa.Table.from_pylist([new])
    for name in ("boot", "seq"):
        airings = airings.append_column(name, pa.array([9], pa.uint64()))
    (effect,) = repricing.effect_of_lines(network.warehouse, airings)
    assert (effect.before, effect.after) == (Decimal("1.10"), Decimal("1.60"))

    # A log's audience counts only where the catalogue gives none.
    network.warehouse.execute("ALTER TABLE plays UPDATE audience = 40 WHERE true SETTINGS mutations_sync = 2")
    summarizing.recalculate(network.warehouse, FIFTH, Stopwatch())
    assert sums(network, "daily_delivery", "order_id, item", figures, "item = 7") == {
        ("SODA", 7): (2, Decimal("42.5"), 0, 20_000)
    }


def test_an_order_of_twenty_items_gives_each_airing_to_its_own(network):
    hours = range(1, 21)
    load_catalog(
        network,
        screens=[{"screen_id": "LIFT-1"}, {"screen_id": "LIFT-2"}],
        orders=[{"order_id": "SODA", **FLIGHT}],
        items=[
            {"order_id": "SODA", "item": n, **ITEM, "from": f"{n}:00", "until": f"{n + 1}:00"} for n in hours
        ],
        bookings=[{"order_id": "SODA", "item": n, "screen_id": f"LIFT-{1 + (n > 17)}"} for n in hours],
    )
    network.receive(
        an_upload([Line(n, at(f"2026-10-05 {n:02}:30"), 5_000 if n == 12 else 10_000) for n in hours]),
        an_upload([Line(n, at(f"2026-10-05 {n:02}:30"), screen="LIFT-2") for n in (3, 19)]),
    )
    assert sums(network, "daily_delivery", "screen_id, item, toString(reason)") == {
        **{("LIFT-1", n, "short" if n == 12 else "billable"): 1 for n in range(1, 18)},
        ("LIFT-1", 1, "outside_daypart"): 3,
        ("LIFT-2", 18, "outside_daypart"): 1,
        ("LIFT-2", 19, "billable"): 1,
    }


def test_a_day_summarized_under_rule_1_keeps_its_figures_until_it_is_recalculated(network):
    warehouse = network.warehouse
    load_catalog(
        network, screens=[{"screen_id": "LIFT-1", "audience": "2.5"}], orders=[an_order(spot_seconds=2)]
    )
    first = Line(1, at("2026-10-05 09:00"), 2_000)
    network.receive(an_upload([first, first.but(boot=2, start=first.start + 1_000)]))
    warehouse.execute(
        "INSERT INTO summaries (day, edition, grain, order_id, screen_id, batch, catalog_version, plays) "
        "VALUES ('2026-10-05', 1, 'daily_delivery', 'SODA', 'LIFT-1', 0, 0, 2), "
        "('2026-10-05', 1, 'mark', '', '', 1, 1, 1)"
    )
    warehouse.execute(
        "ALTER TABLE migrations DELETE WHERE name = '0010_verdicts' SETTINGS mutations_sync = 2"
    )
    schema.migrate(warehouse)

    def delivered():
        return sums(network, "daily_delivery", "item, toString(reason)", "sum(plays), sum(impressions)")

    assert delivered() == {(1, "billable"): (2, 5)}
    assert watermarks.stale_days(warehouse) == [FIFTH]
    assert summarizing.refresh(warehouse, FIFTH, Stopwatch()).in_full
    assert delivered() == {(1, "billable"): (1, Decimal("2.5")), (1, "overlap"): (1, Decimal("2.5"))}
    assert watermarks.stale_days(warehouse) == []


# The model. A catalogue is the rows of its files, as they stand on one day.

KEYS = {
    "screens": ("screen_id",),
    "orders": ("order_id",),
    "items": ("order_id", "item"),
    "creatives": ("order_id", "content_id", "item"),
    "audience": ("screen_id", "day"),
}
ORDERS = [f"ORDER-{number}" for number in range(8)]
WEEKDAYS = {"": range(7), "mon": [0], "tue-fri": [1, 2, 3, 4], "sun mon": [6, 0]}
DAYPARTS = [("", ""), ("", ""), ("06:00", "12:00"), ("22:00", "02:30"), ("10:15", "23:45")]
PLACES = [
    {"screen_id": "A"},
    {"screen_id": "C"},
    {"venue": "Ipê"},
    {"city": "Manaus"},
    {"tag": "gold"},
    {"tag": "gold", "city": "Recife"},
]


def a_screen(screen_id, venue, city, tags, audience, timezone="America/Sao_Paulo", opens="", closes=""):
    return dict(locals())


def an_item(draw, order_id, item):
    start, until = draw.choice(DAYPARTS)
    daypart = {"weekdays": draw.choice(["", "", *WEEKDAYS]), "from": start, "until": until}
    return {"order_id": order_id, "item": item, **ITEM, "spot_seconds": draw.choice([2, 10, 15]), **daypart}


def a_booking(draw, order_id):
    return {"order_id": order_id, "item": draw.choice(["", 1, 2, 2, 3]), **draw.choice(PLACES)}


def a_creative(draw, order_id, content_id):
    row = {"order_id": order_id, "content_id": content_id, "item": draw.choice(["", 1, 2, 3])}
    return {**row, "seconds": draw.choice(["", "", 5, 15])}


def covers(row, local):
    """The local date on which the row's stretch of hours began, if it covers this time."""
    clock, start, until = f"{local:%H:%M}", row["from"] or "00:00", row["until"] or "24:00"
    if start <= clock < until or until < start <= clock:
        return local.date()
    return local.date() - timedelta(days=1) if clock < until < start else None


def audience_of(catalog, screen, local):
    for name in (lambda day: str(day), lambda day: f"{day:%A}".lower()):
        for row in catalog["audience"]:
            if (
                row["screen_id"] == screen["screen_id"]
                and (day := covers(row, local))
                and name(day) == row["day"]
            ):
                return Decimal(row["audience"])
    values = screen["audience"].split() or ["1"]
    return Decimal(values[(local.weekday() * 24 + local.hour) % len(values)])


def judged(catalog, line, day, earlier_end):
    """The reason, and for a billable play its item and audience."""
    order = next((row for row in catalog["orders"] if row["order_id"] == line.order), None)
    screen = next((row for row in catalog["screens"] if row["screen_id"] == line.screen), None)
    if not line.order or line.type == "partial":
        return "partial" if line.order else "house", 0, 0
    if not order or not screen:
        return "unknown_screen" if order else "unknown_order", 0, 0
    local = datetime.fromtimestamp(line.start // 1000, ZoneInfo(screen["timezone"]))

    def rows(name, item, only_its_own=False):
        numbers = [item["item"]] + [""] * (not only_its_own)
        its_rows = [row for row in catalog[name] if row["order_id"] == line.order]
        return [row for number in numbers for row in its_rows if row["item"] == number]

    def matches(booking):
        cells = {
            **screen,
            "tag": booking.get("tag") if booking.get("tag") in screen["tags"].split(",") else None,
        }
        return all(cells[name] == booking[name] for name in booking.keys() - {"order_id", "item"})

    def creative(item):
        return next((row for row in rows("creatives", item) if row["content_id"] == line.content), {})

    def seconds(item):
        return creative(item).get("seconds") or item["spot_seconds"]

    def in_daypart(item):
        began = covers(item, local)
        return began and began.weekday() in WEEKDAYS[item["weekdays"]]

    steps = {
        "outside_flight": lambda _: str(day) < (order.get("cancelled_on") or "never"),
        "not_booked": lambda item: not rows("bookings", item) or any(map(matches, rows("bookings", item))),
        "closed_hours": lambda _: covers({"from": screen["opens"], "until": screen["closes"]}, local),
        "outside_daypart": in_daypart,
        "wrong_creative": lambda item: not rows("creatives", item) or creative(item),
        "short": lambda item: line.duration + 500 >= seconds(item) * 1000,
        "overlap": lambda _: earlier_end - line.start <= min(1_500, line.duration / 3),
    }
    items = [item for item in catalog["items"] if item["order_id"] == line.order]
    for reason, passes in steps.items():
        if not (items := list(filter(passes, items))):
            return reason, 0, 0
    item = max(
        items,
        key=lambda item: (
            bool(creative(item).get("item")),
            seconds(item),
            bool(rows("bookings", item, only_its_own=True)),
            bool(item["weekdays"] or item["from"]),
            -item["item"],
        ),
    )
    return "billable", item["item"], audience_of(catalog, screen, local)


def modelled(catalogs, lines, zone):
    counts, impressions, latest_end = Counter(), Counter(), Counter()
    for line in sorted(lines, key=lambda line: (line.start, line.boot, line.seq)):
        day = datetime.fromtimestamp(line.start // 1000, zone).date()
        reason, item, audience = judged(catalogs[day], line, day, latest_end[line.screen])
        latest_end[line.screen] = max(latest_end[line.screen], line.start + line.duration)
        counts[key := (day, line.order, line.screen, line.content, reason, item)] += 1
        impressions[key] += audience
    return {key: (counts[key], impressions[key]) for key in counts}


def some_lines(draw, boot):
    """Of every screen, on both days, with some on each other's heels."""
    uploads = []
    for screen in "ABCDX":
        starts = [at("2026-10-05 00:01") + draw.randrange(47 * 240) * 15_000 for _ in range(150)]
        starts += [start + draw.choice([0, 1_000, 1_334, 8_500, 9_400]) for start in starts[:30]]
        starts += [at("2026-10-06") + draw.randrange(-3_000, 3_000)]
        uploads.append(
            [
                Line(seq, start, duration, order, draw.choice("abc"), kind, screen, boot)
                for seq, start in enumerate(sorted(starts), 1)
                for duration in [draw.choice([2_000, 5_000, 9_499, 10_000, 15_000, 15_000])]
                for order, kind in [
                    (draw.choice([*ORDERS * 3, "", "STRAY"]), draw.choice(["play"] * 30 + ["partial"]))
                ]
            ]
        )
    return uploads


def test_refreshes_through_dated_changes_agree_with_the_model_and_with_a_recalculation(network):
    draw, lines = random.Random(1), []
    catalogs = {day: {name: [] for name in (*KEYS, "bookings")} for day in (FIFTH, SIXTH)}

    def change(effective, **files):
        if "bookings" in files:
            files["bookings"] = list({str(row): row for row in files["bookings"]}.values())
        load_catalog(network, effective, **files)
        for day, catalog in catalogs.items():
            for name, rows in files.items() if day >= (effective or FIFTH) else ():
                latest = {
                    str([row[key] for key in KEYS[name]] if name in KEYS else row): row
                    for row in catalog[name] + deepcopy(rows)
                }
                catalog[name] = list(latest.values())

    def check(boot=None):
        uploads = some_lines(draw, boot) if boot else []
        lines.extend(line for upload in uploads for line in upload)
        network.receive(*map(an_upload, uploads))
        keys = "day, order_id, screen_id, content_id, toString(reason), item * (reason = 'billable')"
        figures = "sum(plays), sumIf(impressions, reason = 'billable')"
        assert sums(network, "daily_delivery", keys, figures) == modelled(
            catalogs, lines, network.warehouse.zone
        )

    by_hour = " ".join(str(hour % 29) for hour in range(168))
    change(
        None,
        screens=[
            a_screen("A", "Ipê", "Recife", "gold,lifts", by_hour),
            a_screen("B", "Rio", "Manaus", "gold", by_hour, "America/Manaus", "08:00", "01:30"),
            a_screen("C", "Ipê", "Recife", "", ""),
            a_screen("D", "Sol", "Natal", "lifts", "2.5"),
        ],
        orders=[{"order_id": order_id, **FLIGHT} for order_id in ORDERS],
        items=[an_item(draw, order_id, item) for order_id in ORDERS for item in (1, 2, 3)],
        bookings=[a_booking(draw, order_id) for order_id in ORDERS[2:] for _ in range(2)],
        creatives=[a_creative(draw, order_id, content) for order_id in ORDERS[1::2] for content in "ab"],
        audience=[
            {"screen_id": "B", "day": "monday", "from": "20:00", "until": "01:00", "audience": "0"},
            {"screen_id": "B", "day": "2026-10-05", "from": "09:10", "until": "22:00", "audience": "7.25"},
        ],
    )
    check(boot=2)
    # One kind of change at a time, so that none hides behind the screens that another has judged again.
    change(FIFTH, audience=[{"screen_id": "C", "day": "tuesday", "from": "", "until": "", "audience": "3"}])
    check()
    change(
        SIXTH,
        screens=[
            a_screen("D", "Ipê", "Recife", "gold", "2.5"),
            a_screen("A", "Ipê", "Recife", "gold,lifts", "4"),
        ],
    )
    check()
    change(SIXTH, bookings=[{"order_id": ORDERS[0], "item": 2, "screen_id": "A"}])
    check()
    change(SIXTH, creatives=[a_creative(draw, order_id, "c") for order_id in ORDERS[:2]])
    check()
    change(
        SIXTH,
        orders=[{"order_id": ORDERS[3], **FLIGHT, "cancelled_on": "2026-10-06"}],
        items=[an_item(draw, order_id, 2) for order_id in ORDERS[4:]],
        bookings=[a_booking(draw, order_id) for order_id in ORDERS[4:]],
    )
    check(boot=1)
    assert set(network.plays_by_reason()) == set(REASONS)

    def everything():
        keys = "day, grain, order_id, item, screen_id, window, content_id, reason"
        figures = "sum(plays), sum(airtime_ms), sum(impressions), sum(default_audience_plays), sum(frozen_ms)"
        return sums(network, "current_summaries", keys, figures, "grain != 'mark'")

    refreshed = everything()
    for day in catalogs:
        summarizing.recalculate(network.warehouse, day, Stopwatch())
    assert everything() == refreshed
