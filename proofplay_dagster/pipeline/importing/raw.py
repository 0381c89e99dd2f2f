"""Broker to `raw_uploads`: the uploads as received, in numbered batches."""

from collections import deque
from collections.abc import Generator, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proofplay_dagster.broker.envelope import fingerprint
from proofplay_dagster.broker.interface import (
    DOUBTED_RECEIPT,
    Backlog,
    Delivery,
    Message,
    Position,
    Reader,
    Upload,
)
from proofplay_dagster.days import now_ms
from proofplay_dagster.pipeline.importing import batches, receipts
from proofplay_dagster.pipeline.parsing.lines import IMPORT
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

# A batch closes at either limit, give or take one upload. They set the importer's memory.
MAX_BATCH_LINES = 720_000
MAX_BATCH_BYTES = 96 * 1024 * 1024
# A run ends after this many, so that a long backlog reaches the reports as it drains.
MAX_BATCHES_A_RUN = 32

PLAYER = "player"  # The source of lines that a player's agent wrote, however they came.
TABLES = ("raw_uploads", "reprocessed_lines")
_OF_CORRECTIONS = ("voids", "corrected_days", "dismissed_lines", "corrections")  # The last is written first.

INCIDENTS = {
    "topic_recreated": "The broker's topic was made anew. Uploads still unread in the old one are lost.",
    "broker_restored": "The broker was put back to an older copy, and is read again from its start. "
    "Uploads that it had confirmed since that copy, and that were not yet imported, are lost.",
    "server_clock": "The endpoint's clock was wrong for some uploads. Check its time service, and "
    "`proofplay set-aside list --reason unverified_clock` for lines that were held.",
    "warehouse_behind": "The warehouse lacks uploads that it once had. They are read again from the broker.",
}

_NO_DELIVERY = Delivery([], [], Position())

INSTANT = pa.timestamp("ms", "UTC")
_HOLES = pa.list_(pa.struct({"partition": pa.int32(), "first_offset": pa.int64(), "last_offset": pa.int64()}))


@dataclass
class Drained:
    batches: range = range(0)
    uploads: int = 0
    lines: int = 0  # Newlines, as the endpoint counted them.
    bytes: int = 0
    expired_uploads: int = 0
    incident: str = ""


def position(warehouse: Warehouse) -> Position:
    """How far the broker has been stored.

    The warehouse's ledger decides, not the broker's committed offsets. So a warehouse that is put back
    to an older state reads again whatever the broker still has. Batches from a broker without offsets
    are passed over, so a network that returns to Kafka goes on where it left it.
    """
    rows = warehouse.rows(SQL["position"])
    if not rows:
        return Position()
    topic_id, next_offsets, fingerprints = rows[0].values()
    if not fingerprints:  # The ledger's row is older than that column.
        last_uploads = warehouse.query(SQL["last_uploads"], topic_id=topic_id)
        fingerprints = {
            row["partition"]: fingerprint(row["screen_id"], row["received_ms"], row["body"])
            for row in with_binary_body(last_uploads).to_pylist()
        }
    return Position(topic_id, dict(next_offsets), dict(fingerprints))


def drain(warehouse: Warehouse, reader: Reader, watch: Stopwatch) -> Drained:
    """Store what waits in the broker now, up to `MAX_BATCHES_A_RUN` batches."""
    deque(draining(warehouse, reader, watch, stored := Drained()), maxlen=0)
    return stored


def draining(warehouse: Warehouse, reader: Reader, watch: Stopwatch, stored: Drained) -> Generator[pa.Table]:
    """Like `drain`, counting in `stored`. Yields each batch's uploads once the ledger has it."""
    with warehouse.exclusive_writer(batches.WRITER) as warehouse, ExitStack() as closed:
        first = _next_batch(warehouse)
        stored.batches = range(first, first)
        backlog = closed.enter_context(reader.reading(position(warehouse)))
        earlier_ms = warehouse.value(SQL["earlier_receipt"])
        for delivery in closed.enter_context(closing(_deliveries(backlog, watch))):
            uploads = _store_delivery(warehouse, _with_checked_receipts(delivery, earlier_ms), watch, stored)
            earlier_ms = pc.min(uploads["received_ms"]).as_py()
            yield uploads


