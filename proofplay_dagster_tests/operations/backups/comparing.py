"""What the tests of both kinds of backup share."""

import json
import subprocess
import sys

from proofplay_dagster.billing import closing
from proofplay_dagster.operations.backups import snapshot
from proofplay_dagster_tests.network import EXAMPLE
from proofplay_verify.months import Month

EXPECTED = json.loads((EXAMPLE / "expected.json").read_text())

_FILLED = "SELECT name, engine FROM system.tables WHERE database = currentDatabase() AND total_rows > 0"


def contents(warehouse, but=()):
    """Every row of every table, as merges would leave it."""
    rows, tables = {}, set(snapshot.tables(warehouse)) - set(but)
    for table, engine in map(dict.values, warehouse.rows(_FILLED)):
        if table in tables:
            final = "" if engine.removeprefix("Replicated") == "MergeTree" else "FINAL"
            counted = "WHERE plays != 0" if table == "summaries" else ""  # Sums of zero go at some merge.
            sql = f"SELECT hex(toString(tuple(*))) AS row FROM {table} {final} {counted} ORDER BY row"
            rows[table] = warehouse.query(sql)["row"].to_pylist()
    return {table: found for table, found in rows.items() if found}


def close(network, month, last_number=None):
    """The month's invoices. The command would also start Dagster, which takes seconds in each new home."""
    closing.close(
        network.warehouse, Month.parse(month), sync=lambda _: network.catch_up(), last_number=last_number
    )
    return network.json("invoice", "show", month)


def has_snapshot(network):
    sql = "SELECT count() FROM system.databases WHERE name = {name:String}"
    return network.warehouse.value(sql, name=f"{network.warehouse.database}__backup_cut") > 0


def killed_at(function, *arguments, call=1):
    """Run a command in a process that is killed just after one of its calls of `function`."""
    module, owner, name = f"proofplay_dagster.operations.backups.{function}".rsplit(".", 2)
    script = (
        f"import itertools, os; from {module} import {owner} as owner\n"
        f"real, calls = owner.{name}, itertools.count(1)\n"
        f"def count(result): return result if next(calls) < {call} else os.kill(os.getpid(), 9)\n"
        f"owner.{name} = lambda *a, **k: count(real(*a, **k))\n"
        "from proofplay_dagster.cli.main import main; main()"
    )
    assert subprocess.run([sys.executable, "-c", script, *arguments], check=False).returncode == -9
