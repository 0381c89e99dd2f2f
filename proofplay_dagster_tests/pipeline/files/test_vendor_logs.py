"""Logs in the shapes that the vendors' own software writes. Every spot lasts 10 seconds."""

import gzip
import json
import zipfile
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from proofplay_dagster.billing import amendments
from proofplay_dagster.broker.interface import Upload
from proofplay_dagster.days import now_ms
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline.files import logs, mappings, vendor_files
from proofplay_dagster.pipeline.files.screen_rows import ImportReport
from proofplay_dagster.pipeline.importing import raw
from proofplay_dagster_tests.network import Network
from proofplay_dagster_tests.pipeline.files.old_logs import imported, rows, saved, starts

LOGS = Path(__file__).with_name("vendor_logs")
BRIGHTSIGN = LOGS / "BrightSignLog.X0X00X000000-261005000.log"
TWO_PLAYERS = LOGS / "broadsign-two-players.json"
SODA = {"source": "xibo", "orders": {"7": "SODA"}}
UTC = ZoneInfo("UTC")


@pytest.fixture
def network(warehouse, tmp_path):
    """It needs no broker."""
    screens = ["LIFT-1", "A", "B", "C", "D", "E", "F", "4001", "101", "102", "X0X00X000000"]
    orders = [
        f"{order},Advertiser {order},2026-10-01,2026-10-31,cpm,50.00,100000,10\n"
        for order in ("SODA", "BANK", 9, 5001)
    ]
    (tmp_path / "screens.csv").write_text("screen_id,venue\n" + "".join(f"{id},Ipê\n" for id in screens))
    (tmp_path / "orders.csv").write_text(
        "order_id,advertiser,starts_on,ends_on,pricing,price,contracted,spot_seconds\n" + "".join(orders)
    )
    amendments.load(warehouse, [tmp_path / "screens.csv", tmp_path / "orders.csv"])
    return Network(warehouse)


def delivered(network):
    sql = """SELECT concat(toString(screen_id), ' ', toString(order_id), ' ', toString(reason)) AS what,
        sum(plays) AS n FROM daily_delivery GROUP BY what HAVING n != 0"""
    return {row["what"]: row["n"] for row in network.warehouse.rows(sql)}


def still_set_aside(network):
    shown = network.json("set-aside", "show")
    return sorted((row["screen_id"], row["line_number"], row["reason"]) for row in shown)


def stored(network, path, **options):
    return logs.store(network.warehouse, [path], logs.Options(**options))


def read(path, **options):
    """The lines that would be stored, and the report, without a warehouse."""
    report = ImportReport()
    parts = logs.read([path], logs.Options(**options), report, lambda _: None)
    return [
        (each.set_aside_as, line) for part in parts for each in part for line in each.text.splitlines()
    ], report


def test_xibo_players_files_bill_what_was_played(network):
    cases = {
        "A": ("total-of-one", {"orders": {"7": "SODA", "8": "BANK"}}),
        "B": ("cut-at-the-hour", {}),
        "C": ("widgets", {"airings": "media", "orders": {"55": "SODA"}}),
        "D": ("republished", {}),
        "E": ("overlay", {}),
        "F": ("no-root", {}),
    }
    reports = {
        screen: stored(network, LOGS / f"xibo-{name}.xml", **SODA | options, screen_id=screen)
        for screen, (name, options) in cases.items()
    }
    network.carry_on()
    billable = {"A BANK": 1, "B SODA": 3, "C SODA": 7, "D SODA": 2, "E SODA": 5, "F SODA": 3}
    assert delivered(network) == {f"{key} billable": plays for key, plays in billable.items()}
    assert (reports["B"].skipped, reports["D"].unmapped) == ({"joined_at_the_hour": 1}, {"9": 3})
    unmapped = [("D", row, "unmapped_id") for row in (3, 4, 5)]
    assert still_set_aside(network) == [("A", 1, "not_one_play"), *unmapped, ("E", 6, "overlay")]

    both = {"7": "SODA", "9": "SODA"}
    imported(network, LOGS / "xibo-republished.xml", source="xibo", screen_id="D", orders=both)
    assert (delivered(network)["D SODA billable"], len(still_set_aside(network))) == (5, 2)


