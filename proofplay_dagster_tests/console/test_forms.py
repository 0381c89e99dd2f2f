"""Operations, sales and finance at work in a real browser, with no terminal."""

import io
import re
from dataclasses import replace
from decimal import Decimal

import dagster as dg
import openpyxl
import pytest
from playwright.sync_api import expect

from proofplay_dagster.billing import amendments, credits, drafts
from proofplay_dagster.catalog import history
from proofplay_dagster.console import jobs
from proofplay_dagster.gaps import mapping
from proofplay_dagster.operations.mail import subscriptions
from proofplay_dagster.runs import runner
from proofplay_dagster_tests.console.conftest import (
    BUILDING,
    HOSTILE,
    cells,
    click,
    download,
    go,
    running,
)
from proofplay_dagster_tests.network import an_upload, at, plays
from proofplay_verify.months import Month

OCTOBER = Month.parse("2026-10")


@pytest.fixture
def console(october, use_settings, monkeypatch):
    def sync(warehouse):
        october.carry_on()
        with october.reader() as reader:
            mapping.refresh(warehouse, reader)

    monkeypatch.setattr(jobs, "sync", sync)  # The same work, without a process and Dagster's runs each time.
    home = use_settings(replace(october.home.settings, mail_url="mailto://127.0.0.1?from=proof@example.com"))
    with running(home) as console:
        yield console


def fill(page, values):
    for name, value in values.items():
        field = page.locator(f'[name="{name}"]')
        is_list = page.locator(f'select[name="{name}"]').count()
        (field.select_option if is_list else field.fill)(value)


def preview(page, values):
    fill(page, values)
    click(page, "Show the effect", "button")
    return [row[:5] for row in cells(page, "#money tbody tr")]


def apply(page):
    click(page, "Apply", "button")
    expect(page.get_by_role("status")).to_be_visible()


def sheet(path):
    return list(openpyxl.load_workbook(io.BytesIO(path.read_bytes())).worksheets[0].values)


@pytest.mark.timeout(900)  # Over a hundred pages, in one home.
def test_editor_sells_corrects_and_credits_with_no_terminal(october, visit):
    def payable(order_id):
        october.carry_on()
        invoices = drafts.preview(october.warehouse, OCTOBER, only=order_id).invoices
        return str(sum(invoice.payable for invoice in invoices))

    page = visit("/orders", "editor")
    sell(page, october, payable)
    correct(page, october, payable)
    credit(page, october, payable)
    make_good(page, payable)
    look_up(page, october)
    assert {entry.author for entry in credits.entries(october.warehouse)} == {"editor <b>Ana", "Rui"}

    viewer = visit("/credits", "viewer")
    assert not viewer.get_by_role("link", name="Withdraw").count()
    assert viewer.goto("/credits/new").status == 403

    go(page, "/credits/new?language=pt")
    fill(page, {"order": "TEA", "amount": "1.000.000,00", "reason": "Engano"})
    click(page, "Mostrar o efeito", "button")
    expect(page.get_by_role("alert")).to_contain_text(re.compile(r"R\$\s1.000.000,00 é mais do que vale"))
    expect(page.get_by_label("Motivo")).to_have_value("Engano")


