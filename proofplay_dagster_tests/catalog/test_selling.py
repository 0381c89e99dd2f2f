"""Items, places, venues and the network; what an item contracts; moves, corrections and undoing."""

import io
from datetime import date
from decimal import Decimal

import openpyxl
import pytest
from PIL import Image

from proofplay_dagster import days
from proofplay_dagster.billing import amendments
from proofplay_dagster.catalog import template, terms
from proofplay_dagster.catalog.entries import Refused
from proofplay_dagster.catalog.export import export
from proofplay_dagster.catalog.kinds import KINDS
from proofplay_dagster_tests.catalog.test_commands import aired, close, money, network, record, summarize
from proofplay_dagster_tests.catalog.test_files import read
from proofplay_dagster_tests.catalog.test_versions import load, october, plan, soda
from proofplay_dagster_tests.network import plays

__all__ = ["aired", "network"]  # Fixtures.

ITEMS = "order_id,item,pricing,price,spot_seconds,contracted,plays_per_day,share,weekdays,from,until\n"


def an_image():
    content = io.BytesIO()
    Image.new("RGB", (4, 2)).save(content, "PNG")
    return content.getvalue()


@pytest.fixture
def sold(warehouse, write):
    """A week from Monday 5 October, on three lifts that open for 12 hours and a mall in another zone."""
    folder = write(
        screens="screen_id,venue,city,tags,timezone,opens,closes,audience\n"
        + "".join(f"L{n},Ipê,São Paulo,lifts,,07:00,19:00,\n" for n in (1, 2, 3))
        + f"M,Ipê,Manaus,,America/Manaus,,,{'1.5 ' * 168}\n",
        orders="order_id,advertiser,starts_on,ends_on,agency_discount,due_days\n"
        "PI,Aurora,2026-10-05,2026-10-11,20%,0\n",
        items=ITEMS + "PI,1,per_play,0.10,10,,72,,mon-fri,,\n"
        "PI,2,flat,900,15,,,10,sat sun,06:00,10:00\nPI,3,per_play,1,30,,5,,mon-fri,22:00,02:00\n",
        bookings="order_id,item,venue,city,tag\nPI,1,,,Lifts\nPI,2,ipê,,\nPI,3,Ipê,Manaus,\n",
        creatives="order_id,content_id,item,seconds\nPI,film,,\nPI,film,2,20\n",
        audience="screen_id,day,from,until,audience\nL1,seg,07:00,09:00,4.5\nL1,seg,22:00,02:00,0\n",
        venues="venue,city,owner,revenue_share,minimum\nIpê,São Paulo,Ana,15,200\nIpê,manaus,Rui,10,\n",
        network="name,tax_id,logo\nRede Sul,11.222.333/0001-81,marca.png\n",
    )
    (folder / "marca.png").write_bytes(an_image())
    return load(warehouse, [folder])


def contracted(warehouse):
    items = terms.item_periods(warehouse, terms.current_version(warehouse))["PI"]
    return {number: periods[-1].contracted for number, periods in items.items()}


def test_contracted_is_worked_out_once_and_stays_until_the_items_own_terms_change(warehouse, sold, write):
    # A tenth of two mornings, of 3 hours on each lift and 4 in the mall, in spots of 15 s.
    assert contracted(warehouse) == {1: 72 * 3 * 5, 2: 2 * 13 * 24, 3: 5 * 5}
    assert "The item 1 of PI contracts 1,080 plays, over 15 screen-days." in sold.notes

    lift = write(screens="screen_id,tags\nL4,lifts\n", items="order_id,item,price\nPI,1,0.20\n")
    load(warehouse, [lift], october(8))
    assert contracted(warehouse)[1] == 1080
    load(warehouse, [write(orders="order_id,ends_on\nPI,2026-10-12\n")])
    assert contracted(warehouse)[1] == 72 * (3 * 6 + 3)
    amendments.remove(warehouse, "bookings", [("PI", "", 1, "", "", "", "Lifts")], october(7))
    assert contracted(warehouse)[1] == 72 * 3 * 2

    with pytest.raises(Refused, match="Version 4 has changed the item 1 of PI since"):
        amendments.undo(warehouse, 3, "Not signed")
    for version in (4, 3):
        amendments.undo(warehouse, version, "Not signed")
    assert terms.item_periods(warehouse, 6) == terms.item_periods(warehouse, 2)


def test_what_cannot_be_sold_is_refused_and_what_cannot_play_is_named(warehouse, sold, write):
    for files, cause in [
        ({"items": ITEMS + "PI,4,cpm,9,10,,72,,,,\n"}, "row 2: a cpm item is sold in impressions"),
        ({"items": ITEMS + "PI,4,flat,9,10,,,,,,\n"}, "row 2: a flat item needs one of"),
        ({"items": "order_id,item,from,until\nPI,1,20:00,23:00\n"}, "row 2: contracted works out to 0"),
        ({"items": "order_id,item,price\nPI,4,1\n"}, "is new, so its file needs the column pricing"),
        ({"orders": "order_id,pricing,price,spot_seconds\nPI,cpm,1,10\n"}, "would have two items 1"),
        ({"orders": "order_id,agency_tax_id\nPI,1234567000195\n"}, "row 2: agency_tax_id .* leading zeros"),
        ({"creatives": "order_id,content_id,item\nPI,film,9\n"}, "item 9 of PI is neither"),
        ({"venues": "venue,revenue_share\nIpê,5\n"}, "Give its city: Manaus, São Paulo"),
    ]:
        with pytest.raises(Refused, match=cause):
            plan(warehouse, [write(**files)])

    items = ITEMS + "".join(f"PI,{n},per_play,{n},5,,,,,,\n" for n in (4, 5, 6))
    notes = plan(warehouse, [write(items=items, bookings="order_id,item,tag\nPI,6,lfits\n")]).notes
    assert [note.partition(": ")[2].split(".")[0] for note in notes[1:3]] == ["item 6 of PI", "item 5 of PI"]
    assert notes[0] == "No screen matches the booking of item 6 of PI on tag lfits."
    assert notes[3:] == ["No screen in the catalogue has the tag 'lfits'. Did you mean 'lifts'?"]

    items = "order_id,item,pricing,price,spot_seconds,plays_per_day\nPI,4,per_play,1,20,10\n"
    with pytest.raises(Refused, match=r"(?s)Did you mean 'São Paulo'.*works out to 0"):
        plan(warehouse, [write(items=items, bookings="order_id,item,city\nPI,4,Sao Paolo\n")])


