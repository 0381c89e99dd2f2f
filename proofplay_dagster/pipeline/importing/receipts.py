"""Checks the endpoint's clock, before it is used to correct a player's.

An upload cannot have been received after it is imported, or long before uploads that were imported
earlier. One that says so gets the importer's time instead. Its player's clock cannot be measured any more,
so its lines are held unless that clock agrees with the importer's.
"""

from dataclasses import replace

from player_agent.protocol import MAX_CLOCK_SKEW_MS, UNVERIFIED_HEADER
from proofplay_dagster.broker.interface import DOUBTED_RECEIPT, Upload
from proofplay_dagster.days import DAY_MS, HOUR_MS
from proofplay_dagster.ingest.receipt import agree, player_clock_ms


def checked(upload: Upload, earlier_ms: int, now_ms: int) -> Upload:
    """`earlier_ms` is when the batch before this one began to be received."""
    if earlier_ms - HOUR_MS <= upload.received_ms <= now_ms + MAX_CLOCK_SKEW_MS:
        return upload
    if now_ms < earlier_ms - MAX_CLOCK_SKEW_MS:  # It is the importer's clock that went back.
        return upload
    clock_ms = player_clock_ms(upload.headers, upload.received_ms)
    if clock_ms is None or agree(clock_ms, upload.received_ms):
        is_wrong = upload.received_ms > now_ms + DAY_MS
    else:
        is_in_sequence = earlier_ms - MAX_CLOCK_SKEW_MS <= clock_ms <= now_ms + MAX_CLOCK_SKEW_MS
        is_wrong = is_in_sequence or upload.received_ms > now_ms
    if not is_wrong:
        return upload
    headers = {**upload.headers, DOUBTED_RECEIPT: str(upload.received_ms)}
    if clock_ms is not None and not agree(clock_ms, now_ms):
        headers[UNVERIFIED_HEADER] = "1"
    return replace(upload, received_ms=now_ms, headers=headers)
