"""An upload as a Kafka record."""

from typing import Any

from proofplay_dagster.broker.envelope import HEADER, header, unpack
from proofplay_dagster.broker.interface import Upload

__all__ = ["HEADER", "header", "upload_of"]


def upload_of(record: Any) -> Upload:
    try:
        facts = dict(record.headers() or ()).get(HEADER)
    except (UnicodeDecodeError, SystemError):  # How the client reports a header name that is not UTF-8.
        facts = None
    return unpack(record.key() or b"", facts or b"", record.value() or b"", record.timestamp()[1])
