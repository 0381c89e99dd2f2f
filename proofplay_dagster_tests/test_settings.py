import os
from dataclasses import replace
from datetime import date
from zoneinfo import ZoneInfo

import pytest

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.settings import PREFIX, Settings


@pytest.fixture(autouse=True)
def no_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(PREFIX)]:
        monkeypatch.delenv(name)


def test_the_environment_wins_over_the_file_and_an_empty_variable_means_the_default(tmp_path, monkeypatch):
    assert Settings.load() == Settings()
    (tmp_path / ".env").write_text(
        "PROOFPLAY_HOME=rede\nPROOFPLAY_INGEST_PORT=1\nPROOFPLAY_BROKER_URL=kafka://real\nOTHER=x\n"
        "PROOFPLAY_LOG_FORMAT=JSON\nPROOFPLAY_DROP_TYPES=2\nPROOFPLAY_UNKNOWN\n",
        encoding="utf-8-sig",
    )
    monkeypatch.setenv("PROOFPLAY_INGEST_PORT", " 2 ")
    monkeypatch.setenv("PROOFPLAY_BROKER_URL", "")
    assert Settings.load() == Settings(
        home=tmp_path / "rede", ingest_port=2, log_format="json", drop_types="2"
    )


def test_a_child_process_gets_the_same_settings(tmp_path, monkeypatch):
    settings = replace(Settings(), home=tmp_path, timezone=ZoneInfo("Asia/Tokyo"), first_day=date(2020, 2, 1))
    for name, value in settings.variables().items():
        monkeypatch.setenv(name, value)
    assert Settings.load() == settings


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("METRICS_PORT", "70000"),
        ("TIMEZONE", "Brasil"),
        ("TIMEZONE", "America"),
        ("FIRST_DAY", "1999-01-01"),
        ("LOG_FORMAT", "xml"),
    ],
)
def test_a_wrong_value_is_refused_by_name(name, text, monkeypatch):
    monkeypatch.setenv(PREFIX + name, text)
    with pytest.raises(ProofplayError, match=f"{PREFIX}{name} cannot be '{text}'"):
        Settings.load()
