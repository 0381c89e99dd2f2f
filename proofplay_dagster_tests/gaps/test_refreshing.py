"""The map as the pipeline keeps it: in any order of arrival, through faults, and against the truth."""

import json
from collections import Counter
from datetime import date
from random import Random

import pytest

from proofplay_dagster import days
from proofplay_dagster.broker.interface import Delivery, Hole, Position
from proofplay_dagster.days import HOUR_MS
from proofplay_dagster.gaps import entries, mapping
from proofplay_dagster.ingest.tokens import Tokens
from proofplay_dagster.pipeline.importing import raw
from proofplay_dagster.simulator.endpoint import endpoint_url
from proofplay_dagster.simulator.faults import FAULTS
from proofplay_dagster.simulator.fleet import Fleet
from proofplay_dagster_tests.gaps.conftest import event
from proofplay_dagster_tests.network import EXAMPLE, Line, an_upload, at, example_uploads, plays

TWO_OFFICES = "screen_id,opens,closes\nLIFT-1,08:00,18:00\nLIFT-2,08:00,18:00\n"


def hours(screen="LIFT-1"):
    """Ten plays, from opening to closing."""
    return plays(10, "2026-10-05 08:00", duration=HOUR_MS, screen=screen)


def test_the_worked_example_through_the_commands(live):
    period = ("--from", "2026-10-01", "--to", "2026-11-30")
    live.run("catalog", "load", EXAMPLE / "catalog")
    for month, expected in json.loads((EXAMPLE / "expected.json").read_text()).items():
        live.publish(*example_uploads(month))
        live.run("sync")
        gaps = live.json("report", "gaps", *period)
        lost = [gap for gap in gaps if gap["kind"].startswith("lost")]
        assert len(lost) == len(expected["lost"])
        assert all(gap.items() >= wanted.items() for gap, wanted in zip(lost, expected["lost"], strict=True))
        assert [gap["kind"] for gap in gaps if gap["screen_id"] == "QUIET-1"] == ["silent"] * 61

    whole = live.stored()
    live.warehouse.execute("ALTER TABLE gap_entries DELETE WHERE day = 20732 SETTINGS mutations_sync = 2")
    assert live.stored() != whole
    live.run("recalculate", "--from", "2026-10-06", "--to", "2026-10-06")
    assert live.stored() == whole


