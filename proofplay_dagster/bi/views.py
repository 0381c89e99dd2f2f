"""The views for BI, and the tables behind them, each in a database beside the warehouse's.

Both are made at first use and hold only what can be derived. So they need no migration, no backup and no
replica, and cost nothing to a network that never asks for them.
"""

import hashlib
import re
from string import Template

from clickhouse_connect.driver.binding import format_query_value, quote_identifier

from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse import schema
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

BY_DAY = ("airings", "delivery", "gaps")  # Their rows are worked out day by day, and stored.
LIVE = ("invoices", "screens")
NAMES = (*BY_DAY, *LIVE, "freshness")

LEASE_MS = 3_600_000  # A client of the server itself can read a day for this long after its last check.

# What a view says of the days that a query needs and it lacks.
BEHIND = re.compile(r"The view (\w+) is not up to date for (\d+) day\(s\) from (\d{4}-\d\d-\d\d)")


def database(warehouse: Warehouse) -> str:
    return f"{warehouse.database}_bi"


def databases(warehouse: Warehouse) -> dict[str, str]:
    """The names of the warehouse's database, of that of the views, and of that of their tables."""
    return {"main": warehouse.database, "views": database(warehouse), "data": f"{database(warehouse)}_data"}


def named(warehouse: Warehouse, sql: str, **parts: object) -> str:
    """A statement with its `$main`, `$views`, `$data` and `$zone`, and with other `parts`."""
    names = {name: quote_identifier(value) for name, value in databases(warehouse).items()}
    return Template(sql).safe_substitute(names, zone=format_query_value(warehouse.zone.key), **parts)


def install(warehouse: Warehouse) -> None:
    """Make whatever is missing, or was made by other code or from another warehouse, as before a restore."""
    if _outdated(warehouse):
        with warehouse.exclusive_writer("bi") as writer:
            for script, fingerprint in _outdated(writer).items():
                parts = {view: _guarded(writer, view) for view in BY_DAY} if script == "views" else {}
                text = named(writer, SQL[script], fingerprint=f"'{fingerprint}'", **parts)
                for statement in re.split(r"(?m);$", text):
                    writer.execute(schema.filled(statement, None))


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _outdated(warehouse: Warehouse) -> dict[str, str]:
    """The scripts that must run, each with the fingerprint that its last statement records."""
    stored = warehouse.row(SQL["fingerprints"], **databases(warehouse))
    tables = fingerprint(stored["warehouse"], SQL["tables"])
    wanted = {"tables": tables, "views": fingerprint(tables, SQL, warehouse.home.settings.first_day)}
    return {script: value for script, value in wanted.items() if stored[script] != value}


def _guarded(warehouse: Warehouse, view: str) -> str:
    """A query for a view's rows that fails, rather than leave out a day or show an old one."""
    columns = warehouse.rows(SQL["columns"], view=view, **databases(warehouse))
    failing = [f"CAST(failure, {format_query_value(column['type'])})" for column in columns[1:]]
    return named(
        warehouse,
        SQL["guarded"],
        view=view,
        rows=named(warehouse, SQL.get(view, SQL["published_builds"]), view=view),
        columns=", ".join(column["name"] for column in columns),
        failing_columns=", ".join(["day", *failing]),
        first_day=format_query_value(warehouse.home.settings.first_day),
        lease_ms=LEASE_MS,
    )
