"""What gaps may have cost, and the views of the whole network."""

from datetime import date, timedelta
from decimal import Decimal

from proofplay_dagster.billing import drafts
from proofplay_dagster.catalog.places import Places
from proofplay_dagster.gaps import overview, reading
from proofplay_dagster.pipeline.importing import raw
from proofplay_dagster.reports import readiness
from proofplay_dagster.reports.gaps import report
from proofplay_dagster_tests.gaps.conftest import ORDERS
from proofplay_dagster_tests.network import an_upload, plays
from proofplay_verify.months import Month

MONDAY = date(2026, 10, 5)
CATALOG = {
    "screens": "screen_id,venue,opens,closes,audience,active_from\n"
    "LIFT-1,Ipê,08:00,12:00,4,2026-10-05\nLIFT-2,Ipê,08:00,12:00,1,2026-10-05\nMALL-1,Rio,08:00,12:00,1,2026-10-05\n",
    "orders": ORDERS + "SODA,Aurora,2026-10-01,2026-10-31,per_play,0.50,9000,60\n"
    "BANK,Maré,2026-10-01,2026-10-05,cpm,250,90000,60\nGYM,Salto,2026-10-05,2026-10-14,flat,2000,1000,60\n",
    "bookings": "order_id,screen_id\nGYM,MALL-1\n",
}


def loop(minutes, screen="LIFT-1"):
    """From opening: a minute of SODA, one of BANK, one of SODA and one of house content."""
    lines = plays(minutes, "2026-10-05 08:00", duration=60_000, screen=screen)
    return [line.but(order=("SODA", "BANK", "SODA", "")[n % 4]) for n, line in enumerate(lines)]


def stakes(rows):
    return [(row["kind"], row["orders"], row["estimated_plays"], str(row["estimated_money"])) for row in rows]


def test_a_gap_is_valued_at_the_screens_own_rates_and_never_billed(ops):
    ops.catalog(**CATALOG)
    ops.send(loop(120))
    lift = Places(screens=("LIFT-1",))
    assert stakes(ops.rows("2026-10-05", "2026-10-06", places=lift)) == [
        ("silent", "BANK, SODA", 90, "60.00"),  # 60 at 0.50, and 30 of 4 impressions at 0.25.
        ("silent", "SODA", 120, "60.00"),  # BANK has ended.
    ]
    assert stakes(ops.rows("2026-10-05", "2026-10-06", order_id="BANK")) == [("silent", "BANK", 30, "30.00")]
    # One that has never played has only the contract to go by: 100 a day, at 2.00.
    assert stakes(ops.rows(places=Places(venues=("Rio",)))) == [("silent", "GYM", 100, "200.00")]
    invoices = {row["order_id"]: row["payable"] for row in ops.json("invoice", "preview", "2026-10")}
    assert invoices == {"SODA": "30.00", "BANK": "30.00", "GYM": "0.00"}


def test_a_minute_of_airings_does_not_stand_for_a_whole_day(ops):
    ops.catalog(**CATALOG)
    ops.send(
        loop(1),
        loop(20, "LIFT-2"),
        plays(1, "2026-10-05 08:00", duration=60_000, screen="MALL-1", order="GYM"),
    )
    assert stakes(ops.rows(places=Places(screens=("LIFT-1", "LIFT-2", "MALL-1")))) == [
        ("silent", "SODA", 4, "1.99"),  # One an hour.
        ("silent", "BANK, SODA", 165, "68.75"),  # Twenty minutes do show the loop.
        ("silent", "GYM", 100, "199.17"),  # Its contract's pace.
    ]


def test_a_hole_is_worth_no_more_than_its_lines_however_long_it_lasts(ops):
    ops.catalog(**CATALOG)
    lines = loop(240)
    ops.send(lines[:60] + [line.but(seq=line.seq - 116) for line in lines[180:]])
    assert stakes(ops.rows(kinds=["lost"])) == [("lost", "BANK, SODA", 3, "2.00")]
    ops.send([lines[60].but(type="broken")])  # The same four lines are missing, though one is now held.
    assert sum(row["estimated_money"] for row in ops.rows(kinds=["lost", "held"])) == 2


def test_the_heat_map_and_the_morning_check(ops, clock):
    ops.catalog(**CATALOG)
    clock("2026-10-05 11:00")
    healthy, stranger = loop(170, "LIFT-2"), plays(3, "2026-10-05 03:00", screen="NEW-1")
    ops.send(loop(90), healthy[:5] + healthy[7:], [stranger[0], stranger[2]])

    heat = overview.heat_map(reading.read(ops.warehouse, MONDAY, MONDAY), ops.warehouse.zone)
    assert heat.screens["screen_id"].tolist() == ["LIFT-1", "LIFT-2", "MALL-1", "NEW-1"]
    assert [[overview.STATES[state] for state in row[[3, 8, 9, 10, 11]]] for row in heat.states] == [
        ["closed", "covered", "silent", "silent", "closed"],
        ["closed", "lost", "covered", "unknown", "closed"],
        ["closed", "silent", "silent", "silent", "closed"],
        ["lost", "closed", "closed", "closed", "closed"],
    ]
    assert (heat.starts[9].hour, heat.gap_seconds[:, 9].tolist()) == (9, [1800, 0, 3600, 0])

    silent = overview.silent_screens(ops.warehouse).screens
    assert [(row.screen_id, row.venue, row.open_time, row.estimated_money) for row in silent] == [
        ("MALL-1", "Rio", timedelta(minutes=150), Decimal("125.00")),
        ("LIFT-1", "Ipê", timedelta(minutes=60), Decimal("30.33")),
    ]
    assert f"{silent[1].since:%d %X}" == "05 09:30:00"

    # The map's schedule stops, while lines keep coming.
    raw.store(ops.warehouse, [an_upload(loop(240)[90:])], ["test"], raw.PLAYER)
    ops.carry_on()
    clock("2026-10-09 11:00")
    later = overview.silent_screens(ops.warehouse)
    assert (f"{later.heard_through:%d %X}", later.is_stalled) == ("05 11:00:00", True)
    assert [row.estimated_money for row in later.screens] == [Decimal("125.00"), Decimal("30.00")]
    stalled = report(ops.warehouse, date(2026, 10, 8), date(2026, 10, 8))
    assert {(row["kind"], row["estimated_money"]) for row in stalled.rows} == {("pipeline", None)}
    assert report(ops.warehouse, date(2026, 10, 1), date(2026, 10, 1), kinds=["lost"]).standing.provisional


def test_a_month_is_safe_once_every_screen_has_been_heard_past_its_end(live):
    live.catalog(
        screens="screen_id\nLIFT-1\n",
        orders=ORDERS + "SODA,Aurora,2026-10-01,2026-10-31,per_play,1,9000,60\n",
    )

    def state():
        ready = readiness.assess_readiness(
            live.warehouse, drafts.preview(live.warehouse, Month.parse("2026-10"))
        )
        return ready.safe, [(concern.kind, concern.count, concern.at_stake) for concern in ready.concerns]

    assert state() == (False, [("not_mapped", 1, None)])
    live.idle()
    assert state() == (False, [("silent", 1, None)])
    live.send(plays(60, "2026-10-30 23:00", duration=60_000))  # One a minute, and the 31st is missing.
    assert state() == (False, [("silent", 1, 1440)])
    raw.store(live.warehouse, [an_upload(plays(2, "2026-10-31 23:58", 100, 60_000))], ["test"], raw.PLAYER)
    live.stage_and_load()
    live.idle()
    assert state() == (False, [("not_summarized", 1, 2)])
    live.carry_on()
    assert state() == (True, [])