def _with_checked_receipts(delivery: Delivery, earlier_ms: int | None) -> Delivery:
    now = now_ms()
    messages = [
        Message(message.origin, receipts.checked(message.upload, earlier_ms or now, now))
        for message in delivery.messages
    ]
    is_doubted = any(DOUBTED_RECEIPT in message.upload.headers for message in messages)
    incident = delivery.incident or ("server_clock" if is_doubted else "")
    return replace(delivery, messages=messages, incident=incident)


def _store_delivery(warehouse: Warehouse, delivery: Delivery, watch: Stopwatch, stored: Drained) -> pa.Table:
    # Stable, so that a screen's uploads keep the broker's order when their times tie.
    messages = sorted(delivery.messages, key=lambda message: message.upload.received_ms)
    uploads = [message.upload for message in messages]
    batch = stored.batches.stop
    with watch.timing("insert"):
        rows = table(uploads, [message.origin for message in messages], PLAYER)
        _insert(warehouse, batch, rows, delivery)
    stored.batches = range(stored.batches.start, batch + 1)
    stored.uploads += len(uploads)
    stored.lines += sum(upload.newlines for upload in uploads)
    stored.bytes += sum(len(upload.body) for upload in uploads)
    stored.expired_uploads += sum(hole.last_offset - hole.first_offset + 1 for hole in delivery.holes)
    stored.incident = stored.incident or delivery.incident
    return rows


def _deliveries(backlog: Backlog, watch: Stopwatch) -> Generator[Delivery]:
    """Each is read while the one before it is being stored, and confirmed once the caller asks for more."""

    def take() -> Delivery | None:
        with watch.timing("consume"):
            return backlog.take(max_bytes=MAX_BATCH_BYTES, max_lines=MAX_BATCH_LINES)

    def confirm(delivery: Delivery) -> None:
        with watch.timing("confirm"):
            backlog.confirm(delivery)

    confirmations = []
    with ThreadPoolExecutor(1) as consumer:
        upcoming = consumer.submit(take)
        for left in reversed(range(MAX_BATCHES_A_RUN)):
            if (delivery := upcoming.result()) is None:
                break
            if left:
                upcoming = consumer.submit(take)
            yield delivery
            # Its ledger row is written. A crash above this line reads it again, and cannot lose it.
            confirmations.append(consumer.submit(confirm, delivery))
    for confirmation in confirmations:
        confirmation.result()


def store(
    warehouse: Warehouse,
    uploads: Sequence[Upload],
    origins: Sequence[str],
    source: str,
    delivery: Delivery = _NO_DELIVERY,
) -> int:
    """Store uploads, in order of arrival and within the limits of one batch. Returns its number."""
    return store_table(warehouse, table(uploads, origins, source), delivery)


def store_table(
    warehouse: Warehouse,
    uploads: pa.Table,
    delivery: Delivery = _NO_DELIVERY,
    reprocessed: pa.Table | None = None,
) -> int:
    """Store a `table` of uploads as a batch. `reprocessed` are the set-aside lines that it replaces."""
    with warehouse.exclusive_writer(batches.WRITER) as warehouse:
        batch = _next_batch(warehouse)
        if reprocessed:
            warehouse.insert("reprocessed_lines", _of_batch(batch, reprocessed))
        _insert(warehouse, batch, uploads, delivery)
        return batch


def store_correction(warehouse: Warehouse, rows: Mapping[str, pa.Table], more: Iterable[pa.Table]) -> None:
    """Store a correction's `rows`, by table, as an empty batch, and `more` batches. All or nothing."""
    with warehouse.exclusive_writer(batches.WRITER) as warehouse:
        first = _next_batch(warehouse)
        for name in reversed(_OF_CORRECTIONS):
            if rows[name].num_rows:
                warehouse.insert(name, _of_batch(first, rows[name]))
        # A correction does not make the data any fresher.
        last_ms = warehouse.value(SQL["last_receipt"]) or now_ms()
        ledger = [_ledger_row(first, table([], [], PLAYER), _NO_DELIVERY, last_ms)]
        for batch, uploads in enumerate(more, first + 1):
            _insert_uploads(warehouse, batch, uploads)
            ledger.append(_ledger_row(batch, uploads, _NO_DELIVERY, last_ms))
        warehouse.insert("raw_batches", pa.concat_tables(ledger))


