import csv
import io
from pathlib import Path

import pytest
from pyarrow import parquet

from proofplay_dagster.billing import amendments
from proofplay_dagster.operations.corrections import correcting
from proofplay_dagster.operations.corrections.requests import VoidLines, Withdraw
from proofplay_dagster.reports.exporting import legacy, lines
from proofplay_dagster_tests.network import EXAMPLE, Line, an_upload, at, plays
from proofplay_dagster_tests.pipeline.files.old_logs import imported, saved
from proofplay_dagster_tests.reports.exporting import mariadb


@pytest.fixture
def small_files(monkeypatch):
    for name, value in {"MIN_FILE_LINES": 10, "MAX_FILE_LINES": 50, "LINES_A_SORT": 100}.items():
        monkeypatch.setattr(legacy, name, value)


def exported(network, folder, *options):
    return list(
        map(Path, network.run("export", "--format", "legacy", "--out", folder, *options).stdout.split())
    )


def test_csv_and_parquet_hold_the_periods_lines_and_no_formula(network, tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "LINES_A_QUERY", 2)
    late = plays(4, "2026-10-05 23:59:40", first_seq=3, content='=HYPERLINK("a,b")')
    beat = Line(1, at("2026-10-05 00:00"), 0, "", "", "heartbeat")
    network.receive(an_upload([beat, Line(2, at("2026-10-05 09:00:00.250"), type="partial"), *late]))
    day = ("export", "--from", "2026-10-05", "--to", "2026-10-05")

    found = list(csv.DictReader(io.StringIO(network.run(*day).stdout)))
    assert [row["seq"] for row in found] == ["2", "3", "4"]
    assert (found[0]["type"], found[0]["end"]) == ("partial", "2026-10-05T12:00:10.250Z")
    assert (found[1]["content_id"], found[1]["uuid"]) == ("'" + late[0].content, str(late[0])[-36:])

    network.run(*day, "--events", "--format", "parquet", "--out", tmp_path / "day.parquet")
    table = parquet.read_table(tmp_path / "day.parquet")
    assert table["content_id"].to_pylist() == ["", "soda-a", late[0].content, late[0].content]
    assert "cannot be written" in network.run(*day, "--out", tmp_path / "no/day.csv", exit_code=1).stderr


def test_an_old_database_stays_fed_and_agrees_with_the_warehouse(network, tmp_path, small_files):
    amendments.load(network.warehouse, [EXAMPLE / "catalog"])
    folder = tmp_path / "feed"
    mall = plays(30, "2026-10-05 11:00", screen="MALL-1", boot=9, content="pão\\n")
    lift = plays(80, boot=10)
    network.receive(
        an_upload([*lift, Line(81, at("2026-10-05 10:00"), type="partial", boot=10)]), an_upload(mall)
    )
    network.receive(an_upload(plays(3, "2026-10-06 09:00", boot=11)))

    with mariadb.old_database() as sql:

        def feed(paths):
            for path in paths:
                sql(mariadb.LOAD.format(path=path))
            return saved(tmp_path / "dump.log", sql(mariadb.DUMP))

        first = exported(network, folder)
        contents = [path.read_text().splitlines() for path in first]
        assert list(map(len, contents)) == [38, 38, 37]
        numbers = [tuple(map(int, row.split(";")[:2])) for content in contents for row in content]
        assert numbers == sorted(numbers)
        dump = feed(first * 2)
        mall_row = sql("SELECT LENGTH(content_id), start_at FROM play_log WHERE boot_at = 9 AND seq = 1")
        assert mall_row == b"6\t2026-10-05 10:00:00\n"  # In Manaus.
        assert [row["dump"] for row in network.json("compare", dump, "--all")] == [80, 3, 30]

        network.receive(an_upload(plays(2, "2026-10-05 07:00", boot=8)))  # Late, and too few for a file.
        assert exported(network, folder) == []
        assert network.json("compare", dump, exit_code=1) == [
            {"screen_id": "LIFT-1", "day": "2026-10-05", "dump": 80, "warehouse": 82, "difference": 2}
        ]
        (last,) = exported(network, folder, "--flush")
        assert len(last.read_text().splitlines()) == 2
        assert network.json("compare", feed([last])) == []
    assert exported(network, folder, "--flush") == []
    other_days = network.run(
        "export", "--format", "legacy", "--out", folder, "--to", "2026-10-05", exit_code=1
    )
    assert "a folder of their own" in other_days.stderr


def test_an_export_that_comes_back_changes_nothing(network, tmp_path):
    amendments.load(network.warehouse, [EXAMPLE / "catalog"])
    start = at("2026-10-05 09:00:00.900")
    short = Line(3, start + 20_000, 9_200)  # In whole seconds it would be billable.
    network.receive(an_upload([Line(1, start), Line(2, start + 10_000), short]))
    network.receive(an_upload(plays(1, "2025-10-05 11:00:00.5", screen="MALL-1", content="a\\b")))
    network.run("set-aside", "reprocess", "--screen", "MALL-1", "--offset", "365d", "--apply")

    for _ in range(2):
        counts = imported(network, *exported(network, tmp_path / str(_), "--flush"))
        assert (counts["received"], counts["duplicates"]) == (4, 4)
        assert network.plays_by_reason() == {"billable": 3, "short": 1}
        network.warehouse.execute("TRUNCATE TABLE staged_lines")  # As after three days.


def test_an_old_database_gets_no_voided_play_and_gets_it_once_the_void_is_withdrawn(network, tmp_path):
    def correct(request):
        correcting.apply(network.warehouse, request, "ana", "A stray player")

    def export(flush=False):
        done = legacy.export(network.warehouse, tmp_path / "feed", None, None, flush)
        boots = [row.split(";")[0] for path in done.files for row in path.read_text().splitlines()]
        return boots, done.voided

    network.receive(an_upload(plays(3, boot=1)), an_upload(plays(2, "2026-10-05 10:00", boot=2)))
    correct(VoidLines("LIFT-1", boot=2))
    assert export(flush=True) == (["1"] * 3, 0)

    correct(Withdraw(1))
    assert export() == (["2"] * 2, 0)

    correct(VoidLines("LIFT-1", boot=1))
    assert export() == ([], 3)
    assert export(flush=True) == ([], 0)
