"""A Xibo player's stats XML. A row is one `stat` element."""

import io
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from functools import partial
from xml.etree.ElementTree import Element, ParseError, tostring

import pyarrow as pa
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring, iterparse

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline.parsing.formats import fields, local_time
from proofplay_dagster.pipeline.parsing.formats.options import RowOptions

_ROOTS = ("stats", "log", "records")
_TYPES = ("layout", "media", "widget", "event")
_NO_ID = ("", "null", "undefined", "background", "splash")


def rows(content: bytes, airings: str) -> Iterator[bytes | None]:
    """Each `stat` of a file, or `None` for one that tells of something else than the type `airings`."""
    if not content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        content = content.replace(b"\0", b"")
    try:
        events = iterparse(io.BytesIO(content), ["start"])
        _, root = next(events)
        if root.tag not in _ROOTS:
            raise ProofplayError(f"its root is <{root.tag}>, not <stats>, <log> or <records>.")
        for _, element in events:
            if element.tag == "stat":
                kind = element.get("type", "").lower()
                # A background runs beneath the items, which would all overlap it.
                is_other = kind != airings or (kind == "media" and not _id(element, "mediaid", "mediaId"))
                yield (
                    None
                    if kind in _TYPES and is_other
                    else tostring(Element("stat", element.attrib), "utf-8")
                )
                root.clear()
    except DefusedXmlException:
        raise ProofplayError("it declares XML entities, which are never expanded.") from None
    except (ParseError, LookupError, ValueError) as error:  # The last two are an unknown encoding's.
        raise ProofplayError(f"its XML is broken: {error}.") from None


def read(texts: pa.Array, options: RowOptions) -> pa.Table:
    return fields.airings(texts, partial(_airing, options))


def _airing(options: RowOptions, text: bytes) -> fields.Airing:
    stat = fromstring(text)
    kind = stat.get("type", "").lower()
    layout, media = _id(stat, "layoutid"), _id(stat, "mediaid", "mediaId")
    own = media if kind == "media" else layout
    start, end = (local_time.wall_ms(stat.get(name, "")) for name in ("fromdt", "todt"))
    return fields.Airing(
        facts=(kind, layout, own, _id(stat, "scheduleid"), end),
        type="play" if kind in _TYPES else "",
        order_id=options.orders.get(own, own),
        content_id=own,
        start=start,
        end=end,
        is_total=int(stat.get("count") or 1) > 1,
    )


def _id(stat: Element, *names: str) -> str:
    return next((value for name in names if (value := stat.get(name, "").strip()).lower() not in _NO_ID), "")