def _next_batch(warehouse: Warehouse) -> int:
    stored = batches.progress(warehouse).stored
    batches.undo_unfinished(warehouse, TABLES, stored)
    if warehouse.value(SQL["last_correction"]) > stored:
        batches.undo_unfinished(warehouse, _OF_CORRECTIONS, stored)
    return stored + 1


def _insert(warehouse: Warehouse, batch: int, uploads: pa.Table, delivery: Delivery) -> None:
    _insert_uploads(warehouse, batch, uploads)
    # A crash above this row reads the same messages again. It cannot lose them.
    warehouse.insert("raw_batches", _ledger_row(batch, uploads, delivery, now_ms()))


def _insert_uploads(warehouse: Warehouse, batch: int, uploads: pa.Table) -> None:
    received = uploads["received_ms"].to_pylist()
    rows = uploads.drop_columns("received_ms").append_column("received_at", pa.array(received, INSTANT))
    warehouse.insert("raw_uploads", _of_batch(batch, rows.append_column("upload", pa.arange(0, len(rows)))))


def _ledger_row(batch: int, uploads: pa.Table, delivery: Delivery, if_empty_ms: int) -> pa.Table:
    received = uploads["received_ms"].to_pylist()
    headers = dict(uploads["headers"][0].as_py()) if delivery is _NO_DELIVERY and len(uploads) else {}
    ledger = {
        "batch": [batch],
        "uploads": [len(uploads)],
        "first_received_at": pa.array([min(received, default=if_empty_ms)], INSTANT),
        "last_received_at": pa.array([max(received, default=if_empty_ms)], INSTANT),
        "topic_id": [delivery.position.topic_id],
        "next_offsets": pa.array([dict(delivery.position.next_offsets)], pa.map_(pa.int32(), pa.int64())),
        "fingerprints": pa.array([dict(delivery.position.fingerprints)], pa.map_(pa.int32(), pa.uint64())),
        "holes": pa.array([[asdict(hole) for hole in delivery.holes]], _HOLES),
        "incident": [delivery.incident],
        "import_id": [int(headers.get(IMPORT, 0))],
    }
    return pa.table(ledger)


def _of_batch(batch: int, rows: pa.Table) -> pa.Table:
    return rows.append_column("batch", pa.repeat(batch, rows.num_rows))


def table(uploads: Sequence[Upload], origins: Sequence[str], source: str) -> pa.Table:
    """Uploads as `read` gives them, even if a batch has only holes."""
    return pa.table(
        {
            "source": pa.repeat(source, len(uploads)),
            "origin": pa.array(origins, pa.string()),
            "screen_id": pa.array([upload.screen_id for upload in uploads], pa.string()),
            "received_ms": pa.array([upload.received_ms for upload in uploads], pa.int64()),
            "headers": pa.array([upload.headers for upload in uploads], pa.map_(pa.string(), pa.string())),
            "gzipped": pa.array([upload.gzipped for upload in uploads], pa.bool_()),
            "body": _binary([upload.body for upload in uploads]),
        }
    )


def _binary(values: list[bytes]) -> pa.Array:
    """In one copy, where `pa.array` would grow its buffer again and again."""
    offsets = np.cumsum([0, *map(len, values)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(values))]
    return pa.Array.from_buffers(pa.binary(), len(values), buffers)


def read(warehouse: Warehouse, batch: int) -> pa.Table:
    """A batch's uploads. The row number is the `upload`. One that the stage set aside whole has no body."""
    return with_binary_body(warehouse.query(SQL["read"], batch=batch))


def with_binary_body(uploads: pa.Table) -> pa.Table:
    return uploads.drop_columns("body").append_column("body", uploads["body"].cast(pa.binary()))
