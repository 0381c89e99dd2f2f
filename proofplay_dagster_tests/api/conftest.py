"""The real server on a free port, and programs that hold keys to it."""

import threading
from contextlib import contextmanager

import httpx
import pytest

from proofplay_dagster.billing import amendments
from proofplay_dagster.console import connection, server
from proofplay_dagster.console.api import calls
from proofplay_dagster.console.api_keys import ApiKeys
from proofplay_dagster.console.state import Console
from proofplay_dagster.gaps import mapping
from proofplay_dagster_tests.local.waiting import eventually
from proofplay_dagster_tests.network import EXAMPLE, example_uploads


class Api(httpx.Client):
    """Paths are whole, as `next` has them, or else relative to /api/v1."""

    def __init__(self, console):
        self.console, self.origin = console, f"http://127.0.0.1:{console.home.settings.console_port}"
        key = ApiKeys(console.store).add("tests", "editor", "tests")
        headers = {"Authorization": f"Bearer {key}"}
        super().__init__(base_url=f"{self.origin}/api/v1", headers=headers, timeout=240, trust_env=False)

    def json(self, path, **params):
        answer = self.get(path, params=params)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def follow(self, page):
        """The rows of a page and of all after it."""
        rows = list(page["data"])
        while page["next"]:
            page = self.get(self.origin + page["next"]).raise_for_status().json()
            rows += page["data"]
        return rows

    def rows(self, path, **params):
        return self.follow(self.json(path, **params))


def faults(answer, status=422):
    assert answer.status_code == status, answer.text
    return {fault["field"]: fault["cause"] for fault in answer.json()["errors"]}


@contextmanager
def serving(home):
    """The console's server, and a client with an editor's key."""
    console = Console(home)
    listener = server.create_server(console)
    (thread := threading.Thread(target=listener.run, daemon=True)).start()
    try:
        eventually(lambda: listener.started)
        with Api(console) as client:
            yield client
    finally:
        listener.should_exit = True
        thread.join()
        console.close()


@pytest.fixture
def api(network, monkeypatch):
    """On the worked example's October, which is still open."""
    monkeypatch.setattr(connection, "ANSWER_SECONDS", 120)
    monkeypatch.setattr(calls, "PATIENCE_SECONDS", 200)
    amendments.load(network.warehouse, [EXAMPLE / "catalog"])
    network.receive(*example_uploads("october"))
    with network.reader() as reader:
        mapping.refresh(network.warehouse, reader)
    with serving(network.home) as client:
        yield client
