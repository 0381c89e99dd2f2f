"""What every command does in the wrong folder, in a poor locale, and on Ctrl-C."""

import os
import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner

from proofplay_dagster.cli.main import main
from proofplay_dagster.settings import Settings

ON_THE_BOOKS = ["backup b.zip", "reconcile", "invoice close 2026-10", "token LIFT-1 --revoke"]
OTHERS = [
    "sync",
    "status",
    "key show",
    "key rotate tokens",
    "user remove ana",
    "report pacing",
    "export --format legacy --out old",
]


@pytest.fixture
def settings(tmp_path, monkeypatch):
    """Those of this process, with a home that does not exist."""
    monkeypatch.chdir(tmp_path)
    settings = Settings(home=tmp_path / "rede")
    for name, value in settings.variables().items():
        monkeypatch.setenv(name, value)
    return settings


def start(*arguments, **variables):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([sys.executable, *arguments], env=os.environ | variables, **pipes)


@pytest.mark.parametrize("command", ON_THE_BOOKS + OTHERS)
def test_a_home_that_does_not_exist_is_refused_and_not_made(settings, command):
    result = CliRunner().invoke(main, command)
    assert (result.exit_code, settings.home.exists()) == (1, False)
    assert f"{settings.home} is not a Proofplay home" in result.stderr


def test_a_new_and_empty_home_is_refused(network, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for command in ON_THE_BOOKS:
        assert "Check PROOFPLAY_HOME" in network.run(*command.split(), exit_code=1).stderr


def test_a_command_says_that_it_creates_the_home_and_prints_utf8_in_an_ascii_locale(settings):
    script = "from proofplay_dagster.cli.main import main; main(['token', 'S\\u00e3o', '--format', 'csv'])"
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    first, second = (start("-c", script, **ascii_only).communicate() for _ in range(2))
    assert "São,pp1." in first[0].decode()
    assert (first[1].decode(), second[1]) == (f"Creating a new home in {settings.home}.\n", b"")


@pytest.mark.parametrize("raised", ["KeyboardInterrupt", "ImportError", "BaseException"])
def test_ctrl_c_prints_no_traceback_whatever_a_library_makes_of_it(settings, raised):
    script = f"""
from proofplay_dagster.cli.main import main
from proofplay_dagster.home import Home
import signal, time
def wait(**_):
    try:
        print(flush=True)
        while True: time.sleep(0.1)
    except KeyboardInterrupt:
        raise {raised}
Home.load = wait
signal.signal(signal.SIGINT, signal.default_int_handler)
main(["token", "LIFT-1"])
"""
    with start("-c", script) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read().strip(), process.wait()) == (b"Aborted!", 1)
