import json

from proofplay_dagster import days
from proofplay_dagster_tests.network import an_upload, at, plays
from proofplay_dagster_tests.reports.stories import an_order, columns, load_catalog

MONDAY = ("--from", "2026-10-05", "--to", "2026-10-05")
SECONDS = [f"{name}_seconds" for name in ("open", "paid", "house", "unbilled", "empty", "outside_hours")]


def test_time_is_set_against_each_screens_own_hours(network, monkeypatch):
    mall = {"venue": "Rio Negro", "city": "Manaus", "timezone": "America/Manaus"}
    load_catalog(
        network,
        screens=[
            {"screen_id": "MALL-1", **mall, "opens": "10:00", "closes": "12:00"},
            {"screen_id": "QUIET-1", **mall, "opens": "10:00", "closes": "11:00"},
            {"screen_id": "LIFT-1", "venue": "Ipê", "city": "São Paulo"},
        ],
        orders=[an_order()],
    )
    house = {"order": "", "content": "news", "duration": 60_000, "screen": "MALL-1"}
    mall_lines = [
        *plays(15, "2026-10-05 10:50", **house),  # It opens at 11:00 in São Paulo.
        *plays(36, "2026-10-05 11:30", first_seq=20, screen="MALL-1"),
        *plays(2, "2026-10-05 12:30", first_seq=60, screen="MALL-1", duration=4000),
        *plays(1, "2026-10-05 13:00", first_seq=70, screen="MALL-1"),
    ]
    network.receive(an_upload(mall_lines), an_upload(plays(6)), an_upload(plays(1, screen="STRAY")))

    result = network.run("report", "occupancy", *MONDAY, "--format", "json")
    assert columns(json.loads(result.stdout), "screen_id", *SECONDS, "paid_percent") == [
        ("LIFT-1", 86400, 60, 0, 0, 86340, 0, 0.06),
        ("MALL-1", 7200, 360, 300, 8, 6532, 610, 5),
        ("QUIET-1", 3600, 0, 0, 0, 3600, 0, 0),
        ("STRAY", 0, 0, 0, 0, 0, 10, None),
    ]
    assert "no airings at all: QUIET-1." in result.stderr
    assert "outside opening hours: STRAY." in result.stderr
    assert "two players" not in result.stderr

    def occupancy(*arguments):
        return network.json("report", "occupancy", "--city", "Manaus", *arguments)

    assert columns(occupancy(*MONDAY, "--by", "venue"), "venue", "screens", "silent_screens", *SECONDS) == [
        ("Rio Negro", 2, 1, 10800, 360, 300, 8, 10132, 610)
    ]
    hours = [row for row in occupancy(*MONDAY, "--by", "hour_of_week") if row["open_seconds"]]
    assert columns(hours, "weekday", "hour", *SECONDS) == [
        ("monday", 11, 7200, 360, 300, 0, 6540, 0),
        ("monday", 12, 3600, 0, 0, 8, 3592, 0),
    ]

    monkeypatch.setattr(days, "now_ms", lambda: at("2026-10-06 11:30"))
    so_far = ("--from", "2026-10-04", "--to", "2026-10-31")
    by_day = occupancy(*so_far, "--by", "day")
    assert columns(by_day, "day", "open_seconds") == [
        ("2026-10-04", 10800),
        ("2026-10-05", 10800),
        ("2026-10-06", 3600),
    ]
    for by in ("city", "hour"):
        rows = occupancy(*so_far, "--by", by)
        for name in SECONDS:
            assert sum(row[name] for row in rows) == sum(row[name] for row in by_day)


def test_house_content_is_in_hours_if_its_ten_minutes_touch_either_end_of_a_night(network):
    load_catalog(network, screens=[{"screen_id": "LIFT-1", "opens": "22:05", "closes": "02:05"}])
    starts = ("00:00", "02:09", "02:10", "21:59", "22:00", "23:50")
    house = [
        line
        for n, start in enumerate(starts)
        for line in plays(1, f"2026-10-05 {start}", n + 1, order="", duration=1000 << n)
    ]
    network.receive(an_upload(house))
    rows = network.json("report", "occupancy", *MONDAY)
    assert columns(rows, "house_seconds", "outside_hours_seconds") == [(1 + 2 + 16 + 32, 4 + 8)]


def test_two_players_on_one_screen_do_not_fill_it_twice(network):
    hours = {"opens": "09:00", "closes": "09:10"}
    screens = [{"screen_id": name, **hours} for name in ("HOUSE", "PAID")]
    load_catalog(network, screens=screens, orders=[an_order()])
    network.receive(
        *(an_upload(plays(60, screen="HOUSE", order="", boot=boot)) for boot in (1, 2)),
        *(an_upload(plays(60, screen="PAID", boot=boot)) for boot in (1, 2)),
    )

    result = network.run("report", "occupancy", *MONDAY, "--format", "json")
    shown = ("paid_percent", "empty_percent", "paid_seconds", "excess_seconds", "overlap_seconds")
    assert columns(json.loads(result.stdout), *shown) == [(0, 0, 0, 600, 0), (100, 0, 600, 0, 600)]
    assert "two players share a screen (see overlap and excess): HOUSE, PAID." in result.stderr