def sell(page, october, payable):
    tea = {"order": "TEA", "boot": 70, "content": "tea"}
    october.receive(
        an_upload(plays(10, "2026-10-20 09:00", **tea) + plays(4, "2026-10-20 10:00", 11, 15_000, **tea))
    )
    click(page, "New order")
    fill(page, {"0.order_id": "TEA", "0.advertiser": HOSTILE, "0.agency_discount": "20"})
    fill(page, {"0.starts_on": "2026-10-01", "0.ends_on": "2026-10-31", "b1.venue": BUILDING})
    fill(page, {"1.pricing": "per_play", "1.price": "0,50", "1.spot_seconds": "10", "1.contracted": "100"})
    for weekday in ("Mon", "Tue"):
        page.get_by_label(weekday, exact=True).check()
    click(page, "Add an item", "button")
    preview(page, {"2.pricing": "per_play", "2.price": "two", "2.spot_seconds": "15", "2.contracted": "100"})
    expect(page.get_by_role("alert")).to_contain_text("Item 2: price")
    assert preview(page, {"2.price": "2"}) == [["TEA", "October 2026", "R$0.00", "R$13.00", "R$13.00"]]
    assert payable("TEA") == "0"
    click(page, "Português", within="header.top")
    expect(page.locator("#changes")).to_contain_text("cobrança: por exibição")
    expect(page.locator("#changes")).to_contain_text("dias da semana: seg-ter")
    click(page, "English", within="header.top")
    apply(page)
    assert payable("TEA") == "10.40"  # 10 x 0.50 and 4 x 2.00, less 20%.

    click(page, "Edit")
    amendments.add(october.warehouse, "meanwhile", {"orders": [{"order_id": "TEA", "seller": "Rui"}]})
    preview(page, {"1.price": "1.00", "0.campaign": "Spring"})
    expect(page.get_by_role("alert")).to_contain_text("Say from which day")
    assert preview(page, {"effective": "2026-10-10"})[0][-1] == "R$5.00"
    assert len(cells(page, "#changes tbody tr")) == 2, "The seller that someone else has set stays."
    apply(page)
    assert payable("TEA") == "14.40"
    assert history.versions(october.warehouse)[-1]["author"] == "editor <b>Ana"

    click(go(page, "/catalog"), "Undo")
    assert preview(page, {"reason": "The wrong order"})[0][-1] == "-R$5.00"
    apply(page)
    assert payable("TEA") == "10.40"

    click(go(page, "/order/edit?id=TEA"), "Remove", within="#part-2")
    assert preview(page, {"effective": "2026-10-01", "reason": "Not signed"})[0][-1] == "-R$6.00"
    click(go(page, "/order/edit?id=TEA"), "Remove", within="#bookings")
    assert preview(page, {"effective": "2026-10-01", "reason": "Not signed"})[0][-1] == "-R$13.00"
    assert payable("TEA") == "10.40"


def correct(page, october, payable):
    click(go(page, "/screen?id=LIFT-1&day=2026-10-20"), "Void lines")
    assert preview(page, {"reason": "A player on the bench"})[0][-1] == "-R$13.00"
    apply(page)
    assert payable("TEA") == "0.00"
    with runner.runner(october.warehouse) as dagster:
        recorded = dagster.instance.get_latest_materialization_event(dg.AssetKey("plays"))
    assert recorded.asset_materialization.description == "Correction 1"
    click(page, "Withdraw")
    preview(page, {"reason": "It was on the wall"})
    apply(page)
    assert payable("TEA") == "10.40"

    # By the player's clock, which is a week ahead, these seem to have been sent before they played.
    early = plays(2, "2026-10-27 12:00", order="TEA", boot=71)
    october.receive(an_upload(early, received=at("2026-10-20 12:05")), an_upload(b"torn\n"))
    click(go(page, "/set-aside?screen=LIFT-1"), "Reprocess")
    assert preview(page, {"boot": "71", "offset": "-7", "unit": "d"})[0][-1] == "R$1.00"
    apply(page)
    assert payable("TEA") == "11.20"

    click(go(page, "/corrections"), "Change a clock offset")
    moved = {"screen": "LIFT-1", "boot": "71", "offset": "-9", "unit": "d", "reason": "It was a Sunday"}
    assert preview(page, moved)[0][-1] == "-R$1.00"
    apply(page)
    assert payable("TEA") == "10.40"

    click(go(page, "/set-aside?reason=unreadable"), "Dismiss")
    assert preview(page, {"reason": "A power cut"}) == []
    apply(page)
    expect(go(page, "/set-aside?reason=unreadable").get_by_text("No line is set aside")).to_be_visible()


