"""Pages that could mislead: on a morning when screens and services fail, and in a corrected month."""

import re

import openpyxl
import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

from proofplay_dagster import days
from proofplay_dagster.billing import closing
from proofplay_dagster.local import services, web
from proofplay_dagster.local.services import ServiceHealth
from proofplay_dagster.operations.corrections import correcting
from proofplay_dagster.operations.corrections.requests import VoidLines
from proofplay_dagster.operations.recovery import reprocessing, set_aside
from proofplay_dagster.pipeline.checks import findings, reconciliation
from proofplay_dagster_tests.console.conftest import (
    BrowsedNetwork,
    cells,
    click,
    download,
    go,
    running,
    search,
)
from proofplay_dagster_tests.gaps.conftest import Operations, event
from proofplay_dagster_tests.network import an_upload, at, plays
from proofplay_verify.months import Month

SCREENS = """screen_id,venue,city,opens,closes
ELEVADOR-SP-CENTRO-0001,Edifício Itália,São Paulo,08:00,18:00
ELEVADOR-SP-CENTRO-0002,Edifício Itália,São Paulo,08:00,18:00
DEAD,Galeria,São Paulo,08:00,18:00
JUST-DIED,Galeria,São Paulo,08:00,18:00
HELD,Farol,,08:00,18:00
WAITING,,Santos,08:00,18:00
"""
TORN, BEATING = "ELEVADOR-SP-CENTRO-0001", "ELEVADOR-SP-CENTRO-0002"
ORDERS = """order_id,advertiser,seller,starts_on,ends_on,agency,agency_discount,due_days
SODA,Aurora,north,2026-10-05,2026-11-30,Agência Sol,20,30
BANK,Maré,south,2026-10-01,2026-10-10,,,
"""
ITEMS = """order_id,item,name,pricing,price,contracted,spot_seconds,weekdays,from,until
SODA,1,All day,per_play,0.50,,10,,,
SODA,2,Mornings,cpm,30.00,1000,10,mon-fri,08:00,09:00
BANK,1,,flat,100.00,3,10,,,
"""
UNVERIFIED = {"Proofplay-Unverified": "1"}


class BrowsedOperations(BrowsedNetwork, Operations):
    pass


@pytest.fixture
def ops(network, tmp_path):
    ops = BrowsedOperations(network.warehouse, tmp_path)
    ops.catalog(screens=SCREENS, orders=ORDERS, items=ITEMS, bookings="order_id,city\nSODA,São Paulo\n")
    return ops


@pytest.fixture
def console(ops):
    with running(ops.home) as console:
        yield console


def until(time, screen, start="2026-10-06 08:00", **fields):
    """Airings of five minutes, back to back."""
    return plays(
        (at(time) - at(start)) // 300_000, start, duration=300_000, screen=screen, order="", **fields
    )


def mapped_screens(page):
    return page.locator("#screens .map > a bdi").all_inner_texts()


def sheet(page, link):
    with download(page, link).open("rb") as file:
        return [[row for row in sheet.values if any(row)] for sheet in openpyxl.load_workbook(file)]


