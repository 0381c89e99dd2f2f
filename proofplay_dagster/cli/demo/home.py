"""The demo's home, which shares nothing with a real network's but the download cache."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

from proofplay_dagster import days
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.local import ports
from proofplay_dagster.settings import Settings


def demo_day(settings: Settings) -> date:
    """The last day of last month, so that its month can be closed."""
    return days.today(settings.timezone).replace(day=1) - timedelta(days=1)


@contextmanager
def temporary_home(settings: Settings) -> Iterator[Home]:
    """A new home, which is this process's until the block ends. An error leaves it there, for its logs."""
    own = replace(
        settings,
        home=Path(tempfile.mkdtemp(prefix="proofplay-demo-")).resolve(),
        broker_url=None,
        clickhouse_url=None,
        first_day=min(Settings.first_day, demo_day(settings)),
        ingest_port=_free(settings.ingest_host, settings.ingest_port),
        console_port=_free(settings.console_host, settings.console_port),
        dagster_port=_free(settings.dagster_host, settings.dagster_port),
    )
    before = dict(os.environ)
    os.environ.update(own.variables())  # The Dagster jobs read their settings from here.
    try:
        yield Home.open(own)
    except KeyboardInterrupt:
        pass
    finally:
        os.environ.clear()
        os.environ.update(before)
    shutil.rmtree(own.home)


def _free(host: str, port: int) -> int:
    """`port`, unless something such as a real `up` has it."""
    try:
        ports.claim(host, port, "")
    except ProofplayError:
        return ports.free_port()
    return port
