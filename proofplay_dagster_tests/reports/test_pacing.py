from datetime import date

from proofplay_dagster import days
from proofplay_dagster_tests.network import an_upload, at, plays
from proofplay_dagster_tests.reports.stories import an_order, columns, load_catalog


def test_each_order_is_projected_from_its_last_whole_week(network, monkeypatch):
    daily = {  # Plays on each of October's first eleven days. The eleventh is today.
        "STEADY": [2] * 10 + [1],
        "SLOWED": [9, 9, 9] + [1] * 8,
        "DONE": [5, 5, 1] + [0] * 8,
        "FORGOTTEN": [1] * 11,
        "FINISHED": [1, 1] + [0] * 9,
        "NEW": [0] * 10 + [1],
    }
    orders = [
        an_order("STEADY", contracted=62),
        an_order("SLOWED", contracted=62),
        an_order("DONE", contracted=10),
        an_order("FORGOTTEN", ends_on="2026-10-08"),
        an_order("FINISHED", ends_on="2026-10-02"),
        an_order("NEW", starts_on="2026-10-11"),
        an_order("MISSING"),
        an_order("NEXT", starts_on="2026-10-12"),
    ]
    load_catalog(network, screens=[{"screen_id": order} for order in daily], orders=orders)
    load_catalog(network, date(2026, 10, 20), orders=[an_order("STEADY", contracted=62, price="2.00")])
    for order, counts in daily.items():
        lines = [
            line
            for day, count in enumerate(counts, 1)
            for line in plays(count, f"2026-10-{day:02} 09:00", boot=day, order=order, screen=order)
        ]
        network.publish(an_upload(lines, received=at("2026-10-11 10:00")))
    network.catch_up()
    monkeypatch.setattr(days, "now_ms", lambda: at("2026-10-11 10:05"))

    shown = (
        "order_id",
        "status",
        "delivered",
        "projected",
        "projected_finish",
        "daily_needed",
        "plays_after_end",
    )
    assert columns(network.json("report", "pacing"), *shown) == [
        ("FORGOTTEN", "running_after_end", 8, 8, None, None, 3),
        ("MISSING", "not_started", 0, 0, None, 5, 0),
        ("SLOWED", "behind", 35, 55, "2026-11-07", 2, 0),
        ("NEW", "first_day", 1, None, None, 5, 0),
        ("STEADY", "on_track", 21, 62, "2026-10-31", 2, 0),
        ("DONE", "delivered", 11, 11, "2026-10-02", None, 0),
    ]
    earlier = dict(columns(network.json("report", "pacing", "--to", "2026-10-02"), "order_id", "status"))
    assert (earlier["SLOWED"], earlier["FINISHED"]) == ("on_track", "ended_short")

    # With the importer stopped for days, no order falls behind for that alone.
    monkeypatch.setattr(days, "now_ms", lambda: at("2026-10-14 10:00"))
    assert ("STEADY", "on_track") in columns(network.json("report", "pacing"), "order_id", "status")
