import io
import re
import threading
from html import unescape
from urllib.parse import parse_qsl, urljoin, urlsplit

from proofplay_dagster.console import jobs, server, state
from proofplay_dagster.gaps import mapping, overview
from proofplay_dagster.reports import pacing, sellers
from proofplay_dagster.runs import runner
from proofplay_dagster.state.interface import StateUnavailable
from proofplay_dagster_tests.console.conftest import running
from proofplay_dagster_tests.local.waiting import eventually
from proofplay_dagster_tests.network import an_upload, at, plays

PERIOD = "from=2026-10-01&to=2026-10-31"


def crawl(client, *starts):
    """Follow the links, once for each page and set of parameters. Returns the endpoints that answered."""
    waiting, seen, endpoints = list(starts), set(), set()
    while waiting:
        url = urlsplit(waiting.pop(0))._replace(fragment="")
        endpoint, _ = client.app.url_map.bind("localhost").match(url.path)
        shape = (
            endpoint,
            frozenset((name, name in ("by", "days") and value) for name, value in parse_qsl(url.query)),
        )
        if shape not in seen and not re.search("language=|^/static", url.geturl()):
            seen.add(shape)
            answer = client.get(url.geturl(), headers={"Accept-Language": "pt-BR"})
            assert answer.status_code == 200, (url.geturl(), answer.text)
            endpoints.add(endpoint)
            if answer.mimetype == "text/html":
                assert "<img src=x" not in answer.text
                links = map(unescape, re.findall(r'href="([/?][^"]*)', answer.text))
                waiting += [
                    urljoin(url.path, link) for link in links if url.geturl() in starts or link[0] == "/"
                ]
    return endpoints


def test_every_page_opens_in_portuguese(console, client_of):
    client = client_of(console, "editor")
    starts = (f"/occupancy?{PERIOD}", f"/sellers?{PERIOD}", "/gaps?to=2026-10-06&days=31", "/order?id=SODA")
    opened = crawl(client, "/months/2026-10", *starts, "/order/day?id=SODA&day=2026-10-06", "/order?id=NEW")
    assert opened >= {"months.close", "months.invoice", "orders.plays", "gaps.line", "morning.silent"}
    for path, status in {
        "/gaps?to=9999-12-31": 400,
        "/order?id=NONE": 404,
        "/months/x": 400,
        "/line?at=-1": 400,
    }.items():
        assert client.get(path).status_code == status
    for path in ("/gaps", "/occupancy", "/sellers"):
        later = client.get(f"{path}?from=2026-12-01&to=2026-12-31").text
        back = re.search(r'href="([^"]*)">Go to the newest day', later)[1]
        shown = client.get(path + unescape(back))
        assert (shown.status_code, "Go to the newest day" in shown.text) == (200, False)


def test_empty_network_says_what_to_do_next(network, client_of):
    with running(network.home) as console:
        client = client_of(console, "editor")
        assert crawl(client, "/") >= {"months.one", "orders.every", "sales.occupied", "sales.sold"}
        assert "No upload is in the reports" in client.get("/").text
        assert "Load them in the catalogue" in client.get("/gaps").text


def test_figures_from_before_the_first_summaries_are_not_shown_after_them(network, client_of, monkeypatch):
    go, real = threading.Event(), pacing.report
    monkeypatch.setattr(pacing, "report", lambda *given, **named: go.wait(60) and real(*given, **named))
    with running(network.home) as console:
        client = client_of(console, "viewer")
        go.set()
        assert "No data has arrived yet" in client.get("/orders").text
        go.clear()
        network.receive(an_upload(plays(1, "2026-10-20 09:00")))
        monkeypatch.setattr(state, "PATIENCE_SECONDS", 0)
        waiting = client.get("/orders")
        go.set()
    assert waiting.status_code == 202


