import json
import multiprocessing
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import dagster as dg
import pytest
from click.testing import CliRunner

from proofplay_dagster import days
from proofplay_dagster.billing import audit, closes, closing, delivery, drafts, recount, recounted_days, scope
from proofplay_dagster.cli.commands import invoice as invoice_command
from proofplay_dagster.cli.main import main
from proofplay_dagster.definitions import defs
from proofplay_dagster.defs import invoices
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.pipeline.summaries import summarizing
from proofplay_dagster.runs import runner
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.connect import open_warehouse
from proofplay_dagster_tests.billing.conftest import ORDERS, Finance, money
from proofplay_dagster_tests.network import Line, at, plays
from proofplay_verify.months import Month

OCTOBER = Month.parse("2026-10")


def test_months_close_in_order_and_only_once_ended(finance, monkeypatch):
    finance.soda()
    with monkeypatch.context() as patch, pytest.raises(ProofplayError, match="has not ended"):
        patch.setattr(days, "now_ms", lambda: at("2026-10-31 23:59:59"))  # November in UTC.
        finance.close("2026-10")
    assert money(finance.close("2026-08")["SODA"]) == ("0.00",) * 4

    for month in ("2026-07", "2026-10"):
        assert "the next is 2026-09" in finance.run("invoice", "close", month, exit_code=1).stderr
    assert "not a month" in finance.run("invoice", "close", "2026-13", exit_code=2).stderr
    assert closes.last_closed_day(finance.warehouse) == date(2026, 8, 31)

    finance.air(plays(2, "2026-09-05 09:00") + plays(3, first_seq=10))
    (ahead,) = drafts.preview(finance.warehouse, OCTOBER).invoices
    assert money(ahead) == ("1.05", "0.00", "1.05", "1.05")  # September will have its own invoice.


def test_a_late_line_that_reveals_an_overlap_is_refunded(finance):
    finance.soda()
    finance.air(plays(3, "2026-11-01 00:00:05"))
    finance.close("2026-11")
    finance.air([Line(1, at("2026-10-31 23:59:55"), 30_000, order="", boot=2)])

    invoice = finance.close("2026-12")["SODA"]  # After its flight.

    assert (*money(invoice), invoice.late_units) == ("0.00", "-0.70", "-0.70", "-0.70", -2)
    assert finance.json("verify", finance.evidence("2026-12", "SODA"))["total"] == "-0.70"


def test_an_order_loaded_late_is_billed_once_and_a_make_good_never(finance):
    finance.soda()
    finance.air(plays(4, order="GYM") + plays(2, "2026-11-05 09:00", 10, order="SORRY"))
    assert list(finance.close("2026-10")) == ["SODA"]
    finance.catalog(
        orders=ORDERS.replace("\n", ",makes_good\n")
        + "GYM,Salto,2026-10-01,2026-10-31,per_play,2.00,9,10,\n"
        + "SORRY,Aurora,2026-11-01,2026-11-30,per_play,0,9,10,SODA\n"
    )

    november = finance.close("2026-11")

    assert money(november["GYM"]) == ("0.00", "8.00", "8.00", "8.00")
    assert (november["SORRY"].billable_plays, november["SORRY"].total, november["SORRY"].makes_good) == (
        2,
        0,
        "SODA",
    )
    assert finance.close("2026-12") == {}


def test_an_order_long_over_is_billed_for_a_late_line_and_for_a_screen_loaded_late(finance):
    finance.catalog(
        screens="screen_id\nLIFT-1\n",
        orders=ORDERS
        + "".join(f"{name},Aurora,2026-08-01,2026-08-31,per_play,1,9,10\n" for name in ("SODA", "GYM")),
    )
    finance.air(plays(2, "2026-08-05 09:00", order="GYM", screen="NEW"))
    finance.close("2026-08")
    assert finance.close("2026-09") == {}
    assert scope.orders(finance.warehouse, OCTOBER, batch=1, version=1) == {}

    finance.catalog(screens="screen_id\nNEW\n")
    assert {name: invoice.total for name, invoice in finance.close("2026-10").items()} == {"GYM": 2}
    finance.air(plays(3, "2026-08-31 09:00"))
    assert {name: invoice.total for name, invoice in finance.close("2026-11").items()} == {"SODA": 3}


