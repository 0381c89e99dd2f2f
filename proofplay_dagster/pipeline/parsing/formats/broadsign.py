"""Broadsign's real-time proof-of-play JSON. A row is one entry of `pop`."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline.parsing.formats import fields, local_time
from proofplay_dagster.pipeline.parsing.formats.options import RowOptions

_NAMES = (
    *("display_unit_id", "frame_id", "n_screens", "ad_copy_id", "campaign_id", "schedule_id"),
    *("impressions", "interactions", "end_time", "duration"),
)
_SPACE = re.compile(r"\s*")
_MAX_DURATION_MS = 2**40  # Longer cannot be a duration at all. The import has a limit of its own.

# The key is gone before anything else sees the file, wherever it stands.
_DECODER = json.JSONDecoder(object_pairs_hook=lambda pairs: {k: v for k, v in pairs if k != "api_key"})


def rows(content: bytes) -> Iterator[tuple[str, bytes]]:
    """The frame, if it can be read, and the text of each entry of one request, a list of them, or a log."""
    for request in _requests(content):
        if not isinstance(request, dict) or not isinstance(request.get("pop"), list):
            raise ProofplayError("its JSON is not an object with a `pop` list.")
        for entry in request["pop"]:
            try:
                frame = _id(_named(entry).get("frame_id"))
            except ValueError:
                frame = ""
            text = json.dumps(entry, ensure_ascii=False, separators=(",", ":"))
            yield frame, text.encode(errors="backslashreplace")


def _requests(content: bytes) -> Iterator[Any]:
    try:
        text, position = content.decode("utf-8-sig").replace("\0", ""), 0
        while (space := _SPACE.match(text, position)) and space.end() < len(text):
            document, position = _DECODER.raw_decode(text, space.end())
            yield from document if isinstance(document, list) else [document]
    except (ValueError, RecursionError) as error:  # Their messages give the place, never the text.
        raise ProofplayError(f"its JSON is broken: {error}.") from None


def read(texts: pa.Array, options: RowOptions) -> pa.Table:
    return fields.airings(texts, _airing)


def _airing(text: bytes) -> fields.Airing:
    entry = _named(json.loads(text))
    campaign, ad_copy = _id(entry.get("campaign_id")), _id(entry.get("ad_copy_id"))
    end, duration = local_time.wall_ms(str(entry.get("end_time"))), float(str(entry.get("duration")))
    if not abs(duration) < _MAX_DURATION_MS:
        raise ValueError(duration)
    facts = (entry.get("display_unit_id"), campaign, ad_copy, entry.get("schedule_id"), round(duration))
    return fields.Airing(facts, "play", campaign, ad_copy, end, end, earlier_ms=round(duration))


def _named(entry: Any) -> dict[str, Any]:
    if isinstance(entry, list):
        return dict(zip(_NAMES, entry, strict=False))
    if isinstance(entry, dict):
        return entry
    raise ValueError(entry)


def _id(value: Any) -> str:
    if type(value) not in (int, str):
        raise ValueError(value)
    return str(value)
