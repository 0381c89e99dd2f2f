import subprocess
from contextlib import ExitStack, closing
from itertools import count

import pytest

from proofplay_dagster_tests import programs
from proofplay_dagster_tests.console.conftest import browser  # noqa: F401
from proofplay_dagster_tests.players.clients import WebPlayer
from proofplay_dagster_tests.players.site import running


@pytest.fixture
def site(network, tmp_path):
    with running(network, tmp_path / "catalog") as site:
        yield site


@pytest.fixture
def new_page(site, browser, tmp_path):  # noqa: F811
    numbers = count()
    with ExitStack() as players:

        def new(clock_error_ms=0, **options):
            folder = tmp_path / f"page-{next(numbers)}"
            return players.enter_context(closing(WebPlayer(site, folder, clock_error_ms, browser, **options)))

        yield new


def encoded(path, codec):
    """A real spot of 2 seconds."""
    source = "av://lavfi:testsrc=duration=2:size=160x120:rate=25"
    encode = [programs.find("mpv", "mpv"), "--no-config", source, f"--ovc={codec}", f"--o={path}"]
    subprocess.run(encode, check=True, capture_output=True, timeout=120)
    return path.read_bytes()


@pytest.fixture(scope="session")
def videos(tmp_path_factory):
    """A sound video, and what a bad card or download makes of it."""
    good = encoded(tmp_path_factory.mktemp("videos") / "good.webm", "libvpx")
    third = len(good) // 3
    return {
        "good": good,
        "cut": good[: len(good) // 2],
        "damaged": good[:third] + bytes(third) + good[2 * third :],
        "junk": b"This is no video.\n" * 100,
    }
