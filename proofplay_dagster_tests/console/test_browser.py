import json
import re

import openpyxl
from playwright.sync_api import expect
from pypdf import PdfReader

from proofplay_dagster.billing import closing, numbering
from proofplay_dagster_tests.console.conftest import (
    AURORA,
    BUILDING,
    HOSTILE,
    ODD_ORDER,
    cells,
    click,
    download,
    settled,
)
from proofplay_dagster_tests.network import EXAMPLE, an_upload, example_uploads, plays
from proofplay_verify.months import Month

OCTOBER = Month.parse("2026-10")


def close_october(network):
    closing.close(network.warehouse, OCTOBER, sync=lambda _: None)


def test_morning_check_leads_from_a_silent_venue_to_its_screen(visit, october):
    october.receive(an_upload(f"{HOSTILE}\n".encode()))
    page = visit(role="viewer")

    assert re.findall(r"Data\s+(\w+)", page.inner_text(".tiles")) == ["Fresh"]
    assert re.findall(r"Lines set aside\s+(\d+)", page.inner_text(".tiles")) == ["4"]
    assert set(page.locator("#silent tbody a").all_inner_texts()) >= {BUILDING}
    expect(page.locator("#behind tbody tr")).to_contain_text([ODD_ORDER])
    dagster = page.get_by_role("link", name="Runs in Dagster").get_attribute("href")
    assert dagster == f"http://127.0.0.1:{october.home.settings.dagster_port}/runs"

    click(page, ODD_ORDER)
    expect(page.locator("h1")).to_have_text(ODD_ORDER)
    click(page, "Morning check", within=".top")
    click(page, "Unreadable line")
    expect(page.locator("td code").first).to_have_text(HOSTILE)

    click(page, "Morning check", within=".top")
    click(page, BUILDING)
    expect(page.locator("h1")).to_contain_text(BUILDING)
    expect(page.locator("#screens rect.k-silent")).to_have_count(1)
    page.get_by_label("To", exact=True).fill("2026-10-06")
    click(page, "Show", "button")
    click(page, "LIFT-1")
    expect(page.locator("#gaps tr", has_text="Lost lines").locator(".n").first).to_have_text("3")
    expect(page.locator("#lines tbody tr").last).to_contain_text("Player shut down")
    assert (
        sum(int(row[2]) for row in cells(page, "#uploads tbody tr"))
        == page.locator("#lines tbody tr").count()
        == 6
    )


def test_dispute_is_answered_in_three_clicks_from_the_invoice(visit, october):
    close_october(october)
    october.receive(*example_uploads("november"))
    page = visit("/months/2026-10/invoice?order=SODA", "viewer")
    expect(page.locator("#statement dd.sum")).to_have_text("R$1.75")

    click(page, "Tue 6 Oct 2026")
    click(page, BUILDING)
    expect(page.locator("#answer")).to_contain_text("Airings here on this day: 2. Billable: 2.")
    assert [row[2] for row in cells(page, "#lines tbody tr")] == ["Billable", "Billable came after the close"]
    click(page, "09:00:08")
    trace = page.locator(".card").first
    expect(trace).to_contain_text("1;11;SODA;soda-a;play;1791288008500;1791288018500;LIFT-1;")
    expect(trace).to_contain_text("Invoice 3, October 2026")

    # Where it really did not run, the building is still there to click.
    page.goto("/months/2026-10/invoice?order=GYM")
    click(settled(page), "Tue 13 Oct 2026")
    click(page, BUILDING)
    expect(page.locator("#answer")).to_contain_text("so none was billed")


