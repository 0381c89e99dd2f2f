"""With a public address, the Dagster UI lets in only the console's editors."""

import threading
from dataclasses import replace

import pytest
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

from proofplay_dagster.console import server
from proofplay_dagster.console.app import create_app
from proofplay_dagster.home import Home
from proofplay_dagster.runs import ui
from proofplay_dagster_tests.console.conftest import PASSWORD, running
from proofplay_dagster_tests.local.waiting import eventually

PUBLIC = "https://console.example:3443"


def test_only_a_signed_in_editor_gets_past_and_nobody_while_the_console_is_down(warehouse):
    home = Home(replace(warehouse.home.settings, dagster_url=PUBLIC))
    dagster = TestClient(ui.protected(PlainTextResponse("Runs"), "127.0.0.1", home.settings), PUBLIC)

    def status(cookie="", path="/runs", **headers):
        return dagster.get(path, headers={"Cookie": cookie, **headers}).status_code

    with running(home) as console:
        pages, cookies = create_app(console), {}
        assert pages.jinja_env.globals["dagster"] == PUBLIC
        for role in ("editor", "viewer"):
            console.accounts.add(role, role, PASSWORD)
            session = {"pass": console.accounts.sign_in(role, PASSWORD, "here")}
            signed = pages.session_interface.get_signing_serializer(pages).dumps(session)
            cookies[role] = f"{pages.config['SESSION_COOKIE_NAME']}={signed}"
        assert (status(cookies["editor"]), status(path="/server_info")) == (401, 200)

        listener = server.create_server(console)
        threading.Thread(target=listener.run, daemon=True).start()
        try:
            eventually(lambda: listener.started)
            assert [status(cookie) for cookie in (cookies["editor"], cookies["viewer"], "")] == [
                200,
                401,
                401,
            ]
            assert status(cookies["editor"], Origin="https://console.example") == 403
            with pytest.raises(WebSocketDisconnect), dagster.websocket_connect(f"wss{PUBLIC[5:]}/graphql"):
                pass
            console.accounts.set_role("editor", "viewer")
            assert status(cookies["editor"]) == 401
        finally:
            listener.should_exit = True
