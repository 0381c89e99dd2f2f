import gzip
import json
import re
import socket
import tempfile
from dataclasses import replace
from datetime import date, time
from zoneinfo import ZoneInfo

import pytest
from click.testing import CliRunner
from pypdf import PdfReader

from proofplay_dagster import days
from proofplay_dagster.cli.demo import network, players, story
from proofplay_dagster.cli.demo.home import temporary_home
from proofplay_dagster.cli.demo.story import LOOPS_AN_HOUR, Story
from proofplay_dagster.cli.main import main
from proofplay_dagster.settings import Settings
from proofplay_dagster_tests.conftest import free_port


def short_story(now_ms, zone):
    """Three buildings and the last four days of a month, seen as the next one begins."""
    first = days.instant(now_ms, zone).date().replace(day=1)
    return Story(days.start_ms(first, zone), zone, network.BUILDINGS[:3], closed_days=4)


def text_of(path):
    return " ".join(" ".join(page.extract_text() for page in PdfReader(path).pages).split())


def test_demo_runs_beside_a_real_network_reports_what_played_and_leaves_nothing(
    services_home, use_settings, tmp_path, monkeypatch
):
    monkeypatch.setattr(story, "Story", short_story)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ports = {"ingest_port": taken.getsockname()[1], "dagster_port": free_port()}
        real = use_settings(replace(services_home.settings, home=tmp_path / "real", **ports))
        result = CliRunner().invoke(main, ["demo", "--exit", "--format", "json"], catch_exceptions=False)

    assert result.exit_code == 0, result.output
    orders = json.loads(result.stdout)
    assert [order["reported"] for order in orders] == [order["to_report"] for order in orders]
    assert sum(order["reported"] for order in orders) > 20_000
    assert sum(order["held_for_clock"] for order in orders) > 0
    assert f"http://127.0.0.1:{ports['dagster_port']}" in result.stderr
    # 3 lifts were dark for 15 hours, at 20 plays an hour and 0.12 a play, less the agency's 20%.
    credit = re.search(r"made good with a credit of (\d+\.\d\d)", result.stderr)[1]
    assert float(credit) == pytest.approx(3 * 15 * 20 * 0.12 * 0.8, rel=0.02)
    (folder,) = (line.strip() for line in result.stderr.splitlines() if line.endswith("-PI-1041"))
    assert "Refrigerantes Aurora" in text_of(f"{folder}/proof.pdf")
    statement = text_of(f"{folder}/statement.pdf")
    assert credit in statement
    assert re.search(r"Shoppings: \d+ plays at 0.45", statement)
    verifying = ["verify", f"{folder}/evidence.jsonl.gz", "--key", f"{folder}/key.txt"]
    assert CliRunner().invoke(main, verifying).exit_code == 0
    assert not list(tmp_path.glob("proofplay-demo-*"))
    assert [path.name for path in real.path.iterdir()] == ["timezone"]
    assert Settings.load() == real.settings


def test_demo_takes_no_files_of_a_real_network_and_tells_nobody(tmp_path):
    real = {
        "drop_folder": tmp_path,
        "dagster_database_url": "postgresql://127.0.0.1/dagster",
        "alert_webhook_url": "http://127.0.0.1/alerts",
        "mail_url": "mailto://127.0.0.1?from=ops@example.com",
    }
    with temporary_home(Settings(**real), date(2026, 10, 1)):
        assert [getattr(Settings.load(), name) for name in real] == [None] * len(real)


def test_screens_that_play_on_send_the_same_lines_as_in_one_upload(monkeypatch):
    zone = ZoneInfo("America/Sao_Paulo")
    told = short_story(days.start_ms(date(2026, 11, 1), zone), zone)

    def sent(*hours):
        uploads = []
        monkeypatch.setattr(players, "upload_all", lambda url, tokens, some: uploads.extend(some))
        screens = players.Players(told, {})
        for hour in hours:
            screens.upload("", told.now_ms + int(hour * days.HOUR_MS))
        lines = {line for upload in uploads for line in gzip.decompress(upload.body).splitlines()}
        assert screens.played.total() == sum(b";play;" in line or b";partial;" in line for line in lines) > 0
        return lines

    assert sent(0, 7, 13.001, 13.09, 22, 33) == sent(33)


@pytest.mark.parametrize("today", [date(2027, 1, 1), date(2027, 3, 2), date(2028, 2, 29), date(2027, 12, 31)])
def test_story_fits_any_date(today):
    zone = ZoneInfo("America/Sao_Paulo")
    told = Story(days.local_ms(today, time(0), zone), zone)

    assert told.month.first_day == told.first_day < told.dark_day < told.offline_day < told.yesterday
    assert any(starts_on > today for starts_on, _ in told.flights.values())
    assert all(told.contracted(order, item) for order in network.ORDERS for item in order.items)
    loop_seconds = {
        sum(spot.seconds for spot in told.loop(building, day, hour))
        for building in network.BUILDINGS
        for day in days.between(told.first_day, max(ends_on for _, ends_on in told.flights.values()))
        for hour in (8, 12, 21)
    }
    assert loop_seconds == {3600 // LOOPS_AN_HOUR}
