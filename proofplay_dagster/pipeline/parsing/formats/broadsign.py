"""Broadsign's proof of play. A stored row is one entry of `pop` as JSON, or a line of the daily log."""

import json
from decimal import Decimal, InvalidOperation
from typing import Any

from proofplay_dagster.pipeline.parsing.formats import fields, local_time
from proofplay_dagster.pipeline.parsing.formats.options import RowOptions

_ARRAY_FIELDS = (
    *("display_unit_id", "frame_id", "n_screens", "ad_copy_id", "campaign_id", "schedule_id"),
    *("impressions", "interactions", "end_time", "duration"),
)
_DAILY_FIELDS = (
    *("player_id", "end_time", "duration", "ad_copy_id", "n_screens", "campaign_id", "frame_id"),
    *("display_unit_id", "impressions"),
)
_HOUSE_CAMPAIGN = "0"
_MAX_DURATION_MS = 2**40  # Longer cannot be a duration at all. The import has a limit of its own.
_MAX_AUDIENCE = 10**11


def parse(text: bytes, options: RowOptions) -> fields.Airing:
    return airing(daily_entry(text) if b"\t" in text else named(json.loads(text)), options)


def named(entry: Any) -> dict[str, Any]:
    """An entry of `pop` as an object. It is empty if the entry is neither an object nor an array."""
    if isinstance(entry, list):
        return dict(zip(_ARRAY_FIELDS, entry, strict=False))
    return entry if isinstance(entry, dict) else {}


def daily_entry(line: bytes) -> dict[str, Any]:
    """A line of the daily log as the same object. It is empty if the line was cut within these columns."""
    cells = line.decode(errors="replace").split("\t")
    return dict(zip(_DAILY_FIELDS, cells, strict=False)) if len(cells) > len(_DAILY_FIELDS) else {}


def identifier(entry: dict[str, Any], name: str) -> str:
    """Empty if the entry has no such id."""
    return str(entry[name]) if type(entry.get(name)) in (int, str) else ""


def airing(entry: dict[str, Any], options: RowOptions) -> fields.Airing:
    """Raises `ValueError` if it cannot be read."""
    end, duration = local_time.wall_ms(str(entry.get("end_time"))), float(str(entry.get("duration")))
    has_ids = all(type(entry.get(name)) in (int, str) for name in ("campaign_id", "ad_copy_id"))
    if not (has_ids and abs(duration) < _MAX_DURATION_MS):
        raise ValueError(entry)
    campaign, ad_copy = str(entry["campaign_id"]), str(entry["ad_copy_id"])
    is_house = options.version > 1 and campaign == _HOUSE_CAMPAIGN
    return fields.Airing(
        facts=(entry.get("display_unit_id"), campaign, ad_copy, entry.get("schedule_id"), round(duration)),
        type="play",
        ids=(campaign,),
        order_id="" if is_house else options.order((campaign,), campaign),
        content_id=ad_copy,
        start=end,
        end=end,
        earlier_ms=round(duration),
        audience=_audience(entry.get("impressions")) if options.version > 1 else None,
    )


def _audience(impressions: Any) -> Decimal | None:
    try:
        audience = round(Decimal(str(impressions)), 6)
        return audience if 0 <= audience < _MAX_AUDIENCE else None
    except InvalidOperation:
        return None
