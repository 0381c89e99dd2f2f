"""Real agents, the real endpoint, broker and warehouse, and the ledger as the judge."""

import csv
import gzip
from collections import Counter
from datetime import date
from zoneinfo import ZoneInfo

import pytest

from proofplay_dagster.cli.demo.comparison import compare
from proofplay_dagster.ingest.tokens import Tokens
from proofplay_dagster.simulator.endpoint import endpoint_url
from proofplay_dagster.simulator.faults import FAULTS
from proofplay_dagster.simulator.fleet import Fleet
from proofplay_dagster_tests.agent.bench import Server

FRIDAY, MONDAY = date(2026, 2, 6), date(2026, 2, 9)


def test_every_fault_over_a_weekend_bills_each_play_once_at_its_true_time(network):
    fleet = Fleet(len(FAULTS), FRIDAY, MONDAY, network.warehouse.zone, seed=1, faulty=1)
    with endpoint_url(network.home) as url:
        ledger = fleet.upload_to(url, Tokens(network.home).issue(fleet.screen_ids))
    network.catch_up()

    assert {injection.fault for injection in ledger.faults} == set(FAULTS)
    sql = "SELECT screen_id, boot, seq, toUnixTimestamp64Milli(started_at) AS ms, clock_offset_ms FROM plays"
    plays = network.warehouse.rows(sql)
    due = {(each.screen_id, each.boot, each.seq): each for each in ledger.airings if each.fate == "counted"}
    assert Counter((play["screen_id"], play["boot"], play["seq"]) for play in plays) == Counter(due.keys())
    for play in plays:  # The server's own correction includes the request's time on its way.
        error_ms = play["ms"] - due[play["screen_id"], play["boot"], play["seq"]].start_ms
        assert 0 <= error_ms <= (30_000 if play["clock_offset_ms"] else 0)
    assert any(play["clock_offset_ms"] for play in plays)

    days = ledger.by_day(fleet.zone)
    assert network.plays_by_day() == {row["day"].isoformat(): row["counted"] for row in days}
    assert network.books()["duplicates"] > 0
    set_aside = Counter(network.set_aside())
    assert set_aside.pop("unverified_clock") == days[0]["unverified"] + 1  # With that boot's first line.
    assert set_aside.total() == days[0]["damaged"] == 1
    assert 0 < days[0]["unflushed"] <= 3 * 20  # Three power cuts, each of at most 5 minutes of 15 s spots.

    assert compare(network.warehouse, ledger.tally(fleet.zone), FRIDAY, MONDAY).problems == []
    next(each for each in ledger.airings if each.order_id and each.fate == "counted").fate = "unflushed"
    problems = compare(network.warehouse, ledger.tally(fleet.zone), FRIDAY, MONDAY).problems
    assert len(problems) == 2  # Its screen and its day.


def test_same_seed_sends_the_same_lines_and_another_seed_does_not():
    def sent(seed):
        servers = []
        fleet = Fleet(4, FRIDAY, FRIDAY, ZoneInfo("America/Sao_Paulo"), seed, faulty=1)
        fleet.run(
            lambda machine: servers.append(Server(machine)) or servers[-1],
            dict.fromkeys(fleet.screen_ids, "t"),
        )
        return sorted(gzip.decompress(upload.body) for server in servers for upload in server.uploads)

    assert sent(1) == sent(1) != sent(2)


def test_simulate_prints_and_writes_what_the_reports_then_count(network, tmp_path):
    with endpoint_url(network.home):  # As if `up` were running.
        (day,) = network.json(
            "simulate", "--screens", 2, "--from", FRIDAY, "--ledger", tmp_path / "ledger.csv"
        )
        bulk = network.json("simulate", "--bulk", 2, "--screens", 100, "--from", MONDAY)
    network.catch_up()

    with (tmp_path / "ledger.csv").open() as file:
        assert len(list(csv.DictReader(file))) == day["played"] > 3000
    assert network.plays_by_day() == {str(FRIDAY): day["counted"], str(MONDAY): bulk["unique_lines"]}
    assert network.books()["duplicates"] == bulk["lines"] - bulk["unique_lines"] > 0


@pytest.mark.parametrize(
    ("arguments", "exit_code", "message"),
    [
        (["--from", "2099-01-01"], 1, "not over yet"),
        (["--from", "2020-01-01"], 2, "before PROOFPLAY_FIRST_DAY"),
        (["--from", FRIDAY, "--screens", 15_000], 1, "screen-days"),
    ],
)
def test_simulate_refuses_what_cannot_work(network, arguments, exit_code, message):
    assert message in network.run("simulate", *arguments, exit_code=exit_code).stderr