def test_whole_plays_that_meet_on_the_hour_and_a_paid_play_under_a_banner_are_left_alone(tmp_path):
    spans = [(7, "09:59:50", "10:00:00"), (7, "10:00:00", "10:00:10"), (30, "10:00:02", "10:00:05")]
    spans += [(30, "10:00:06", "10:00:09"), (8, "10:59:53", "11:00:00"), (8, "11:00:00", "11:00:03")]
    stats = [
        f'<stat type="layout" fromdt="2026-10-05 {a}" todt="2026-10-05 {b}" layoutid="{id}"/>'
        for id, a, b in spans
    ]
    path = saved(tmp_path / "stats.xml", f"<log>{''.join(stats)}<trace/></log>".encode())
    lines, report = read(path, **SODA, screen_id="A")
    assert [(mark, line.count(b"<stat")) for mark, line in lines] == [("", 1)] * 4 + [("", 2)]
    assert report.skipped == {"joined_at_the_hour": 1, "not_a_stat": 1}


def test_xibos_export_and_archive_hold_the_same_plays_in_the_zone_given(network, tmp_path):
    export, archive = LOGS / "xibo-export.csv", tmp_path / "stats.csv.zip"
    with zipfile.ZipFile(archive, "w") as file:
        titles = (
            "Type,FromDT,ToDT,Layout,Display,Media,Tag,Duration,Count,DisplayId,LayoutId,WidgetId,MediaId\n"
        )
        plays = [
            f"layout,2026-10-05 10:{m}0,2026-10-05 10:{n}0,Soda,LIFT-1,,,10,1,3,7,,\n"
            for m, n in (("00:4", "00:5"), ("01:0", "01:1"))
        ]
        file.writestr("stats.csv", titles + "".join(plays))

    assert "--timezone" in imported(network, export, source="xibo")["refused"][export.name]
    assert imported(network, export, source="xibo", timezone=UTC)["accepted"] == 3
    assert stored(network, archive, source="xibo", timezone=UTC).unmapped == {"7 / Soda": 2}
    counts = imported(network, archive, **SODA, timezone=UTC)
    assert (counts["accepted"], counts["duplicates"], still_set_aside(network)) == (1, 1, [])
    assert (delivered(network), starts(network)[0]) == (
        {"LIFT-1 SODA billable": 4},
        "2026-10-05 10:00:00.000",
    )

    elsewhere = imported(network, export, source="xibo", timezone=ZoneInfo("America/Manaus"))
    assert "first imported in UTC" in elsewhere["refused"][export.name]
    assert imported(network, LOGS / "xibo-no-root.xml", **SODA, screen_id="LIFT-1")["accepted"] == 3


def test_an_export_that_was_saved_again_reads_the_same(tmp_path):
    export = LOGS / "xibo-export.csv"
    text = export.read_text().replace(",", ";").replace("2026-10-05", "2026/10/05").replace(";1;", ";1.0;")
    again = saved(
        tmp_path / "stats.csv", f"October\n\n{text.replace('FromDT', 'FROMDT')};;\n".encode("utf-16")
    )
    (lines, _), (clean, _) = (read(path, source="xibo", timezone=UTC) for path in (again, export))
    assert (lines, len(lines)) == (clean, 3)


def test_a_frame_keeps_its_first_player_and_the_second_can_become_a_screen(network, tmp_path):
    first, second = (
        saved(tmp_path / f"{n}.json", line) for n, line in enumerate(TWO_PLAYERS.read_bytes().splitlines())
    )
    imported(network, first, source="broadsign")
    (note,) = stored(network, second, source="broadsign").notes
    assert "Frame 4001 is the screen of player 101" in note
    assert "--screen-from player" in note
    assert stored(network, TWO_PLAYERS, source="broadsign").skipped == {"set_aside_before": 3}
    assert still_set_aside(network) == [("102", row, "second_player") for row in (1, 2, 3)]

    for by_player in (True, False):
        imported(network, TWO_PLAYERS, source="broadsign", by_player=by_player)
        assert delivered(network) == {"4001 5001 billable": 3, "102 5001 billable": 3}
        assert still_set_aside(network) == []


