"""`proofplay up` as an operator runs it."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace

import httpx
import psutil
import pytest

from proofplay_dagster.broker.interface import Position
from proofplay_dagster.home import Home
from proofplay_dagster.ingest.tokens import Tokens
from proofplay_dagster.local import ports, services, stack
from proofplay_dagster_tests.local.waiting import eventually, part, processes_of, running_again

LOCATIONS = """{ workspaceOrError { ... on Workspace { locationEntries {
    name locationOrLoadError { __typename } } } } }"""


@pytest.fixture
def home(tmp_path, services_home):
    settings = replace(
        services_home.settings, home=tmp_path / "São Paulo, 1", broker_url=None, clickhouse_url=None
    )
    return Home.open(replace(settings, **{f"{role}_port": ports.free_port() for role in stack.ROLES}))


@contextmanager
def up(home, *arguments):
    with subprocess.Popen(
        [sys.executable, "-m", "proofplay_dagster", "up", *arguments],
        env={**os.environ, **home.settings.variables()},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def read_until(process, words):
    said = ""
    while words not in said:
        line = process.stderr.readline()
        assert line, said
        said += line
    return said


def refusal(home, *arguments):
    with up(home, *arguments) as process:
        [sentence] = process.communicate()[1].splitlines()
        assert process.returncode == 1
    return sentence


def ask(port, method, path, **options):
    return httpx.request(method, f"http://127.0.0.1:{port}{path}", trust_env=False, timeout=30, **options)


def upload(home):
    headers = {"Authorization": f"Bearer {Tokens(home).issue(['SP-1'])['SP-1']}"}
    return ask(
        home.settings.ingest_port, "POST", "/v1/uploads", content=b"line\n", headers=headers
    ).status_code


def test_up_runs_everything_restarts_what_dies_and_leaves_nothing_on_ctrl_c(home):
    with up(home) as process:
        assert f"http://127.0.0.1:{home.settings.dagster_port}" in read_until(process, "is ready")
        parts = {each.name: each for each in services.health(home)}
        assert {each.state for each in parts.values()} == {"running"}
        assert {"kafka", "warehouse", "ingest", "dagster-webserver", "dagster-daemon"} < parts.keys()
        workspace = ask(home.settings.dagster_port, "POST", "/graphql", json={"query": LOCATIONS}).json()
        assert workspace["data"]["workspaceOrError"]["locationEntries"] == [
            {"name": "proofplay", "locationOrLoadError": {"__typename": "RepositoryLocation"}}
        ]
        from_a_site = {"json": {"query": LOCATIONS}, "headers": {"Origin": "https://site.example"}}
        assert ask(home.settings.dagster_port, "POST", "/graphql", **from_a_site).status_code == 403
        assert upload(home) == 202
        assert "already running" in refusal(home)

        listening = {
            connection.laddr.ip.removeprefix("::ffff:")
            for each in processes_of(home)
            for connection in each.net_connections()
            if connection.status == psutil.CONN_LISTEN
        }
        assert listening == {"127.0.0.1"}
        in_the_open = " ".join(word for each in processes_of(home) for word in each.cmdline())
        in_the_open += "".join(log.read_text() for log in (home.path / "logs").iterdir())
        assert not [name for name in ("kafka", "warehouse", "tokens-1") if home.secret(name) in in_the_open]

        os.kill(parts["kafka"].pid, signal.SIGKILL)
        psutil.Process(parts["warehouse"].pid).parent().kill()  # Its supervisor.
        for name in ("kafka", "warehouse"):
            assert running_again(home, parts[name]).address == parts[name].address
        read_until(process, "kafka is running again")
        eventually(lambda: upload(home) == 202)
        with services.broker_reader(home) as reader:
            assert reader.lag(Position()).uploads >= 2

        os.killpg(process.pid, signal.SIGINT)
        assert process.wait() == 0
    assert processes_of(home) == []


def test_only_ingest_is_restarted_and_leaves_nothing_even_if_up_is_killed(home, broker_url):
    home = Home.open(replace(home.settings, broker_url=broker_url))
    with up(home, "--only", "ingest") as process:
        read_until(process, "is ready")
        [endpoint] = services.health(home)
        os.kill(endpoint.pid, signal.SIGKILL)
        endpoint = running_again(home, endpoint)
        for worker in psutil.Process(endpoint.pid).children():
            worker.kill()
        running_again(home, endpoint)
        assert upload(home) == 202
        process.kill()
    eventually(lambda: not processes_of(home))
    with up(home, "--only", "ingest") as process:
        read_until(process, "is ready")
        assert upload(home) == 202
        process.terminate()
        assert process.wait() == 0
    assert processes_of(home) == []


def test_interrupted_start_leaves_nothing(home):
    with up(home) as process:
        eventually(lambda: (code := part(home, "dagster-code")) and code.pid)
        process.terminate()
        assert process.wait() == 0
    assert processes_of(home) == []


@pytest.mark.parametrize("role", ["ingest", "dagster"])
def test_port_in_use_gets_one_sentence_before_anything_starts(home, role):
    port = getattr(home.settings, f"{role}_port")
    with socket.create_server(("127.0.0.1", port), reuse_port=True):
        sentence = refusal(home)
    assert f"Port {port} on 127.0.0.1 is in use" in sentence
    assert f"PROOFPLAY_{role.upper()}_PORT" in sentence
    assert not (home.path / "logs").exists()
