"""Damage to the main tables is noticed by its contents."""

from proofplay_dagster.pipeline.checks import findings, reconciliation
from proofplay_dagster_tests.network import Line, an_upload, at, plays


def damaged_days(network, quick=True):
    reconciliation.everything(network.warehouse, quick=quick)
    standing = findings.standing(network.warehouse)
    return [each.subject for each in standing if each.check == reconciliation.LINES_CHECK]


def alter(network, change, table="plays"):
    network.warehouse.execute(f"ALTER TABLE {table} {change} SETTINGS mutations_sync = 2")


def test_each_kind_of_damage_is_found_on_its_own_day_and_whole_days_are_not_read_again(network, monkeypatch):
    lines = [line for day in range(1, 8) for line in plays(3, f"2026-10-0{day} 22:00", 10 * day)]
    heartbeat = Line(99, at("2026-10-06 23:00"), 0, order="", content="", type="heartbeat")
    network.receive(an_upload([*lines, heartbeat]))
    alter(network, "UPDATE order_id = 'CARS' WHERE seq = 10")  # Before any checksum has been taken.
    assert damaged_days(network) == ["2026-10-01"]
    alter(network, "UPDATE order_id = 'SODA' WHERE seq = 10")
    with monkeypatch.context() as unread:
        unread.delattr(reconciliation.checksums, "held")
        unread.delattr(reconciliation, "summaries")
        assert damaged_days(network) == []

    alter(network, "UPDATE duration_ms = 9999 WHERE seq = 20")
    network.warehouse.execute("DELETE FROM plays WHERE seq = 30")
    network.warehouse.execute("INSERT INTO plays SELECT * REPLACE (49 AS seq) FROM plays p WHERE p.seq = 40")
    alter(network, "UPDATE audience = 2 WHERE seq = 50")
    alter(network, "UPDATE type = 'boot' WHERE seq = 99", "screen_events")
    due = [f"2026-10-0{day}" for day in range(2, 7)]
    assert damaged_days(network) == damaged_days(network, quick=False) == due
    said = network.run("reconcile", "--quick", exit_code=1).stderr
    assert "2 lines of 2026-10-03, but 3 were loaded. Backfill that day" in said


def test_a_rebuild_puts_back_paid_and_house_plays_and_events_of_one_batch_as_they_were(network):
    house = plays(2, "2026-10-05 11:00", 10, order="", content="news")
    heartbeat = Line(12, at("2026-10-05 12:00"), 0, order="", content="", type="heartbeat")
    network.receive(an_upload([*plays(3), *house, heartbeat]))
    every = [f"SELECT * FROM {table} ORDER BY seq" for table in ("plays", "screen_events")]
    loaded = list(map(network.warehouse.rows, every))
    for table in ("plays", "screen_events"):
        alter(network, "DELETE WHERE 1", table)
    assert damaged_days(network) == ["2026-10-05"]
    network.run("recalculate", "--from", "2026-10-05", "--to", "2026-10-05")
    assert list(map(network.warehouse.rows, every)) == loaded
    assert damaged_days(network, quick=False) == []


def test_batches_that_left_the_stage_without_a_checksum_are_trusted_unless_they_lack_lines(network):
    network.receive(an_upload(plays(3)))
    network.receive(an_upload(plays(3, "2026-10-06 09:00", 10)))
    network.warehouse.execute("TRUNCATE TABLE staged_lines")
    alter(network, "DELETE WHERE seq = 11")
    assert damaged_days(network) == ["2026-10-06"]
    alter(network, "UPDATE order_id = 'CARS' WHERE seq = 1")
    assert damaged_days(network) == ["2026-10-05", "2026-10-06"]
