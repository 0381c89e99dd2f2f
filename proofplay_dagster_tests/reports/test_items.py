"""An agency's order of several items, from its proof to the month's pack."""

import io
from datetime import date

from PIL import Image
from pypdf import PdfReader

from proofplay_dagster_tests.network import an_upload, plays
from proofplay_dagster_tests.reports.stories import (
    OCTOBER,
    an_item,
    an_order,
    close,
    columns,
    load_catalog,
    order_of_items,
    sheets,
)


def text_of(pdf):
    return " ".join(" ".join(page.extract_text().split()) for page in PdfReader(io.BytesIO(pdf)).pages)


def test_the_proof_follows_items_lists_a_building_that_never_played_and_reprints_as_invoiced(
    network, tmp_path
):
    Image.new("RGB", (300, 80), "navy").save(logo := tmp_path / "logo.png")
    load_catalog(
        network,
        network=[{"name": "Rede Vertical", "tax_id": "11.222.333/0001-81", "logo": logo.name}],
        screens=[
            {"screen_id": "LIFT-1", "venue": "Ipê", "city": "Rio", "address": "Rua das Flores, 10"},
            {"screen_id": "LIFT-2", "venue": "Jatobá", "city": "Rio", "address": "Rua do Porto, 5"},
        ],
        venues=[
            {"venue": "Ipê", "city": "Rio", "owner": "../Condomínio Ipê", "revenue_share": 10},
            {"venue": "Jatobá", "city": "Rio", "owner": "Jatobá S.A.", "minimum": 7},
        ],
        orders=[order_of_items(agency="Agência Farol", agency_discount=20, campaign="Verão")],
        items=[
            an_item(1, name="All day", price="0.10", contracted=60),
            an_item(
                2,
                name="Mornings",
                pricing="flat",
                price=50,
                contracted=20,
                tolerance=50,
                **{"from": "06:00", "until": "10:00"},
            ),
        ],
        bookings=[{"order_id": "SODA", "city": "Rio"}],
        beside=[logo],
    )
    network.receive(an_upload([*plays(10), *plays(30, "2026-10-06 15:00", first_seq=11)]))
    invoice = close(network, "2026-10")["SODA"]

    def proof(by, *more):
        return network.json("report", "proof", "SODA", "--by", by, *more)

    assert columns(proof("item"), "item", "contracted", "delivered", "amount") == [
        (1, 60, 30, "3.00"),
        (2, 20, 10, "50.00"),
    ]
    assert columns(proof("day"), "day", "plays", "amount") == [
        ("2026-10-05", 10, "25.00"),
        ("2026-10-06", 30, "3.00"),
        ("2026-10-31", 0, "25.00"),
    ]
    assert str(invoice.amount) == "53.00"
    paced = network.json("report", "pacing", *OCTOBER, "--by", "item")
    assert columns(paced, "item", "status") == [(1, "ended_short"), (2, "delivered")]  # Within its tolerance.
    assert columns(proof("hour"), "hour", "billable") == [(9, 10), (15, 30)]
    assert columns(proof("venue"), "venue", "planned", "billable") == [("Ipê", 40, 40), ("Jatobá", 40, 0)]

    network.run("invoice", "pack", "2026-10", "--out", first := tmp_path / "first", "--language", "en")
    text = text_of((first / "000001-SODA" / "proof.pdf").read_bytes())
    for words in (
        "Rede Vertical",
        "11.222.333/0001-81",
        "Agência Farol",
        "Verão",
        "R$0.10 a play",
        "declares",
    ):
        assert words in text
    assert "Jatobá Rua do Porto, 5 Rio 40 0 0" in text
    assert "Agency discount -R$10.60 Payable R$42.40" in text_of(
        (first / "000001-SODA" / "statement.pdf").read_bytes()
    )
    header, _, silent, *_ = sheets(first / "000001-SODA" / "proof.xlsx")["By venue"]
    assert columns([dict(zip(header, silent, strict=True))], "Venue", "Billable") == [("Jatobá", 0)]
    network.run("verify", first / "000001-SODA" / "evidence.jsonl.gz")

    owed = network.json("report", "venues", "--month", "10/2026")
    assert columns(owed, "venue", "revenue", "owed") == [("Ipê", "42.40", "4.24"), ("Jatobá", "0.00", "7.00")]
    statement = text_of((first / "owners-2026-10" / "0001-.._Condomínio_Ipê" / "statement.pdf").read_bytes())
    assert "R$4.24" in statement
    assert "Jatobá" not in statement

    network.receive(an_upload(plays(5, "2026-10-06 08:00", screen="LIFT-2")))
    load_catalog(network, date(2026, 11, 1), screens=[{"screen_id": "LIFT-2", "venue": "Renamed"}])
    assert columns(proof("venue"), "billable") == [(40,), (5,)]
    assert columns(proof("venue", "--invoice", "2026-10"), "billable") == [(40,), (0,)]
    again = network.run(
        "report", "proof", "SODA", "--invoice", "2026-10", "--format", "pdf", "--language", "en"
    )
    assert again.stdout_bytes == (first / "000001-SODA" / "proof.pdf").read_bytes()


def test_a_cancelled_order_is_not_behind_and_counts_for_its_seller_by_what_it_delivered(network):
    orders = [an_order(cancelled_on="2026-10-06"), an_order("OPEN", contracted="", seller="south")]
    load_catalog(network, screens=[{"screen_id": "LIFT-1"}], orders=orders)
    lines = [
        *plays(10),
        *plays(3, "2026-10-07 09:00", first_seq=11),
        *plays(4, "2026-10-07 10:00", 14, order="OPEN"),
    ]
    network.receive(an_upload(lines))

    paced = network.json("report", "pacing", "--to", "2026-10-08")
    assert columns(paced, "order_id", "status", "delivered", "plays_after_end") == [
        ("SODA", "cancelled", 10, 3),
        ("OPEN", "uncapped", 4, 0),
    ]
    assert columns(
        network.json("report", "sellers", *OCTOBER), "revenue", "contracted_value", "orders_ended_short"
    ) == [
        ("10.00", "10.00", 0),
        ("4.00", "4.00", 0),
    ]
    assert network.json("report", "proof", "OPEN", "--by", "order")[0]["contracted"] is None