def test_morning_on_which_screens_and_services_fail(ops, visit, monkeypatch):
    monkeypatch.setattr(days, "now_ms", lambda: at("2026-10-06 12:00"))
    first_boot = plays(60, "2026-10-05 09:00", screen=TORN)
    beats = [
        event("heartbeat", 13 + n, f"2026-10-06 {9 + n // 6:02}:{n % 6}5", screen=BEATING) for n in range(18)
    ]
    ops.send(
        [*first_boot[:20], *first_boot[21:], *plays(6, "2026-10-05 09:30", screen=TORN, boot=2)],
        [*until("2026-10-06 09:00", BEATING), *beats],
        plays(30, "2026-10-05 08:00", screen="DEAD"),
        until("2026-10-06 11:35", "JUST-DIED"),
        an_upload(plays(4, screen="HELD"), received=days.now_ms(), headers=UNVERIFIED),
    )
    page = visit(role="viewer")
    expect(page.locator(".tile").first).to_contain_text("Fresh")
    expect(page.locator("#silent tr", has_text="Edifício Itália")).to_contain_text("Dark")

    click(page, "No venue")
    assert (page.inner_text("h1"), mapped_screens(page)) == ("No venue, Santos", ["WAITING"])
    click(go(page, "/gaps"), "No city")
    assert mapped_screens(page) == ["HELD"]

    # A lost line and a power cut share one cell.
    click(go(page, "/gaps"), "Power cut")
    assert mapped_screens(page) == [TORN]
    expect(page.locator("#screens rect.k-power_cut")).to_have_count(1)
    click(page, TORN)
    expect(page.locator(".heading")).to_contain_text("Mon 5 Oct 2026")

    go(page, "/screen?id=JUST-DIED")
    assert page.locator(".timeline rect title").all_text_contents() == [
        "Outside the period",
        "Playing: 6 Oct 2026, 08:00 (≤ 3 h 35 min)",
        "Not known yet: 6 Oct 2026, 11:35 (≤ 25 min)",
    ]
    click(go(page, "/set-aside"), "HELD")
    expect(page.locator(".heading")).to_contain_text("Mon 5 Oct 2026")
    expect(page.locator("#lines")).to_contain_text("Lines of HELD that arrived, but were set aside: 4.")
    expect(page.locator("#lines")).not_to_contain_text("Nothing was reported")

    search(go(page, "/silent"), "dead")
    assert [row[0] for row in cells(page, "tbody tr")] == ["Galeria São Paulo · since 5 Oct 2026, 08:05 DEAD"]
    search(page, "no such screen")
    expect(page.locator(".empty")).to_contain_text("Nothing matches")
    search(go(page, "/order/day?id=SODA&day=2026-10-05"), "edificio italia")
    assert cells(page, "tbody tr") == [["Edifício Itália São Paulo", "2", "65", "65"]]
    search(page, "edificio martinelli")
    expect(page.locator(".empty")).to_contain_text("Nothing matches")

    # Monday's hours are open or closed, Tuesday's have come up to noon, and no other is in the period.
    go(page, "/occupancy?by=hour_of_week&from=2026-10-05&to=2026-10-31")
    expect(page.locator(".week td.outside")).to_have_count(12 + 5 * 24)

    page.set_viewport_size({"width": 360, "height": 700})
    names = go(page, "/gaps").locator("#screens .map > a")
    assert names.evaluate_all("all => all.every(name => name.scrollWidth <= name.clientWidth)")

    # The endpoint, the importer and the schedules stop, while an upload waits in the broker.
    monkeypatch.setattr(services, "health", lambda _: [ServiceHealth(web.ENDPOINT.name, "stopped")])
    at_stake = cells(go(page, "/silent"), "tbody tr")
    ops.publish(an_upload(until("2026-10-06 12:00", "WAITING"), received=at("2026-10-06 14:40")))
    monkeypatch.setattr(days, "now_ms", lambda: at("2026-10-06 15:00"))
    alerts = go(page, "/").get_by_role("alert")
    expect(alerts).to_contain_text(
        [
            "The endpoint is not running",
            "The importer is stopped; uploads have waited 20 minutes.",
            "The gap map is behind",
        ]
    )
    expect(page.locator(".tile.good")).to_have_count(0)
    assert cells(go(page, "/silent"), "tbody tr") == at_stake
    expect(alerts).to_contain_text("has heard nothing since 6 Oct 2026, 12:00")
    expect(go(page, "/screen?id=WAITING").locator("#lines")).to_contain_text(
        "Uploads are waiting on our side"
    )
    expect(go(page, "/?language=pt").get_by_role("alert").nth(1)).to_contain_text("20 minutos")


