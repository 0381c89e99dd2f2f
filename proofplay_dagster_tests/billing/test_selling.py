"""Insertion orders as networks sell them, from the catalogue to the accounting system and the venues."""

import csv
import io
from datetime import date

from proofplay_dagster.billing import delivery, revenue_share
from proofplay_dagster_tests.billing.conftest import ORDERS
from proofplay_dagster_tests.network import Line, at, plays
from proofplay_verify.months import Month


def fields(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def statements(finance, month):
    rows = revenue_share.statements(finance.warehouse, Month.parse(month))
    return {(row.venue, row.city): (str(row.revenue), str(row.owed)) for row in rows}


def test_the_worked_cases_from_the_catalogue_to_the_accounting_file(finance):
    finance.catalog(
        screens="screen_id\nLIFT-1\nLIFT-2\nLIFT-3\n",
        orders="order_id,advertiser,starts_on,ends_on,agency,agency_discount,due_days\n"
        "AGENCY,Aurora,2026-10-01,2026-11-30,Ponto,20%,15\n"
        "DAILY,Salto,2026-10-05,2026-10-11,,,\n"
        "GROWN,Salto,2026-10-01,2026-11-30,,,\n"
        "NEAR,Salto,2026-10-01,2026-10-31,,,\n",
        items="order_id,item,name,pricing,price,spot_seconds,contracted,plays_per_day,tolerance,weekdays,from,until\n"
        "AGENCY,1,All day,per_play,0.10,10,,,,,,\n"
        "AGENCY,2,Mornings,per_play,0.50,10,,,,,06:00,12:00\n"
        "DAILY,1,,flat,1080,10,,72,,mon-fri,,\n"
        "GROWN,1,,flat,10000,10,100,,,,,\n"
        "NEAR,1,,flat,20000,10,1000,,5,,,\n",
    )
    finance.air(
        plays(100, order="AGENCY")
        + plays(7, "2026-10-05 10:00", 200, order="DAILY")
        + plays(80, "2026-10-05 11:00", 300, order="GROWN")
        + plays(950, "2026-10-05 12:00", 400, order="NEAR")
    )
    assert delivery.amounts_by_day(finance.warehouse, date(2026, 10, 30), date(2026, 10, 31)) == {
        date(2026, 10, 30): 0,
        date(2026, 10, 31): 1000,
    }
    finance.close("2026-10")

    assert fields(finance.json("invoice", "show", "2026-10"), "total", "discount", "payable", "due_on") == [
        ("50.00", "10.00", "40.00", "2026-11-15"),
        ("7.00", "0.00", "7.00", None),
        ("8000.00", "0.00", "8000.00", None),
        ("20000.00", "0.00", "20000.00", None),
    ]
    by_item = finance.json("invoice", "show", "2026-10", "--by", "item")
    assert fields(by_item, "order_id", "item", "billable_plays", "price", "amount") == [
        ("AGENCY", 1, 0, "0.10", "0.00"),
        ("AGENCY", 2, 100, "0.50", "50.00"),
        ("DAILY", 1, 7, "1.00", "7.00"),
        ("GROWN", 1, 80, "100.00", "8000.00"),
        ("NEAR", 1, 950, "20.00", "19000.00"),
        ("NEAR", 1, 0, None, "1000.00"),
    ]
    assert finance.json("verify", finance.evidence("2026-10", "NEAR"))["payable"] == "20000.00"

    finance.catalog(date(2026, 11, 1), items="order_id,item,contracted\nGROWN,1,200\n")
    finance.air(
        plays(10, "2026-10-05 08:00", 2000, order="AGENCY")
        + plays(120, "2026-11-05 09:00", 3000, order="GROWN")
    )
    assert fields(finance.json("invoice", "preview", "2026-11"), "payable") == [("4.00",), ("2000.00",)]
    finance.run("invoice", "charge", "2026-11", "AGENCY", "1.500,00", "--reason", "A slip")
    finance.run("invoice", "withdraw", 1, "--reason", "Two zeros too many")
    finance.run("invoice", "charge", "2026-11", "AGENCY", "15,00", "--reason", "=Artwork")
    finance.run("invoice", "waive", "2026-11", "AGENCY", "--adjustment", "--reason", "Too small")
    finance.close("2026-11")

    agency, _ = csv.DictReader(io.StringIO(finance.run("invoice", "export", "2026-11").stdout))
    assert list(agency)[:15] == [
        "number",
        "issued_on",
        "period_from",
        "period_to",
        "advertiser",
        "tax_id",
        "order_id",
        "seller",
        "description",
        "amount",
        "adjustment",
        "total",
        "credits",
        "payable",
        "credit_reasons",
    ]
    assert fields([agency], "total", "discount", "charges", "credits", "payable", "adjustment_reasons") == [
        ("5.00", "1.00", "15.00", "4.00", "15.00", "October 2026: 5.00 for 10 more units than were invoiced")
    ]
    text = finance.run("invoice", "export", "2026-11", "--by", "item", "--language", "pt").stdout
    rows = list(csv.DictReader(io.StringIO(text), delimiter=";"))
    assert fields(rows[2:], "tipo", "descricao", "valor", "vencimento") == [
        ("ajuste", "outubro/2026: 5,00 por 10 unidades a mais do que as faturadas", "5,00", "15/12/2026"),
        ("desconto", "Desconto de agência", "-1,00", "15/12/2026"),
        ("cobranca", "'=Artwork", "15,00", "15/12/2026"),
        ("dispensa", "Too small", "-4,00", "15/12/2026"),
        ("veiculacao", "120 inserções a 16,666666667", "2000,00", ""),
    ]


def two_buildings(finance):
    finance.catalog(
        screens="screen_id,venue,city\nLIFT-1,Sol,Rio\nLIFT-2,Sol,Recife\nLIFT-3,,Rio\nLIFT-4,Lua,Rio\n",
        orders=f"{ORDERS}SODA,Aurora,2026-08-01,2026-12-31,per_play,10,1000,10\n",
        venues="venue,city,revenue_share,minimum\nSol,Rio,30,\nSol,Recife,50,25\nLua,,10,1\n",
    )


def test_venues_are_owed_their_share_or_their_minimum_and_a_refund_is_carried_forward(finance):
    two_buildings(finance)
    finance.air(plays(3, "2026-09-30 09:00") + plays(4, screen="LIFT-2") + plays(1, screen="LIFT-3"))
    finance.air(plays(2, first_seq=10))
    finance.close("2026-10", "settled")
    october = {
        ("", ""): ("10.00", "0.00"),
        ("Lua", "Rio"): ("0.00", "1.00"),
        ("Sol", "Recife"): ("40.00", "25.00"),
        ("Sol", "Rio"): ("20.00", "6.00"),
    }
    assert statements(finance, "2026-10") == october

    finance.air([Line(1, at("2026-10-05 08:59:59"), 30_000, order="", boot=2)])  # It overlaps both of Rio's.
    finance.air(plays(5, "2026-12-05 09:00", 20))
    assert statements(finance, "2026-12")["Sol", "Rio"] == ("50.00", "15.00")  # November is still open.
    finance.close("2026-11")

    assert statements(finance, "2026-11")["Sol", "Rio"] == ("-20.00", "0.00")
    assert statements(finance, "2026-12")["Sol", "Rio"] == ("50.00", "9.00")
    assert statements(finance, "2026-10") == october


def test_a_late_play_of_a_month_closed_before_there_were_statements_goes_to_its_own_venue(finance):
    two_buildings(finance)
    finance.air(plays(9) + plays(1, screen="LIFT-2"))
    finance.close("2026-10")
    finance.warehouse.execute("ALTER TABLE closes UPDATE rules = 1 WHERE true SETTINGS mutations_sync = 2")
    for table in ("venue_earnings", "venue_statements"):
        finance.warehouse.execute(f"TRUNCATE TABLE {table}")
    finance.air(plays(6, "2026-10-05 10:00", 10, screen="LIFT-2") + plays(1, "2026-11-05 09:00", 20))

    finance.close("2026-11")

    revenues = {venue: revenue for venue, (revenue, _) in statements(finance, "2026-11").items()}
    assert revenues == {("Lua", "Rio"): "0.00", ("Sol", "Recife"): "60.00", ("Sol", "Rio"): "10.00"}
    assert {revenue for revenue, _ in statements(finance, "2026-12").values()} == {"0.00"}
