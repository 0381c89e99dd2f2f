"""Whether a ClickHouse server is set up as the warehouse needs. Nothing is written."""

from collections.abc import Iterator

from clickhouse_connect.driver.binding import quote_identifier

from proofplay_dagster.bi import views
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.operations.doctor import machines
from proofplay_dagster.operations.doctor.findings import Finding
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse import schema
from proofplay_dagster.warehouse.client import Warehouse, WarehouseUnavailable

SQL = statements(__file__)

SAFE_REPLICAS = 3

_ON_THE_DATABASE = "SELECT, INSERT, ALTER TABLE, TRUNCATE, CREATE TABLE, CREATE VIEW, DROP TABLE, DROP VIEW"
_EVERYWHERE = (
    "CREATE TEMPORARY TABLE ON *.*",
    *(f"SELECT ON system.{table}" for table in ("disks", "mutations", "parts", "processes")),
)
_ON_A_CLUSTER = (
    "CLUSTER, KILL QUERY ON *.*",
    *(f"SELECT ON system.{table}" for table in ("clusters", "replicas", "zookeeper")),
)


def check(server: Warehouse) -> Iterator[Finding]:
    """`server` need not have its database yet. A version that is too old was refused on connecting."""
    yield Finding("version", "ok", f"ClickHouse {server.client.server_version}.")
    yield (grants := _grants(server))
    if grants.state != "ok":
        return  # The other checks would only be refused.
    yield from _bi_grants(server)
    yield _engine(server)
    if server.cluster:
        yield from _replicas(server, server.cluster)
    yield machines.clock("ClickHouse", lambda: server.value(SQL["now_ms"]) / 1000)
    for row in server.rows(SQL["disks"]):
        yield machines.disk(f"ClickHouse's disk {row['name']}", row["free_space"], row["total_space"])


def _grants(server: Warehouse) -> Finding:
    needed = [f"{_ON_THE_DATABASE} ON {quote_identifier(server.database)}.*", *_EVERYWHERE]
    needed += _ON_A_CLUSTER if server.cluster else ()
    if fix := _granting(server, needed):
        return Finding("grants", "unsafe", f"The user lacks rights that a writer needs. Run: {fix}")
    return Finding("grants", "ok", "The user has the rights that a writer needs.")


def _bi_grants(server: Warehouse) -> Iterator[Finding]:
    """Only a warning, since plays are imported and billed without them."""
    names, rights = views.databases(server), f"CREATE DATABASE, DROP DATABASE, {_ON_THE_DATABASE}"
    needed = [f"{rights} ON {quote_identifier(names[each])}.*" for each in ("views", "data")]
    if fix := _granting(server, needed):
        yield Finding("grants", "warning", f"The BI views need rights that the user lacks. Run: {fix}")


def _granting(server: Warehouse, needed: list[str]) -> str:
    """The statements that would give the user those of the grants that it lacks."""
    missing = [grant for grant in needed if not int(server.client.raw_query(f"CHECK GRANT {grant}"))]
    return " ".join(f"GRANT {grant} TO {quote_identifier(server.value(SQL['user']))};" for grant in missing)


def _engine(server: Warehouse) -> Finding:
    try:
        engine = schema.check_engine(server)["database_engine"]
    except WarehouseUnavailable:
        raise
    except ProofplayError as error:
        return Finding("engine", "unsafe", str(error))
    return Finding("engine", "ok", f"The database {server.database} is {engine or 'made at its first use'}.")


def judge_replicas(cluster: str, *, servers: int, tables: int, copies: int, active: int) -> Finding:
    """`copies` is the most replicas that a table has, and `active` the fewest of them that are running."""
    if not servers:
        detail = f"The server knows no cluster {cluster}. Name one of its `remote_servers`."
        return Finding("replicas", "unsafe", detail)
    if tables and copies <= servers // 2:
        detail = (
            f"Only {copies} of the cluster's {servers} servers hold the tables. Give them all the "
            "same {shard} macro, and restore a backup into a new database."
        )
        return Finding("replicas", "unsafe", detail)
    if tables and active < servers:
        return Finding("replicas", "warning", f"{active} of {servers} replicas are active. Start the others.")
    if servers < SAFE_REPLICAS:
        detail = f"Of {servers} replicas, none can be down while writing. Add servers, up to {SAFE_REPLICAS}."
        return Finding("replicas", "warning", detail)
    return Finding(
        "replicas", "ok", f"Each of {servers} servers {'holds' if tables else 'is to hold'} every row."
    )


def _replicas(server: Warehouse, cluster: str) -> Iterator[Finding]:
    yield judge_replicas(cluster, **server.row(SQL["replicas"], database=server.database, cluster=cluster))
    if tables := server.query(SQL["removing_empty_parts"], database=server.database)["name"].to_pylist():
        detail = (
            "After a deletion, reads could fail for good. Run ALTER TABLE … MODIFY SETTING "
            f"remove_empty_parts = 0 on {', '.join(tables)}."
        )
        yield Finding("replicas", "unsafe", detail)
