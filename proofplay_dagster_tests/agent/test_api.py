import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from player_agent import Agent, AgentError
from player_agent.spool import waiting_lines
from proofplay_dagster.home import Home
from proofplay_dagster.ingest.tokens import Tokens
from proofplay_dagster.settings import Settings

# Set this to the oldest Python that the agent supports to run its processes there.
PYTHON = os.environ.get("PROOFPLAY_TEST_AGENT_PYTHON", sys.executable)
ROOT = Path(__file__).parents[2]


@pytest.fixture
def open_agent(server, tmp_path):
    def open_agent(**options):
        arguments = {"url": server.url, "screen_id": "LIFT-1", "token": "token", "runtime": tmp_path / "ram"}
        return Agent(spool=tmp_path / "spool", **{**arguments, **options})

    return open_agent


def test_another_screens_token_is_refused_before_anything_is_recorded(open_agent, tmp_path):
    tokens = Tokens(Home.open(Settings(home=tmp_path / "server"))).issue(["LIFT-1", "LIFT-2"])
    with pytest.raises(AgentError, match="another screen's"):
        open_agent(token=tokens["LIFT-2"])
    with open_agent(token=tokens["LIFT-1"] + "\n") as agent:
        assert agent.flush()


def run_player(server, tmp_path, script):
    opening = (
        "import os, signal, sys, time; from player_agent import Agent\n"
        "agent = Agent(sys.argv[1], 'LIFT-1', 'token', sys.argv[2], runtime=sys.argv[3])\n"
    )

    return subprocess.run(
        [PYTHON, "-c", opening + script, server.url, tmp_path / "spool", tmp_path / "ram"],
        cwd=ROOT,
        timeout=60,
    ).returncode


def test_with_block_is_a_play_or_a_partial_if_it_raises(open_agent, server):
    before = time.time() * 1000
    with open_agent() as agent:
        with agent.play("SODA", "café-15s"):
            time.sleep(0.05)
        with pytest.raises(KeyError), agent.play("", "news"):
            raise KeyError
        agent.record("007", "teaser", 15_020, ago_ms=1000)
        agent.play("BANK", "cut-off")

    assert server.airings() == [
        ("SODA", "café-15s", "play"),
        ("", "news", "partial"),
        ("007", "teaser", "play"),
        ("BANK", "cut-off", "partial"),
    ]
    soda, _, teaser, _ = (line for line in server.lines if line.content)
    assert before - 600 <= soda.start <= soda.end - 49 <= time.time() * 1000 + 600
    assert teaser.end - teaser.start == 15_020
    assert (server.lines[0].type, server.lines[-1].type) == ("boot", "shutdown")
    with pytest.raises(AgentError, match="closed"):
        agent.record("SODA", "late", 1)


def test_agent_flushes_and_uploads_by_itself(open_agent, server):
    with open_agent(flush_seconds=0.1, upload_seconds=0.2) as agent:
        agent.record("SODA", "soda-a", 10_000)
        while not server.airings():
            time.sleep(0.01)


def test_threads_record_while_the_server_hangs_and_no_seq_is_skipped(open_agent, server):
    server.is_answering.clear()
    with open_agent(flush_seconds=0.1, upload_seconds=0.1) as agent:

        def play():
            for _ in range(3000):
                agent.record("SODA", "soda-a", 1)

        players = [threading.Thread(target=play) for _ in range(3)]
        for player in players:
            player.start()
        for player in players:
            player.join()
        server.is_answering.set()
        assert agent.flush()
    assert len(server.airings()) == 9000
    assert [line.seq for line in server.lines] == list(range(1, len(server.lines) + 1))


@pytest.mark.parametrize("order", ["a;b", "a\nb", "x" * 65, "\ud800", 7, None, ["a"]])
def test_bad_id_is_refused(open_agent, order):
    with open_agent() as agent, pytest.raises(AgentError, match="order_id is"):
        agent.record(order, "soda-a", 1)


@pytest.mark.parametrize("duration", [-1, 3_600_001, float("nan"), "10", True])
def test_bad_duration_is_refused(open_agent, duration):
    with open_agent() as agent, pytest.raises(AgentError, match="duration_ms is"):
        agent.record("SODA", "soda-a", duration)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"url": "ingest.example"}, "not an address"),
        ({"url": "http://ingest.example"}, "would show the token"),
        ({"screen_id": ""}, "empty"),
        ({"token": "a\nb"}, "token"),
        ({"flush_seconds": 0}, "Intervals"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(open_agent, tmp_path, options, message):
    with pytest.raises(AgentError, match=message):
        open_agent(**options)
    assert list(tmp_path.iterdir()) == []


def test_second_agent_on_a_spool_is_refused_until_the_first_closes(open_agent, tmp_path):
    with open_agent(), pytest.raises(AgentError, match="Another agent"):
        open_agent(runtime=tmp_path / "other")
    open_agent().close()


def test_unflushed_lines_survive_sigkill(open_agent, server, tmp_path):
    script = "for _ in range(40): agent.record('SODA', 'soda-a', 1)\nos.kill(os.getpid(), signal.SIGKILL)"
    assert run_player(server, tmp_path, script) == -signal.SIGKILL
    open_agent().close()
    assert server.airings() == [("SODA", "soda-a", "play")] * 40


def test_sigterm_in_a_busy_player_flushes_and_still_ends_the_process(server, tmp_path):
    server.status = 503
    script = (
        "import threading; threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGTERM)).start()\n"
        "with agent.play('SODA', 'soda-a'):\n"
        "    while True: agent.record('', 'news', 1)"
    )
    assert run_player(server, tmp_path, script) == -signal.SIGTERM
    assert waiting_lines(tmp_path / "spool") > 3
    last = max((tmp_path / "spool").glob("0*")).read_text()
    assert ";SODA;soda-a;partial;" in last
    assert ";;;shutdown;" in last


def test_program_that_just_ends_is_flushed(server, tmp_path):
    assert run_player(server, tmp_path, "agent.record('SODA', 'soda-a', 1)") == 0
    assert ";SODA;soda-a;play;" in max((tmp_path / "spool").glob("0*")).read_text()
