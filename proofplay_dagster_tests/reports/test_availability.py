from datetime import timedelta

from proofplay_dagster import days
from proofplay_dagster_tests.network import an_upload, plays
from proofplay_dagster_tests.reports.stories import an_item, an_order, columns, load_catalog, order_of_items

HOUR = 3600
SECONDS = ("open_seconds", "committed_seconds", "free_seconds")
SCREENS = [
    {"screen_id": "A", "venue": "Ipê", "city": "Rio", "tags": "lifts,premium", "audience": 2},
    {"screen_id": "B", "venue": "Ipê", "city": "Rio", "tags": "lifts", "audience": 2},
    {"screen_id": "C", "venue": "Ipê", "city": "Santos", "tags": "", "audience": 8},
]
OPEN_TEN_HOURS = [screen | {"opens": "08:00", "closes": "18:00"} for screen in SCREENS]


def next_week(network):
    today = days.today(network.warehouse.zone)
    monday = today + timedelta(days=7 - today.weekday())
    return monday, monday + timedelta(days=6)


def test_what_orders_need_is_spread_over_their_booked_open_time(network):
    monday, sunday = next_week(network)
    flight = {"starts_on": monday, "ends_on": sunday}
    mornings = {"weekdays": "mon-fri", "from": "08:00", "until": "10:00"}
    load_catalog(
        network,
        screens=OPEN_TEN_HOURS,
        orders=[order_of_items(**flight)],
        items=[
            an_item(1, contracted=1400),  # 14,000 s on A and B. A is booked twice over.
            an_item(2, contracted=500, spot_seconds=20, **mornings),  # 10,000 s on A.
            an_item(3, pricing="cpm", contracted=8400),  # 2,100 plays at a mean audience of 4, anywhere.
            an_item(4, contracted=""),
        ],
        bookings=[
            {"order_id": "SODA", "item": 1, "tag": "lifts"},
            {"order_id": "SODA", "item": 1, "screen_id": "A"},
            {"order_id": "SODA", "item": 2, "tag": "premium"},
        ],
    )

    def available(by, last=sunday, *more):
        return network.json("report", "availability", "--from", monday, "--to", last, "--by", by, *more)

    week = 70 * HOUR
    assert columns(available("screen"), "screen_id", *SECONDS) == [
        ("A", week, 24_000, week - 24_000),
        ("B", week, 14_000, week - 14_000),
        ("C", week, 7_000, week - 7_000),
    ]
    assert columns(available("venue", monday), "city", "screens", "committed_seconds") == [
        ("Rio", 2, 6_000),
        ("Santos", 1, 1_000),
    ]
    assert columns(available("package"), "package", "committed_seconds") == [
        ("lifts", 38_000),
        ("premium", 24_000),
    ]
    hours = available("hour_of_week", sunday, "--screen", "A")
    committed = {(row["weekday"], row["hour"]): row["committed_seconds"] for row in hours}
    assert len(hours) == 70
    assert [committed[at] for at in (("monday", 9), ("monday", 10), ("sunday", 9))] == [1_200, 200, 200]

    period = ("--from", monday, "--to", sunday)
    assert columns(
        network.json("report", "pacing", *period, "--by", "item"), "item", "status", "daily_needed"
    ) == [
        (1, "upcoming", 200),
        (2, "upcoming", 100),
        (3, "upcoming", 1200),
        (4, "upcoming", None),
    ]
    sold = network.json("report", "sellers", *period)
    assert columns(sold, "revenue", "revenue_to_come", "contracted_value") == [("0.00", "1908.40", "1908.40")]
    assert "has passed" in network.run("report", "availability", "--to", "2026-01-31", exit_code=1).stderr


def test_only_the_rest_of_a_running_order_is_needed_and_a_load_that_oversells_says_where(network, tmp_path):
    today = days.today(network.warehouse.zone)
    yesterday, (monday, sunday) = today - timedelta(days=1), next_week(network)
    running = an_order(starts_on=yesterday, ends_on=today + timedelta(days=1), contracted=100)
    load_catalog(network, screens=OPEN_TEN_HOURS, orders=[running])
    network.receive(an_upload(plays(40, f"{yesterday} 09:00", screen="A")))
    rows = network.json("report", "availability", "--by", "day")
    assert [row["committed_seconds"] for row in rows] == [300, 300, 0, 0, 0, 0, 0]

    (tmp_path / "orders.csv").write_text(
        "order_id,advertiser,starts_on,ends_on,pricing,price,contracted,spot_seconds,weekdays,from,until\n"
        f"BANK,Maré,{monday},{sunday},per_play,1,450,10,tue,09:00,10:00\n"
    )
    (tmp_path / "bookings.csv").write_text("order_id,city\nBANK,Santos\n")
    said = network.run(
        "catalog", "load", tmp_path / "orders.csv", tmp_path / "bookings.csv", "--dry-run"
    ).stderr
    assert "Oversold at Ipê, Santos" in said
    assert f"125% of the hour from {monday + timedelta(days=1)} 09:00" in said
    assert "Rio" not in said
