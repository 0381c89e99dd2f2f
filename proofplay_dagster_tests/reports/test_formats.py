import csv
import io
import re
from datetime import date, datetime, timedelta

from pypdf import PdfReader

from proofplay_dagster_tests.network import an_upload, at, plays
from proofplay_dagster_tests.reports.stories import OCTOBER, an_order, close, columns, load_catalog, sheets

FORMULA = '=HYPERLINK("x")'
MARKUP = '<img src="x"/> & <b>Ação'


def pdf_text(network, *arguments):
    content = network.run("report", "proof", *arguments, "--format", "pdf").stdout_bytes
    return [" ".join(page.extract_text().split()) for page in PdfReader(io.BytesIO(content)).pages]


def test_each_format_states_its_standing_and_keeps_text_and_long_airtime(network, tmp_path):
    contents = ["007", "<r>x</r>", FORMULA]
    load_catalog(
        network, screens=[{"screen_id": "LIFT-1"}], orders=[an_order(advertiser=MARKUP, spot_seconds=3600)]
    )
    lines = [
        line
        for day, content in enumerate(contents, 1)
        for line in plays(25, f"2026-10-{3 * day:02} 09:00", duration=3_600_000, boot=day, content=content)
    ]
    network.receive(an_upload(lines, received=at("2026-10-12 08:30")))
    report = ("report", "proof", "SODA", *OCTOBER, "--by", "content")
    standing = ("timezone", "data_through", "provisional")
    zone, through = "America/Sao_Paulo", "2026-10-12T08:30:00.000-03:00"

    assert columns(network.json(*report), "content_id", "airtime_seconds", *standing) == [
        (content, 90_000, zone, through, True) for content in contents
    ]

    table = network.run(*report).stdout
    assert re.search(rf"timezone +{zone}\n +data_through +{through}\n +provisional +true", table)
    assert re.search(r"\nTotal +75 +75 .* 75:00:00\n", table)

    network.run(*report, "--out", tmp_path / "proof.csv")
    rows = list(csv.DictReader(io.StringIO((tmp_path / "proof.csv").read_text("utf-8-sig"))))
    assert columns(rows, "content_id", *standing)[2] == (f"'{FORMULA}", zone, through, "true")

    network.run(*report, "--out", tmp_path / "proof.xlsx")
    book = sheets(tmp_path / "proof.xlsx")
    rows = [dict(zip(book["Report"][0], row, strict=True)) for row in book["Report"][1:4]]
    assert columns(rows, "content_id", "plays", "airtime") == [
        (content, 25, timedelta(hours=25)) for content in contents
    ]
    about = {row[0]: row[1] for row in book["About"]}
    assert columns([about], "advertiser", "starts_on", *standing) == [
        (MARKUP, date(2026, 10, 1), zone, datetime.fromisoformat("2026-10-12 08:30"), True)
    ]

    assert "cannot be written" in network.run(*report, "--out", tmp_path / "no/a.csv", exit_code=1).stderr
    assert "does not match" in network.run(*report, "--format", "csv", "--out", "a.pdf", exit_code=2).stderr


def test_a_closed_month_is_provisional_again_until_its_late_lines_are_summarized(network):
    def provisional():
        return columns(network.json("report", "proof", "SODA"), "plays", "provisional")

    load_catalog(network, screens=[{"screen_id": "LIFT-1"}], orders=[an_order()])
    network.receive(an_upload(plays(2)))
    close(network, "2026-10")
    assert provisional() == [(2, False)]

    network.publish(an_upload(plays(1, "2026-10-05 10:00", first_seq=3)))
    network.import_waiting()
    assert provisional() == [(2, True)]
    assert columns(
        network.json("report", "proof", "SODA", "--by", "window", "--screen", "LIFT-1"), "plays"
    ) == [(2,)]
    network.carry_on()
    assert provisional() == [(3, False)]


def test_the_pdf_agrees_with_the_invoice_and_names_no_other_advertiser(worked_months):
    portuguese = " ".join(pdf_text(worked_months, "BANK", *OCTOBER))
    for text in ("Comprovação de veiculação", "Período fechado", "Banco Maré", "68,1 de 100.000 impactos"):
        assert text in portuguese
    assert "10/2026 1 4 1 5 16,40 0,00 0,00 16,40" in portuguese  # Invoiced, late and billable now.

    english = " ".join(pdf_text(worked_months, "SODA", "--language", "en"))
    for text in ("Proof of play", "Provisional", "America/Sao_Paulo", "11 of 9 plays (122.22%)"):
        assert text in english
    assert not re.search("BANK|Maré|GYM|Salto|bank-|gym-", english)


def test_the_pdf_lists_every_screen_and_prints_any_text_as_text(network):
    venues = [MARKUP, "Łódź Москва Αθήνα", "東京", "서울", "ไทย", "Café 🙂", "Long name " * 12]
    screens = [{"screen_id": f"{n:04}", "venue": venues[n % len(venues)]} for n in range(150)]
    load_catalog(network, screens=screens, orders=[an_order(advertiser=MARKUP)])
    network.receive(*(an_upload(plays(1, screen=screen["screen_id"])) for screen in screens))

    pages = pdf_text(network, "SODA", "--language", "en")
    text = " ".join(pages)
    assert MARKUP in pages[0]
    assert sorted(re.findall(r"\b0\d{3}\b", text)) == [screen["screen_id"] for screen in screens]
    for venue in (*venues[:5], "Café [U+1F642]"):
        assert venue in text
    for number, page in enumerate(pages, 1):
        assert f"Page {number} of {len(pages)}" in page
    assert all("Screen Venue City" in page for page in pages[2:-1])
