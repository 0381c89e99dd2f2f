"""The supervisor's promises, on a small service with a child that has left its process group."""

import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.local import ports, services
from proofplay_dagster.local.lease import Lease, Service
from proofplay_dagster.local.service_files import Launch
from proofplay_dagster.settings import Settings
from proofplay_dagster_tests.local.waiting import eventually, part, processes_of, running_again

pytestmark = pytest.mark.service

SLEEPER = """
import subprocess, time
subprocess.Popen(["sleep", "600"], start_new_session=True)
print("ready")
time.sleep(600)
"""


def a_service(script=SLEEPER):
    return Service(
        "small", lambda _: Launch([sys.executable, "-c", script], ready_line="ready", stop_seconds=0.3)
    )


@pytest.fixture
def home(tmp_path):
    home = Home.open(Settings(home=tmp_path / "home"))
    yield home
    assert processes_of(home) == []


def family(home):
    """The service's guard, supervisor, process and child."""
    process = psutil.Process(part(home, "small").pid)
    return [process.parent().parent(), process.parent(), process, *process.children()]


def test_service_is_shared_and_stops_with_its_last_user(home):
    assert services.health(home) == []
    with Lease(home, a_service()) as first:
        first.wait_until_ready()
        before = part(home, "small")
        with Lease(home, a_service()) as second:
            second.wait_until_ready()
            first.end()
            assert part(home, "small") == before
    assert part(home, "small").state == "stopped"


def test_users_that_come_and_go_always_find_the_service_running(home):
    def use(_):
        with Lease(home, a_service()) as lease:
            lease.wait_until_ready()
            return psutil.Process(part(home, "small").pid).status() != psutil.STATUS_ZOMBIE

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(use, range(40)))


def test_killed_service_is_restarted_without_its_old_children(home):
    with Lease(home, a_service()) as lease:
        lease.wait_until_ready()
        before = part(home, "small")
        *_, process, child = family(home)
        process.kill()
        assert running_again(home, before).restarts == 1
        assert child not in processes_of(home)


def test_killed_supervisor_leaves_no_orphan(home):
    with Lease(home, a_service()) as lease:
        lease.wait_until_ready()
        family(home)[1].kill()
        eventually(lambda: not processes_of(home))


def test_next_user_ends_what_outlived_both_supervisor_and_guard(home):
    with Lease(home, a_service()) as lease:
        lease.wait_until_ready()
        guard, supervisor, *orphans = family(home)
        guard.kill()
        supervisor.kill()
        eventually(lambda: part(home, "small").state == "stopped")
        lease.wait_until_ready()
        assert not set(orphans) & set(processes_of(home))


def test_service_that_ignores_sigterm_is_killed(home):
    with Lease(home, a_service("import signal; signal.signal(15, signal.SIG_IGN)" + SLEEPER)) as lease:
        lease.wait_until_ready()
    assert processes_of(home) == []


def test_service_that_cannot_start_is_reported_with_its_last_words(home):
    with (
        Lease(home, a_service("raise SystemExit('No space left')")) as lease,
        pytest.raises(ProofplayError, match=r"small did not start \(No space left\). See .*small.log"),
    ):
        lease.wait_until_ready()


def test_log_is_bounded(home):
    with Lease(home, a_service("for _ in range(700): print('x' * 50_000)" + SLEEPER)) as lease:
        lease.wait_until_ready()
    assert 10_000_000 < sum(log.stat().st_size for log in (home.path / "logs").iterdir()) <= 20_000_000


def test_port_is_remembered_until_someone_else_takes_it(home):
    port = ports.choose(home, "small")
    assert ports.choose(home, "small") == port
    with socket.create_server(("127.0.0.1", port)):
        assert ports.choose(home, "small") != port
