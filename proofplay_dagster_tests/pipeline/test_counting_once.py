"""No play counts twice, however and whenever it comes again."""

import random

import pytest

from proofplay_dagster.days import DAY_MS, now_ms
from proofplay_dagster.pipeline.checks import retention
from proofplay_dagster.pipeline.importing import raw
from proofplay_dagster_tests.network import Line, an_upload, at, plays

UUID = "3f2b8c1e-77aa-8d10-9c55-0e4100000412"
NINE = at("2026-10-05 09:00")


def books(accepted, duplicates=0, set_aside=0):
    received = accepted + duplicates + set_aside
    return {"received": received, "accepted": accepted, "duplicates": duplicates, "set_aside": set_aside}


@pytest.fixture(params=["one batch", "two batches"])
def receive_in_turn(request, network):
    def receive(*uploads):
        for batch in [uploads] if request.param == "one batch" else [[upload] for upload in uploads]:
            network.receive(*batch)

    return receive


def test_upload_resent_after_a_lost_answer_counts_once(network, receive_in_turn):
    upload = an_upload(plays(40))
    receive_in_turn(upload, upload)
    assert network.plays_by_day() == {"2026-10-05": 40}
    assert network.books() == books(40, duplicates=40)


def test_resend_merged_with_newer_lines_adds_only_those(network, receive_in_turn):
    lines = plays(800)
    receive_in_turn(an_upload(lines[:500]), an_upload(lines[300:]))
    assert network.plays_by_day() == {"2026-10-05": 800}


def test_the_first_copy_stands(network, receive_in_turn):
    line = Line(1, NINE)
    receive_in_turn(an_upload([line]), an_upload([line.but(order="BANK", uuid=UUID)]))
    assert network.warehouse.rows("SELECT order_id, plays FROM daily_delivery") == [
        {"order_id": "SODA", "plays": 1}
    ]


def test_same_uuid_and_start_under_a_new_boot_is_a_duplicate(network, receive_in_turn):
    line = Line(1, NINE, uuid=UUID)
    receive_in_turn(an_upload([line]), an_upload([line.but(boot=2, seq=9, uuid=UUID.upper())]))
    assert network.books() == books(1, duplicates=1)


def test_same_uuid_boot_and_seq_with_another_start_is_a_conflict(network, receive_in_turn):
    line = Line(1, NINE, uuid=UUID)
    receive_in_turn(an_upload([line]), an_upload([line.but(start=NINE - 2 * DAY_MS)]))
    assert network.plays_by_day() == {"2026-10-05": 1}
    assert network.set_aside() == ["conflict"]


def test_a_conflict_is_found_for_as_long_as_the_uuid_is_sure_to_be_stored(network):
    line = Line(1, NINE, uuid=UUID)
    network.receive(an_upload([line], received=now_ms() - 27 * DAY_MS))
    retention.drop_expired(network.warehouse, now_ms())
    network.receive(an_upload([line.but(start=NINE + 40 * DAY_MS)]))
    assert (network.plays_by_day(), network.set_aside()) == ({"2026-10-05": 1}, ["conflict"])


def test_replacement_player_that_reuses_boot_and_seq_loses_no_play(network, receive_in_turn):
    receive_in_turn(an_upload(plays(5)), an_upload(plays(5, "2026-10-06 09:00")))
    assert network.plays_by_day() == {"2026-10-05": 5, "2026-10-06": 5}


def test_cloned_players_on_two_screens_are_not_each_others_duplicates(network, receive_in_turn):
    receive_in_turn(*(an_upload([Line(1, NINE, screen=screen, uuid=UUID)]) for screen in ("7", "007")))
    assert network.books() == books(2)


@pytest.mark.parametrize("days_later", [5, 40])
def test_resend_counts_once_after_the_stage_and_the_uuid_have_expired(network, days_later):
    lines = [Line(1, NINE, 0, "", "", "boot"), *plays(30, first_seq=2)]
    renumbered = lines[1].but(boot=2, uuid=str(lines[1])[-36:])
    network.receive(an_upload([*lines, renumbered], received=now_ms() - days_later * DAY_MS))
    retention.drop_expired(network.warehouse, now_ms())
    network.warehouse.execute("OPTIMIZE TABLE plays FINAL")
    left = network.warehouse.row(
        "SELECT (SELECT count() FROM staged_lines) AS staged, countIf(notEmpty(uuid)) AS uuids FROM plays"
    )
    assert left == {"staged": 0, "uuids": 30 if days_later == 5 else 0}

    network.receive(an_upload([*lines, renumbered]))
    assert network.plays_by_day() == {"2026-10-05": 30}
    assert network.books() == books(31, duplicates=33)


def test_the_stage_and_raw_uploads_outlive_their_retention_until_carried_on(network):
    raw.store(network.warehouse, [an_upload(plays(3), received=now_ms() - 40 * DAY_MS)], ["0:0"], "player")
    assert retention.drop_expired(network.warehouse, now_ms()) == {"raw_uploads": 0, "staged_lines": 0}
    network.receive(an_upload(plays(3, "2026-10-06 09:00"), received=now_ms() - 3 * DAY_MS))
    assert retention.drop_expired(network.warehouse, now_ms()) == {"raw_uploads": 1, "staged_lines": 1}
    assert network.plays_by_day() == {"2026-10-05": 3, "2026-10-06": 3}


def naive_fates(arrivals):
    """The rule, read literally: each line against every line before it."""
    standing, known, fates = [], [], []
    for line, received in arrivals:
        mine = [
            (other, when)
            for other, when in standing
            if (other.screen, other.uuid) == (line.screen, line.uuid)
        ]
        identity = (line.screen, line.boot, line.seq, line.start)
        if identity in known or any(other.start == line.start for other, _ in mine):
            fates.append("duplicates")
        elif any(
            (o.boot, o.seq) == (line.boot, line.seq) and received - when <= 28 * DAY_MS for o, when in mine
        ):
            fates.append("set_aside")
            continue
        else:
            fates.append("accepted")
            standing.append((line, received))
        known.append(identity)
    return fates, [line for line, _ in standing]


@pytest.mark.parametrize("seed", range(3))
def test_tangles_of_identities_and_uuids_agree_with_the_rule_read_literally(network, seed):
    draw = random.Random(seed)
    arrivals = []
    for batch in range(5):
        received = now_ms() - (10 - 2 * batch) * DAY_MS
        uploads = []
        for screen in range(25):
            lines = [
                Line(
                    seq=draw.randint(1, 4),
                    start=NINE + draw.randrange(2 + screen) * 1_700_000,
                    screen=f"S{screen}",
                    boot=draw.randint(1, 2),
                    uuid=f"{UUID[:-2]}{draw.randrange(1 + screen // 2):02}",
                )
                for _ in range(draw.randint(1, 6))
            ]
            arrivals += [(line, received) for line in lines]
            uploads.append(an_upload(lines, received=received))
        network.receive(*uploads)
        if seed:
            retention.drop_expired(network.warehouse, received)

    fates, standing = naive_fates(arrivals)
    assert network.books() == books(*map(fates.count, ("accepted", "duplicates", "set_aside")))
    stored = network.warehouse.rows(
        "SELECT screen_id, boot, seq, toUnixTimestamp64Milli(started_at), toString(uuid) FROM plays"
    )
    assert sorted(tuple(row.values()) for row in stored) == sorted(
        (line.screen, line.boot, line.seq, line.start, line.uuid) for line in standing
    )
