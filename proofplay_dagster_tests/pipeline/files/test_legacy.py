import gzip
import shutil
from pathlib import Path
from types import SimpleNamespace
from zoneinfo import ZoneInfo

from proofplay_dagster import days
from proofplay_dagster.operations.recovery.rebuilding import Rebuild
from proofplay_dagster.pipeline.files import intake, legacy_files, logs
from proofplay_dagster.pipeline.files.screen_rows import ImportReport
from proofplay_dagster.pipeline.importing import importer, raw
from proofplay_dagster.pipeline.parsing import upload_text
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster_tests.network import an_upload, plays
from proofplay_dagster_tests.pipeline.files.old_logs import imported, rows, saved, starts

NEW_YORK = ZoneInfo("America/New_York")


def set_aside(network):
    shown = network.json("set-aside", "show")
    return sorted((row["line_number"], row["reason"], row["text"]) for row in shown)


def test_a_folder_of_overlapping_files_is_billed_once_and_a_wrong_file_is_named(network, tmp_path):
    lift, mall = rows(6), rows(2, "2026-10-05 10:00:00", screen="MALL-1")
    saved(tmp_path / "in/a.log", [*lift[:2], mall[0], *lift[2:4], mall[1]])
    saved(tmp_path / "in/older/b", gzip.compress(b"".join(reversed(lift[2:]))))
    saved(tmp_path / "in/.DS_Store", b"\0\1Bud1")
    saved(tmp_path / "in/empty.log", b"")
    saved(tmp_path / "in/pop.json", b'{"api_key": "s3cret", "pop": []}')

    result = network.run("import", "--source", "legacy", tmp_path / "in", "--format", "csv", exit_code=1)
    assert result.stdout == "received,accepted,duplicates,set_aside,skipped,import_id\n10,8,2,0,0,1\n"
    assert "pop.json: it is not a legacy log, but JSON, such as --source broadsign takes" in result.stderr
    assert imported(network, tmp_path / "in")["accepted"] == 0
    assert [
        row["amount"] for row in network.json("invoice", "preview", "2026-10") if row["order_id"] == "SODA"
    ] == ["2.80"]
    assert starts(network)[-2] == "2026-10-05 14:00:00.000"  # Ten o'clock in Manaus.
    assert network.books()["received"] == 20

    (trace,) = network.json("trace", "--screen", "LIFT-1", "--at", "2026-10-05 09:00:25")
    assert (trace["origin"], trace["line_number"]) == (str(tmp_path / "in/a.log"), 4)
    assert (trace["text"], trace["verdict"]) == (lift[2].decode().strip(), "billable")


def test_a_failing_card_costs_no_good_row_and_the_broken_ones_show_as_they_were(network, tmp_path):
    good = rows(9)
    no_such_day = good[7].replace(b"10-05", b"02-30")
    content = [
        b"\xef\xbb\xbf" + good[0].replace(b"\n", b"\r\n"),
        b"\r\n",
        b"\0" * 512 + good[1],
        good[2][:5] + b"\0\0\x1a" + good[2][5:],
        b"17;4;SO\0\0\0" + good[3],
        good[4][:-1] + b"\0\0" + good[5],
        no_such_day,
        good[6].replace(b"1791190000", b"%d" % 2**64),
        good[6].replace(b"1791190000", b"%d" % (2**64 - 1)),
        good[8][:-3],
    ]
    counts = imported(
        network, saved(tmp_path / "a.log", content), saved(tmp_path / "b.log", b"1791;7;SO\0\0")
    )
    assert counts == {"received": 12, "accepted": 7, "duplicates": 0, "set_aside": 5, "refused": {}}
    assert network.plays_by_reason() == {"billable": 7}
    assert set_aside(network) == [
        (1, "unreadable", "1791;7;SO\0\0"),
        (5, "unreadable", "17;4;SO"),
        (7, "unreadable", no_such_day.decode()[:-1]),
        (8, "unreadable", content[7].decode()[:-1]),
        (10, "unreadable", good[8][:-3].decode()),  # It would be a play of the screen LIFT.
    ]


def test_an_archive_or_utf_16_is_refused_whole_with_what_to_do(tmp_path):
    text = saved(tmp_path / "in/a.log", rows(3)).read_text()
    paths = [
        Path(shutil.make_archive(tmp_path / "logs", "gztar", tmp_path / "in")),
        Path(shutil.make_archive(tmp_path / "logs", "zip", tmp_path / "in")),
        saved(tmp_path / "wide.log", text.encode("utf-16")),
    ]
    for source in ("legacy", "broadsign"):
        report = ImportReport()
        assert not any(logs.read(paths, logs.Options(source), report, lambda _: None))
        assert list(report.refused.values()) == [
            "it is a tar archive. Unpack it first.",
            "it is a zip archive. Unpack it first.",
            "it is UTF-16 text. Save it as UTF-8.",
        ]