@pytest.mark.parametrize(("earlier", "adjustment"), [("bill", "4.00"), ("settled", "0.00")])
def test_plays_before_the_first_close_need_a_choice_and_count_toward_the_cap(finance, earlier, adjustment):
    finance.soda(price="1.00", contracted=10)
    finance.air(plays(4, "2026-08-05 09:00") + plays(3, "2026-09-05 09:00", 10) + plays(9, first_seq=20))
    with pytest.raises(ProofplayError, match=r"plays: 4.*worth 4\.00.*--earlier bill"):
        finance.close("2026-09")

    assert money(finance.close("2026-09", earlier)["SODA"])[:2] == ("3.00", adjustment)
    assert money(finance.close("2026-10")["SODA"])[:2] == ("3.00", "0.00")


def test_plays_that_come_late_for_a_settled_month_are_asked_about_again(finance):
    finance.soda(price="1.00")
    finance.air(plays(4, "2026-08-05 09:00"))
    finance.close("2026-09", "settled")
    finance.air(plays(2, "2026-08-06 09:00", 10))
    with pytest.raises(ProofplayError, match=r"worth 2\.00"):
        finance.close("2026-10")

    assert finance.close("2026-10", "bill")["SODA"].total == 2
    assert finance.close("2026-11")["SODA"].total == 0


def test_credits_and_waivers_lower_what_is_payable_and_never_come_back(finance):
    finance.soda(price="1.00")
    finance.air(plays(10, "2026-09-05 09:00"))

    def enter(*arguments, exit_code=0):
        return finance.run("invoice", *arguments, "--reason", "=Lift was out", exit_code=exit_code).stderr

    enter("credit", "2026-09", "SODA", "2.50")
    enter("credit", "2026-09", "SODA", "250")
    enter("withdraw", 2)
    enter("waive", "2026-10", "SODA", "--adjustment")
    enter("waive", "2026-11", "SODA")
    enter("credit", "2026-12", "SODA", "1.00")
    assert money(finance.close("2026-09")["SODA"]) == ("10.00", "0.00", "10.00", "7.50")
    finance.air(plays(2, "2026-09-06 09:00", 20) + plays(3, first_seq=30) + plays(4, "2026-11-05 09:00", 40))

    assert "first open month is 2026-10" in enter("credit", "2026-09", "SODA", "1", exit_code=1)
    assert "closed invoice never changes" in enter("withdraw", 1, exit_code=1)
    assert "already waives" in enter("waive", "2026-11", "SODA", exit_code=1)
    assert "no order 'SOAD'" in enter("credit", "2026-10", "SOAD", "1", exit_code=1)
    assert "more than the whole of order" in enter("credit", "2026-10", "SODA", "999999999", exit_code=1)
    assert "above 0" in enter("credit", "2026-10", "SODA", "0", exit_code=1)
    assert "not an amount" in enter("credit", "2026-10", "SODA", "1.000", exit_code=2)
    assert (
        "Give a reason"
        in finance.run("invoice", "waive", "2026-12", "SODA", "--reason", " ", exit_code=1).stderr
    )
    assert money(finance.close("2026-10")["SODA"]) == ("3.00", "2.00", "5.00", "3.00")
    assert money(finance.close("2026-11")["SODA"]) == ("4.00", "0.00", "4.00", "0.00")
    assert money(finance.close("2026-12")["SODA"]) == ("0.00", "0.00", "0.00", "-1.00")
    assert [bool(row["author"]) for row in finance.json("invoice", "credits")] == [True] * 6
    assert ",'=Lift was out," in finance.run("invoice", "export", "2026-09").stdout
    assert finance.json("verify", finance.evidence("2026-10", "SODA"))["payable"] == "3.00"


