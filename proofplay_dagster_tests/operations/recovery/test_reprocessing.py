from dataclasses import replace
from datetime import date

import pytest

from player_agent.protocol import BOOT_HEADER, CLOCK_HEADER, UNVERIFIED_HEADER
from proofplay_dagster.days import DAY_MS, now_ms
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.operations.recovery import reprocessing
from proofplay_dagster.operations.recovery.set_aside import Choice
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster_tests.network import EXAMPLE, an_upload, plays

HELD = [line.but(start=line.start - 83 * DAY_MS) for line in plays(4)]


@pytest.fixture
def held(network):
    network.run("catalog", "load", EXAMPLE / "catalog")
    upload = an_upload([*HELD, b"\xff torn".decode("latin-1")], headers={UNVERIFIED_HEADER: "1"})
    network.receive(upload, upload, an_upload(plays(1, "2026-10-06 09:00", boot=2)))
    return network


def test_set_aside_lines_are_listed_and_traced_to_their_upload(held):
    assert [(row["reason"], row["screen_id"], row["lines"]) for row in held.json("set-aside", "list")] == [
        ("unverified_clock", "LIFT-1", 8),
        ("unreadable", "LIFT-1", 2),
    ]
    newest = held.json("set-aside", "show", "--reason", "unverified_clock", "--limit", 1)
    assert [(row["text"], row["batch"], row["line_number"]) for row in newest] == [(str(HELD[0]), 1, 1)]
    assert held.json("set-aside", "list", "--screen", "MALL-1") == []


def test_a_clock_offset_shows_its_money_first_and_then_bills_each_play_once(held):
    command = (
        "set-aside",
        "reprocess",
        "--screen",
        "LIFT-1",
        "--reason",
        "unverified_clock",
        "--offset",
        "83d",
    )
    before = held.books()
    preview = held.json(*command)
    assert (preview["accepted"], preview["duplicates"], preview["applied"]) == (4, 4, False)
    assert [(row["order_id"], row["month"], row["before"], row["after"]) for row in preview["effects"]] == [
        ("SODA", "2026-10", "0.35", "1.75")
    ]
    assert (held.books(), held.warehouse.value("SELECT count() FROM plays")) == (before, 1)

    held.run(*command, "--apply")
    assert held.books() == {"received": before["received"], "accepted": 5, "duplicates": 4, "set_aside": 2}
    assert "No line" in held.run(*command, "--apply", exit_code=1).stderr

    held.receive(
        an_upload(HELD, headers={UNVERIFIED_HEADER: "1"})
    )  # The correction lifts a later copy's hold.
    assert held.set_aside().count("unverified_clock") == 8
    assert {row["order_id"]: row["total"] for row in held.json("invoice", "preview", "2026-10")}[
        "SODA"
    ] == "1.75"


def test_an_earlier_first_day_lets_older_lines_in(network, use_settings):
    network.receive(an_upload(plays(3, "2025-12-31 09:00")))
    assert network.json("set-aside", "reprocess")["set_aside"] == 3
    use_settings(replace(network.home.settings, first_day=date(2025, 12, 1)))
    network.run("set-aside", "reprocess", "--reason", "before_first_day", "--apply")
    assert network.plays_by_day() == {"2025-12-31": 3}
    assert network.books() == {"received": 3, "accepted": 3, "duplicates": 0, "set_aside": 0}


def test_two_operators_cannot_reprocess_the_same_lines(held):
    planned = reprocessing.plan(
        held.warehouse, Choice(screen_id="LIFT-1"), reprocessing.Fix(83 * DAY_MS), "operator"
    )
    reprocessing.apply(held.warehouse, planned)
    with pytest.raises(ProofplayError, match="Someone else"):
        reprocessing.apply(held.warehouse, planned)
    assert held.books()["received"] == 11


def test_a_preview_writes_nothing_and_an_offset_that_lets_no_line_in_is_refused(held, monkeypatch):
    choice = Choice(screen_id="LIFT-1", reason="unverified_clock")
    planned = reprocessing.plan(held.warehouse, choice, reprocessing.Fix(83 * DAY_MS), "operator")
    with monkeypatch.context() as read_only:
        for write in ("insert", "execute"):
            read_only.delattr(Warehouse, write)
        assert len(reprocessing.preview(held.warehouse, planned).effects) == 1

    command = ("set-aside", "reprocess", "--screen", "LIFT-1", "--offset", "-400d", "--apply")
    assert "All 10 lines would be set aside again" in held.run(*command, exit_code=1).stderr
    assert held.warehouse.value("SELECT count() FROM clock_corrections WHERE kind = 'corrected'") == 0


def test_an_operators_offset_replaces_one_that_let_no_line_in(network):
    received = now_ms()
    wrong = {CLOCK_HEADER: str(received + 400 * DAY_MS), BOOT_HEADER: "1"}
    network.receive(an_upload(plays(3), received=received, headers=wrong))
    assert network.set_aside() == ["before_first_day"] * 3
    planned = reprocessing.plan(
        network.warehouse, Choice(screen_id="LIFT-1"), reprocessing.Fix(0), "operator"
    )
    reprocessing.apply(network.warehouse, planned)
    network.receive(an_upload(plays(3), received=received, headers=wrong))
    assert network.plays_by_day() == {"2026-10-05": 3}
    assert network.books() == {"received": 6, "accepted": 3, "duplicates": 3, "set_aside": 0}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("--offset", "83"), "not an offset such as"), (("--reason", "late"), "is not one of")],
)
def test_a_mistyped_option_is_explained(network, arguments, message):
    assert message in network.run("set-aside", "reprocess", *arguments, exit_code=2).stderr


def test_lines_sent_with_a_swapped_token_go_back_to_their_screen(network):
    network.run("catalog", "load", EXAMPLE / "catalog")
    upload = an_upload([*plays(3), *plays(1, screen="QUIET-1", order="")], "MALL-1")
    network.receive(upload, upload)
    (concern,) = [
        row for row in network.json("invoice", "readiness", "2026-10") if row["kind"] == "set_aside"
    ]
    assert (concern["count"], concern["at_stake"]) == (8, "1.05")

    choice = ("--reason", "wrong_screen", "--screen", "MALL-1")
    network.run("set-aside", "reprocess", *choice, "--belongs-to", "LIFT-1", "--apply")
    assert network.plays_by_reason() == {"billable": 3}
    assert network.books() == {"received": 8, "accepted": 3, "duplicates": 3, "set_aside": 2}
