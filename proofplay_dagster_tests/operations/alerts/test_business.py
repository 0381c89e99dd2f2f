"""The alerts about screens, orders and backups, on the real broker and engine."""

from datetime import timedelta

import pytest

from proofplay_dagster import days
from proofplay_dagster.days import DAY_MS, HOUR_MS, now_ms
from proofplay_dagster.gaps import mapping
from proofplay_dagster.operations.alerts import business, watches
from proofplay_dagster.operations.alerts.rounds import CannotTell
from proofplay_dagster_tests.network import Line, an_upload, at
from proofplay_dagster_tests.reports.stories import an_order, load_catalog


def receive(network, *uploads):
    network.receive(*uploads)
    with network.reader() as reader:
        mapping.refresh(network.warehouse, reader)


def starting(alerts):
    return [(alert.kind, alert.subject) for alert in alerts if alert.starts]


def test_silent_and_dark_screens_are_ranked_by_money_and_not_blamed_for_a_stopped_importer(network):
    now, today = now_ms(), days.today(network.warehouse.zone)
    flight = {
        "starts_on": today - timedelta(days=9),
        "ends_on": today + timedelta(days=9),
        "contracted": 10**6,
    }
    names = ("CHEAP", "DEAR", "DARK", "BRIEF", "BACK", "FINE")
    load_catalog(
        network,
        screens=[{"screen_id": name, "venue": "Copan"} for name in names],
        orders=[an_order("LOW", price="0.01", **flight), an_order("HIGH", price="5.00", **flight)],
        bookings=[{"order_id": "HIGH" if name == "DEAR" else "LOW", "screen_id": name} for name in names],
    )

    def upload(screen, airs, lasts=0):
        """A line a minute until `lasts` minutes ago: a play if `airs` says so, or else a heartbeat."""
        order = "HIGH" if screen == "DEAR" else "LOW"
        lines = [
            Line(seq, now - ago * 60_000, order=order, screen=screen)
            for seq, ago in enumerate(range(2000, lasts, -1), 1)
        ]
        beat = {"type": "heartbeat", "order": "", "content": "", "duration": 0}
        return an_upload([line if airs((now - line.start) // 60_000) else line.but(**beat) for line in lines])

    receive(
        network,
        upload("CHEAP", bool, 400),
        upload("DEAR", bool, 200),
        upload("BRIEF", bool, 90),
        upload("DARK", lambda ago: ago > 200),
        upload("BACK", lambda ago: not 60 < ago < 400),
        upload("FINE", bool),
    )
    alerts = list(business.screens(network.home))
    assert starting(alerts) == [
        ("screen_silent", "DEAR"),
        ("screen_silent", "CHEAP"),
        ("screen_dark", "DARK"),
    ]
    assert alerts[0].text.startswith("DEAR (Copan): since ") and "R$0.00" not in alerts[0].text

    network.publish(an_upload([Line(9000, now, screen="DEAR")], received=now - HOUR_MS))
    for look in (business.screens, business.orders):
        with pytest.raises(CannotTell, match="importer is stopped"):
            list(look(network.home))


def test_orders_that_have_not_started_fall_behind_or_air_a_wrong_creative(network):
    today = days.today(network.warehouse.zone)

    def order(name, began_days_ago, contracted=100):
        starts_on = today - timedelta(days=began_days_ago)
        return an_order(
            name, starts_on=starts_on, ends_on=starts_on + timedelta(days=9), contracted=contracted
        )

    orders = [
        order("LATE", 1),
        order("TODAY", 0),
        order("SLOW", 1, 200),
        order("NEAR", 1, 102),
        order("OK", 1),
    ]
    creatives = [{"order_id": "OK", "content_id": "soda-a"}]
    load_catalog(network, screens=[{"screen_id": "LIFT-1"}], orders=orders, creatives=creatives)
    aired = [(name, "soda-a") for name in ("SLOW", "NEAR", "OK") * 10] + [("OK", "old-spot")] * 3
    noon = at(f"{today} 12:00") - DAY_MS
    receive(
        network, an_upload([Line(n, noon + n * 10_000, 10_000, *each) for n, each in enumerate(aired, 1)])
    )

    alerts = {alert.subject: alert for alert in business.orders(network.home)}
    assert starting(alerts.values()) == [
        ("order_not_started", "LATE/1"),
        ("order_behind", "SLOW/1"),
        ("wrong_creative", "OK"),
    ]
    assert "NEAR/1" in alerts and alerts["SLOW/1"].text.endswith("it will reach 50.00%.")
    assert "3 airings" in alerts["OK"].text and "old-spot" in alerts["OK"].text

    load_catalog(network, today - timedelta(1), creatives=[{"order_id": "OK", "content_id": "old-spot"}])
    with pytest.raises(CannotTell, match="catalogue"):
        list(business.orders(network.home))
    network.carry_on()
    assert ("wrong_creative", "OK") not in starting(business.orders(network.home))


def test_a_backup_is_overdue_until_one_is_made(network, tmp_path, monkeypatch):
    def after_two_days():
        with monkeypatch.context() as later:
            later.setattr("proofplay_dagster.days.now_ms", lambda: now_ms() + 48 * 3_600_000)
            [alert] = watches.backup(network.home)
        return alert.text

    assert list(watches.backup(network.home)) == []
    assert after_two_days().startswith("No backup")
    load_catalog(network, screens=[{"screen_id": "LIFT-1"}])
    network.run("backup", tmp_path / "backup.zip")
    assert list(watches.backup(network.home)) == []
    assert after_two_days().startswith("The last backup was made at")
