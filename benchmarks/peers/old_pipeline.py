"""The old way: `tr | grep | sort | LOAD DATA … IGNORE`, into an empty MariaDB with a durable commit.

It starts from text on disk, with one sort for all of it, which is the quickest that it can be run. It drops
a broken line in silence, keeps no UUID and makes no summary.
"""

import os
import subprocess
import tempfile
from pathlib import Path

from harness import Clock

from proofplay_dagster_tests.reports.exporting import mariadb

CLEAN_AND_SORT = r"""
    find "$1" -type f -exec cat {} + | tr -d '\000-\011\013-\037' | grep -E "^[0-9]+;[0-9]+(;[^;]*){$3}$" |
        sort -t ';' -k 1,1n -k 2,2n -S 512M -T "$2" | split -l 500000 - "$2/load-"
"""
# A player's line has milliseconds, and a ninth field.
IN_MILLISECONDS = "ALTER TABLE play_log MODIFY start_at BIGINT NOT NULL, MODIFY end_at BIGINT NOT NULL"
LOAD_LINES = mariadb.LOAD.replace("device_id)", "device_id, @uuid)")


def run(path, is_legacy):
    """Returns the time spent, and the plays of each order."""
    with (
        mariadb.old_database("INT" if is_legacy else "VARCHAR(64)", "--innodb-buffer-pool-size=2G") as sql,
        tempfile.TemporaryDirectory() as scratch,
    ):
        if not is_legacy:
            sql(IN_MILLISECONDS)
        clock = Clock()
        command = [
            "bash",
            "-o",
            "pipefail",
            "-c",
            CLEAN_AND_SORT,
            "old",
            path,
            scratch,
            "6" if is_legacy else "7",
        ]
        subprocess.run(command, check=True, env={**os.environ, "LC_ALL": "C"})
        for part in sorted(Path(scratch).glob("load-*")):
            sql((mariadb.LOAD if is_legacy else LOAD_LINES).format(path=part))
        spent = clock.spent()
        rows = sql("SELECT order_id, COUNT(*) FROM play_log GROUP BY order_id").decode().splitlines()
        return spent, {order: int(plays) for order, plays in (row.split("\t") for row in rows)}
