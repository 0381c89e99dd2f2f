"""The views give the invoices' money and the reports' verdicts, or else they fail."""

from datetime import date
from decimal import Decimal

import pytest
from clickhouse_connect.driver.exceptions import DatabaseError

from proofplay_dagster.bi import marks, refreshing, views
from proofplay_dagster.gaps import mapping
from proofplay_dagster.operations.corrections.requests import VoidLines
from proofplay_dagster_tests.network import Line, at, plays

VERDICTS = """
    SELECT toString(day), order_id, item, screen_id, {verdict}, {count} AS n, toFloat64(sum({audience}))
    FROM {table} GROUP BY ALL HAVING n != 0 ORDER BY ALL
"""
MONEY = "SELECT order_id, sum(amount), sum(discount) FROM delivery WHERE {days} GROUP BY ALL ORDER BY ALL"


def money(rows):
    return {order: (Decimal(amount), Decimal(discount)) for order, amount, discount in rows}


def assert_airings_equal_the_summaries(network):
    summarized = VERDICTS.format(
        verdict="toString(reason)", count="sum(plays)", audience="impressions", table="daily_delivery"
    )
    judged = VERDICTS.format(verdict="verdict", count="count()", audience="audience", table="airings")
    assert network.sql(judged) == [tuple(row.values()) for row in network.warehouse.rows(summarized)]


