import os
from dataclasses import replace

import pytest

from proofplay_dagster.home import Home
from proofplay_dagster.local import dagster_database
from proofplay_dagster.settings import Settings
from proofplay_dagster.state import copies, moving
from proofplay_dagster_tests.production import postgres


@pytest.fixture(scope="package")
def server():
    with postgres.running() as running:
        yield running


@pytest.fixture(autouse=True)
def _quick_copies(monkeypatch):
    monkeypatch.setattr(copies, "REFRESH_SECONDS", 0.1)
    yield
    os.environ.pop(dagster_database.VARIABLE, None)


@pytest.fixture
def machines(server, tmp_path):
    """Two homes that share only a new state and the folder of its keys."""
    shared = Settings(postgres_url=server.new_database(), keys_folder=tmp_path / "keys")
    moving.move(Home.open(replace(shared, home=tmp_path / "first")))
    return [Home.open(replace(shared, home=tmp_path / name)) for name in ("a", "b")]
