"""Changing the catalogue under recorded airings, and what that does to the money."""

from datetime import date

import pytest

from proofplay_dagster.billing import closing, contracts, repricing
from proofplay_dagster.catalog import terms
from proofplay_dagster.pipeline.importing import importer, raw
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.pipeline.summaries import summarizing, watermarks
from proofplay_dagster_tests.catalog.test_versions import BOOKINGS, ORDERS, soda
from proofplay_dagster_tests.network import EXAMPLE, Network, an_upload, plays
from proofplay_verify.months import Month

HOURS = "screen_id,day,opens,closes\n"


def record(network, lines):
    """Take lines to the main tables. The broker has no part in these stories."""
    raw.store(network.warehouse, [an_upload(lines)], ["0:0"], "player")
    importer.import_stored(network.warehouse)


def summarize(warehouse):
    for day in watermarks.stale_days(warehouse):
        summarizing.refresh(warehouse, day, Stopwatch())


def close(network, month):
    closing.close(network.warehouse, Month(date(2026, month, 1)), sync=summarize)
    return network.json("invoice", "show", f"2026-{month}")


@pytest.fixture
def network(warehouse):
    return Network(warehouse)


@pytest.fixture
def aired(network):
    """SODA has played twice on 5 October and three times on the 12th, and GYM once on the 12th."""
    network.run("catalog", "load", EXAMPLE / "catalog")
    gym = plays(1, "2026-10-12 10:00", first_seq=6, order="GYM")
    record(network, plays(2) + plays(3, "2026-10-12 09:00", first_seq=3) + gym)
    summarize(network.warehouse)
    return network


def money(rows):
    return [
        (r["order_id"], r["day"], r["action"], r["before"], r["after"]) for r in rows if r["kind"] == "money"
    ]


def test_a_new_price_needs_a_day_and_a_dry_run_shows_its_effect(aired, write):
    folder = write(orders=soda("0.50"))
    refusal = aired.run("catalog", "load", folder, exit_code=1).stderr
    assert "order SODA (price from '0.35' to '0.50') has airings from 2026-10-05 to 2026-10-12" in refusal
    assert "--effective DAY" in refusal

    dry = aired.run("catalog", "load", folder, "--effective", "2026-10-10", "--dry-run")
    assert "2.20" in dry.stdout and "Effect on money: +0.45" in dry.stderr
    assert terms.current_version(aired.warehouse) == 1
    assert contracts.load(aired.warehouse, 2) == contracts.load(aired.warehouse, 1)

    rows = aired.json("catalog", "load", folder, "--effective", "2026-10-10")
    assert money(rows) == [("SODA", "2026-10", "repriced", "1.75", "2.20")]
    assert [(row["version"], row["added"], row["changed"]) for row in aired.json("catalog", "history")] == [
        (1, 7, 0),
        (2, 0, 1),
    ]
    assert aired.json("catalog", "history", "--order", "SODA")[-1]["effective"] == "2026-10-10"
    assert "No change" in aired.run("catalog", "load", folder).stderr


def test_only_what_recorded_airings_depend_on_needs_a_day(aired, write):
    for files in [
        {"orders": soda(ends_on="2026-10-11")},
        {"screens": "screen_id,audience\nLIFT-1,3\n"},
        {"screens": "screen_id,active_until\nLIFT-1,2026-10-11\n"},
        {"hours": HOURS + "LIFT-1,2026-10-12,,\n"},
        {"hours": HOURS + "LIFT-1,monday,,\n"},
        {"bookings": BOOKINGS + "GYM,LIFT-1,2026-10-13,\n"},
        {"bookings": BOOKINGS + "SODA,MALL-1,,\n"},
    ]:
        assert "--effective" in aired.run("catalog", "load", write(**files), exit_code=1).stderr, files
    assert "--effective" in aired.run("catalog", "remove", "orders", "SODA", exit_code=1).stderr

    harmless = write(
        orders=soda(ends_on="2026-12-31") + "BANK,Banco Maré,2026-10-01,2026-10-31,cpm,300,100000,15\n",
        screens="screen_id,venue,audience,active_until\nLIFT-1,Torre Ipê,2.5,2026-10-12\nMALL-1,Mall,50,\n",
        hours=HOURS + "LIFT-1,2026-10-13,,\n",
        bookings=BOOKINGS + "GYM,MALL-1,,\nGYM,LIFT-1,,2026-10-12\n",
    )
    assert "Effect on money: none" in aired.run("catalog", "load", harmless, "--correction").stderr
    summarize(aired.warehouse)
    assert aired.plays_by_reason() == {"billable": 6}