def test_month_with_items_late_lines_and_changes_by_command(ops, console, visit):
    ops.send(
        [*plays(10, "2026-10-05 08:30", screen=TORN), *plays(100, "2026-10-06 10:00", 11, screen=TORN)],
        plays(2, screen="DEAD", order="BANK"),
        an_upload(plays(10, "2026-10-07 07:00", screen=BEATING), headers=UNVERIFIED),
    )
    ops.run("invoice", "charge", "2026-10", "SODA", "15.00", "--reason", "Production")
    ops.run("invoice", "credit", "2026-10", "SODA", "0.50", "--reason", "Goodwill")
    page = visit("/months/2026-10", "editor")
    expect(page.locator("#readiness")).to_contain_text("each counts as one impression: 10.")
    damage = findings.Finding(reconciliation.CHECKS[0], "2026-10-05", "A line is missing.")
    findings.record(ops.warehouse, [damage])
    expect(go(page, "/months/2026-10").locator("#readiness")).to_contain_text("no month can be closed")
    findings.record(ops.warehouse, [], rechecked=[damage])
    closing.close(ops.warehouse, Month.parse("2026-10"), sync=lambda _: None)
    held = reprocessing.plan(
        ops.warehouse, set_aside.Choice(screen_id=BEATING), reprocessing.Fix(3 * days.HOUR_MS), "rui"
    )
    reprocessing.apply(ops.warehouse, held)
    ops.carry_on()

    go(page, "/orders")
    assert [row[:2] + row[3:5] for row in cells(page, "tbody tr")] == [
        ["SODA Aurora", "Ended short", "Mixed units", "\N{EN DASH}"],
        ["BANK Maré", "Ended short", "3 plays", "2 plays"],
    ]
    click(page, "SODA")
    assert [row[2:5] for row in cells(page, "#items tbody tr")] == [
        ["R$0.50 a play", "No cap", "110 plays"],
        ["R$30.00 per thousand", "1,000 impressions", "10 impressions"],
    ]
    expect(page.locator("#items")).to_contain_text(re.compile("Mon.Fri 08:00.09:00"))

    click(page, "October 2026")
    assert page.locator("#statement dd").all_inner_texts() == [
        "R$50.30",
        "R$0.00",
        "-R$10.06",
        "R$15.00",
        "-R$0.50",
        "R$54.74",
    ]
    expect(page.locator("#statement")).to_contain_text("Due on 30 Nov 2026")
    assert [row[:4] for row in cells(page, "#items tbody tr")] == [
        ["1. All day", "R$50.00", "100 plays", "R$0.50 a play"],
        ["2. Mornings", "R$0.30", "10 impressions", "R$30.00 per thousand"],
    ]
    assert "Billing statement" in PdfReader(download(page, "Statement")).pages[0].extract_text()
    invoiced = "".join(part.extract_text() for part in PdfReader(download(page, "Proof as invoiced")).pages)
    assert ("6 Oct 2026" in invoiced, "7 Oct 2026" in invoiced) == (True, False)
    click(page, "Fri 2 Oct 2026")
    expect(page.locator("main")).to_contain_text("This day is outside the flight")
    expect(page.locator("main")).not_to_contain_text("Booked")

    click(go(page, "/months/2026-11/invoice?order=SODA"), "See its days")
    assert cells(page, "tbody tr") == [["Wed 7 Oct 2026", "R$5.00", "0", "10"]]

    correcting.apply(ops.warehouse, VoidLines("DEAD"), "rui", "Left on at the workshop")
    go(page, "/activity")
    expect(page.locator("tr", has_text="Voided")).to_contain_text("DEAD · Lines: 2 · Left on at the workshop")
    expect(page.locator("tr", has_text="Set a clock offset")).to_contain_text(
        re.compile(rf"{BEATING} · \+3 h\s*rui")
    )
    expect(page.locator("tr", has_text="Gave a credit")).to_contain_text(
        re.compile(r"Goodwill.*R\$0.50", re.S)
    )
    expect(page.locator("tr", has_text="Added a charge")).to_contain_text("R$15.00")

    console.links.make("SODA", 30, "ana")
    (link,) = console.links.of_order("SODA")
    console.store.run("UPDATE links SET revoked = 2")  # As a restore does.
    assert page.request.get(f"/proof/{link['token']}/invoiced/2026-10/proof.pdf").status == 404
    click(go(page, "/"), "See them")
    click(page, "Confirm the ticked links", "button")
    assert page.request.get(f"/proof/{link['token']}/invoiced/2026-10/proof.pdf").status == 200

    click(go(page, "/sellers?from=2026-10-01&to=2026-10-31&language=pt"), "south")
    (header, *rows), about = sheet(page, "xlsx")
    assert [row[:2] for row in (header, *rows)] == [("Vendedor", "Pedido"), ("south", "BANK")]
    expect(go(page, "/months/2026-10/invoice?order=SODA").locator(".legend")).to_have_text("Fora da vigência")
    search(go(page, "/occupancy?from=2026-10-01&to=2026-10-31&by=venue"), "italia")
    (header, *rows), about = sheet(page, "xlsx")
    assert [row[0] for row in rows] == ["Edifício Itália"]
    assert about[0][0] == "Ocupação por local, de 01/10/2026 a 31/10/2026"
    assert not re.search(r"[a-z]_[a-z]|Open|airings", str([header, about]))
