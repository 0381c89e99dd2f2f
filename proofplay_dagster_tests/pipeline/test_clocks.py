"""A wrong clock never bills to the wrong day, and a resend still counts once."""

import pytest

from player_agent.protocol import BOOT_HEADER, CLOCK_HEADER, CORRECTED_HEADER, UNVERIFIED_HEADER
from proofplay_dagster.days import DAY_MS, HOUR_MS, now_ms
from proofplay_dagster.ingest import receipt
from proofplay_dagster.operations.alerts import watches
from proofplay_dagster.pipeline.checks import retention
from proofplay_dagster.pipeline.importing import receipts
from proofplay_dagster.warehouse import schema
from proofplay_dagster_tests.network import an_upload, plays

BEHIND = 83 * DAY_MS


def stamped(lines, behind):
    return [line.but(start=line.start - behind) for line in lines]


def sent_with_clock(lines, behind, boot=None):
    received = now_ms()
    headers = {CLOCK_HEADER: str(received - behind)} | ({BOOT_HEADER: str(boot)} if boot else {})
    return an_upload(lines, received=received, headers=headers)


def test_lines_of_the_boot_that_a_wrong_clock_stamped_are_corrected(network):
    lines = stamped(plays(5), BEHIND)
    network.receive(sent_with_clock(lines, BEHIND, boot=1))
    assert network.plays_by_day() == {"2026-10-05": 5}


def test_a_player_in_1970_is_corrected_and_its_resends_count_once(network):
    lines = plays(8)
    behind = lines[0].start - 60_000
    lines = stamped(lines, behind)
    network.receive(sent_with_clock(lines[:5], behind, boot=1))
    network.receive(sent_with_clock(lines, behind + 1234, boot=1))  # Slower in transit, with more lines.
    network.receive(sent_with_clock(lines, 0))  # Its clock has been put right.
    assert network.plays_by_day() == {"2026-10-05": 8}
    assert network.books() == {"received": 21, "accepted": 8, "duplicates": 13, "set_aside": 0}


def test_a_plausible_but_wrong_clock_holds_its_lines_and_their_resends(network):
    lines = stamped(plays(3), BEHIND)
    network.receive(sent_with_clock(lines, BEHIND))
    network.receive(sent_with_clock([*lines, *plays(2, first_seq=4)], 0))
    assert network.set_aside() == ["wrong_clock"] * 6
    assert network.plays_by_day() == {"2026-10-05": 2}


def test_an_earlier_boot_is_not_corrected_by_this_boots_clock(network):
    lines = [*stamped(plays(2, "2026-10-04 09:00"), 5 * DAY_MS), *stamped(plays(3, boot=2), BEHIND)]
    network.receive(sent_with_clock(lines, BEHIND, boot=2))
    assert network.set_aside() == ["wrong_clock"] * 2
    assert network.plays_by_day() == {"2026-10-05": 3}


def test_a_correction_that_is_younger_than_the_first_copy_does_not_count_it_again(network):
    lines = plays(4)
    network.receive(an_upload(lines, received=now_ms() - 10 * DAY_MS))
    network.receive(sent_with_clock(lines, 2 * DAY_MS, boot=1))
    assert network.plays_by_day() == {"2026-10-05": 4}


def test_a_correction_leaves_alone_a_later_player_that_reuses_the_boot(network):
    network.receive(sent_with_clock(stamped(plays(3), BEHIND), BEHIND, boot=1))
    network.receive(an_upload(plays(3, "2026-10-07 09:00")))
    assert network.plays_by_day() == {"2026-10-05": 3, "2026-10-07": 3}


def test_lines_that_the_player_cannot_vouch_for_are_held(network):
    network.receive(an_upload(plays(2), headers={UNVERIFIED_HEADER: "1"}))
    assert network.set_aside() == ["unverified_clock"] * 2


def test_a_players_own_correction_leaves_a_trace_and_is_not_applied_again(network):
    network.receive(an_upload(plays(3), headers={CORRECTED_HEADER: str(BEHIND)}))
    assert network.plays_by_day() == {"2026-10-05": 3}
    assert network.warehouse.rows("SELECT kind, first_seq, last_seq, offset_ms FROM clock_corrections") == [
        {"kind": "corrected_by_player", "first_seq": 1, "last_seq": 3, "offset_ms": BEHIND}
    ]


def test_a_slow_link_or_an_unreadable_header_changes_nothing(network):
    network.receive(
        sent_with_clock(plays(2), 119_000, boot=1),
        an_upload(plays(2, screen="MALL-1"), headers={CLOCK_HEADER: "half past nine"}),
    )
    assert network.warehouse.row("SELECT count() AS n, max(abs(clock_offset_ms)) AS moved FROM plays") == {
        "n": 4,
        "moved": 0,
    }


