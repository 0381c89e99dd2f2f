import ast
import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from proofplay_dagster_tests.agent.test_api import PYTHON, ROOT

PLAY = '{"type": "play", "order_id": "SODA", "content_id": "soda-a", "duration_ms": 15020}\n'
START = '{"type": "start", "order_id": "BANK", "content_id": "bank-a"}\n'


@pytest.fixture
def options(server, tmp_path):
    """For `subprocess`. The runtime folder's path is short, as a socket's must be."""
    with tempfile.TemporaryDirectory() as runtime:
        given = {
            "URL": server.url,
            "SCREEN": "LIFT-1",
            "TOKEN": "token",
            "SPOOL": tmp_path,
            "RUNTIME": runtime,
        }
        variables = {f"PROOFPLAY_AGENT_{name}": str(value) for name, value in given.items()}
        yield {"env": {**os.environ, **variables}, "cwd": ROOT, "text": True}


def agent(options, *arguments, feed=None):
    command = [PYTHON, "-m", "player_agent", *arguments]
    return subprocess.run(command, input=feed, capture_output=True, timeout=60, **options)


def test_player_feeds_standard_input_and_its_mistakes_cost_only_their_lines(options, server):
    mistakes = [
        "{",
        "[]",
        '{"type": "end"}',
        PLAY.replace("order_id", "order").strip(),
        "x" * 9000,
        "[" * 4000,
    ]
    feed = "\ufeff" + PLAY + "\n".join(mistakes) + "\n\n" + START + '{"type": "end"}\r\n' + START
    result = agent(options, "run", "--stdin", feed=feed)
    assert (result.returncode, result.stdout) == (0, "")
    assert server.airings() == [
        ("SODA", "soda-a", "play"),
        ("BANK", "bank-a", "play"),
        ("BANK", "bank-a", "partial"),
    ]
    assert result.stderr.count("standard input, line") == len(mistakes)
    assert "line 5: A play has no field 'order'." in result.stderr


def test_daemon_takes_plays_on_its_socket_answers_status_and_flush_and_stops_at_sigterm(options, server):
    with subprocess.Popen([PYTHON, "-m", "player_agent", "run"], stderr=subprocess.PIPE, **options) as daemon:
        try:
            path = daemon.stderr.readline().removeprefix("Listening on ").strip()
            with socket.socket(socket.AF_UNIX) as player, player.makefile() as answers:
                player.connect(path)
                player.sendall((PLAY + START + "oops\n").encode())
                assert json.loads(answers.readline())["line"] == 3

                assert json.loads(agent(options, "status").stdout)["screen_id"] == "LIFT-1"
                assert "Another agent" in agent(options, "run").stderr
                flushed = agent(options, "flush")
                assert (flushed.returncode, json.loads(flushed.stdout)["backlog_lines"]) == (0, 0)
                assert server.airings() == [("SODA", "soda-a", "play")]
                daemon.terminate()
                assert daemon.wait(30) == 0
        finally:
            daemon.kill()
    assert server.airings()[1:] == [("BANK", "bank-a", "partial")]
    assert server.lines[-1].type == "shutdown"


def test_status_and_flush_work_with_no_daemon(options, server):
    server.status = 401
    agent(options, "run", "--stdin", feed=PLAY)
    status = agent(options, "status")
    assert status.returncode == 1
    assert json.loads(status.stdout)["backlog_lines"] >= 3

    refused = agent(options, "flush")
    assert refused.returncode == 1
    assert "token is wrong" in json.loads(refused.stdout)["upload_error"]
    server.status = 202
    assert agent(options, "flush").returncode == 0
    assert server.airings() == [("SODA", "soda-a", "play")]


def test_missing_setting_is_named(options):
    del options["env"]["PROOFPLAY_AGENT_TOKEN"]
    result = agent(options, "run")
    assert result.stderr.startswith("Error: Starting an agent needs --token-file or PROOFPLAY_AGENT_TOKEN,")


def test_agent_imports_only_the_standard_library():
    imported = set()
    for path in Path(ROOT, "player_agent").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 9))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imported |= {getattr(node, "module", alias.name).split(".")[0] for alias in node.names}
    assert imported - sys.stdlib_module_names == {"player_agent"}
