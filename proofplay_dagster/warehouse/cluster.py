"""What changes on a replicated cluster: the engines, the settings, and the errors that pass by themselves.

The database is a `Replicated` one, which carries each migration to every replica.
"""

import re
from string import Template

from clickhouse_connect.driver.binding import quote_identifier

SETTINGS: dict[str, int | str] = {
    "insert_quorum": "auto",  # A majority.
    "insert_quorum_timeout": 60_000,
    "select_sequential_consistency": 1,  # Read all that has reached a quorum, and nothing else.
    # Without this, the one above does nothing. Its price: a table refuses an insert while it has another.
    "insert_quorum_parallel": 0,
    "distributed_ddl_output_mode": "throw_only_active",  # A replica that is down catches up later.
}

# Beside `$durable`, which leaves out the copy that makes the quorum. And a consistent read wants the last
# part that reached a quorum, so that must stay even if a deletion has emptied it. A merge takes it in later.
DURABLE = "min_compressed_bytes_to_fsync_after_fetch = 1, remove_empty_parts = 0"

BEHIND = "REPLICA_IS_NOT_IN_QUORUM"
OUTAGES = {
    BEHIND,
    "KEEPER_EXCEPTION",
    "NO_ZOOKEEPER",
    "TABLE_IS_READ_ONLY",
    "TOO_FEW_LIVE_REPLICAS",
    "UNFINISHED",
    "UNKNOWN_STATUS_OF_INSERT",
    "UNSATISFIED_QUORUM_FOR_PREVIOUS_WRITE",
}


def replicated(statement: str) -> str:
    """A statement of a migration, with the replicated kind of its engine."""
    return re.sub(r"\bENGINE\s*=\s*(\w*MergeTree)\b", r"ENGINE = Replicated\1", statement)


def on(cluster: str | None, statement: str) -> str:
    """A statement with `$on_cluster` filled in. The server cannot bind a cluster's name."""
    return Template(statement).substitute(
        on_cluster=f"ON CLUSTER {quote_identifier(cluster)}" if cluster else ""
    )
