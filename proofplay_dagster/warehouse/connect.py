"""Opening the warehouse that the settings name."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from urllib.parse import unquote, urlsplit

import clickhouse_connect
from clickhouse_connect import common
from clickhouse_connect.driver.exceptions import DatabaseError

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.local import services
from proofplay_dagster.settings import Settings
from proofplay_dagster.warehouse import ownership, schema
from proofplay_dagster.warehouse.client import Warehouse, WarehouseUnavailable

_SETTINGS = {
    "async_insert": 0,  # An insert that has returned is on disk.
    "max_partitions_per_insert_block": 0,  # One batch may hold lines of any number of days.
    "insert_deduplicate": 0,  # Counting once rests on a line's identity, never on block checksums.
    "enable_shared_storage_snapshot_in_query": 1,  # A day's mark and its sums come from one moment.
    "max_threads_min_free_memory_per_thread": 0,  # Under a 3 GB cap, the default often leaves one core idle.
    "use_variant_as_common_type": 0,  # Mixed types are an error, not a Variant that silently matches nothing.
    "output_format_arrow_compression_method": "none",
}


@contextmanager
def open_warehouse(
    home: Home | None = None, run_id: str = "", *, take_over: bool = False
) -> Iterator[Warehouse]:
    """The migrated warehouse of `home`, or of this process's settings.

    An embedded engine is started if need be, and keeps running at least until the block ends.
    With `take_over`, this home becomes the one that writes it, in the place of any other.
    """
    home = home or Home.open(Settings.load())
    common.set_setting("use_protocol_version", False)  # The embedded engine writes plain Native only.
    logging.getLogger("clickhouse_connect").setLevel(logging.ERROR)  # It logs what it also raises.
    with services.warehouse_url(home) as url:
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
                settings=_SETTINGS,
                compress=False,
                autogenerate_session_id=False,
                form_encode_query_params=True,
                send_receive_timeout=3600,
            )
        except DatabaseError as error:
            cause = "refused the user or password" if error.code in (192, 193, 194, 516) else "did not answer"
            raise WarehouseUnavailable(
                f"ClickHouse at {parts.hostname}:{port} {cause}. Check it and PROOFPLAY_CLICKHOUSE_URL."
            ) from error
        with closing(client):
            warehouse = Warehouse(client, home, unquote(parts.path.strip("/")) or "proofplay", run_id)
            schema.select_database(warehouse)
            if take_over:
                ownership.take_over(warehouse)
            schema.migrate(warehouse)
            yield warehouse