def test_kept_figures_follow_lines_terms_and_credits(console, october, client_of, tmp_path):
    client = client_of(console, "viewer")

    def payable():
        return re.search(r'<dd class="sum">R\$(.*?)<', client.get("/months/2026-10/invoice?order=SODA").text)[
            1
        ]

    assert payable() == "1.75"
    october.receive(an_upload(plays(1, "2026-10-20 09:00", boot=9)))
    assert payable() == "2.10"
    orders = tmp_path / "catalog" / "orders.csv"
    orders.write_text(orders.read_text().replace("0.35", "1.00"))
    october.run("catalog", "load", orders, "--effective", "2026-10-01")
    assert payable() == "6.00"
    october.run("invoice", "credit", "2026-10", "SODA", "0.50", "--reason", "Goodwill")
    assert payable() == "5.50"


def test_slow_figure_is_a_waiting_page_and_is_worked_out_once(console, client_of, monkeypatch):
    client, go, calls, real = client_of(console, "viewer"), threading.Event(), [], sellers.report

    def slow(*arguments):
        calls.append(go.wait(60))
        return real(*arguments)

    monkeypatch.setattr(sellers, "report", slow)
    with monkeypatch.context() as impatient:
        impatient.setattr(state, "PATIENCE_SECONDS", 0)
        waiting = client.get(f"/sellers?{PERIOD}")
    go.set()
    assert (waiting.status_code, waiting.headers["Refresh"]) == (202, f"1; url=?{PERIOD}")
    assert "46.72" in client.get(f"/sellers?{PERIOD}").text
    assert len(calls) == 1


def test_correction_whose_checks_cannot_run_is_made_and_says_so(network, client_of, monkeypatch, caplog):
    def fail(*_):
        raise StateUnavailable("PostgreSQL has gone.")

    monkeypatch.setattr(runner, "record_import", fail)
    monkeypatch.setattr(jobs, "sync", lambda _: None)
    network.receive(an_upload(plays(3)))
    with running(network.home) as console:
        editor = client_of(console, "editor")
        path = editor.post("/corrections/void-lines", screen="LIFT-1", reason="On the bench").location
        editor.post(path, shown=eventually(lambda: re.search(r"shown=(\w+)", editor.get(path).text))[1])
        page = editor.get(eventually(lambda: editor.get(path).location)).text
    assert 'role="status">Correction 1 is in the books' in page
    assert 'role="alert">The change is made, but the checks that follow it failed' in page
    assert "PostgreSQL has gone." in caplog.text


def test_fleet_begins_with_a_screen_that_stopped_playing_though_it_uploaded_last(network, client_of):
    stopped = plays(1, "2026-10-05 09:00", screen="STOPPED")
    network.receive(
        an_upload(plays(1, "2026-10-06 09:00"), received=at("2026-10-06 09:05")),
        an_upload(stopped, screen="STOPPED", received=at("2026-10-06 09:10")),
    )
    with network.reader() as reader:
        mapping.refresh(network.warehouse, reader)
    with running(network.home) as console:
        page = client_of(console, "viewer").get("/fleet").text
    assert re.findall(r"/screen\?id=([\w-]+)", page) == ["STOPPED", "LIFT-1"]


def test_a_catalogues_problems_are_told_in_portuguese(console, client_of):
    client, rows = client_of(console, "editor"), b"screen_id,audience\nA,-1\nB,1\nB,2\n"
    preview = client.post("/catalog", files=(io.BytesIO(rows), "telas.csv")).location
    while "Refresh" in (answer := client.get(preview, headers={"Accept-Language": "pt"})).headers:
        pass
    assert "telas.csv, linha 2: audiência (-1) não pode ser negativo." in answer.text
    assert "linha 4: tela B também aparece em linha 3, com outro valor de audiência." in answer.text


def test_figures_worked_out_ahead_are_shown_with_their_time_while_the_next_are_on_their_way(
    console, october, client_of, monkeypatch
):
    client, go, real = client_of(console, "viewer"), threading.Event(), overview.silent_screens
    server.work_ahead(console)
    monkeypatch.setattr(state, "PATIENCE_SECONDS", 10)
    monkeypatch.setattr(overview, "silent_screens", lambda warehouse: go.wait(60) and real(warehouse))
    october.receive(an_upload(plays(1, "2026-10-20 09:00", boot=9)))
    page = client.get("/silent")
    go.set()
    assert (page.status_code, "Refresh" in page.headers, "As of " in page.text) == (200, False, True)
