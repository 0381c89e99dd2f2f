from collections import Counter
from itertools import pairwise

import pytest

from player_agent import protocol
from player_agent.link import Answer
from proofplay_dagster_tests.agent.bench import DAY, HOUR, MINUTE, START, Bench


def with_backlog(hours):
    bench = Bench()
    bench.link.is_down = True
    bench.play(hours * HOUR)
    bench.link.mend()
    return bench


def test_healthy_screen_makes_one_request_a_cycle_and_reports_itself():
    bench = Bench()
    bench.play(3 * HOUR)
    assert Counter(request.method for _, request in bench.server.requests) == {"GET": 1, "POST": 12}
    now, last = bench.server.requests[-1]
    assert last.headers[protocol.CLOCK_HEADER] == str(now)
    assert last.headers[protocol.BACKLOG_HEADER] == "0"
    assert last.headers[protocol.AGENT_HEADER].startswith("proofplay-agent/")


@pytest.mark.parametrize("status", [200, 204, 302, 400, 401, 404, 413, 429, 500, 503])
def test_nothing_but_202_deletes(status):
    bench = Bench()
    bench.server.refuse = lambda request: request.method == "POST" and Answer(status, {})
    bench.play(2 * HOUR)
    assert str(status) in bench.agent.status()["upload_error"]
    bench.server.refuse = lambda request: None
    bench.assert_all_billed_on_time()


def test_too_large_an_upload_is_split():
    bench = with_backlog(6)
    bench.server.refuse = lambda request: len(request.body or b"") > 2000 and Answer(413, {})
    bench.assert_all_billed_on_time()
    assert list(bench.server.accepted) == sorted(bench.server.accepted)


def test_link_that_drops_after_a_few_packets_still_clears_a_backlog():
    def drop(request):
        if len(request.body or b"") > 3000:
            raise ConnectionResetError

    bench = with_backlog(12)
    bench.server.refuse = drop
    bench.wait(4 * HOUR)
    assert set(bench.errors()) == {0}
    assert list(bench.server.accepted) == sorted(bench.server.accepted)


def test_retries_back_off_with_jitter_up_to_a_quarter_of_an_hour():
    bench = Bench()
    bench.server.refuse = lambda request: Answer(503, {})
    bench.wait(DAY)
    pauses = [after - before for (before, _), (after, _) in pairwise(bench.server.requests[1:])]
    assert pauses[0] <= 4000
    assert 3 * MINUTE < min(pauses[10:]) < max(pauses) <= 15 * MINUTE
    assert len(set(pauses)) > len(pauses) * 0.9


@pytest.mark.parametrize(
    "headers",
    [
        {"retry-after": "1800"},
        {"retry-after": "Mon, 05 Oct 2026 12:30:00 GMT", "date": "Mon, 05 Oct 2026 12:00:00 GMT"},
    ],
)
def test_retry_after_is_obeyed_even_by_a_flush(headers):
    bench = Bench()
    bench.server.refuse = lambda request: request.method == "POST" and Answer(429, headers)
    assert not bench.agent.upload()
    bench.server.refuse = lambda request: None
    bench.wait(29 * MINUTE)
    assert not bench.agent.upload()
    assert len(bench.server.uploads) == 1
    bench.wait(2 * MINUTE)
    assert bench.server.accepted


def test_screens_that_boot_together_spread_over_the_cycle():
    minutes = Counter()
    for number in range(600):
        bench = Bench(screen=f"SP-{number:05}")
        bench.wait(15 * MINUTE)
        minutes.update((now - START) // MINUTE for now, request in bench.server.requests if request.body)
    assert len(minutes) == 15
    assert max(minutes.values()) < 65