def test_airings_that_the_summaries_lack_count_as_recorded(aired, write):
    record(aired, plays(1, "2026-10-05 12:00", order="BANK", screen="MALL-1"))
    folder = write(screens="screen_id,audience\nMALL-1,50\n")
    assert "screen MALL-1" in aired.run("catalog", "load", folder, exit_code=1).stderr


def test_changed_hours_and_a_removal_judge_the_days_after_them_again(aired, write):
    rows = aired.json(
        "catalog", "load", write(hours=HOURS + "LIFT-1,monday,09:30,18:00\n"), "--effective", "2026-10-10"
    )
    assert money(rows) == [("SODA", "2026-10", "repriced", "1.75", "0.70")]
    rows = aired.json("catalog", "remove", "bookings", "GYM", "LIFT-1", "--effective", "2026-10-12")
    assert money(rows) == [("GYM", "2026-10", "repriced", "14.29", "0.00")]
    summarize(aired.warehouse)
    assert aired.plays_by_reason() == {"billable": 2, "closed_hours": 3, "not_booked": 1}


def test_a_change_too_large_to_price_beforehand_is_still_made(aired, write, monkeypatch):
    monkeypatch.setattr(repricing, "MAX_LINES", 1)
    messages = aired.run("catalog", "remove", "screens", "LIFT-1", "--effective", "2026-10-01").stderr
    assert "too many to price" in messages and "Effect on money" not in messages
    summarize(aired.warehouse)
    assert aired.plays_by_reason() == {"unknown_screen": 6}


def test_a_closed_month_keeps_its_terms_and_a_late_order_is_billed_next(aired, write):
    record(aired, plays(4, "2026-10-20 09:00", first_seq=7, order="LATE"))
    october = close(aired, 10)

    dearer = write(orders=soda("0.50"))
    assert "--effective DAY" in aired.run("catalog", "load", dearer, exit_code=1).stderr
    for command in (["load", dearer], ["remove", "orders", "SODA"]):
        refusal = aired.run("catalog", *command, "--effective", "2026-10-31", exit_code=1).stderr
        assert "closed month" in refusal and "2026-11-01 or later" in refusal
    assert money(aired.json("catalog", "load", dearer, "--effective", "2026-11-01")) == []

    late = write(orders=ORDERS + "LATE,Aurora,2026-10-01,2026-10-31,per_play,2.50,100,10\n")
    assert money(aired.json("catalog", "load", late)) == [("LATE", "2026-10", "adjusted", "0.00", "10.00")]
    november = close(aired, 11)
    assert {row["order_id"]: row["total"] for row in november} == {
        "GYM": "0.00",
        "LATE": "10.00",
        "SODA": "0.00",
    }
    assert aired.json("invoice", "show", "2026-10") == october


def test_what_is_not_there_says_so(network, tmp_path):
    assert "is empty" in network.run("catalog", "history").stderr
    assert "is empty" in network.run("catalog", "export", tmp_path / "out", exit_code=1).stderr
    network.run("catalog", "load", EXAMPLE / "catalog")
    assert "nothing of that" in network.run("catalog", "history", "--order", "NONE", exit_code=1).stderr
    assert "no version 2" in network.run("catalog", "export", tmp_path, "--version", 2, exit_code=1).stderr
    assert "no order NONE" in network.run("catalog", "remove", "orders", "NONE", exit_code=1).stderr
    network.run("catalog", "export", tmp_path / "out")
    assert network.json("catalog", "load", tmp_path / "out") == []