def test_a_player_that_has_since_learnt_the_time_lifts_its_own_hold(network):
    lines = plays(3)
    doubted = an_upload(lines, headers={UNVERIFIED_HEADER: "1"})
    network.receive(doubted, an_upload(lines))  # A copy that says nothing of its clock is held too.
    network.receive(sent_with_clock(lines, 0))
    network.receive(doubted)
    assert network.books() == {"received": 12, "accepted": 3, "duplicates": 3, "set_aside": 6}


def test_corrected_plays_sent_again_under_a_new_boot_count_once_however_the_batches_fall(network):
    def copies(screen, behind_at_first, behind_later):
        lines = stamped(plays(10, screen=screen), 5 * HOUR_MS)
        again = [line.but(boot=2, uuid=str(line)[-36:]) for line in lines]
        return sent_with_clock(lines, behind_at_first, boot=1), sent_with_clock(again, behind_later, boot=2)

    clocks = [(5 * HOUR_MS, 0), (0, 5 * HOUR_MS), (5 * HOUR_MS, 9 * HOUR_MS)]
    first, later = zip(*(copies(f"APART-{n}", *each) for n, each in enumerate(clocks)), strict=True)
    together = [upload for n, each in enumerate(clocks) for upload in copies(f"TOGETHER-{n}", *each)]
    network.receive(*first, *together)
    network.receive(*later)
    assert network.books() == {"received": 120, "accepted": 60, "duplicates": 60, "set_aside": 0}


def test_a_clock_in_seconds_moves_no_play_and_an_impossible_offset_only_holds(network):
    def in_seconds(screen, behind):
        headers = {CLOCK_HEADER: str((now_ms() - behind) // 1000), BOOT_HEADER: "1"}
        return an_upload(plays(3, screen=screen), headers=headers)

    network.receive(in_seconds("RIGHT", 0), in_seconds("SLOW", HOUR_MS))
    assert (network.plays_by_day(), network.set_aside()) == ({"2026-10-05": 3}, ["wrong_clock"] * 3)
    network.receive(sent_with_clock(plays(3, screen="SLOW"), 0, boot=1))
    assert network.plays_by_day() == {"2026-10-05": 6}


def test_a_server_clock_that_jumps_moves_no_play_and_dates_nothing_in_the_future(network):
    def during_a_jump(screen, jump, clock_age):
        headers = {CLOCK_HEADER: str(now_ms() - clock_age), BOOT_HEADER: "1"}
        return an_upload(plays(3, screen=screen), received=now_ms() + jump, headers=headers)

    network.receive(
        during_a_jump("AHEAD", 400 * DAY_MS, 0),
        during_a_jump("BACK", -30 * DAY_MS, 0),
        during_a_jump("IMPORTED-LATE", 400 * DAY_MS, HOUR_MS),
    )
    assert (network.plays_by_day(), network.set_aside()) == ({"2026-10-05": 6}, ["unverified_clock"] * 3)
    assert network.warehouse.value("SELECT max(last_received_at) <= now64(3) FROM raw_batches")
    assert [alert.kind for alert in watches.broker_losses(network.home)] == ["server_clock"]
    assert retention.drop_expired(network.warehouse, now_ms() + 400 * DAY_MS)["raw_uploads"] == 0

    network.warehouse.execute(  # As release 0.1.0 stored it.
        "ALTER TABLE raw_batches UPDATE last_received_at = now() + INTERVAL 400 DAY WHERE 1 "
        "SETTINGS mutations_sync = 2"
    )
    for statement in schema.statements_of(schema.MIGRATIONS / "0012_import.sql"):
        network.warehouse.execute(schema.filled(statement, network.warehouse.cluster))
    assert network.warehouse.value("SELECT max(last_received_at) <= now64(3) FROM raw_batches")


@pytest.mark.parametrize(
    ("waited", "importer_ahead"), [(2 * DAY_MS, 0), (0, -400 * DAY_MS), (0, 400 * DAY_MS)]
)
def test_a_backlog_or_a_jump_of_the_importers_clock_leaves_a_receipt_alone(waited, importer_ahead):
    received = now_ms() - waited
    upload = an_upload(plays(1), received=received, headers={CLOCK_HEADER: str(received + 5 * HOUR_MS)})
    assert receipts.checked(upload, received - 1000, now_ms() + importer_ahead) == upload


def test_an_endpoint_whose_machine_jumps_holds_the_lines_of_a_player_that_did_not(monkeypatch):
    clock, right, jumped = receipt.ReceiptClock(), now_ms(), now_ms() + 400 * DAY_MS
    monkeypatch.setattr(receipt, "now_ms", lambda: jumped)
    received, headers = clock.stamp({CLOCK_HEADER: str(right)})
    assert receipt.agree(received, right) and headers[UNVERIFIED_HEADER] == "1"
    assert clock.stamp({CLOCK_HEADER: str(jumped)}) == (jumped, {CLOCK_HEADER: str(jumped)})
