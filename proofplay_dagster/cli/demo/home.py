"""The demo's home, which shares nothing with a real network's but the download cache."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.local import ports
from proofplay_dagster.settings import Settings


@contextmanager
def temporary_home(settings: Settings, first_day: date) -> Iterator[Home]:
    """Make a home, and use it in this process until the block ends. An error keeps it, for its logs."""
    # Only these are inherited: a real network's drop folder, databases and alert routes must stay untouched.
    temporary = Settings(
        home=Path(tempfile.mkdtemp(prefix="proofplay-demo-")).resolve(),
        cache=settings.cache,
        maven_url=settings.maven_url,
        timezone=settings.timezone,
        ingest_host=settings.ingest_host,
        console_host=settings.console_host,
        dagster_host=settings.dagster_host,
        first_day=first_day,
        ingest_port=_free(settings.ingest_host, settings.ingest_port),
        console_port=_free(settings.console_host, settings.console_port),
        dagster_port=_free(settings.dagster_host, settings.dagster_port),
    )
    before = dict(os.environ)
    os.environ.update(temporary.variables())  # The Dagster jobs read their settings from here.
    try:
        yield Home.open(temporary)
    except KeyboardInterrupt:
        pass
    finally:
        os.environ.clear()
        os.environ.update(before)
    shutil.rmtree(temporary.home)


def _free(host: str, port: int) -> int:
    """`port`, unless something such as a real `up` has it."""
    try:
        ports.claim(host, port, "")
    except ProofplayError:
        return ports.free_port()
    return port