def test_close_takes_in_what_waits_and_records_its_author(visit, october):
    october.publish(an_upload(plays(2, "2026-10-20 09:00", boot=9)))
    numbering.mark_unknown(october.home, 0)  # As a restore does.
    page = visit("/months", "editor")
    click(page, "October 2026")
    expect(page.locator("#readiness")).to_contain_text("Not imported yet")
    expect(page.locator("#invoices tr", has_text=AURORA).locator("strong")).to_have_text("R$1.75")

    click(page, "Close the month")
    page.get_by_label("The highest invoice number").fill("40")
    page.get_by_label("Type 2026-10 to confirm").fill("2026-10")
    click(page, "Close the month", "button")

    expect(page.locator(".heading")).to_contain_text("Closed by editor <b>Ana")
    expected = json.loads((EXAMPLE / "expected.json").read_text())["october"]["invoices"]
    totals = {row["order_id"]: row["total"] for row in expected} | {"SODA": "2.45"}
    assert {row["order_id"]: row["total"] for row in october.json("invoice", "show", "2026-10")} == totals
    assert page.locator("#invoices td strong").all_inner_texts() == [
        f"R${total}" for total in totals.values()
    ]
    assert (
        download(page, "CSV for accounting").read_text() == october.run("invoice", "export", "2026-10").stdout
    )

    click(page, "Português", within=".top")
    exported = october.run("invoice", "export", "2026-10", "--language", "pt").stdout_bytes
    assert download(page, "CSV para").read_bytes() == exported
    click(page, "BANK")
    expect(page.locator("h1")).to_have_text("Fatura 41")
    expect(page.locator("#statement")).to_contain_text(
        re.compile(r"Outubro/2026.*A pagar\s*R\$\s16,40", re.S)
    )


def test_advertisers_link_shows_one_order_until_it_is_revoked(visit, october):
    close_october(october)
    editor = visit("/order?id=SODA", "editor")
    click(editor, "Make a link", "button")
    link = editor.inner_text("#links code")

    page = visit(f"{link}?id=BANK&order=BANK", viewport={"width": 360, "height": 700})
    expect(page.locator("h1")).to_have_text(AURORA)
    for breakdown in ("Screen", "Venue", "City", "Content", "Day"):
        click(page, breakdown, within=".tabs")
        assert not re.search("GYM|Banco|bank-a|Salto|north|editor", page.content())
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert all(
        href.startswith(link) for href in page.locator("a").evaluate_all("all => all.map(a => a.href)")
    )

    assert "SODA" in PdfReader(download(page, "Proof as PDF")).pages[0].extract_text()
    with download(page, "xlsx").open("rb") as file:
        assert list(openpyxl.load_workbook(file).worksheets[0].values)[-1][:3] == ("Total", 8, 6)
    assert "1.75" in october.run("verify", download(page, "Evidence")).stdout
    page.goto("/order?id=SODA")
    expect(page.locator("h1")).to_have_text("Sign in")

    click(editor, "Revoke", "button")
    for path in ("", "/proof.pdf", "/evidence/2026-10"):
        assert page.goto(link + path).status == 404
    expect(page.get_by_role("alert")).to_contain_text("withdrawn")
    click(editor, "Activity", within=".top")
    expect(editor.locator("tbody tr").first).to_contain_text(re.compile(r"Revoked.*SODA\s*editor <b>Ana"))


def test_catalogue_shows_bad_rows_and_then_changes_before_it_applies_them(visit, october):
    page = visit("/catalog", "editor")

    def upload(price):
        rows = "order_id,advertiser,starts_on,ends_on,pricing,price,contracted,spot_seconds\n"
        rows += f"SODA,<b>A,2026-10-01,2026-11-30,per_play,{price},9,10\n"
        page.get_by_label("Files").set_input_files(
            {"name": "orders.csv", "mimeType": "text/csv", "buffer": rows.encode()}
        )
        click(page, "Show the changes", "button")

    def amount():
        return october.json("invoice", "preview", "2026-10")[-1]["amount"]

    upload("<i>free")
    expect(page.locator("#problems td")).to_have_text(re.compile(r"^orders.csv, row 2: .*<i>free"))
    click(page, "Catalogue")
    upload("0.50")
    expect(page.locator("#problems")).to_contain_text("as the effective day")
    page.get_by_label("Effective day", exact=True).fill("2026-10-06")
    click(page, "Check again", "button")
    assert cells(page, "#money tbody tr")[0] == ["SODA", "October 2026", "R$1.75", "R$2.20", "R$0.45"]

    october.run("catalog", "remove", "screens", "QUIET-1")
    click(page, "Apply these changes", "button")
    expect(page.get_by_role("alert")).to_contain_text("out of date")
    assert amount() == "1.75"

    page.get_by_label("Effective day", exact=True).fill("2026-10-01")
    click(page, "Check again", "button")
    page.get_by_label("Effective day", exact=True).fill("2026-10-06")
    click(page, "Apply these changes", "button")
    assert (cells(page, "#money tbody tr")[0][3], amount()) == ("R$2.20", "1.75")
    click(page, "Apply these changes", "button")
    expect(page.locator("#versions tbody tr").first).to_contain_text("editor <b>Ana")
    assert amount() == "2.20"
