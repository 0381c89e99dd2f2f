import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from zoneinfo import ZoneInfo

import pytest

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home, LockHeld
from proofplay_dagster.settings import Settings


@pytest.fixture
def home(tmp_path):
    return Home.open(Settings(home=tmp_path / "home"))


def test_racing_starters_agree_on_a_secret_that_only_its_owner_can_read(home):
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: home.secret("key"), range(8)))) == 1
    assert home.secret("key") != home.secret("other")
    assert stat.S_IMODE(home.path.stat().st_mode) == 0o700
    assert stat.S_IMODE((home.path / "secrets" / "key").stat().st_mode) == 0o600


def test_another_time_zone_is_refused(home):
    with pytest.raises(ProofplayError, match=r"is Asia/Tokyo, but .* counted in America/Sao_Paulo"):
        Home.open(Settings(home=home.path, timezone=ZoneInfo("Asia/Tokyo")))


def test_file_is_no_home(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ProofplayError, match="cannot be used as the home"):
        Home.open(Settings(home=tmp_path / "file"))


def test_lock_excludes_another_thread(home):
    def enter():
        with home.lock("import", timeout=0.05):
            return "entered"

    with ThreadPoolExecutor(1) as pool:
        with home.lock("import"), pytest.raises(LockHeld):
            pool.submit(enter).result()
        assert pool.submit(enter).result() == "entered"


def test_lock_dies_with_its_process(home):
    script = (
        "from proofplay_dagster.home import Home, Settings\n"
        "with Home.open(Settings.load()).lock('import'): input('held\\n')"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], env=home.settings.variables(), **pipes) as holder:
        assert holder.stdout.readline() == b"held\n"
        with pytest.raises(LockHeld), home.lock("import", timeout=0):
            pass
        holder.kill()
        with home.lock("import", timeout=30):
            assert holder.wait() == -9