def test_every_kind_is_exported_as_it_loads_and_can_be_removed(network, sold, tmp_path):
    warehouse = network.warehouse
    assert terms.network(warehouse, 1) == terms.Network("Rede Sul", "11.222.333/0001-81", logo=an_image())
    venues = terms.venue_periods(warehouse, 1)
    assert {key[1]: periods[0].revenue_share for key, periods in venues.items()} == {
        "São Paulo": 15,
        "Manaus": 10,
    }
    for name in ("out", "out.xlsx"):
        assert plan(warehouse, export(warehouse, tmp_path / name)).changes == []

    for arguments, summary in [
        ("items PI 2", "bookings: 1 removed; items: 1 removed; creatives: 1 removed"),
        ("creatives PI film --item 2", "creatives: 1 removed"),
        ("audience L1 segunda", "audience: 1 removed"),
        ("venues Ipê --city Manaus", "venues: 1 removed"),
        ("network", "network: 1 removed"),
    ]:
        assert f"be {summary}." in network.run("catalog", "remove", *arguments.split(), "--dry-run").stderr
    network.run("catalog", "undo", 1, "--reason", "The wrong network")
    assert plan(warehouse, [tmp_path / "out"]).summary() == sold.summary()


def test_the_template_has_every_kind_and_loads_once_filled_in(tmp_path):
    template.write(tmp_path / "catalog.xlsx")
    book = openpyxl.load_workbook(tmp_path / "catalog.xlsx")
    assert book.sheetnames == list(KINDS)
    book["venues"].append(["Ipê", "Manaus", None, None, "12,5%"])
    book.save(tmp_path / "catalog.xlsx")
    assert read(tmp_path / "catalog.xlsx") == {
        ("Ipê", "Manaus"): {"owner": "", "tax_id": "", "revenue_share": Decimal("12.5"), "minimum": 0}
    }


def test_a_screen_begins_on_its_day_and_moves_only_when_told(aired, write):
    def open_days(screen_id):
        version = terms.current_version(aired.warehouse)
        (group,) = terms.openings(aired.warehouse, october(1), october(31), version, [screen_id]).intervals
        return [day.day for day, times in group.items() if times]

    dated = write(screens="screen_id\nDATED\n", bookings="order_id,screen_id\nGYM,DATED\n")
    assert {change.first_day for change in load(aired.warehouse, [dated], october(28)).changes} == {
        october(28)
    }
    record(aired, plays(1, "2026-10-30 09:00", screen="HEARD"))
    load(aired.warehouse, [write(screens="screen_id\nHEARD\nLATE\n")])
    screens = terms.screens(aired.warehouse, 3)
    assert screens["LATE"].active_from == days.today(aired.warehouse.zone)
    assert (open_days("DATED"), open_days("HEARD"), open_days("LATE")) == ([28, 29, 30, 31], [30, 31], [])
    record(aired, plays(1, "2026-10-29 09:00", screen="LATE"))
    summarize(aired.warehouse)
    assert (open_days("LATE"), aired.plays_by_reason()) == ([29, 30, 31], {"billable": 8})

    by_city = write(bookings="order_id,city\nSODA,São Paulo\n")
    load(aired.warehouse, [by_city], october(1))
    moved = write(screens="screen_id,venue,city\nLIFT-1,Torre,Santos\n")
    assert "--correction" in aired.run("catalog", "load", moved, exit_code=1).stderr
    summarize(aired.warehouse)
    for option, after in (("--effective=2026-10-10", "0.70"), ("--correction", "0.00")):
        rows = aired.json("catalog", "load", moved, option, "--dry-run")
        assert money(rows) == [("SODA", "2026-10", "repriced", "1.75", after)]


def test_a_closed_months_terms_are_corrected_on_the_next_invoice_and_can_be_taken_back(aired, write):
    closed = close(aired, 10)
    correct = ["catalog", "load", write(orders=soda("0.50")), "--correct-closed"]
    assert "--reason" in aired.run(*correct, "--effective=2026-10-01", exit_code=1).stderr
    aired.run(*correct, "--effective=2026-10-01", "--reason=Signed at 0.50")
    undone = aired.json("catalog", "undo", 2, "--reason=Only from the 10th")
    assert money(undone) == [("SODA", "2026-10", "adjusted", "2.50", "1.75")]
    aired.run(*correct, "--effective=10/10/2026", "--reason=Signed on the 10th")

    assert {row["order_id"]: row["adjustment"] for row in close(aired, 11)}["SODA"] == "0.45"
    assert aired.json("invoice", "show", "2026-10") == closed
    assert aired.json("catalog", "history")[2]["reason"] == "Only from the 10th"
    assert terms.order_periods(aired.warehouse, 4)["SODA"][1].first_day == date(2026, 10, 10)
