import asyncio
import os
import pty
import re
import subprocess
import sys
from dataclasses import replace
from itertools import takewhile
from urllib.parse import urlsplit

import httpx
import pytest
from click.testing import CliRunner

from proofplay_dagster import days
from proofplay_dagster.cli.main import main
from proofplay_dagster.console.api.app import create_api
from proofplay_dagster.console.store import Store
from proofplay_dagster.settings import Settings
from proofplay_dagster.state.interface import StateUnavailable
from proofplay_dagster_tests.conftest import free_port
from proofplay_dagster_tests.console.conftest import PASSWORD, running


@pytest.fixture
def console(tmp_path, use_settings):
    """Its warehouse is down."""
    settings = replace(
        Settings(home=tmp_path / "home"), clickhouse_url=f"http://127.0.0.1:{free_port()}/none"
    )
    with running(use_settings(settings)) as console:
        yield console


@pytest.fixture
def later(monkeypatch):
    now = days.now_ms()
    return lambda hours: monkeypatch.setattr(days, "now_ms", lambda: now + int(hours * days.HOUR_MS))


def user(*arguments, exit_code=0, password=PASSWORD):
    result = CliRunner().invoke(main, ["user", *arguments], f"{password}\n", catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def is_in(client):
    return client.get("/no-such-page").status_code == 404


def paths(client, method):
    return [
        re.sub(r"<.*?>", lambda part: "pdf" if "any" in part[0] else "2026-10", rule.rule)
        for rule in client.app.url_map.iter_rules()
        if method in rule.methods and rule.endpoint.split(".")[0] not in ("static", "auth", "advertiser")
    ]


def test_nothing_is_visible_without_a_login(console, client_of):
    client = client_of(console)
    answers = [*map(client.get, paths(client, "GET")), *map(client.post, paths(client, "POST"))]
    assert len(answers) > 25
    assert {urlsplit(answer.location).path for answer in answers} == {"/sign-in"}


def test_viewer_changes_nothing_and_no_form_works_from_another_site(console, client_of):
    viewer, editor = client_of(console, "viewer"), client_of(console, "editor")
    assert {viewer.post(path).status_code for path in paths(viewer, "POST")} == {403}
    for path in paths(editor, "POST"):
        assert "The form has expired" in editor.http.post(path).text


def test_warehouse_that_is_down_is_a_plain_message(console, client_of):
    answer = client_of(console, "viewer").get("/")
    assert answer.status_code == 503
    assert "The warehouse is not answering" in answer.text
    assert "default-src 'none'" in answer.headers["Content-Security-Policy"]


def test_postgres_that_is_down_is_an_outage_whose_address_strangers_do_not_learn(
    console, client_of, monkeypatch, caplog
):
    def fail(*_, **__):
        raise StateUnavailable("PostgreSQL cannot be used: no route to db.internal.")

    async def ask_api():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(create_api(console))) as api:
            return await api.get("http://console/api/v1/months", headers={"Authorization": "Bearer ppk_"})

    monkeypatch.setattr(Store, "run", fail)
    stranger = client_of(console)
    for answer in (stranger.get("/sign-in"), asyncio.run(ask_api())):
        assert answer.status_code == 503
        assert "PostgreSQL is not answering" in answer.text and "db.internal" not in answer.text
    assert "db.internal" in caplog.text
    assert stranger.get("/healthz").status_code == 200  # A restart of the console would mend nothing.


@pytest.mark.parametrize("command", ["remove", "password"])
def test_session_ends_at_once(console, client_of, command):
    user("add", "Zoë")
    (client := client_of(console)).sign_in("Zoë")
    assert is_in(client)
    user(command, "Zoë", password="another long password")
    assert not is_in(client)
    assert client.sign_in("Zoë").status_code == 401


def test_copied_cookie_ends_with_its_sign_out_or_after_twelve_hours(console, client_of, later):
    client, copy = client_of(console, "viewer"), client_of(console)
    name = client.app.config["SESSION_COOKIE_NAME"]
    copy.http.set_cookie(name, client.http.get_cookie(name).value)
    assert is_in(copy)
    client.post("/sign-out")
    assert not is_in(copy)
    client.sign_in("viewer")
    later(12.1)
    assert not is_in(client)


def test_five_wrong_passwords_make_even_the_right_one_wait(console, client_of, later):
    user("add", "ana")
    client = client_of(console)
    assert [client.sign_in("ANA", "wrong").status_code for _ in range(6)] == [401] * 5 + [429]
    assert client.sign_in("ana").status_code == 429
    later(0.3)
    assert client.sign_in("ana").status_code == 303


def test_login_link_works_once_and_for_an_hour(console, client_of, later):
    first, second = (urlsplit(user("link").stdout.strip()).path for _ in range(2))
    client = client_of(console)
    assert client.get(first).status_code == 200
    assert not is_in(client)
    assert client.post(f"{first}?next=//elsewhere.example").location == "/"
    assert is_in(client)
    assert client_of(console).post(first).status_code == 403
    later(1.1)
    assert client_of(console).post(second).status_code == 403


def test_link_that_is_altered_or_expired_shows_nothing(console, later):
    console.links.make("SODA", 1, "ana")
    (link,) = console.links.of_order("SODA")
    assert console.links.find(link["token"])["order_id"] == "SODA"
    assert console.links.find(link["id"]) is console.links.find(f"{link['id']}.é") is None
    later(24.1)
    assert console.links.find(link["token"]) is None


def test_user_commands_refuse_with_a_reason(console):
    user("add", "ana")
    assert "already a user" in user("add", "Ana", exit_code=1).stderr
    assert "10 to 1,024" in user("add", "bia", password="short", exit_code=1).stderr
    assert "no user 'bia'" in user("role", "bia", "editor", exit_code=1).stderr
    user("role", "ana", "editor")
    assert user("list", "--format", "csv").stdout == "name,role,has_password\nana,editor,true\n"
    assert [row["action"] for row in console.store.changes()] == ["user_set_role", "user_add"]


@pytest.mark.parametrize("ends", [pty.openpty, os.pipe], ids=["terminal", "log"])
def test_up_prints_a_login_link_to_a_terminal_and_never_to_a_log(network, ends):
    reading, writing = ends()
    command = [sys.executable, "-m", "proofplay_dagster", "up", "--only", "console"]
    with subprocess.Popen(command, stderr=writing) as up, os.fdopen(reading) as output:
        os.close(writing)
        try:
            said = "".join(takewhile(lambda line: "is ready" not in line, output))
            ways_in = re.findall(r"http://\S+/enter/\S+", said)
            assert (len(ways_in), "proofplay user link" in said) == (
                (0, True) if ends is os.pipe else (1, False)
            )
            for login_link in ways_in:
                assert httpx.get(login_link, trust_env=False).status_code == 200
        finally:
            up.terminate()
    assert "/enter/" not in (network.home.path / "logs" / "console.log").read_text()
