"""A PostgreSQL of one's own, on a free loopback port, with its data in a temporary folder."""

import os
import pwd
import secrets
import signal
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import quote

import psycopg2

from proofplay_dagster.local.ports import LOOPBACK, free_port
from proofplay_dagster_tests import programs
from proofplay_dagster_tests.local.waiting import eventually


def _bin_folder():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    return (
        Path(programs.find("PostgreSQL", "initdb", folders=[*os.get_exec_path(), *debian])).resolve().parent
    )


class Postgres:
    def __init__(self, folder):
        self._bin, self._folder, self.port = _bin_folder(), Path(folder), free_port()
        password = f"p@ss/%{secrets.token_hex(8)}"
        self.url = f"postgresql://dagster:{quote(password, safe='')}@{LOOPBACK}:{self.port}/postgres"
        Path(folder, "password").write_text(password)
        self._as_user = {"cwd": folder}
        if os.getuid() == 0:  # It refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            self._as_user |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (folder, Path(folder, "password")):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        making = ["--no-sync", "--no-locale", "--encoding=UTF8", "--auth=scram-sha-256", "--pwfile=password"]
        subprocess.run(
            [self._bin / "initdb", *making, "--username=dagster", "data"],
            check=True,
            stdout=subprocess.DEVNULL,
            **self._as_user,
        )

    def start(self):
        log = self._folder / "log"
        command = [self._bin / "postgres", "-D", "data", "-h", LOOPBACK, "-p", str(self.port), "-k", "", "-F"]
        with log.open("w") as output:
            self._process = subprocess.Popen(command, stderr=output, **self._as_user)
        eventually(lambda: self._process.poll() is not None or "ready to accept" in log.read_text())
        assert self._process.poll() is None, log.read_text()

    def stop(self):
        """As a crash would: no client is waited for."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def new_database(self):
        """Gives its URL."""
        name = f"test_{secrets.token_hex(8)}"
        with closing(psycopg2.connect(self.url)) as connection:
            connection.autocommit = True
            connection.cursor().execute(f"CREATE DATABASE {name}")
        return self.url.removesuffix("postgres") + name


@contextmanager
def running():
    with tempfile.TemporaryDirectory(prefix="postgres") as folder:
        server = Postgres(folder)
        try:
            server.start()
            yield server
        finally:
            server.stop()


@contextmanager
def postgres():
    """Gives its URL."""
    with running() as server:
        yield server.url
