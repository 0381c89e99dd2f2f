"""Opening the warehouse that the settings name."""

import logging
import os
import socket
import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from urllib.parse import unquote, urlsplit

import clickhouse_connect
from clickhouse_connect import common
from clickhouse_connect.driver import httputil
from clickhouse_connect.driver.client import Client
from clickhouse_connect.driver.exceptions import DatabaseError, ProgrammingError
from urllib3 import PoolManager

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import WRONG_HOME, Home
from proofplay_dagster.key_ring import KeyRing
from proofplay_dagster.local import services
from proofplay_dagster.settings import Settings
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse import cluster, ownership, schema
from proofplay_dagster.warehouse.client import Warehouse, WarehouseUnavailable

SQL = statements(__file__)

OLDEST_VERSION = "26.7"  # The oldest engine that the tests have run on.

_SETTINGS: dict[str, int | str] = {
    "async_insert": 0,  # An insert that has returned is on disk.
    "max_partitions_per_insert_block": 0,  # One batch may hold lines of any number of days.
    # A replicated table would drop a block that it has seen, even one that was deleted to be written again.
    "deduplicate_insert": "disable",
    "deduplicate_insert_select": "disable",
    "max_insert_threads": 1,  # A server would split among its cores what must appear as one part.
    "http_wait_end_of_query": 1,  # A query that fails halfway gives its error, and no rows.
    "session_timezone": "UTC",  # Whatever the server's own.
    "enable_shared_storage_snapshot_in_query": 1,  # A day's watermark and its sums come from one moment.
    "max_threads_min_free_memory_per_thread": 0,  # Under a 3 GB cap, the default often leaves one core idle.
    "use_query_condition_cache": 0,  # A filter often rests on a table that came with its query.
    # A year's parts are then passed over as the query is planned, which costs a seventh of opening each.
    "use_skip_indexes_on_data_read": 0,
    "use_variant_as_common_type": 0,  # Mixed types are an error, not a Variant that silently matches nothing.
    "mutations_sync": 1,  # A deletion is over on return. The other replicas follow, so one may be down.
    "output_format_arrow_compression_method": "none",
}
# An older server lacks these, and behaves as they ask.
_NEWER_SETTINGS = {"kill_throw_if_noop": 0}


@contextmanager
def open_warehouse(
    home: Home | None = None, run_id: str = "", *, create: bool = False, take_over: bool = False
) -> Iterator[Warehouse]:
    """The migrated warehouse of `home`, or of this process's settings.

    An embedded engine is started if need be, and keeps running at least until the block ends.
    The settings' home must exist, unless `create` is given or the warehouse is on a server.
    With `take_over`, this home becomes the one that writes it, in the place of any other.
    """
    home = home or Home.load(create=create or bool(Settings.load().clickhouse_url))
    with open_server(home, run_id) as warehouse:
        schema.select_database(warehouse)
        if take_over:
            ownership.take_over(warehouse)
        schema.migrate(warehouse)
        yield warehouse


@contextmanager
def open_server(home: Home, run_id: str = "") -> Iterator[Warehouse]:
    """A connection alone. The database may not exist, and is neither selected nor migrated."""
    if home.settings.clickhouse_cluster and not home.settings.clickhouse_url:
        raise ProofplayError("PROOFPLAY_CLICKHOUSE_CLUSTER needs PROOFPLAY_CLICKHOUSE_URL to name a replica.")
    with services.warehouse_url(home) as url, closing(_connect(url, home.settings)) as client:
        yield Warehouse(client, home, unquote(urlsplit(url).path.strip("/")) or "proofplay", run_id)


def refuse_if_unused(warehouse: Warehouse) -> None:
    """Stop a command whose success would mislead in a home that has no token, catalogue or upload."""
    if not KeyRing(warehouse.home, "tokens").numbers() and not warehouse.value(SQL["has_content"]):
        raise ProofplayError(
            f"{warehouse.home.path} is new and empty: it has no catalogue, upload or token. {WRONG_HOME}"
        )


def _connect(url: str, settings: Settings) -> Client:
    common.set_setting("use_protocol_version", False)  # The embedded engine writes plain Native only.
    logging.getLogger("clickhouse_connect").setLevel(logging.ERROR)  # It logs what it also raises.
    try:
        parts = urlsplit(url)
        port = parts.port or {"http": 8123, "https": 8443}[parts.scheme]
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError(parts.scheme)
    except (ValueError, KeyError):
        raise ProofplayError(
            "PROOFPLAY_CLICKHOUSE_URL must look like http(s)://user:password@host:port/database."
        ) from None
    try:
        client = clickhouse_connect.get_client(
            interface=parts.scheme,
            host=parts.hostname,
            port=port,
            username=unquote(parts.username or "default"),
            password=unquote(parts.password or ""),
            pool_mgr=_connections(os.getpid()),
            compress=False,
            autogenerate_session_id=False,
            form_encode_query_params=True,
            send_receive_timeout=3600,
        )
    except DatabaseError as error:
        if error.code in (192, 193, 194, 516):
            cause = "refused the user or password"
        elif "CERTIFICATE_VERIFY_FAILED" in str(error):
            cause = (
                "has a certificate that is not trusted for that name (SSL_CERT_FILE names other authorities)"
            )
        else:
            cause = "did not answer"
        raise WarehouseUnavailable(
            f"ClickHouse at {parts.hostname}:{port} {cause}. Check it and PROOFPLAY_CLICKHOUSE_URL."
        ) from error
    _configure(client, _SETTINGS | (cluster.SETTINGS if settings.clickhouse_cluster else {}))
    return client


def _configure(client: Client, wanted: dict[str, int | str]) -> None:
    if not client.min_version(OLDEST_VERSION):
        raise ProofplayError(
            f"ClickHouse is version {client.server_version}. Upgrade it to {OLDEST_VERSION} or later."
        )
    known = client.server_settings
    wanted = wanted | {name: value for name, value in _NEWER_SETTINGS.items() if name in known}
    for name, value in wanted.items():
        try:
            client.set_client_setting(name, value)
        except ProgrammingError:
            raise ProofplayError(
                f"ClickHouse does not let this user set {name} to {value}. "
                "Give it a profile with readonly = 0 and no constraint on that setting."
            ) from None


@cache
def _connections(_process: int) -> PoolManager:
    """A pool whose sockets are reset when the process dies, so that a half-sent request never arrives."""
    reset = (socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    options = [*httputil.get_pool_manager_options()["socket_options"], reset]
    pool: PoolManager = httputil.get_pool_manager(socket_options=options)
    return pool
