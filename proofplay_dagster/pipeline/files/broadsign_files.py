"""Broadsign's files: real-time proof-of-play requests as JSON, and the daily log of a whole network."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline.files import files, vendor_files
from proofplay_dagster.pipeline.files.screen_rows import Advance
from proofplay_dagster.pipeline.files.vendor_files import Rows, VendorRow
from proofplay_dagster.pipeline.parsing.formats import broadsign
from proofplay_dagster.pipeline.parsing.formats.options import RowOptions

MAX_JSON_BYTES = 64 * 1024 * 1024  # Inflated. JSON is read whole, and the daily log a part at a time.

_SAMPLE_ROWS = 1000
_SPACE = re.compile(r"\s*")

# The key is gone before anything else sees the file, wherever it stands.
_DECODER = json.JSONDecoder(object_pairs_hook=lambda pairs: {k: v for k, v in pairs if k != "api_key"})


def rows(options: RowOptions, advance: Advance, path: Path) -> Rows:
    blocks = files.log_blocks(path, "broadsign", advance)
    head = next(blocks, b"")
    if files.kind(head) == files.JSON:
        return _real_time(files.whole(chain([head], blocks), MAX_JSON_BYTES), options)
    return _daily(files.lines(chain([head], blocks)), options)


def _row(number: int, text: bytes, entry: dict[str, Any], player: str, options: RowOptions) -> VendorRow:
    airing = vendor_files.airing_or_none(broadsign.airing, entry, options)
    return VendorRow(number, broadsign.identifier(entry, "frame_id"), text, airing, player)


def _real_time(content: bytes, options: RowOptions) -> Rows:
    """The entries of one request, a list of them, or one after another."""
    number = 0
    for request in _requests(content):
        if not isinstance(request, dict) or not isinstance(request.get("pop"), list):
            raise ProofplayError("its JSON is not an object with a `pop` list.")
        player = broadsign.identifier(request, "player_id")
        for entry in request["pop"]:
            number += 1
            text = json.dumps(entry, ensure_ascii=False, separators=(",", ":")).encode(
                errors="backslashreplace"
            )
            yield _row(number, text, broadsign.named(entry), player, options)


def _requests(content: bytes) -> Iterator[Any]:
    try:
        text, position = content.decode("utf-8-sig").replace("\0", ""), 0
        while (space := _SPACE.match(text, position)) and space.end() < len(text):
            document, position = _DECODER.raw_decode(text, space.end())
            yield from document if isinstance(document, list) else [document]
    except (ValueError, RecursionError) as error:  # Their messages give the place, never the text.
        raise ProofplayError(f"its JSON is broken: {error}.") from None


def _daily(lines: Iterator[tuple[int, bytes]], options: RowOptions) -> Rows:
    """The log does not state its form, so its first rows must show local times and milliseconds."""

    def row(number: int, line: bytes) -> VendorRow:
        entry = broadsign.daily_entry(line)
        return _row(number, line, entry, broadsign.identifier(entry, "player_id"), options)

    every_row = (row(*line) for line in lines)
    sample = list(islice(every_row, _SAMPLE_ROWS))
    durations = [each.airing.earlier_ms for each in sample if each.airing]
    if sample and not durations:
        raise ProofplayError(
            "it is not a broadsign log: it is not JSON, and no row has the daily log's columns between tabs, "
            "with an end time such as 2026-10-05 11:00:10 in the second."
        )
    if durations and max(durations) < 1000:
        raise ProofplayError("its durations are all below 1000, so they do not seem to be milliseconds.")
    return chain(sample, every_row)
