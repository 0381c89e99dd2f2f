"""Keys and limits, which need no warehouse: this one accepts connections and never answers."""

import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner

from proofplay_dagster.cli.main import main
from proofplay_dagster.console import connection
from proofplay_dagster.console.api import gate
from proofplay_dagster.console.api.errors import MAX_BODY_MIB
from proofplay_dagster.local.ports import free_port
from proofplay_dagster.settings import Settings
from proofplay_dagster_tests.api.conftest import faults, serving

JSON = {"Content-Type": "application/json"}


@pytest.fixture
def home(tmp_path, use_settings, monkeypatch):
    monkeypatch.setattr(connection, "ANSWER_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"http://127.0.0.1:{mute.getsockname()[1]}/none"
        yield use_settings(Settings(home=tmp_path / "home", clickhouse_url=url, console_port=free_port()))


def api_key(*arguments, exit_code=0):
    result = CliRunner().invoke(main, ["api-key", *arguments], catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def test_only_a_live_key_gets_in_and_only_an_editor_changes_anything(home):
    key = json.loads(api_key("add", "bi <b>", "--format", "json").stdout)["key"]
    assert "already" in api_key("add", "bi <b>", "--role", "editor", exit_code=1).stderr
    assert not any(key.encode() in file.read_bytes() for file in home.path.rglob("*") if file.is_file())
    viewer = {"Authorization": f"bearer {key}"}
    with serving(home) as api:
        editor = {"Authorization": api.headers.pop("Authorization")}
        for path, methods in api.json("/openapi.json")["paths"].items():
            for method in methods:
                url = api.origin + path
                for headers in ({}, {"Authorization": f"Bearer {key[:-1]}"}, {"Authorization": key}):
                    answer = api.request(method, url, headers=headers)
                    assert faults(answer, 401).keys() == {"Authorization"}
                    assert answer.headers["WWW-Authenticate"] == "Bearer"
                if method != "get":
                    assert (
                        "only read" in faults(api.request(method, url, headers=viewer), 403)["Authorization"]
                    )
        assert api.get(f"{api.origin}/orders", headers=editor).status_code == 302  # A key opens no page.
        assert "no such path" in faults(api.get("/docs", headers=viewer), 404)[None]

        with ThreadPoolExecutor(8) as pool:
            paths = ["/invoices?month=2026-10", "/reports/screens", "/catalog/orders", "/invoices/1/evidence"]
            for answer in pool.map(lambda path: api.get(path, headers=viewer), paths * 2):
                assert "has not answered" in faults(answer, 503)[None]
                assert (answer.headers["Retry-After"], answer.headers["Cache-Control"]) == ("15", "no-store")

        listed = json.loads(api_key("list", "--format", "json").stdout)
        assert [(row["name"], row["role"], bool(row["last_used_at"])) for row in listed] == [
            ("bi <b>", "viewer", True),
            ("tests", "editor", False),
        ]
        api.console.store.run("UPDATE api_keys SET held = 1")  # As a restore does.
        api_key("confirm", "bi <b>", "nobody", exit_code=1)
        assert "restore" in faults(api.get("/docs", headers=viewer), 401)["Authorization"]
        api_key("confirm", "bi <b>")
        assert [api.get("/docs", headers=each).status_code for each in (viewer, editor)] == [404, 401]
        api_key("revoke", "bi <b>")
        assert "revoked" in faults(api.get("/invoices", headers=viewer), 401)["Authorization"]
        assert "no API key" in api_key("revoke", "bi <b>", exit_code=1).stderr
        assert [(row["action"], row["subject"]) for row in api.console.store.changes()] == [
            ("api_key_revoke", "bi <b>"),
            ("api_key_confirm", "bi <b>"),
            ("api_key_add", "tests (editor)"),
            ("api_key_add", "bi <b> (viewer)"),
        ]


def test_a_body_or_a_rate_past_the_limits_is_refused(home, monkeypatch):
    monkeypatch.setattr(gate, "BURST", 7)
    monkeypatch.setattr(gate, "REQUESTS_A_SECOND", 1e-6)
    with serving(home) as api:

        def send(content, headers=JSON):
            return api.post("/catalog", content=content, headers=headers)

        large = b" " * ((MAX_BODY_MIB << 20) + 1)
        assert faults(send(large), 413) == faults(send(iter([large])), 413)
        assert "at character 12" in faults(send('{"orders": [}'))["body"]
        assert faults(send("[" * 100_000), 400).keys() == {"body"}
        assert faults(send("{}", {"Content-Type": "text/csv"})).keys() == {"Content-Type"}
        odd = '{"orders": [{"order_id": "\\ud800", "price": NaN}]}'
        assert faults(send(odd)).keys() == {"orders[0].order_id", "orders[0].price"}
        assert "no entries" in faults(send('{"orders": []}'))["body"]
        assert (refused := api.get("/invoices")).headers["Retry-After"] == "1"
        assert "a second" in faults(refused, 429)[None]


def test_pages_and_the_api_answer_requests_that_follow_closely_on_one_connection(home):
    with serving(home), socket.create_connection(("127.0.0.1", home.settings.console_port), 60) as client:
        paths = ["/sign-in", "/sign-in", "/api/v1/invoices", "/sign-in"]
        sent = "".join(f"GET {path} HTTP/1.1\r\nHost: console\r\n\r\n" for path in paths)
        client.sendall(f"{sent[:-2]}Connection: close\r\n\r\n".encode())
        with client.makefile("rb") as answers:
            assert re.findall(rb"HTTP/1.1 (\d+)", answers.read()) == [b"200", b"200", b"401", b"200"]
