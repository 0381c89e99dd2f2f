"""Numbered migrations, and the ledger of those that a database has had.

Each statement of a migration can run twice, so one that was cut short is simply run again.
"""

import re
from pathlib import Path
from string import Template
from typing import Any

import pyarrow as pa

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse import cluster, ownership
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)
MIGRATIONS = Path(__file__).with_name("migrations")

# `$durable` in a migration. ClickHouse fsyncs nothing by default, not even the part that a merge
# puts in the place of parts that were fsynced.
_DURABLE = "fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1"


def select_database(warehouse: Warehouse) -> None:
    """Point the client at the warehouse's database, first creating it and its ledger if need be."""
    state = check_engine(warehouse)
    if not state["database_engine"]:
        creation = SQL["create_replicated_database" if warehouse.cluster else "create_database"]
        warehouse.execute(cluster.on(warehouse.cluster, creation), database=warehouse.database)
        state = check_engine(warehouse)  # The server chooses it.
    warehouse.client.database = warehouse.database
    if warehouse.home.settings.clickhouse_url and not state["has_home"]:
        ownership.claim(warehouse)
    if not state["has_epochs"]:
        warehouse.execute(filled(SQL["create_epochs"], warehouse.cluster))
    if not state["has_ledger"]:
        warehouse.execute(filled(SQL["create_ledger"], warehouse.cluster))


def check_engine(warehouse: Warehouse) -> dict[str, Any]:
    """What the server has of the database. Raises if it could not keep the warehouse safely."""
    state = warehouse.row(SQL["database_state"], database=warehouse.database)
    if not state["database_engine"]:
        _refuse_if_sharded(warehouse)
        return state
    if warehouse.cluster and state["database_engine"] != "Replicated":
        raise ProofplayError(
            f"PROOFPLAY_CLICKHOUSE_CLUSTER is set, but the database {warehouse.database} is not replicated. "
            "Name a new database in PROOFPLAY_CLICKHOUSE_URL, and restore a backup into it."
        )
    if not warehouse.cluster and state["database_engine"] == "Replicated":
        raise ProofplayError(
            f"The database {warehouse.database} is replicated. Set PROOFPLAY_CLICKHOUSE_CLUSTER."
        )
    if state["database_engine"] not in ("Atomic", "Replicated"):
        raise ProofplayError(
            f"The database {warehouse.database} has the engine {state['database_engine']}. Proofplay needs "
            "an Atomic one, or a Replicated one on a cluster of your own. ClickHouse Cloud is not supported."
        )
    return state


def _refuse_if_sharded(warehouse: Warehouse) -> None:
    """A table's path in Keeper has `{shard}` in it, so each shard would be a warehouse of its own."""
    if warehouse.cluster and (shards := warehouse.value(SQL["shards"], cluster=warehouse.cluster)) > 1:
        raise ProofplayError(
            f"The cluster {warehouse.cluster} has {shards} shards, which would not copy each other's rows. "
            "Name one of a single shard in PROOFPLAY_CLICKHOUSE_CLUSTER."
        )


def migrate(warehouse: Warehouse) -> None:
    """Bring the selected database up to date."""
    files = {path.stem: path for path in sorted(MIGRATIONS.glob("*.sql"))}
    if _missing(warehouse, files):
        with warehouse.exclusive_writer("migrations") as writer:
            for name in _missing(writer, files):
                for statement in statements_of(files[name]):
                    writer.execute(filled(statement, warehouse.cluster))
                writer.insert("migrations", pa.table({"name": [name], "timezone": [warehouse.zone.key]}))


def tables(warehouse: Warehouse) -> list[dict[str, str]]:
    """The `name`, `engine`, `partition_key`, `sorting_key` and `definition` of each table and view."""
    return warehouse.rows(SQL["tables"])


def columns(warehouse: Warehouse, table: str, base: str | None = None) -> list[dict[str, str]]:
    """The `name`, `type` and `comment` of each column of a table, or of a view of `base`."""
    return warehouse.rows(SQL["columns"], table=table, base=base or table)


def statements_of(migration: Path) -> list[str]:
    return list(filter(None, re.split(r"(?m);$", migration.read_text(encoding="utf-8").strip())))


def filled(statement: str, cluster_name: str | None) -> str:
    """A statement of a migration, as it is sent to one server or to a cluster."""
    if cluster_name:
        return Template(cluster.replicated(statement)).substitute(durable=f"{_DURABLE}, {cluster.DURABLE}")
    return Template(statement).substitute(durable=_DURABLE)


def _missing(warehouse: Warehouse, files: dict[str, Path]) -> list[str]:
    applied = {row["name"]: row["timezone"] for row in warehouse.rows(SQL["applied"])}
    if unknown := sorted(applied.keys() - files.keys()):
        raise ProofplayError(
            f"The warehouse has migration {unknown[0]}, from a newer release. Upgrade Proofplay."
        )
    if other := set(applied.values()) - {warehouse.zone.key}:
        raise ProofplayError(
            f"The warehouse counts its days in {other.pop()}, but PROOFPLAY_TIMEZONE is {warehouse.zone.key}."
        )
    return [name for name in files if name not in applied]