def test_broadsign_by_player_and_its_daily_log_and_brightsign(network, tmp_path, monkeypatch):
    monkeypatch.setattr(vendor_files, "PART_ROWS", 2)
    imported(network, TWO_PLAYERS, source="broadsign", by_player=True)
    daily = saved(tmp_path / "playlog.txt.gz", gzip.compress((LOGS / "playlog-2026-10-05.txt").read_bytes()))
    imported(network, daily, source="broadsign", orders={"5001": "BANK"})
    busy = saved(
        tmp_path / "b.log", BRIGHTSIGN.read_bytes() + b"L=e\tS=state\tE=timeout\r\nL=p\tZ=Main\tS=20"
    )
    assert stored(network, busy, source="brightsign", orders={"soda.mp4": "SODA"}).skipped == {"event": 1}
    network.carry_on()
    screens = ("101 5001", "102 5001", "101 BANK", "X0X00X000000 SODA")
    assert delivered(network) == {f"{key} billable": 3 for key in screens}
    assert still_set_aside(network) == [("X0X00X000000", 8, "unreadable")]
    assert starts(network)[-1] == "2026-10-05 15:00:40.120"


def test_broadsigns_impressions_are_billed_and_its_campaign_0_is_house(network):
    imported(network, LOGS / "broadsign-impressions.json", source="broadsign")
    invoices = network.json("invoice", "preview", "2026-10")
    assert [row["amount"] for row in invoices if row["order_id"] == "5001"] == ["10.00"]  # 200 impressions.
    imported(network, LOGS / "broadsign-house.json", source="broadsign")
    assert delivered(network) == {"4001 5001 billable": 5, "4001  house": 2}


def test_uploads_of_the_first_release_read_as_they_did_and_their_files_count_once(network, tmp_path):
    """The boots are those that 0.1.0 gave these rows."""

    def store_as_released(source, screen, lines, **options):
        headers = {
            "reading": json.dumps({"timezone": "America/Sao_Paulo", **options}),
            "rows": f"1-{len(lines)}",
        }
        upload = Upload(screen, now_ms(), b"\n".join(lines), headers=headers)
        raw.store(network.warehouse, [upload], ["old"], source)

    house, cut = LOGS / "broadsign-house.json", LOGS / "xibo-cut-at-the-hour.xml"
    legacy = saved(tmp_path / "a.log", rows(1, code="error"))
    store_as_released("legacy", "LIFT-1", legacy.read_bytes().splitlines())
    store_as_released(
        "broadsign", "4001", [json.dumps(each).encode() for each in json.loads(house.read_text())["pop"]]
    )
    store_as_released(
        "xibo", "A", (LOGS / "xibo-total-of-one.xml").read_bytes().splitlines()[1:-1], orders={"7": "SODA"}
    )
    store_as_released("xibo", "B", cut.read_bytes().splitlines()[1:-1], orders={"7": "SODA"})
    network.carry_on()
    as_released = {"LIFT-1 SODA billable": 1, "4001 5001 billable": 2, "4001 0 unknown_order": 2}
    as_released |= {"A SODA billable": 1, "A 8 unknown_order": 1, "B SODA billable": 2, "B SODA short": 2}
    assert delivered(network) == as_released
    boots = (
        "SELECT DISTINCT boot FROM plays WHERE screen_id IN ('4001', 'A') AND audience IS NULL ORDER BY boot"
    )
    assert network.warehouse.query(boots)["boot"].to_pylist() == [
        673315041,
        2100573846,
        3489096639,
        3944360326,
    ]

    assert imported(network, legacy, types={"error": "partial"})["duplicates"] == 1
    assert (
        "would count again"
        in imported(network, house, source="broadsign", by_player=True)["refused"][house.name]
    )
    assert imported(network, house, source="broadsign")["duplicates"] == 4
    assert imported(network, cut, **SODA, screen_id="B")["duplicates"] == 3
    assert delivered(network) == as_released


