"""Random catalogues, zones, overlaps and late lines, against the naive recount."""

import random
from collections import Counter
from datetime import date, timedelta

import pytest

from proofplay_dagster.billing import audit
from proofplay_dagster.billing.evidence import export, keys, verify
from proofplay_dagster.billing.months import Month
from proofplay_dagster.pipeline.verdicts import REASONS
from proofplay_dagster_tests.billing import naive
from proofplay_dagster_tests.network import Line, at

MONTHS = ("2026-03", "2026-04", "2026-05")
# The ends of months, and the days on which Lisbon and Lord Howe change their clocks.
DAYS = ("02-28", "03-28", "03-31", "04-04", "04-30")
ZONES = ("America/Manaus", "America/New_York", "Europe/Lisbon", "Asia/Kathmandu", "Australia/Lord_Howe")
HOURS = (("", ""), ("", ""), ("06:00", "22:00"), ("18:00", "10:00"), ("04:00", "24:00"))


def a_screen(rng):
    opens, closes = rng.choice(HOURS)
    audience = rng.choice(["1", "2.5", "30.3", "0.0625"])
    return {"timezone": rng.choice(ZONES), "opens": opens, "closes": closes, "audience": audience}


def a_deal(rng):
    pricing = rng.choice(["per_play", "cpm", "flat"])
    price = rng.choice(
        ["0.0125", "0.35", "7.77"] if pricing == "per_play" else ["100.00", "333.33", "1234.5"]
    )
    return {
        "pricing": pricing,
        "price": price,
        "contracted": rng.randint(10, 900 if pricing == "cpm" else 70),
    }


def an_order(rng):
    starts_on, ends_on = rng.choice(["02-01", "02-01", "03-29"]), rng.choice(["03-31", "04-30", "06-15"])
    flight = {"starts_on": f"2026-{starts_on}", "ends_on": f"2026-{ends_on}"}
    return {"advertiser": "Anyone", **flight, **a_deal(rng), "spot_seconds": 10}


def airings(rng, screens, orders):
    lines = []
    for screen in screens:
        for day in DAYS:
            # Half run across the network's midnight, and the others across some hour.
            hour = rng.choice([23, rng.randrange(24)])
            start = at(f"2026-{day} {hour:02}:58:30")
            for _ in range(24):
                duration = rng.choice([10_000] * 9 + [9500, 9499, 9000, 8999, 25_000])
                kind = "partial" if rng.random() < 0.04 else "play"
                order = rng.choice([*orders, *orders, "", "NOBODY"])
                lines.append(
                    Line(len(lines) + 1, start, duration, order, "spot", kind, screen, rng.randint(1, 2))
                )
                start += duration + rng.choice([0] * 8 + [80, -1500, -1501, -duration])
    return lines


def as_csv(key, entries):
    rows = [{key: name, **terms} for name, terms in entries.items()]
    return "".join(",".join(map(str, row)) + "\n" for row in [rows[0], *(row.values() for row in rows)])


@pytest.mark.parametrize("seed", [1, 2])
def test_random_months_agree_with_a_naive_recount(finance, seed):
    rng, earlier = random.Random(seed), ("bill", "settled")[seed % 2]
    screens = {f"S{n}": a_screen(rng) for n in range(6)}
    orders = {f"O{n}": an_order(rng) for n in range(6)}
    lines = airings(rng, screens, orders)
    arrival = {line: rng.choice([0, 0, 0, 1, 2]) for line in lines}
    whole_seconds = {line for line in lines if arrival[line] == 1}
    catalog = {"screens": {}, "orders": {}, "bookings": {}}

    def amend(effective, **kinds):
        files = {kind: as_csv(f"{kind[:-1]}_id", entries) for kind, entries in kinds.items()}
        if not catalog["orders"]:
            booked = [
                (s, rng.choice(["2026-01-01", "2026-03-29"]), "2026-04-30")
                for s in rng.sample(list(screens)[:5], 4)
            ]
            catalog["bookings"]["O0"] = booked
            rows = "".join(f"O0,{','.join(booking)}\n" for booking in booked)
            files["bookings"] = f"order_id,screen_id,starts_on,ends_on\n{rows}"
        finance.catalog(effective, **files)
        for kind, entries in kinds.items():
            for name, terms in entries.items():
                catalog[kind].setdefault(name, []).append((str(effective or "2000-01-01"), terms))

    late_screen, late_order = screens.popitem(), orders.popitem()
    amend(None, screens=screens, orders=orders)
    totals, seen, closed = Counter(), set(), {}
    for wave, month in enumerate(MONTHS):
        finance.load([line for line in lines if arrival[line] == wave], "legacy" if wave == 1 else "player")
        if wave == 1:
            amend(None, screens=dict([late_screen]), orders=dict([late_order]))
        effective = date.fromisoformat(f"{month}-01") + timedelta(days=rng.choice([0, 4, 28]))
        amend(
            effective,
            screens={name: a_screen(rng) for name in rng.sample(list(screens), 2)},
            orders={name: orders[name] | a_deal(rng) for name in rng.sample(list(orders), 2)},
        )

        closed[month] = finance.close(month, earlier)  # Its summaries are stale.

        known = [line for line in lines if arrival[line] <= wave]
        verdicts = {line: naive.verdict(catalog, line, known, whole_seconds) for line in known}
        expected = naive.invoices(catalog, verdicts, month, totals, MONTHS[0] if earlier == "settled" else "")
        found = {
            name: (i.billable_plays, i.amount, i.adjustment, i.total) for name, i in closed[month].items()
        }
        assert found == expected
        totals.update({name: figures[-1] for name, figures in expected.items()})
        seen |= set(verdicts.values())
        if wave == 1:
            proven = max(found, key=lambda name: abs(found[name][2]))
            behind = Counter(
                why
                for line, why in verdicts.items()
                if line.order == proven and line.start < at("2026-05-01")
            )

    assert seen == set(REASONS)
    assert closed["2026-04"][proven].adjustment
    assert {month: finance.invoices(month) for month in MONTHS} == closed
    assert audit.problems(finance.warehouse, Month.parse("2026-04")) == []
    export.save(finance.warehouse, Month.parse("2026-04"), proven, finance.folder / "evidence")
    trusted = keys.trusted_by_default(finance.home.settings)
    assert verify.verify(finance.folder / "evidence", trusted).verdicts == behind