def test_every_airing_that_the_simulator_played_and_the_warehouse_lacks_is_in_a_gap(live):
    friday = date(2026, 2, 6)
    fleet = Fleet(len(FAULTS), friday, friday, live.warehouse.zone, seed=1, faulty=1)
    rows = "".join(f"{plan.screen_id},{plan.opens:%H:%M},{plan.closes:%H:%M}\n" for plan in fleet.plans)
    live.catalog(screens=f"screen_id,opens,closes\n{rows}")
    with endpoint_url(live.home) as url:
        ledger = fleet.upload_to(url, Tokens(live.home).issue(fleet.screen_ids))
    live.catch_up()
    live.map_gaps()

    gaps = live.rows(str(friday))
    counted = {tuple(row.values()) for row in live.warehouse.rows("SELECT screen_id, boot, seq FROM plays")}
    kinds = {}
    for airing in ledger.airings:
        if (airing.screen_id, airing.boot, airing.seq) not in counted:
            middle = days.instant((airing.start_ms + airing.end_ms) // 2, fleet.zone)
            around = [
                gap
                for gap in gaps
                if gap["screen_id"] == airing.screen_id and gap["start"] <= middle <= gap["end"]
            ]
            assert around, airing
            kinds.setdefault(airing.fate, set()).update(gap["kind"] for gap in around)
    assert kinds["damaged"] == {"lost"}
    assert kinds["unverified"] == {"held"}
    assert kinds["unflushed"] == {"power_cut", "held"}
    # A screen that lost nothing and never went off has no gap at all.
    troubled = {
        "torn_line",
        "power_cut",
        "clock_stepped_in_mid_play",
        "clock_never_known",
        "crash_while_offline",
    }
    assert {gap["screen_id"] for gap in gaps} == {
        plan.screen_id for plan in fleet.plans if plan.fault in troubled
    }


def _a_troubled_week(random, screen):
    """Uploads of a few boots, which idle, lose lines and have others set aside."""
    lines, ms = [], at("2026-10-05 00:00")
    for _ in range(random.randint(1, 5)):
        boot, count = random.getrandbits(64), random.randint(3, 40)
        for seq in range(1, count + 1):
            kind = (
                "shutdown"
                if seq == count and random.random() < 0.5
                else random.choice(["play"] * 5 + ["heartbeat"])
            )
            duration = random.choice([10_000, HOUR_MS]) if kind == "play" else 0
            line = Line(seq, ms, duration, *(("SODA", "a") if duration else ("", "")), kind, screen, boot)
            ms += duration + random.choice([1, 1, 1, 1, 900_000, 5 * HOUR_MS])
            if (fate := random.random()) > 0.1:
                lines.append(line if fate > 0.15 else line.but(type="broken"))
        ms += random.choice([60_000, 30 * HOUR_MS])
    return [lines[first : first + 5] for first in range(0, len(lines), 5)]


def test_uploads_in_any_order_give_the_map_that_one_pass_gives(ops):
    random, now = Random(5), days.now_ms()
    sent = [lines for n in range(60) for lines in _a_troubled_week(random, f"LIFT-{n}")]
    uploads = [an_upload(lines, received=now - len(sent) + n) for n, lines in enumerate(sent)]
    random.shuffle(uploads)
    for part in range(6):
        ops.send(*uploads[part::6])
    step_by_step = [row for row in ops.stored() if row[0] != "mark"]
    assert {row[0] for row in step_by_step} >= {"lost", "lost_start", "held", "power_cut", "dark", "silent"}

    ops.warehouse.execute("TRUNCATE TABLE gap_entries")
    ops.idle()
    assert [row for row in ops.stored() if row[0] != "mark"] == step_by_step
    mapping.recalculate(ops.warehouse, date(2026, 10, 7), date(2026, 10, 8))
    assert [row for row in ops.stored() if row[0] != "mark"] == step_by_step


def test_a_refresh_reads_no_history_even_of_a_boot_of_months(ops):
    lines = [Line(n + 1, at("2026-03-01 09:00") + n * 9 * days.DAY_MS) for n in range(12)]
    ops.send(lines[:-1], plays(3, screen="LIFT-2"))
    done = ops.send(lines[-1:])
    assert (done.screens, done.entries_read < 10) == (1, True)
    assert ops.idle().screens == 0


def missing(ops):
    lines = Counter()
    for kind, *_, count in ops.gaps():
        lines[kind] += count or 0
    return +lines


def test_scattered_bad_lines_are_counted_exactly_in_a_few_gaps_that_late_lines_close(ops):
    dense, sparse = plays(1201), plays(1201, screen="LIFT-2")
    sent = [line if line.seq % 2 else line.but(type="broken") for line in dense]
    for first in range(0, 1201, 300):
        done = ops.send(sent[first : first + 301], [line for line in sparse[first:][:301] if line.seq % 20])
    assert missing(ops) == {"held": 600, "lost": 60}
    assert len(ops.gaps()) <= 5 and done.entries_read < 60

    ops.send(dense[100:500], sparse[:200])
    assert missing(ops) == {"held": 400, "lost": 50}
    mapping.recalculate(ops.warehouse, date(2026, 10, 1), date(2026, 10, 9))
    assert missing(ops) == {"held": 400, "lost": 50}
    ops.send(dense, sparse)
    assert ops.gaps() == []


def test_each_set_aside_boot_is_one_gap_in_whatever_order_the_boots_came(ops):
    lines, now = [line.but(boot=line.seq, seq=1) for line in plays(400)], days.now_ms()
    sent = [line if line.boot % 2 else line.but(type="broken") for line in lines]
    ops.send(*(an_upload([line], received=now - 1000 + line.boot * 37 % 401) for line in sent))
    held = ops.warehouse.rows("SELECT boot FROM gap_map WHERE kind = 'held'")
    assert sorted(row["boot"] for row in held) == list(range(2, 401, 2))


def test_a_refresh_that_dies_between_steps_leaves_a_whole_map_and_goes_on(ops, monkeypatch):
    lines = plays(9)
    for some in (lines[:2] + lines[7:], lines[2:4]):
        raw.store(ops.warehouse, [an_upload(some)], ["test"], "player")
    ops.carry_on()
    monkeypatch.setattr(mapping, "_SPANS_AT_ONCE", 1)
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        steps = iter([entries.change])
        patch.setattr(entries, "change", lambda *arguments: next(steps)(*arguments))
        ops.idle()
    assert ops.gaps() == [("lost", "05 09:00:20", "05 09:01:10", 5)]
    ops.idle()
    assert ops.gaps() == [("lost", "05 09:00:40", "05 09:01:10", 3)]


def test_a_stopped_importer_is_our_gap_and_a_screen_that_died_before_it_is_not(live, clock):
    live.catalog(screens=TWO_OFFICES)
    clock("2026-10-05 12:00")
    live.receive(
        *(an_upload(lines, received=at("2026-10-05 12:00")) for lines in (hours()[:4], hours("LIFT-2")[:1]))
    )
    live.publish(
        an_upload(hours()[4:5], received=at("2026-10-05 12:15")),
        an_upload(hours()[5:9], received=at("2026-10-05 17:00")),
    )
    clock("2026-10-05 17:00")
    live.map_gaps()
    assert live.gaps() == [
        ("pipeline", "05 12:00:00", "05 17:00:00", None),
        ("silent", "05 09:00:00", "05 11:45:00", None),
        ("pipeline", "05 11:45:00", "05 17:00:00", None),
    ]
    assert "put down to the `pipeline`" in live.run("report", "gaps", "--from", "2026-10-05").stderr

    live.catch_up()
    live.map_gaps()
    assert live.gaps() == [("silent", "05 09:00:00", "05 16:30:00", None)]
    clock("2026-10-05 18:00")  # And now nothing refreshes the map.
    assert [kind for kind, *_ in live.gaps()] == ["pipeline", "silent", "pipeline"]


def _deliver(ops, time, *lines, topic="first", holes=()):
    uploads = [an_upload(sent, received=at(time)) for sent in lines]
    delivery = Delivery([], list(holes), Position(topic, {0: 1}))
    raw.store(ops.warehouse, uploads, ["test"] * len(uploads), "player", delivery)
    ops.carry_on()
    ops.idle()


@pytest.mark.parametrize("loss", [{"holes": [Hole(0, 1, 2)]}, {"topic": "second"}])
def test_uploads_that_the_broker_lost_are_our_gaps_and_other_holes_are_not(ops, loss):
    ops.catalog(screens=TWO_OFFICES)
    one, other = hours(), hours("LIFT-2")
    _deliver(
        ops,
        "2026-10-05 11:00",
        [one[0], one[2]],
        [*other[:3], event("shutdown", 4, "2026-10-05 11:00", screen="LIFT-2")],
    )
    _deliver(
        ops,
        "2026-10-05 17:00",
        [one[6], one[8]],
        plays(1, "2026-10-05 16:00", 1, HOUR_MS, screen="LIFT-2", boot=3),
        **loss,
    )
    assert [gap for gap in ops.gaps() if gap[0] != "silent"] == [
        ("lost", "05 09:00:00", "05 10:00:00", 1),
        ("pipeline", "05 11:00:00", "05 14:00:00", 3),
        ("lost", "05 15:00:00", "05 16:00:00", 1),
        ("pipeline", "05 11:00:00", "05 16:00:00", None),  # A whole boot may be gone.
    ]


def test_a_busy_network_that_stops_all_at_once_has_lost_its_endpoint(ops, clock):
    screens = [f"LIFT-{n}" for n in range(200)]
    ops.catalog(screens="screen_id,opens,closes\n" + "".join(f"{screen},08:00,18:00\n" for screen in screens))
    clock("2026-10-05 15:00")
    _deliver(ops, "2026-10-05 09:00", *(hours(screen)[:1] for screen in screens))
    assert ops.gaps() == [("pipeline", "05 09:00:00", "05 15:00:00", None)] * 200
