"""A PostgreSQL of one's own, on a free loopback port, with its data in a temporary folder."""

import os
import pwd
import secrets
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from proofplay_dagster.local.ports import LOOPBACK, free_port
from proofplay_dagster_tests import programs
from proofplay_dagster_tests.local.waiting import eventually


def _bin_folder():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    return (
        Path(programs.find("PostgreSQL", "initdb", folders=[*os.get_exec_path(), *debian])).resolve().parent
    )


@contextmanager
def postgres():
    """Gives its URL."""
    bin_folder, port, password = _bin_folder(), free_port(), f"p@ss/%{secrets.token_hex(8)}"
    with tempfile.TemporaryDirectory(prefix="postgres") as folder:
        data, log = Path(folder, "data"), Path(folder, "log")
        Path(folder, "password").write_text(password)
        as_user = {"cwd": folder}
        if os.getuid() == 0:  # It refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            as_user |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (folder, Path(folder, "password")):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        making = ["--no-sync", "--no-locale", "--encoding=UTF8", "--auth=scram-sha-256", "--pwfile=password"]
        subprocess.run([bin_folder / "initdb", *making, "--username=dagster", data], check=True, **as_user)
        command = [bin_folder / "postgres", "-D", data, "-h", LOOPBACK, "-p", str(port), "-k", "", "-F"]
        with log.open("w") as output, subprocess.Popen(command, stderr=output, **as_user) as server:
            try:
                eventually(lambda: server.poll() is not None or "ready to accept" in log.read_text())
                assert server.poll() is None, log.read_text()
                yield f"postgresql://dagster:{quote(password, safe='')}@{LOOPBACK}:{port}/postgres"
            finally:
                server.send_signal(signal.SIGQUIT)