def test_a_close_refuses_lines_that_were_lost_and_summaries_that_misjudge_theirs(finance, monkeypatch):
    finance.soda(price="1.00")
    finance.air(plays(5) + plays(2, "2026-10-06 09:00", 10, duration=4000))
    warehouse, fifth = finance.warehouse, date(2026, 10, 5)
    assert recounted_days.catch_up(warehouse) == []
    with monkeypatch.context() as patch:
        patch.setattr(recount, "queries", None)  # No line is read again while nothing has changed.
        assert recounted_days.catch_up(warehouse) == []

    # Two short plays become billable in the summaries, whose totals stay right.
    columns = "day, edition, rules, grain, order_id, item, screen_id"
    warehouse.execute(
        f"INSERT INTO summaries ({columns}, reason, plays) SELECT {columns}, moved.1, moved.2 "
        "FROM current_summaries ARRAY JOIN [('billable', 2), ('short', -2)] AS moved "
        "WHERE reason = 'short' AND grain = 'daily_delivery'"
    )
    with pytest.raises(ProofplayError, match=r"summaries of 2026-10-06 differ.*'LIFT-1'.*recalculate"):
        finance.close("2026-10")
    summarizing.recalculate(warehouse, date(2026, 10, 6), Stopwatch())

    warehouse.execute("ALTER TABLE plays DELETE WHERE seq = 2 SETTINGS mutations_sync = 2")
    summarizing.recalculate(warehouse, fifth, Stopwatch())
    with pytest.raises(ProofplayError, match=r"(?s)do not balance.*4 lines of 2026-10-05, but 5 were loaded"):
        finance.close("2026-10")
    assert closes.last_closed_day(warehouse) is None

    finance.run("recalculate", "--from", fifth, "--to", fifth)
    assert finance.close("2026-10")["SODA"].total == 5


def test_lines_that_nothing_can_restore_block_a_close_until_the_damage_is_accepted(
    network, tmp_path, monkeypatch
):
    finance = Finance(network.warehouse, tmp_path)
    finance.soda(price="1.00")
    finance.air(plays(5))
    assert recounted_days.catch_up(finance.warehouse) == []
    finance.run("reconcile", "--quick")
    for table in ("staged_lines", "raw_uploads"):
        finance.warehouse.execute(f"TRUNCATE TABLE {table}")
    finance.air(plays(3, "2026-10-06 09:00", 10))  # Its upload is still there.
    finance.warehouse.execute("ALTER TABLE plays DELETE WHERE seq IN (2, 11) SETTINGS mutations_sync = 2")
    monkeypatch.setattr(runner, "sync", lambda *_: None)
    monkeypatch.setattr(runner, "record_close", lambda *_: None)

    assert "--accept-damage" in finance.run("invoice", "close", "2026-10", exit_code=1).stderr
    assert "The books do not balance" in finance.run("invoice", "preview", "2026-10").stderr

    closed = finance.run("invoice", "close", "2026-10", "--accept-damage")
    assert "The lines of 2026-10-05 cannot be mended" in closed.stderr
    assert finance.invoices("2026-10")["SODA"].total == 4 + 3
    assert audit.problems(finance.warehouse, OCTOBER) == []


def test_a_close_says_what_is_outstanding_and_asks_on_a_terminal(network, tmp_path, monkeypatch):
    finance = Finance(network.warehouse, tmp_path)
    finance.catalog(
        screens="screen_id\nLIFT-1\n", orders=f"{ORDERS}SODA,Aurora,2026-10-01,2026-11-30,cpm,1000,99,10\n"
    )
    finance.air(plays(3) + plays(2, "2026-10-06 09:00", 10, order="GYM"))
    monkeypatch.setattr(invoice_command, "_is_terminal", lambda: True)
    monkeypatch.setattr(runner, "sync", lambda *_: None)

    refused = CliRunner().invoke(main, ["invoice", "close", "2026-10"], input="n\n")

    assert (refused.exit_code, closes.last_closed_day(finance.warehouse)) == (1, None)
    for words in (
        "unknown_order): 2",
        "fell back to 1 impression: 3",
        "Payable in all: 3.00. Close the month?",
    ):
        assert words in refused.stderr
    closed = finance.run("invoice", "close", "2026-10", "--yes", "--last-number", 41, "--format", "json")
    assert "unknown_order): 2" in closed.stderr
    assert json.loads(closed.stdout)[0]["number"] == 42
    assert audit.problems(finance.warehouse, OCTOBER) == []


def test_an_invoiced_order_that_leaves_the_catalogue_altogether_is_refunded(finance):
    finance.soda(price="1.00")
    finance.air(plays(3))
    finance.close("2026-10")
    for statement in (  # What undoing its load writes.
        "catalog_orders (order_id, version, replaces, first_day, last_day) "
        "SELECT 'SODA', 2, 1, '2000-01-01', '2099-12-31'",
        "catalog_changes (version, order_id, first_day, alters_verdicts) SELECT 2, 'SODA', '2000-01-01', 1",
        "catalog_versions (version) SELECT 2",
    ):
        finance.warehouse.execute(f"INSERT INTO {statement}")

    assert money(finance.close("2026-11")["SODA"]) == ("0.00", "-3.00", "-3.00", "-3.00")
    assert finance.json("verify", finance.evidence("2026-11", "SODA"))["lines"] == 3
    assert finance.close("2026-12") == {}

    # Rule 1 stored no rows, so its invoices explain themselves.
    finance.warehouse.execute("ALTER TABLE closes UPDATE rules = 1 WHERE true SETTINGS mutations_sync = 2")
    rows = finance.json("invoice", "export", "2026-11", "--by", "item")
    assert [(row["kind"], row["price"], row["amount"]) for row in rows] == [
        ("delivery", "1.00", "0.00"),
        ("adjustment", None, "-3.00"),
    ]