def test_a_file_of_one_torn_row_is_set_aside_and_stays_so(network, tmp_path):
    assert imported(network, saved(tmp_path / "a.log", b"\n1791190000;17;55"))["set_aside"] == 1
    network.run("set-aside", "reprocess", "--reason", "unreadable", "--apply", exit_code=1)
    assert set_aside(network) == [(2, "unreadable", "1791190000;17;55")]


def test_a_large_file_keeps_its_row_numbers_across_parts_and_batches(network, tmp_path, monkeypatch):
    monkeypatch.setattr("proofplay_dagster.pipeline.files.files._READ_BYTES", 1000)
    monkeypatch.setattr(legacy_files, "PART_BYTES", 4000)
    monkeypatch.setattr(upload_text, "_PART_BYTES", 500)
    monkeypatch.setattr(raw, "MAX_BATCH_LINES", 150)
    content = [row for pair in zip(rows(150), rows(150, screen="4402"), strict=True) for row in pair]
    content[280] = content[280].replace(b";2026-10-05", b";2025-10-05")
    whole = gzip.compress(b"".join(content))

    torn = imported(network, saved(tmp_path / "a.gz", whole[: len(whole) // 2]))
    assert f"cut short or damaged. Only its first {torn['accepted']} rows" in torn["refused"]["a.gz"]
    assert imported(network, saved(tmp_path / "a.gz", whole))["duplicates"] == torn["accepted"] > 0
    assert network.plays_by_reason() == {"billable": 149, "unknown_screen": 150}
    assert set_aside(network) == [(281, "before_first_day", content[280].decode()[:-1])]


def test_a_row_with_a_bad_date_is_set_aside_under_its_screen(network, tmp_path):
    good, bad = rows(2, screen="7")
    bad = bad.replace(b"2026-10-05", b"2026-02-31")
    title = b"boot;seq;order_id;content_id;type;start;end;device_id\n"
    paths = saved(tmp_path / "a.log", [title, good, bad]), saved(tmp_path / "only-bad.log", bad * 2)
    assert list(imported(network, *paths)["refused"]) == ["only-bad.log"]
    shown = network.json("set-aside", "show")
    assert {row["line_number"]: row["screen_id"] for row in shown} == {1: "", 3: "7"}


def test_a_long_import_gives_the_players_uploads_their_turn(network, tmp_path, monkeypatch):
    monkeypatch.setattr(raw, "MAX_BATCH_LINES", 5)
    monkeypatch.setattr(intake, "TURN_SECONDS", 0)

    def after_a_turn(*arguments):
        stored = importer.import_stored(*arguments)
        network.receive(an_upload(plays(2)))  # It would wait for ever if the lock were held.
        return stored

    monkeypatch.setattr(intake, "importer", SimpleNamespace(import_stored=after_a_turn))
    paths = [saved(tmp_path / f"{screen}.log", rows(5, screen=screen)) for screen in ("1", "2", "3")]
    counts = imported(network, *paths)
    assert (counts["received"], counts["accepted"], network.books()["accepted"]) == (15, 15, 17)
    import_ids = network.warehouse.query("SELECT import_id FROM raw_batches ORDER BY batch LIMIT 5")[0]
    assert import_ids.to_pylist() == [1, 0, 1, 0, 1]


def test_an_import_that_loses_a_line_says_so(network, tmp_path):
    network.warehouse.execute("RENAME TABLE plays TO kept")
    network.warehouse.execute("CREATE TABLE plays AS kept ENGINE = Null")
    refusal = network.run("import", "--source", "legacy", saved(tmp_path / "a.log", rows(5)), exit_code=1)
    assert "5 lines were received, but 0 are accounted for" in refusal.stderr


def test_rows_that_differ_in_boot_seq_or_start_alone_are_different_plays(network, tmp_path):
    times = ["2026-10-05 08:00:00;2026-10-05 08:00:10", "2026-10-05 09:00:00;2026-10-05 09:00:10"]
    numbers = [(boot, seq) for boot in (1, 2) for seq in (1, 2, 1 + 2**20, 1 + 2**21, 1 + 2**22)]
    content = [f"{boot};{seq};SODA;a;1;{time};4401\n".encode() for boot, seq in numbers for time in times]
    assert imported(network, saved(tmp_path / "a.log", content))["accepted"] == len(content)
    assert network.warehouse.value("SELECT uniqExact(uuid) FROM plays") == len(content)


def test_times_across_a_change_of_the_clocks_are_right_or_set_aside_until_someone_says(network, tmp_path):
    times = [
        ("03-08 01:59:55", "03-08 03:00:05"),
        ("03-08 02:30:00", "03-08 02:30:10"),  # Never happened.
        ("11-01 00:59:55", "11-01 01:00:05"),
        ("11-01 01:59:55", "11-01 01:00:05"),
        ("11-01 01:30:00", "11-01 01:30:10"),  # Happened twice.
        ("11-01 01:59:55", "11-01 02:00:05"),
    ]
    content = [
        f"{n};1;SODA;a;1;2026-{start};2026-{end};NYC\n".encode() for n, (start, end) in enumerate(times)
    ]
    imported(network, saved(tmp_path / "a.log", content), timezone=NEW_YORK)
    assert [row[:2] for row in set_aside(network)] == [(2, "ambiguous_time"), (5, "ambiguous_time")]

    network.warehouse.execute("TRUNCATE TABLE raw_uploads")  # As after 35 days.
    network.run("set-aside", "reprocess", "--screen", "NYC", "--apply", exit_code=1)
    assert [row[:2] for row in set_aside(network)] == [(2, "ambiguous_time"), (5, "ambiguous_time")]
    assert starts(network) == [
        f"2026-{start}.000"
        for start in ("03-08 06:59:55", "11-01 04:59:55", "11-01 05:59:55", "11-01 06:59:55")
    ]


def test_an_offset_says_which_of_two_times_is_meant(network, tmp_path):
    path = saved(tmp_path / "a.log", rows(2, "2026-11-01 01:30:00", screen="NYC"))
    imported(network, path, timezone=NEW_YORK)
    network.run("set-aside", "reprocess", "--screen", "NYC", "--offset", "1h", "--apply")
    imported(network, path, timezone=NEW_YORK)
    assert (starts(network), set_aside(network)) == (
        ["2026-11-01 06:30:00.000", "2026-11-01 06:30:10.000"],
        [],
    )


def test_an_unknown_code_waits_for_its_mapping_and_is_set_aside_only_once(network, tmp_path):
    codes = ["1", "play", "Partial", "error", "7", "7"]
    content = [rows(1, f"2026-10-05 09:0{n}:00", n + 1, code=code)[0] for n, code in enumerate(codes)]
    path = saved(tmp_path / "a.log", [*content, b"1791190000;7;SODA;soda-a;1;today;;LIFT-1\n"])
    first = network.run("import", "--source", "legacy", path)
    assert "Unknown codes: 7 (2), error (1). Map them with --type" in first.stderr
    assert "unknown codes, which are on no day: 3." in network.run("compare", path, exit_code=1).stderr
    assert imported(network, path) == {
        "received": 3,
        "accepted": 0,
        "duplicates": 3,
        "set_aside": 0,
        "refused": {},
    }
    assert (network.plays_by_reason(), len(set_aside(network))) == ({"billable": 2, "partial": 1}, 4)

    assert imported(network, path, types={"7": "play"})["accepted"] == 2
    assert network.plays_by_reason() == {"billable": 4, "partial": 1}
    assert [row[:2] for row in set_aside(network)] == [(4, "unknown_type"), (7, "unreadable")]
    assert network.books()["set_aside"] == 2


def test_a_second_zone_is_refused_and_a_replay_reads_as_the_import_did(network, tmp_path):
    path = saved(tmp_path / "a.log", [*rows(2, screen="NYC"), *rows(1, "2026-10-05 10:00:00", 3, code=2)])
    imported(network, path, timezone=NEW_YORK, types={"2": "partial"})
    assert network.plays_by_reason() == {"unknown_screen": 2, "partial": 1}

    again = imported(network, path, saved(tmp_path / "b.log", rows(1)))
    assert "NYC was first imported in America/New_York" in again["refused"]["a.log"]
    assert again["received"] == 1

    every_row = "SELECT * FROM plays ORDER BY screen_id, started_at"
    before = network.warehouse.rows(every_row)
    for table in ("plays", "staged_lines"):
        network.warehouse.execute(f"TRUNCATE TABLE {table}")
    today = days.instant(days.now_ms(), network.warehouse.zone).date()
    Rebuild(network.warehouse).day_of_receipt(today, Stopwatch())
    assert network.warehouse.rows(every_row) == before


def test_plays_that_both_the_agent_and_the_old_player_logged_are_billed_once(network, tmp_path):
    def from_agent(start):
        return an_upload([line.but(start=line.start + 900) for line in plays(4, start)])

    network.receive(from_agent("2026-10-05 09:00"))
    imported(network, saved(tmp_path / "a.log", [*rows(4), *rows(4, "2026-10-05 11:00:00", 5)]))
    network.receive(from_agent("2026-10-05 11:00"))
    assert network.plays_by_reason() == {"billable": 8, "overlap": 8}