def test_the_views_money_equals_the_invoices_through_caps_late_lines_a_void_and_closes(analyst):
    network = analyst(first_day=date(2026, 10, 1))
    network.catalog(
        screens="screen_id,venue,city,audience\nLIFT-1,Sol,Recife,1.5\nLIFT-2,Lua,Recife,7\nLIFT-3,Mar,Natal,\n",
        orders="order_id,advertiser,starts_on,ends_on,agency_discount\n"
        "CAP,Aurora,2026-10-01,2026-11-30,\nCPM,Salto,2026-10-01,2026-11-30,17.5\n"
        "FLAT,Salto,2026-10-01,2026-10-31,20\n",
        items="order_id,item,pricing,price,spot_seconds,contracted,tolerance,from,until\n"
        "CAP,1,per_play,0.35,10,30,,,\n"
        "CPM,1,cpm,12.37,10,,,,\nCPM,2,cpm,33.33,10,100,,06:00,12:00\n"
        "FLAT,1,flat,1000,10,21,10,,\n",
    )

    def on(screen, count, start, order):
        return plays(count, start, at(start) // 10_000, order=order, screen=screen)

    network.air(
        on("LIFT-1", 10, "2026-10-05 09:00", "CAP")
        + on("LIFT-2", 15, "2026-10-05 23:59", "CAP")
        + on("LIFT-3", 9, "2026-10-07 09:00", "CAP")
        + on("LIFT-1", 11, "2026-10-05 11:59", "CPM")
        + on("LIFT-2", 23, "2026-10-05 11:58", "CPM")
        + on("LIFT-3", 7, "2026-10-06 15:00", "CPM")
        + on("LIFT-1", 13, "2026-10-06 10:00", "FLAT")
        + on("LIFT-2", 7, "2026-10-06 10:00", "FLAT")
        + on("LIFT-1", 2, "2026-10-05 18:00", "")
        + on("GHOST", 1, "2026-10-05 18:00", "CAP")
        + [
            Line(1, at("2026-10-05 19:00"), 4000, "CAP"),
            Line(2, at("2026-10-05 19:01"), 4000, type="partial"),
        ]
    )

    # A query on one day builds that day alone, though its cap counts from the first.
    assert network.sql("SELECT count() FROM airings WHERE day = '2026-10-06' AND order_id = 'CAP'") == [(9,)]
    late_in_the_cap = (
        "SELECT venue, billable_plays, billed_units, amount FROM delivery WHERE day = '2026-10-07'"
    )
    assert network.sql(late_in_the_cap) == [("Mar", 9, "5.000000", "1.750000")]
    assert (network.stored_days("airings"), network.stored_days("delivery")) == (
        ["2026-10-06"],
        ["2026-10-07"],
    )
    assert network.sql(
        "SELECT started_at, venue, verdict FROM airings WHERE day = '2026-10-05' AND seq = 1"
    ) == [("2026-10-05T19:00:00.000-03:00", "Sol", "short")]

    october = network.close("2026-10")
    assert money(network.sql(MONEY.format(days="toYYYYMM(day) = 202610"))) == {
        order: (invoice.amount, invoice.discount) for order, invoice in october.items()
    }
    assert [str(invoice.total) for invoice in october.values()] == ["10.50", "4.23", "1000.00"]
    by_screen = (
        "SELECT toString(day), screen_id, kind, amount FROM delivery WHERE order_id = 'FLAT' ORDER BY ALL"
    )
    assert network.sql(by_screen) == [
        ("2026-10-06", "LIFT-1", "delivery", "619.047000"),
        ("2026-10-06", "LIFT-2", "delivery", "333.333000"),
        ("2026-10-31", "", "rest", "47.620000"),
    ]

    # Late lines use up the cap earlier, and one overlaps a play that was billed. A screen moves.
    network.air(
        on("LIFT-3", 4, "2026-10-05 08:00", "CAP")
        + plays(1, "2026-10-06 09:59:55", 9, order="CPM")
        + on("LIFT-2", 31, "2026-11-03 13:00", "CPM")
    )
    network.catalog(date(2026, 11, 2), screens="screen_id,venue\nLIFT-2,Rio\n")
    network.carry_on()
    assert network.sql(late_in_the_cap) == [("Mar", 9, "1.000000", "0.350000")]
    assert_airings_equal_the_summaries(network)
    assert network.sql("SELECT toString(day), order_id FROM airings WHERE verdict = 'overlap'") == [
        ("2026-10-06", "FLAT")
    ]
    network.catalog(date(2026, 11, 3), screens="screen_id,venue\nLIFT-2,Cais\n")
    network.void(VoidLines("LIFT-3"))
    assert_airings_equal_the_summaries(network)
    places = "SELECT DISTINCT venue FROM {} WHERE screen_id IN ('LIFT-2', 'LIFT-3') ORDER BY venue"
    for view, venues in {"airings": "Cais Lua", "delivery": "Cais Lua", "screens": "Cais Mar"}.items():
        assert network.sql(places.format(view)) == [(venue,) for venue in venues.split()]

    november = network.close("2026-11")
    assert november["CAP"].adjustment == Decimal("-1.75")
    invoiced = "SELECT order_id, sum(total), sum(discount) FROM invoices GROUP BY ALL ORDER BY ALL"
    issued = [*october.values(), *november.values()]
    billed = {
        order: tuple(
            sum(getattr(each, name) for each in issued if each.order_id == order)
            for name in ("total", "discount")
        )
        for order in october
    }
    assert (
        money(network.sql(MONEY.format(days="day < '2026-12-01'"))) == money(network.sql(invoiced)) == billed
    )
    assert money(network.sql(MONEY.format(days="toYYYYMM(day) = 202611")))["CPM"][0] == november["CPM"].amount


def test_a_view_that_is_behind_fails_and_gaps_are_those_of_the_report(analyst, monkeypatch):
    network = analyst(first_day=date(2026, 10, 1))
    network.soda()
    lines = plays(5) + plays(5, "2026-10-05 23:58", 6) + plays(5, "2026-10-06 00:03", 30)
    network.air(lines)
    mapping.refresh(network.warehouse, None)

    lost = "SELECT toString(day), open_ms, missing_lines FROM gaps WHERE kind = 'lost' AND day < '2026-11-01'"
    assert sorted(network.sql(lost)) == [("2026-10-05", 70_000, 19), ("2026-10-06", 180_000, None)]
    reported = {}
    for gap in network.json("report", "gaps", "--from", "2026-10-01", "--to", "2026-10-31"):
        reported[gap["kind"]] = reported.get(gap["kind"], 0) + round(gap["open_time_seconds"] * 1000)
    assert (
        dict(network.sql("SELECT kind, sum(open_ms) FROM gaps WHERE day < '2026-11-01' GROUP BY 1"))
        == reported
    )

    # Whatever else it asks, a client of the server itself gets no answer from a day that was never built.
    for condition in ("true", "order_id = 'SODA'", "verdict = 'billable' AND day = '2026-10-05'", "seq = 3"):
        with pytest.raises(DatabaseError, match="airings is not up to date"):
            network.directly(f"SELECT count() FROM airings WHERE {condition}")
    for view in ("airings", "delivery"):
        refreshing.refresh(network.warehouse, view, refreshing.all_days(network.warehouse))
    assert network.directly("SELECT count() FROM airings") == [(15,)]

    # A refresh that is killed before its marks shows no new money, and the next one counts each play once.
    network.air(plays(19, "2026-10-05 23:58:50", 11))
    mapping.refresh(network.warehouse, None)
    with monkeypatch.context() as patch:
        patch.setattr(marks.Check, "publish", lambda check, days: days and 1 / 0)
        for view in ("airings", "delivery"):
            with pytest.raises(ZeroDivisionError):
                refreshing.refresh(network.warehouse, view, [date(2026, 10, 5)])
    assert network.directly("SELECT sum(amount) FROM delivery") == [(Decimal("5.25"),)]
    both = "SELECT (SELECT count() FROM airings), (SELECT sum(amount) FROM delivery)"
    assert (network.sql(both), network.sql(lost)) == ([(34, "11.900000")], [])

    # An hour after the last refresh, and when the summaries themselves have stopped.
    aged = "UPDATE {0} = {0} - INTERVAL 61 MINUTE WHERE true SETTINGS mutations_sync = 2"
    network.warehouse.execute(
        views.named(network.warehouse, f"ALTER TABLE $data.marks {aged.format('checked_at')}")
    )
    with pytest.raises(DatabaseError, match="delivery is not up to date"):
        network.directly("SELECT sum(amount) FROM delivery WHERE advertiser = 'Aurora'")
    network.load(plays(1, "2026-10-06 12:00", 35))
    assert "not shown yet" in network.run("sql", "SELECT count() FROM screens").stderr
    network.warehouse.execute(f"ALTER TABLE loaded_batches {aged.format('loaded_at')}")
    assert "2026-10-06 have waited over an hour" in network.run("sql", both, exit_code=1).stderr
    assert network.sql("SELECT count() FROM airings WHERE day = '2026-10-05'") == [(17,)]
