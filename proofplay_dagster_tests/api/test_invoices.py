import io

import openpyxl
import pypdf

from proofplay_dagster.billing import closing
from proofplay_dagster_tests.api.conftest import faults
from proofplay_dagster_tests.network import an_upload, plays
from proofplay_verify.months import Month


def test_an_accounting_system_follows_a_month_from_its_drafts_to_its_evidence(network, api, tmp_path):
    drafts = network.json("invoice", "preview", "2026-10")
    first = api.json("/invoices", month="2026-10", limit=1)
    assert (first["provisional"], first["count"], first["data"]) == (True, len(drafts), drafts[:1])
    assert api.rows("/invoice-items", month="2026-10") == network.json(
        "invoice", "preview", "2026-10", "--by", "item"
    )
    assert api.rows("/months/2026-10/readiness") == network.json("invoice", "readiness", "2026-10")
    assert api.json("/invoices")["notes"] == ["No month is closed."]
    assert api.rows("/invoices", order="SODA") == []
    assert "not closed" in faults(api.get("/months/2026-10/accounting.csv"))["month"]

    # The books move between two pages. The reader ends the list that it began, and a new one sees the change.
    network.run("invoice", "credit", "2026-10", drafts[-1]["order_id"], "0.10", "--reason", "Goodwill")
    network.receive(an_upload(plays(5, "2026-10-20 09:00", boot=77)))
    assert api.follow(first) == drafts
    assert (
        api.rows("/invoices", month="2026-10", limit=2)
        == network.json("invoice", "preview", "2026-10")
        != drafts
    )
    assert api.rows("/credits") == network.json("invoice", "credits")
    assert (
        "another list" in faults(api.get(api.origin + first["next"].replace("2026-10", "2026-11")))["cursor"]
    )
    assert faults(api.get("/invoices", params={"cursor": "0" * 24 + ".1"}), 410).keys() == {"cursor"}

    closing.close(network.warehouse, Month.parse("2026-10"), sync=lambda _: network.catch_up())
    closed, issued = api.json("/invoices", month="2026-10"), network.json("invoice", "show", "2026-10")
    assert (closed["data"], closed["next"], closed["provisional"]) == (issued, None, False)
    assert closed["data_through"] == api.rows("/months")[0]["closed_at"] <= closed["as_of"]
    assert api.rows("/invoice-items", month="2026-10") == network.json(
        "invoice", "show", "2026-10", "--by", "item"
    )
    for path in ("/invoices?order=soda", "/invoice-items?month=2026-10&order=soda"):
        assert faults(api.get(path), 404).keys() == {"order"}
    (soda,) = api.rows("/invoices", order="SODA")
    assert api.json(f"/invoices/{soda['number']}") == soda in issued
    assert (
        api.get("/months/2026-10/accounting.csv").text == network.run("invoice", "export", "2026-10").stdout
    )

    (evidence := tmp_path / "evidence.jsonl.gz").write_bytes(
        api.get(f"/invoices/{soda['number']}/evidence").content
    )
    assert soda["payable"] in network.run("verify", evidence).output

    asked = {"order": "SODA", "invoice": "2026-10"}
    proof = api.json("/reports/proof", **asked)
    assert (proof["total"]["amount"], proof["provisional"]) == (soda["amount"], False)
    pdf, book = (
        io.BytesIO(api.get(f"/reports/proof.{kind}", params=asked).content) for kind in ("pdf", "xlsx")
    )
    assert "Refrigerantes Aurora" in pypdf.PdfReader(pdf).pages[0].extract_text()
    assert openpyxl.load_workbook(book).sheetnames[1:]

    assert faults(api.get("/invoices/999/evidence"), 404) == {"number": "No closed month has an invoice 999."}
    assert "before the first closed month" in faults(api.get("/invoices?month=2026-09"))["month"]
    assert faults(api.get("/invoices?month=10/2026&limit=0&odrer=SODA")) == {
        "month": "'10/2026' is not a month such as 2026-10, in the years 2000 to 2099.",
        "limit": "Input should be greater than or equal to 1.",
        "odrer": "There is no such field. Check its spelling.",
    }
