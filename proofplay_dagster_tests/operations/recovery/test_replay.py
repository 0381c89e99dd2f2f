from datetime import date

import pytest

from player_agent.protocol import BOOT_HEADER, CLOCK_HEADER
from proofplay_dagster import days
from proofplay_dagster.days import DAY_MS, now_ms
from proofplay_dagster.pipeline.checks import retention
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.pipeline.summaries import summarizing
from proofplay_dagster_tests.network import EXAMPLE, an_upload, example_uploads, plays

EVERY_ROW = "SELECT * FROM {table:Identifier} ORDER BY screen_id, started_at, boot, seq"


def day(network, days_ago):
    return days.instant(now_ms() - days_ago * DAY_MS, network.warehouse.zone).date()


def main_tables(network):
    return [network.warehouse.rows(EVERY_ROW, table=table) for table in ("plays", "screen_events")]


@pytest.mark.parametrize(
    "loss", ["TRUNCATE TABLE {0}", "ALTER TABLE {0} DELETE WHERE {1} % 3 = 1 SETTINGS mutations_sync = 2"]
)
def test_a_replay_rebuilds_lost_lines_under_their_first_batch_and_no_invoice_changes(network, loss):
    network.run("catalog", "load", EXAMPLE / "catalog")
    behind = {CLOCK_HEADER: str(now_ms() - 9 * DAY_MS), BOOT_HEADER: "7"}
    network.receive(*example_uploads("october"), an_upload(plays(3, boot=7, order=""), headers=behind))
    invoices = network.json("invoice", "close", "2026-10")
    network.receive(*example_uploads("november"))
    before = main_tables(network), network.plays_by_reason(), network.books()

    for table, seq in (("plays", "seq"), ("screen_events", "seq"), ("staged_lines", "first_seq")):
        network.warehouse.execute(loss.format(table, seq))
    summarizing.recalculate(network.warehouse, date(2026, 10, 6), Stopwatch())  # Now wrong too.
    network.run("reconcile", exit_code=1)

    period = ("--from", day(network, 1), "--to", day(network, 0))
    assert sum(row["restored"] for row in network.json("replay", *period)) > 0
    assert sum(row["restored"] for row in network.json("replay", *period)) == 0
    assert (main_tables(network), network.plays_by_reason(), network.books()) == before
    assert network.json("reconcile")["balanced"]
    assert network.json("invoice", "show", "2026-10") == invoices


def test_days_replayed_out_of_order_count_nothing_twice(network):
    lines = plays(10)
    network.receive(an_upload(lines[:6], received=now_ms() - 8 * DAY_MS))
    network.receive(an_upload(lines, received=now_ms() - 6 * DAY_MS))
    retention.drop_expired(network.warehouse, now_ms())
    network.warehouse.execute("TRUNCATE TABLE plays")

    refusal = network.run("replay", "--from", day(network, 6), "--to", day(network, 6), exit_code=1)
    assert "Replay the earlier days first" in refusal.stderr
    network.run("replay", "--from", day(network, 8), "--to", day(network, 6))
    assert network.books() == {"received": 16, "accepted": 10, "duplicates": 6, "set_aside": 0}


def test_a_day_past_the_raw_retention_is_refused(network):
    refusal = network.run("replay", "--from", day(network, 37), "--to", day(network, 0), exit_code=1)
    assert "past the 35 days" in refusal.stderr