def credit(page, october, payable):
    click(go(page, "/months/2026-10/invoice?order=TEA"), "Enter a credit or a charge")
    shown = preview(page, {"kind": "charge", "amount": "3,00", "reason": "Production"})
    assert shown == [["TEA", "October 2026", "R$10.40", "R$13.40", "R$3.00"]]
    form = page.locator("main form")
    sent = {"csrf_token": form.locator("[name=csrf_token]").input_value()}
    page.request.post(page.url.split("?")[0] + form.get_attribute("action"), form=sent, max_redirects=0)
    apply(page)  # For the second time.
    assert payable("TEA") == "13.40"

    click(page, "Enter a credit or a charge")
    assert preview(page, {"kind": "waiver", "month": "2026-10", "reason": "Goodwill"})[0][-1] == "-R$10.40"
    credits.credit(october.warehouse, OCTOBER, "TEA", Decimal(1), "Goodwill", "Rui")
    click(page, "Apply", "button")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was applied")
    assert payable("TEA") == "12.40"
    apply(page)
    assert payable("TEA") == "2.00"
    click(page, "Withdraw")
    assert preview(page, {"reason": "Rui had seen to it"})[0][-1] == "R$10.40"
    apply(page)
    assert payable("TEA") == "12.40"


def make_good(page, payable):
    click(go(page, "/order?id=TEA"), "Make good with a credit")
    assert preview(page, {"amount": "0.40", "reason": "The lift was off"})[0][-1] == "-R$0.40"
    apply(page)
    assert payable("TEA") == "12.00"
    click(go(page, "/credits?order=TEA"), "Withdraw")
    preview(page, {"reason": "They prefer airtime"})
    apply(page)
    click(go(page, "/order?id=TEA"), "Make good with airtime")
    preview(page, {"starts_on": "2098-03-03", "ends_on": "2098-03-09", "reason": "The lift was off"})
    apply(page)
    expect(page.locator("#make-goods")).to_contain_text("TEA-MG2")
    assert payable("TEA") == "12.40"


def look_up(page, october):
    click(go(page, "/order?id=TEA"), "Weekly e-mail")
    fill(page, {"address": "media@example.com"})
    click(page, "Send it every week", "button")
    assert [each.address for each in subscriptions.active(october.warehouse)] == ["media@example.com"]
    click(page, "Stop", "button")
    assert subscriptions.active(october.warehouse) == []

    click(go(page, "/availability?from=2098-03-03&to=2098-03-09"), "Manaus")
    assert [(row[0], row[4]) for row in cells(page, "tbody tr")] == [("Shopping Rio Negro Manaus", "84 h")]
    assert [row[:4] for row in sheet(download(page, "xlsx"))[1:]] == [
        ("Shopping Rio Negro", "Manaus", 1, 84 * 3600)
    ]
    for by in ("Venue type", "Package", "Screen", "Day", "Hour", "Hour of the week"):
        click(page, by, within=".tabs")
        expect(page.locator(".tiles")).to_contain_text("84 h")

    click(go(page, "/fleet"), "No contact")
    assert [row[0].split()[0] for row in cells(page, "tbody tr")] == ["QUIET-1"]
    assert [row[0] for row in sheet(download(page, "xlsx"))[1:]] == ["QUIET-1"]

    owners = [
        {"venue": BUILDING, "owner": "Condomínio Ipê", "revenue_share": 10, "minimum": 500},
        {"venue": "Shopping Rio Negro", "owner": "Rio Negro S.A.", "revenue_share": 10, "minimum": 70},
    ]
    amendments.add(october.warehouse, "owners", {"venues": owners})
    click(go(page, "/months/2026-10"), "Venues' statements")
    expect(page.locator(".tiles")).to_contain_text("R$570.00")
    assert download(page, re.compile("^PDF")).read_bytes().startswith(b"%PDF")
    assert [row[0] for row in sheet(download(page, "xlsx"))[1:3]] == [BUILDING, "Shopping Rio Negro"]
    with page.expect_download() as started:
        page.locator("tbody").get_by_role("link", name="xlsx").last.click()
    assert [row[0] for row in sheet(started.value.path())[1:]] == ["Shopping Rio Negro"]
