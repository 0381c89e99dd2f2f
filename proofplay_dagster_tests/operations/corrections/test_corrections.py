import gzip
import json
from datetime import date

import pytest

from proofplay_dagster import days
from proofplay_dagster.billing import audit
from proofplay_dagster.billing.evidence import export, keys
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.operations.alerts import watches
from proofplay_dagster.operations.corrections import correcting
from proofplay_dagster.operations.corrections.requests import (
    ChangeOffset,
    Dismiss,
    VoidImport,
    VoidLines,
    Withdraw,
)
from proofplay_dagster.operations.recovery import rebuilding, reprocessing, set_aside, trace
from proofplay_dagster.operations.recovery.set_aside import Choice
from proofplay_dagster.pipeline.checks import reconciliation
from proofplay_dagster.pipeline.importing import raw
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster_tests.billing.conftest import money
from proofplay_dagster_tests.network import Line, an_upload, at, plays
from proofplay_verify import verify
from proofplay_verify.months import Month

DAY = date(2026, 10, 5)


def workshop(count, start="2026-10-05 09:00:05", **fields):
    return plays(count, start, boot=2, order="", content="test-card", **fields)


def evidence(books, month):
    export.save(books.warehouse, Month.parse(month), "SODA", path := books.folder / "evidence")
    verify.verify(path, keys.trusted_by_default(books.home.settings))
    return gzip.decompress(path.read_bytes())


def exported(books):
    books.run(
        "export", "--from", DAY, "--to", DAY, "--format", "csv", "--out", path := books.folder / "lines.csv"
    )
    return len(path.read_text().splitlines()) - 1


def lose_and_rebuild(books, day=DAY):
    books.books()
    books.warehouse.execute("TRUNCATE TABLE plays")
    with rebuilding.rebuilding(books.warehouse) as rebuild:
        rebuild.day(day, Stopwatch())


def test_old_player_left_on_at_the_workshop_is_voided_after_the_close(books):
    books.air(plays(360))
    alone = books.gap_map()
    books.air(workshop(400))
    books.gap_map()
    (alert,) = watches.shared_screens(books.home)
    assert "LIFT-1 at once, with the boots 1 and 2" in alert.text
    assert money(books.close("2026-10")["SODA"]) == ("1.00", "0.00", "1.00", "1.00")
    signed = evidence(books, "2026-10")
    void = ("void", "lines", "--screen", "LIFT-1", "--boot", 2, "--reason", "Left on at the workshop")

    shown = books.json(*void)
    assert (shown["lines"], shown["effects"][0]["after"], shown["applied"]) == (400, "360.00", False)
    assert books.json("void", "list") == []
    assert books.json(*void, "--apply")["number"] == 1
    books.air([*workshop(400), *workshop(10, "2026-10-05 10:10", first_seq=401)])

    figures = books.json("reconcile")
    assert (figures["airings"], figures["duplicates"]) == ({"billable": 360, "voided": 410}, 400)
    assert books.plays_by_reason() == {"billable": 360}
    assert books.gap_map() == alone
    assert list(watches.shared_screens(books.home)) == []
    assert exported(books) == 360
    assert [row["plays"] for row in books.json("report", "proof", "SODA", "--by", "day") if row["plays"]] == [
        360
    ]
    traced = trace.at(
        books.warehouse, "LIFT-1", days.instant(at("2026-10-05 09:00:06"), books.warehouse.zone)
    )
    assert [(line["verdict"], line["voided_by"]) for line in traced] == [("billable", None), ("voided", 1)]
    assert "already voids" in books.run(*void, "--apply", exit_code=1).stderr
    lose_and_rebuild(books)
    books.check_against_recalculation()
    assert audit.problems(books.warehouse, Month.parse("2026-10")) == []
    assert money(books.close("2026-11")["SODA"]) == ("0.00", "359.00", "359.00", "359.00")
    (stated,) = json.loads(evidence(books, "2026-11").partition(b"\n")[0])["corrections"]
    assert (stated["boot"], stated["reason"]) == ("2", "Left on at the workshop")

    assert books.correct(Withdraw(1)) == {"2026-10": "-359.00"}
    assert books.verdicts() == {"billable": 1, "overlap": 359, "house": 410}
    assert books.correct(VoidLines("LIFT-1", first=DAY, last=DAY)) == {"2026-10": "-1.00"}
    assert books.plays_by_reason() == {}
    books.check_against_recalculation()
    assert evidence(books, "2026-10") == signed
    for refused in (Withdraw(1), Withdraw(2), Withdraw(9), VoidLines("LIFT-9"), VoidLines(""), VoidImport(1)):
        with pytest.raises(ProofplayError):
            correcting.preview(books.warehouse, refused)


