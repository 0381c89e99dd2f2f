"""A wrong clock never bills to the wrong day, and a resend still counts once."""

from player_agent.protocol import BOOT_HEADER, CLOCK_HEADER, CORRECTED_HEADER, UNVERIFIED_HEADER
from proofplay_dagster.days import DAY_MS, now_ms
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
