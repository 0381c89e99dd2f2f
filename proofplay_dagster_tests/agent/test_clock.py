import gzip
from email.utils import formatdate
from itertools import pairwise

import pytest

from player_agent import protocol
from player_agent.link import Answer
from proofplay_dagster_tests.agent.bench import DAY, HOUR, MINUTE, START, Bench, parse

WRONG_CLOCKS = [0, START - 83 * DAY, START - 5 * MINUTE, START + 400 * DAY]


def offline(wall_ms=None):
    bench = Bench(wall_ms)
    bench.link.is_down = True
    return bench


@pytest.mark.parametrize("wall_ms", WRONG_CLOCKS)
def test_lines_of_a_wrong_clock_are_corrected_before_their_first_send_with_a_trace(wall_ms):
    bench = offline(wall_ms)
    bench.play(6 * HOUR)
    bench.assert_all_billed_on_time()
    assert {upload.headers[protocol.CORRECTED_HEADER] for upload in bench.server.uploads} == {
        str(START - wall_ms)
    }
    assert all(parse(*bench.server.sent[key]).start == start for key, start in bench.truth.items())


def test_healthy_screen_that_is_offline_crashes_and_loses_power_bills_with_no_correction():
    bench = offline()
    bench.play(3 * HOUR)
    bench.machine.set_clock(bench.machine.true_ms)  # The kernel no longer claims to be synchronised.
    bench.restart()
    bench.play(3 * HOUR)
    bench.agent.flush()
    bench.reboot()
    bench.assert_all_billed_on_time()
    assert not any(protocol.CORRECTED_HEADER in upload.headers for upload in bench.server.uploads)


def test_ntp_step_in_mid_play_keeps_the_duration_and_dates_the_earlier_lines_across_a_power_cut():
    bench = offline(START - 83 * DAY)
    bench.play(HOUR)
    bench.play(10_000, meanwhile=bench.machine.set_clock)
    bench.agent.flush()
    bench.reboot(0)
    bench.assert_all_billed_on_time()
    assert {bench.server.accepted[key].end - start for key, start in bench.truth.items()} == {10_000}
    assert "clock" in bench.server.types()


def test_setting_the_clock_wrong_by_hand_changes_no_line():
    bench = offline()
    bench.play(HOUR)
    bench.machine.set_clock(START + 9 * DAY)
    bench.play(HOUR)
    bench.agent.flush()
    bench.reboot()
    bench.assert_all_billed_on_time()


def test_server_overrules_a_wrong_ntp_server():
    bench = offline(START - 3 * HOUR)
    bench.machine.is_synchronised = lambda: True
    bench.play(HOUR)
    bench.assert_all_billed_on_time()


@pytest.mark.parametrize("wall_ms", [*WRONG_CLOCKS, START])
def test_boot_that_never_learns_the_time_is_held_and_the_next_is_billed(wall_ms):
    bench = offline(wall_ms)
    bench.play(HOUR)
    bench.agent.flush()
    unknown, bench.truth = set(bench.truth), {}
    bench.reboot(0)
    bench.play(HOUR)
    bench.drain()
    assert unknown <= bench.server.held.keys()
    assert not unknown & bench.server.accepted.keys()
    assert set(bench.errors()) == {0}


@pytest.mark.parametrize(("battery_works", "fate"), [(True, "accepted"), (False, "held")])
def test_hardware_clock_once_seen_right_dates_a_weekend_of_offline_reboots(battery_works, fate):
    bench = Bench(START)
    bench.machine.hardware_error_ms = 0
    bench.wait(HOUR)
    bench.link.is_down = True
    for _ in range(3):
        bench.machine.true_ms += DAY
        bench.machine.hardware_error_ms = 0 if battery_works else START - 30 * DAY - bench.machine.true_ms
        bench.reboot(bench.machine.hardware_ms())
        bench.play(HOUR, MINUTE)
        bench.agent.shut_down()
    bench.reboot()
    bench.drain()
    assert bench.truth.keys() <= getattr(bench.server, fate).keys()


@pytest.mark.parametrize("drift_ppm", [-100, 100])
def test_drift_online_and_over_ten_days_offline_is_taken_out_without_making_overlaps(drift_ppm):
    bench = Bench(0)
    bench.machine.drift_ppm = drift_ppm
    bench.play(2 * DAY, 10 * MINUTE)
    bench.link.is_down = True
    bench.play(10 * DAY, 10 * MINUTE)
    bench.drain()
    assert max(map(abs, bench.errors())) < 2000  # Uncorrected, 104 s.
    plays = [bench.server.accepted[key] for key in bench.truth]
    assert max(first.end - second.start for first, second in pairwise(plays)) < 1500


def test_lines_around_a_pause_that_the_uptime_missed_are_held_not_guessed():
    bench = Bench(0)
    bench.play(HOUR)
    bench.drain()
    bench.link.is_down, bench.truth = True, {}
    bench.play(HOUR)
    uptime, true_ms_at = bench.machine.uptime_ms, bench.machine.true_ms_at
    bench.machine.true_ms += DAY
    bench.machine.uptime_ms = lambda: uptime() - DAY
    bench.machine.true_ms_at = lambda ms: true_ms_at(ms + DAY)
    bench.play(HOUR)
    bench.drain()
    assert bench.truth.keys() <= bench.server.held.keys()

    bench.truth = {}
    bench.play(HOUR)
    bench.drain()
    assert set(bench.errors()) == {0}


def test_captive_portal_neither_confirms_nor_sets_the_clock():
    bench = Bench(0)
    bench.link.is_captive = True
    bench.play(2 * HOUR)
    assert bench.agent.status()["clock"] == "unverified"
    assert "200" in bench.agent.status()["upload_error"]
    bench.assert_all_billed_on_time()


def test_plain_server_tells_the_time_by_the_date_of_a_202():
    bench = Bench(0)

    def plain(request):
        if request.method == "GET":
            return Answer(404, {"date": formatdate(2_000_000_000, usegmt=True)})
        bench.server.take(gzip.decompress(request.body), {})
        return Answer(202, {"date": formatdate(bench.machine.true_ms // 1000, usegmt=True)})

    bench.server.refuse = plain
    bench.play(HOUR)
    bench.drain()
    assert max(map(abs, bench.errors())) <= 1000


def test_lines_sent_before_the_time_was_known_never_change_and_the_server_corrects_them():
    bench = Bench(START - 83 * DAY)
    bench.server.tells_time = False
    bench.play(HOUR)
    bench.agent.flush()

    def lose_the_answer(request):
        if protocol.CLOCK_HEADER in request.headers:
            bench.link.lost_answers = 1

    bench.server.refuse = lose_the_answer
    assert not bench.agent.upload()
    bench.server.refuse, bench.server.tells_time = (lambda request: None), True
    bench.assert_all_billed_on_time()
    assert {len(copies) for copies in bench.server.sent.values()} == {1}