def test_closes_at_once_give_one_set_of_invoices(finance):
    finance.soda()
    finance.air(plays(3))

    with ThreadPoolExecutor(4) as pool:
        closed = list(pool.map(lambda _: closing.close(finance.warehouse, OCTOBER, sync=id), range(4)))

    assert sorted(result.already for result in closed) == [False, True, True, True]
    assert [[(invoice.number, str(invoice.total)) for invoice in result.invoices] for result in closed] == [
        [(1, "1.05")]
    ] * 4


def close_and_die():
    insert = Warehouse.insert

    def insert_or_die(self, table, *arguments):
        if table == "closes":
            os.kill(os.getpid(), signal.SIGKILL)
        insert(self, table, *arguments)

    Warehouse.insert = insert_or_die
    with open_warehouse() as warehouse:
        closing.close(warehouse, OCTOBER, sync=id, earlier="settled")


def test_a_close_that_is_killed_leaves_the_month_open_and_no_gap_in_the_numbers(finance):
    finance.soda()
    finance.air(plays(2, "2026-09-05 09:00") + plays(3, first_seq=10))
    process = multiprocessing.get_context("spawn").Process(target=close_and_die)
    process.start()
    process.join()
    assert (process.exitcode, finance.warehouse.value("SELECT count() FROM invoices")) == (-signal.SIGKILL, 1)
    assert closes.last_closed_day(finance.warehouse) is None
    finance.air(plays(1, "2026-10-06 09:00", 20))

    invoice = finance.close("2026-10", "settled")["SODA"]

    assert (invoice.number, *money(invoice)) == (1, "1.40", "0.00", "1.40", "1.40")
    assert audit.problems(finance.warehouse, OCTOBER) == []


def test_a_close_counts_exactly_the_batch_that_it_records_while_imports_go_on(finance, monkeypatch):
    finance.soda(price="1.00")
    finance.load(plays(3))  # Loaded, and not yet summarized.
    read, pool, imports = delivery.of_orders, ThreadPoolExecutor(1), []

    def import_then_read(*arguments):
        imports.append(pool.submit(finance.air, plays(2, "2026-10-05 10:00", 10)))
        with pytest.raises(TimeoutError):
            imports[0].result(timeout=1)
        return read(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(delivery, "of_orders", import_then_read)
        assert finance.close("2026-10")["SODA"].total == 3
    imports[0].result()

    assert audit.problems(finance.warehouse, OCTOBER) == []
    assert finance.close("2026-11")["SODA"].adjustment == 2


def test_the_check_fails_when_an_invoice_is_not_its_lines(finance):
    finance.soda()
    finance.air(plays(3))
    finance.close("2026-10")
    finance.run("invoice", "check", "2026-10")

    def tick(cursor):
        with dg.build_sensor_context(cursor=cursor, definitions=defs, resources=defs.resources) as context:
            return invoices.closed_month_sensor.evaluate_tick(context)

    first = tick(None)
    assert [run.partition_key for run in first.run_requests] == ["2026-10"]
    assert not tick(first.cursor).run_requests

    finance.warehouse.execute("ALTER TABLE plays DELETE WHERE seq = 2 SETTINGS mutations_sync = 2")

    cause = "amount is 1.05, but the lines give 0.70"
    with runner.runner(finance.warehouse) as jobs, pytest.raises(ProofplayError, match=cause):
        jobs.run(invoices.audit_job.name, "2026-10")
    refused = finance.run(
        "invoice", "evidence", "2026-10", "SODA", "--out", finance.folder / "out", exit_code=1
    )
    assert cause in refused.stderr
    assert not (finance.folder / "out").exists()
    finance.warehouse.execute("TRUNCATE TABLE invoices")
    assert "has no invoice" in finance.run("invoice", "check", "2026-10", exit_code=1).stderr