def test_import_in_the_wrong_zone_is_voided_and_run_again(books):
    def imported(name, count, *options, exit_code=0):
        rows = [
            f"1;{n};SODA;a;1;2026-10-05 09:0{n}:00;2026-10-05 09:0{n}:10;LIFT-2" for n in range(1, count + 1)
        ]
        (path := books.folder / name).write_text("\n".join([*rows, "1;99;torn"]) + "\n")
        result = books.run("import", "--source", "legacy", path, *options, exit_code=exit_code)
        books.carry_on()
        return result

    def open_lines():
        return books.warehouse.value("SELECT count() FROM open_set_aside_lines")

    imported("first.log", 5, "--timezone", "UTC")
    imported("second.log", 3, "--timezone", "UTC")
    books.catalog(screens="screen_id\nLIFT-2\n")
    books.carry_on()
    assert (books.verdicts(), open_lines()) == ({"billable": 5}, 1)

    assert books.correct(VoidImport(1)) == {"2026-10": "-2.00"}
    assert (books.verdicts(), open_lines()) == ({"billable": 3, "voided": 5}, 0)
    assert "first imported in UTC" in imported("first.log", 5, exit_code=1).stderr
    lose_and_rebuild(books)
    books.check_against_recalculation()
    assert books.correct(Withdraw(1)) == {"2026-10": "2.00"}
    assert (books.verdicts(), open_lines()) == ({"billable": 5, "voided": 3}, 1)

    assert books.correct(VoidImport(2)) == {}
    assert books.correct(VoidImport(1)) == {"2026-10": "-5.00"}
    imported("first.log", 5)
    assert (books.verdicts(), open_lines()) == ({"billable": 5, "voided": 8}, 1)
    books.check_against_recalculation()
    with pytest.raises(ProofplayError, match="would count twice"):
        correcting.preview(books.warehouse, Withdraw(4))


def test_wrong_offset_is_changed_for_lines_that_were_accepted_under_it(books):
    lines = [*plays(10, "2026-10-01 01:00"), Line(11, at("2026-10-01 01:02"), 0, "", "", "shutdown")]
    doubted = an_upload(lines, headers={"Proofplay-Unverified": "1"})
    books.receive(doubted)
    wrong = reprocessing.plan(
        books.warehouse, Choice(screen_id="LIFT-1"), reprocessing.Fix(-3 * days.HOUR_MS), "ana"
    )
    reprocessing.apply(books.warehouse, wrong)
    books.carry_on()
    books.gap_map()
    assert money(books.close("2026-09")["SODA"])[0] == "10.00"
    assert [
        (row["offset_ms"], row["airings"]) for row in books.json("clock", "list", "--screen", "LIFT-1")
    ] == [(-3 * days.HOUR_MS, 10)]
    with pytest.raises(ProofplayError, match="after they were received"):
        correcting.apply(books.warehouse, ChangeOffset("LIFT-1", 9000 * days.DAY_MS), "ana", "Too far")

    assert books.correct(ChangeOffset("LIFT-1", 0)) == {"2026-09": "-10.00", "2026-10": "10.00"}
    books.receive(doubted, an_upload(lines))
    assert books.plays_by_day() == {"2026-10-01": 10}
    books.check_against_recalculation()
    assert books.correct(Withdraw(1)) == {"2026-09": "10.00", "2026-10": "-10.00"}
    books.receive(doubted, an_upload(lines))
    assert books.plays_by_day() == {"2026-09-30": 10}
    books.correct(ChangeOffset("LIFT-1", 0, boot=1))
    assert money(books.close("2026-10")["SODA"]) == ("10.00", "-10.00", "0.00", "0.00")
    assert audit.problems(books.warehouse, Month.parse("2026-09")) == []
    books.check_against_recalculation()


def test_plays_that_a_jump_of_the_servers_clock_moved_ahead_come_back(books):
    jump_ms = 400 * days.DAY_MS
    now_ms = at("2026-10-05 09:05")
    headers = {"Proofplay-Clock": str(now_ms), "Proofplay-Boot": "1"}
    raw.store(books.warehouse, [an_upload(plays(10), None, now_ms + jump_ms, headers)], ["test"], raw.PLAYER)
    books.air(plays(5, "2026-10-05 09:10", first_seq=11))
    assert books.verdicts() == {"billable": 5, "outside_flight": 10}

    changed = books.json(
        "clock", "change", "--screen", "LIFT-1", "--offset", 0, "--reason", "Jump", "--apply"
    )

    assert (changed["lines"], changed["effects"][0]["change"]) == (10, "10.00")
    assert books.plays_by_day() == {"2026-10-05": 15}
    assert books.json("clock", "list") == []


def test_dismissed_lines_leave_the_open_lists_and_stay_in_the_books(books, monkeypatch):
    books.air([*plays(2), Line(3, at("2026-10-05 09:00:20"), type="odd"), *plays(2, "2026-10-05 09:01", 4)])
    before = books.books(), books.gap_map()
    monkeypatch.setattr(watches, "SET_ASIDE_LINES", 1)
    assert list(watches.set_aside_lines(books.home))

    assert books.correct(Dismiss(Choice("unknown_type"))) == {}

    assert set_aside.totals(books.warehouse, Choice()) == []
    assert list(watches.set_aside_lines(books.home)) == []
    assert reconciliation.dismissed(books.warehouse) == 1
    assert (books.books(), books.gap_map()) == before
    books.check_against_recalculation()
    books.correct(Withdraw(1))
    assert [row["lines"] for row in set_aside.totals(books.warehouse, Choice())] == [1]


def test_correction_that_is_cut_short_leaves_nothing(books, monkeypatch):
    books.air(plays(3))
    with monkeypatch.context() as patch:
        patch.setattr(raw, "_ledger_row", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            correcting.apply(books.warehouse, VoidLines("LIFT-1"), "ana", "Cut short")

    books.air(plays(2, "2026-10-05 10:00", first_seq=4))

    assert (books.verdicts(), correcting.listing(books.warehouse)) == ({"billable": 5}, [])
