"""The messages that RabbitMQ keeps apart: seeing them, and taking them into the warehouse."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice

from player_agent.protocol import is_id
from proofplay_dagster import days
from proofplay_dagster.broker.interface import Backlog, Delivery, Upload
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.ingest.inflate import GZIP_MAGIC, DamagedGzip, InflatesTooFar, inflate
from proofplay_dagster.local import services
from proofplay_dagster.pipeline.files import intake
from proofplay_dagster.pipeline.importing import batches, importer, raw
from proofplay_dagster.pipeline.importing.batches import Counts
from proofplay_dagster.warehouse.client import Warehouse

_SHOWN_BYTES = 80


def listing(home: Home, limit: int) -> list[dict[str, object]]:
    """The first of them, which stay where they are."""
    with _reading(home) as backlog:
        messages = (message for delivery in _deliveries(backlog, 1) for message in delivery.messages)
        return [
            {
                "origin": message.origin,
                "cause": message.cause,
                "screen_id": upload.screen_id or None,
                "received_at": days.instant(upload.received_ms, home.settings.timezone)
                if upload.screen_id
                else None,
                "bytes": len(upload.body),
                "begins": _text(upload)[:_SHOWN_BYTES].decode(errors="backslashreplace"),
            }
            for message in islice(messages, limit)
            for upload in [message.upload]
        ]


def replay(warehouse: Warehouse, screen_id: str | None) -> tuple[int, Counts]:
    """Take them all to the main tables. Returns how many there were, and what became of their lines.

    One that the endpoint did not write is taken as an upload of `screen_id`, or else set aside whole.
    """
    if screen_id is not None and not (screen_id and is_id(screen_id)):
        raise ProofplayError(f"{screen_id!r} cannot be a screen's id. Nothing was replayed.")
    count, stored = 0, []
    with warehouse.exclusive_writer(batches.WRITER) as warehouse:
        with _reading(warehouse.home) as backlog:
            for delivery in _deliveries(backlog, raw.MAX_BATCH_BYTES):
                uploads = [(each.origin, _vouched(each.upload, screen_id)) for each in delivery.messages]
                stored += intake.store(warehouse, intake.in_batches(uploads), raw.PLAYER)
                backlog.confirm(delivery)  # A crash above this line replays them again. It cannot lose them.
                count += len(uploads)
        importer.import_stored(warehouse)
        return count, batches.counts(warehouse, stored)


@contextmanager
def _reading(home: Home) -> Iterator[Backlog]:
    with services.broker_reader(home) as reader, reader.reading_dead_letters() as backlog:
        yield backlog


def _deliveries(backlog: Backlog, max_bytes: int) -> Iterator[Delivery]:
    while delivery := backlog.take(max_bytes=max_bytes, max_lines=raw.MAX_BATCH_LINES):
        yield delivery


def _text(upload: Upload) -> bytes:
    with suppress(DamagedGzip, InflatesTooFar):
        return inflate(upload.body)
    return upload.body


def _vouched(upload: Upload, screen_id: str | None) -> Upload:
    if upload.screen_id or screen_id is None or not upload.body:
        return upload
    text = _text(upload)
    return replace(
        upload,
        screen_id=screen_id,
        gzipped=upload.body.startswith(GZIP_MAGIC),
        inflated_bytes=len(text),
        newlines=text.count(b"\n"),
    )