def test_an_import_is_on_record_with_its_batches_ties_and_the_copies_that_it_did_not_add(network, tmp_path):
    first = stored(network, saved(tmp_path / "a.log", rows(3)), types={"2": "partial"})
    second = stored(network, saved(tmp_path / "b.log", [*rows(4), *rows(2, screen="A")]))
    query = network.warehouse.rows
    (record,) = query("SELECT author, files, options FROM imports WHERE import_id = 1")
    assert record["author"]
    assert (record["files"], json.loads(record["options"])["types"]) == (
        [str(tmp_path / "a.log")],
        {"2": "partial"},
    )
    assert query("SELECT batch, import_id FROM raw_batches ORDER BY batch") == [
        {"batch": each.batches[0], "import_id": each.import_id} for each in (first, second)
    ]
    ties = query("SELECT subject, import_id FROM import_ties ORDER BY import_id")
    assert [tuple(tie.values()) for tie in ties] == [("LIFT-1", 1), ("A", 2)]
    stored(network, saved(tmp_path / "c.log", rows(1, screen="B")))
    assert query("SELECT batch, screen_id FROM import_copies") == [{"batch": 2, "screen_id": "LIFT-1"}]


@pytest.mark.parametrize(
    ("name", "source", "old", "new", "why"),
    [
        ("playlog-2026-10-05.txt", "broadsign", b"\t10000\t", b"\t10\t", "milliseconds"),
        ("playlog-2026-10-05.txt", "broadsign", b"0\t10000", b"0-04:00\t10000", "no row has the daily log's"),
        ("playlog-2026-10-05.txt", "xibo", b"", b"", "such as --source broadsign takes"),
        (
            "xibo-export.csv",
            "xibo",
            b"2026-10-05 10:00:00",
            b"05/10/2026 10:00",
            "row 2 has FromDT '05/10/2026",
        ),
        ("xibo-export.csv", "xibo", b"Display", b"Tela", "has no header with"),
        ("xibo-no-root.xml", "xibo", b"", b"", "Give it with --screen"),
        (BRIGHTSIGN.name, "brightsign", b"Version\t4", b"Version\t5", "BrightSignLogVersion 1 to 4"),
        (BRIGHTSIGN.name, "brightsign", b"SerialNumber", b"Serial", "Give its screen with --screen"),
    ],
)
def test_what_cannot_be_read_for_certain_is_refused(tmp_path, name, source, old, new, why):
    path = saved(tmp_path / name, (LOGS / name).read_bytes().replace(old, new))
    lines, report = read(path, source=source, timezone=UTC)
    assert lines == []
    assert why in report.refused[path]


def test_a_mapping_file_is_read_as_people_save_it(tmp_path):
    text = "Mapa\r\n\r\nNome;Layout ID;Pedido\r\nA; 7.0;SODA\r\n;;\r\nRelógio;30;House\r\nNovo;9;\r\n"
    for encoding in ("utf-8-sig", "cp1252", "utf-16"):
        assert mappings.orders_in(saved(tmp_path / "map.csv", text.encode(encoding))) == {
            "7": "SODA",
            "30": "",
        }
    for content, why in {
        b"id,order_id\n7,SODA\n7,BANK\n": "row 3: the id 7 already has the order SODA",
        b"id,order_id\n,SODA\n": "row 2: the id is empty",
        b"id,order_id\n": "no id in it has an order",
        b"7,SODA\n": "needs a header",
    }.items():
        with pytest.raises(ProofplayError, match=why):
            mappings.orders_in(saved(tmp_path / "map.csv", content))
