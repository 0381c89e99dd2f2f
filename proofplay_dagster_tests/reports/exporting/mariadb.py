"""A MariaDB of one's own, on a socket in a temporary folder, with the old system's table."""

import getpass
import os
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from proofplay_dagster_tests import programs

TABLE = """
    CREATE TABLE play_log (
        boot_at BIGINT UNSIGNED NOT NULL, seq BIGINT UNSIGNED NOT NULL, order_id {id}, content_id {id},
        start_at DATETIME NOT NULL, end_at DATETIME NOT NULL, device_id {id} NOT NULL,
        PRIMARY KEY (boot_at, seq, device_id)
    ) DEFAULT CHARSET utf8mb4 COLLATE utf8mb4_bin
"""
LOAD = """
    LOAD DATA LOCAL INFILE '{path}' IGNORE INTO TABLE play_log CHARACTER SET utf8mb4 FIELDS TERMINATED BY ';'
    (boot_at, seq, order_id, content_id, @type, start_at, end_at, device_id)
"""
DUMP = """
    SELECT CONCAT_WS(';', boot_at, seq, IFNULL(order_id, ''), IFNULL(content_id, ''), 1,
        start_at, end_at, device_id)
    FROM play_log
"""


def _program(name):
    return programs.find("MariaDB", name, folders=[*os.get_exec_path(), "/usr/sbin"])


@contextmanager
def old_database(id_type="VARCHAR(64)", *options):
    """Gives a function that runs SQL and returns what it prints."""
    with tempfile.TemporaryDirectory(prefix="mariadb") as folder:  # A socket's path must be short.
        own = ["--no-defaults", f"--datadir={folder}", f"--user={getpass.getuser()}"]
        socket = f"--socket={folder}/socket"
        client = [_program("mariadb"), "--no-defaults", socket, "--local-infile", "-BN"]

        def sql(text, check=True):
            command = [*client, "--default-character-set=utf8mb4", "-e", text]
            return subprocess.run(command, check=check, capture_output=True).stdout

        # With no grant tables there is nothing to install, and only the folder's owner can reach it.
        command = [_program("mariadbd"), *own, socket, "--skip-networking", "--skip-grant-tables"]
        with subprocess.Popen(
            [*command, f"--pid-file={folder}/pid", f"--log-error={folder}/log", *options],
            stderr=subprocess.DEVNULL,
        ) as server:
            try:
                while not sql("SELECT 1", check=False):
                    if server.poll() is not None:
                        raise RuntimeError(f"MariaDB did not start:\n{Path(folder, 'log').read_text()}")
                    time.sleep(0.1)
                sql(f"CREATE DATABASE old; USE old; {TABLE.format(id=id_type)}")
                yield lambda text: sql(f"USE old; {text}")
            finally:
                server.kill()
