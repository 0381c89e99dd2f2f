"""A PostgreSQL of one's own, on a free loopback port, with its data in a temporary folder."""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from proofplay_dagster.local.ports import LOOPBACK, free_port
from proofplay_dagster_tests.local.waiting import eventually


def _programs():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    assert found, "initdb is missing. Install PostgreSQL: `sudo apt-get install postgresql`."
    return Path(found).resolve().parent


@contextmanager
def postgres():
    """Gives its URL."""
    programs, port, password = _programs(), free_port(), f"p@ss/%{secrets.token_hex(8)}"
    with tempfile.TemporaryDirectory(prefix="postgres") as folder:
        data, log = Path(folder, "data"), Path(folder, "log")
        Path(folder, "password").write_text(password)
        own = {"cwd": folder}
        if os.getuid() == 0:  # It refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            own |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (folder, Path(folder, "password")):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        making = ["--no-sync", "--no-locale", "--encoding=UTF8", "--auth=scram-sha-256", "--pwfile=password"]
        subprocess.run([programs / "initdb", *making, "--username=dagster", data], check=True, **own)
        command = [programs / "postgres", "-D", data, "-h", LOOPBACK, "-p", str(port), "-k", "", "-F"]
        with log.open("w") as output, subprocess.Popen(command, stderr=output, **own) as server:
            try:
                eventually(lambda: server.poll() is not None or "ready to accept" in log.read_text())
                assert server.poll() is None, log.read_text()
                yield f"postgresql://dagster:{quote(password, safe='')}@{LOOPBACK}:{port}/postgres"
            finally:
                server.send_signal(signal.SIGQUIT)
