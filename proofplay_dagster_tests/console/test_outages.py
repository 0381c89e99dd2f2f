"""The console behind a TLS proxy, while its warehouse accepts connections and never answers."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import httpx
import pytest
from playwright.sync_api import expect
from werkzeug import Request, Response
from werkzeug.serving import make_server

from proofplay_dagster.console import connection
from proofplay_dagster.local.ports import free_port
from proofplay_dagster.settings import Settings
from proofplay_dagster_tests.console.conftest import PASSWORD, click, running


@pytest.fixture
def console(tmp_path, use_settings, monkeypatch):
    monkeypatch.setattr(connection, "ANSWER_SECONDS", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"http://127.0.0.1:{mute.getsockname()[1]}/none"
        settings = Settings(home=tmp_path / "home", clickhouse_url=url, console_port=free_port())
        with running(use_settings(settings)) as console:
            yield console


@pytest.fixture
def proxy(console):
    """The address of a proxy that ends TLS, and sets the headers that the docs ask for."""
    upstream = httpx.Client(
        base_url=f"http://127.0.0.1:{console.home.settings.console_port}", trust_env=False, timeout=60
    )

    @Request.application
    def forward(request):
        headers = {name: value for name, value in request.headers if name != "Host"}
        headers |= {
            "X-Forwarded-For": request.remote_addr,
            "X-Forwarded-Host": request.host,
            "X-Forwarded-Proto": "https",
        }
        url = upstream.base_url.join(request.full_path)
        answer = upstream.send(
            httpx.Request(request.method, url, headers=headers, content=request.get_data())
        )
        return Response(answer.content, answer.status_code, answer.headers.multi_items())

    server = make_server("127.0.0.1", 0, forward, threaded=True, ssl_context="adhoc")
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"https://127.0.0.1:{server.port}"
    server.shutdown()
    upstream.close()


def test_people_sign_in_through_tls_however_many_pages_wait_for_the_warehouse(console, visit, proxy):
    page = visit("/orders", "viewer", proxy, ignore_https_errors=True)
    assert page.url == f"{proxy}/orders"
    expect(page.locator("h1")).to_have_text("The warehouse is not answering")
    (cookie,) = page.context.cookies()
    assert cookie["secure"]

    def status_with_the_first_cookie(path):
        address = f"http://127.0.0.1:{console.home.settings.console_port}{path}"
        return httpx.get(
            address, cookies={cookie["name"]: cookie["value"]}, trust_env=False, timeout=60
        ).status_code

    with ThreadPoolExecutor(15) as pool:  # More than the server has threads.
        assert set(pool.map(status_with_the_first_cookie, ["/", "/months", "/activity"] * 5)) == {503}

    console.accounts.add("bia", "editor", PASSWORD)
    link = urlsplit(console.accounts.login_link("bia")).path
    page.goto(link)
    click(page, "Sign in", "button")
    expect(page.locator(".who")).to_have_text("bia")
    assert status_with_the_first_cookie("/") == 302

    page.goto(link)
    expect(page.get_by_role("alert")).to_contain_text("has been used")
    page.get_by_label("Name").fill("viewer <b>Ana")
    page.get_by_label("Password").fill(PASSWORD)
    click(page, "Sign in", "button")
    expect(page.locator(".who")).to_have_text("viewer <b>Ana")
