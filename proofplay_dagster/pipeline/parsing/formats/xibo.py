"""Xibo's proof of play. A stored row is a player's `stat` element, or a `row` of the CMS's export.

A play that the player cut at the hour is stored as one row, with both of its elements.
"""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import fromstring

from player_agent.protocol import is_id
from proofplay_dagster.days import HOUR_MS
from proofplay_dagster.pipeline.parsing.formats import fields, local_time
from proofplay_dagster.pipeline.parsing.formats.options import RowOptions

EXPORTED = "row"
KINDS = ("layout", "media", "event")

_NO_ID = ("", "null", "undefined", "background", "splash")


def kind(stat: Element) -> str:
    """Its type in lower case. Some players call a media row `widget`."""
    name = stat.get("type", "").lower()
    return "media" if name == "widget" else name


def media_id(stat: Element) -> str:
    """Empty for a background."""
    return _id(stat, "mediaid", "mediaId", "widgetid", "widgetId")


def parse(text: bytes, options: RowOptions) -> fields.Airing:
    return airing(list(fromstring(b"<stats>%s</stats>" % text)), options)


def airing(parts: Sequence[Element], options: RowOptions) -> fields.Airing:
    """Raises `ValueError` if it cannot be read. The last of its `facts` is the end of its first part."""
    stat = parts[0]
    start, end = (local_time.wall_ms(stat.get(name, "")) for name in ("fromdt", "todt"))
    layout = _id(stat, "layoutid")
    item = media_id(stat) if kind(stat) == "media" else layout
    facts: tuple[str, ...]
    ids: tuple[str, ...]
    if stat.tag == EXPORTED:  # An export has names only, so its archive's ids are no part of the facts.
        name, campaign = (
            stat.get("media" if kind(stat) == "media" else "layout", ""),
            stat.get("campaign", ""),
        )
        facts, ids = (stat.get("layout", ""), name), tuple(filter(None, (item, name, campaign)))
        order = options.order(ids, campaign if campaign and is_id(campaign) else None)
        content = fields.as_id(name)
    else:
        facts, ids = (layout, item, _id(stat, "scheduleid")), (item,)
        order = options.order(ids, item) if item else options.orders.get(item, "")
        content = item
    return fields.Airing(
        facts=(kind(stat), *facts, end),
        type="play" if kind(stat) in KINDS else "",
        ids=ids,
        order_id=order,
        content_id=content,
        start=start,
        end=local_time.wall_ms(parts[-1].get("todt", "")),
        is_total=int(stat.get("count") or 1) > 1 or (options.version > 1 and _is_bucket(stat, end - start)),
    )


def _is_bucket(stat: Element, length_ms: int) -> bool:
    """A total of one play has the bounds of its hour or day, and the seconds played as its `duration`."""
    seconds = stat.get("duration")
    return bool(length_ms >= HOUR_MS and seconds and float(seconds) * 1000 < length_ms - 1000)


def _id(stat: Element, *names: str) -> str:
    return next((value for name in names if (value := stat.get(name, "").strip()).lower() not in _NO_ID), "")
