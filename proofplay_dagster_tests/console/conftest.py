"""The real console on a free port, a real Chromium, and the worked month with hostile text in its names."""

import csv
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from proofplay_dagster.billing import amendments
from proofplay_dagster.console import connection, server, state
from proofplay_dagster.console.app import create_app
from proofplay_dagster.console.state import Console
from proofplay_dagster.gaps import mapping
from proofplay_dagster_tests import programs
from proofplay_dagster_tests.local.waiting import eventually
from proofplay_dagster_tests.network import EXAMPLE, Network, example_uploads

PASSWORD = "a long enough password"
HOSTILE = "<img src=x onerror=alert(1)>\"'&amp; %(x)s {{7*7}}"
BUILDING = f"Edifício Ipê {HOSTILE}"
AURORA = f"Aurora </title>{HOSTILE}"
ODD_ORDER = "../a/b?c=<i>&d#e"


@pytest.fixture(autouse=True)
def wait_for_a_busy_warehouse(monkeypatch):
    monkeypatch.setattr(connection, "ANSWER_SECONDS", 120)


@pytest.fixture(scope="module")
def browser():
    program = programs.find("Chromium", "chromium", "chromium-browser")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])


class BrowsedNetwork(Network):
    def publish(self, *uploads):
        with ThreadPoolExecutor(1) as pool:  # Playwright keeps an event loop running on this thread.
            pool.submit(super().publish, *uploads).result()


@pytest.fixture
def october(network, tmp_path):
    network = BrowsedNetwork(network.warehouse)
    folder = shutil.copytree(EXAMPLE / "catalog", tmp_path / "catalog")
    names = {"Edifício Ipê": BUILDING, "Refrigerantes Aurora": AURORA, "north": f"north {HOSTILE}"}
    odd = [ODD_ORDER, "Padaria Sol", "south", "2026-11-01", "2099-01-01", "flat", "50", "10", "10"]
    for path in folder.iterdir():
        rows = [[names.get(cell, cell) for cell in row] for row in csv.reader(path.read_text().splitlines())]
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(rows + [odd] * (path.stem == "orders"))
    amendments.load(network.warehouse, [folder])
    network.receive(*example_uploads("october"))
    with network.reader() as reader:
        mapping.refresh(network.warehouse, reader)
    return network


@contextmanager
def running(home):
    console = Console(home)
    try:
        yield console
    finally:
        console.close()


@pytest.fixture
def console(october):
    with running(october.home) as console:
        yield console


@pytest.fixture
def visit(console, browser):
    """Opens a browser of its own on the console. Any script, dialog or request elsewhere fails the test."""
    listener = server.create_server(console)
    threading.Thread(target=listener.run, daemon=True).start()
    eventually(lambda: listener.started)
    direct = f"http://127.0.0.1:{console.home.settings.console_port}"
    contexts, faults = [], []

    def open_page(path="/", role=None, origin=direct, **options):
        address = urlsplit(origin).netloc
        contexts.append(browser.new_context(base_url=origin, **{"locale": "en-GB", **options}))
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda sent: urlsplit(sent.url).netloc != address and faults.append(sent.url))
        page.on("request", lambda sent: sent.url.endswith("/x") and faults.append("A name became markup."))
        page.goto(path)
        if role:
            console.accounts.add(name := f"{role} <b>Ana", role, PASSWORD)
            page.get_by_label("Name").fill(name)
            page.get_by_label("Password").fill(PASSWORD)
            click(page, "Sign in", "button")
        return settled(page)

    yield open_page
    for context in contexts:
        context.close()
    listener.should_exit = True
    assert faults == []


def settled(page):
    page.locator("body:not(:has([aria-busy])) footer").wait_for()
    return page


def click(page, name, role="link", within="main"):
    with page.expect_navigation():
        page.locator(within).get_by_role(role, name=name).first.click()
    settled(page)


def cells(page, rows):
    return [
        [" ".join(cell.split()) for cell in row.split("\t")] for row in page.locator(rows).all_inner_texts()
    ]


def go(page, path):
    page.goto(path)
    return settled(page)


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    with page.expect_navigation():
        page.keyboard.press("Enter")
    settled(page)


def download(page, name):
    with page.expect_download() as started:
        page.get_by_role("link", name=name).first.click()
    return started.value.path()


class Client:
    """A user with no browser, for whom pages wait for their figures."""

    def __init__(self, console):
        self.app = create_app(console)
        self.http = self.app.test_client()
        self.get = self.http.get

    def post(self, path, **form):
        token = self.get("/sign-in").text.split('name="csrf_token" value="')[1].split('"')[0]
        return self.http.post(path, data={"csrf_token": token, **form})

    def sign_in(self, name, password=PASSWORD):
        return self.post("/sign-in", name=name, password=password)


@pytest.fixture
def client_of(monkeypatch):
    monkeypatch.setattr(state, "PATIENCE_SECONDS", 120)

    def client(console, role=None):
        user = Client(console)
        if role:
            console.accounts.add(role, role, PASSWORD)
            assert user.sign_in(role).status_code == 303
        return user

    return client
