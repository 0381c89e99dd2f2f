"""Xibo's files: a player's stats XML, the CMS's CSV export, and the zip in which the CMS archives it."""

import io
import re
import zipfile
import zlib
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median_low
from xml.etree.ElementTree import Element, ParseError, tostring

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from proofplay_dagster.days import HOUR_MS
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline.files import files, tables, vendor_files
from proofplay_dagster.pipeline.files.screen_rows import Advance
from proofplay_dagster.pipeline.files.vendor_files import Rows, SkippedRow, VendorRow
from proofplay_dagster.pipeline.parsing.formats import xibo
from proofplay_dagster.pipeline.parsing.formats.options import RowOptions

MAX_FILE_BYTES = 256 * 1024 * 1024  # Inflated. A file is read whole.

_ROOTS = ("stats", "log", "records")
_ARCHIVED = "stats.csv"
_REQUIRED = ("type", "fromdt", "todt", "layout", "display")
_OPTIONAL = ("campaign", "media", "duration", "count", "layoutid", "widgetid")
_DELETED = ("not found", "não encontrado")  # What the CMS writes for the name of something that is gone.
_TIME = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d")
_ROUNDING_MS = 1000  # Its times are whole seconds.


@dataclass(frozen=True)
class XiboFiles:
    screen_id: str
    airings: str  # The kind of row that is an airing: `layout` or `media`.
    has_timezone: bool
    options: RowOptions
    advance: Advance

    def rows(self, path: Path) -> Rows:
        blocks = files.log_blocks(path, "xibo", self.advance, readable=(files.ZIP, files.UTF_16))
        content = files.whole(blocks, MAX_FILE_BYTES)
        if not content:
            return iter(())
        elements: Iterator[tuple[int, Element]]
        if re.match(rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*<", content):
            if not self.screen_id:
                raise ProofplayError("a Xibo player's file does not name its screen. Give it with --screen.")
            elements = enumerate(_stats(content), 1)
        else:
            elements = _exported(path, content, self.has_timezone)
        return (self._row(number, element) for number, element in elements)

    def _row(self, number: int, element: Element) -> VendorRow | SkippedRow:
        is_from_cms, kind = element.tag == xibo.EXPORTED, xibo.kind(element)
        screen = element.get("display", "") if is_from_cms else self.screen_id
        if element.tag != "stat" and not is_from_cms:
            return SkippedRow(number, "not_a_stat")
        if self.screen_id not in ("", screen):
            return SkippedRow(number, "other_screen")
        if kind in xibo.KINDS and kind != self.airings:
            return SkippedRow(number, kind)
        if kind == "media" and not (xibo.media_id(element) or element.get("media")):
            return SkippedRow(number, "background")  # It runs beneath the items, which would all overlap it.
        airing = vendor_files.airing_or_none(xibo.airing, [element], self.options)
        return VendorRow(number, screen, tostring(element, "utf-8"), airing, is_from_cms=is_from_cms)


def _stats(content: bytes) -> Iterator[Element]:
    """Each `stat`, and each other element without children that is not within one."""
    if not content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        content = content.replace(b"\0", b"")
        if re.match(rb"\s*<stat[\s/]", bare := content.removeprefix(BOM_UTF8)):
            content = b"<stats>%s</stats>" % bare  # Windows players wrote no root before 2020.
    try:
        events = iterparse(io.BytesIO(content), ["start", "end"])
        _, root = next(events)
        if root.tag not in _ROOTS:
            raise ProofplayError(f"its root is <{root.tag}>, not <stats>, <log> or <records>.")
        open_stats = 0
        for event, element in events:
            if element.tag == "stat":
                open_stats += 1 if event == "start" else -1
                if event == "start":
                    yield Element("stat", element.attrib)
                    root.clear()
            elif event == "end" and not open_stats and element is not root and not len(element):
                yield Element("other")
                root.clear()
    except DefusedXmlException:
        raise ProofplayError("it declares XML entities, which are never expanded.") from None
    except (ParseError, LookupError, ValueError) as error:  # The last two are an unknown encoding's.
        raise ProofplayError(f"its XML is broken: {error}.") from None


def _exported(path: Path, content: bytes, has_timezone: bool) -> Iterator[tuple[int, Element]]:
    """The rows of the CMS's export or archive, as elements with an attribute for each column."""
    if content.startswith(b"PK\x03\x04") and path.suffix.lower() != ".xlsx":
        content = _unzipped(content)
    columns = {name: (name,) for name in (*_REQUIRED, *_OPTIONAL)}
    rows = tables.read(path, content, columns, _REQUIRED)
    if rows is None:
        raise ProofplayError(
            "it is not a xibo log: it is not XML, and has no header with "
            "Type, FromDT, ToDT, Layout and Display."
        )
    if not has_timezone:
        raise ProofplayError(
            "the CMS's export does not say whether its times are in the CMS's zone or in UTC. "
            "Give that with --timezone."
        )
    has_shown_a_time = False
    for number, cells in rows:
        cells |= {
            name: cells[name].replace("/", "-") for name in ("fromdt", "todt") if cells[name][4:5] == "/"
        }
        has_shown_a_time = has_shown_a_time or bool(_TIME.match(cells["fromdt"]))
        if cells["fromdt"] and not has_shown_a_time:
            raise ProofplayError(
                f"row {number} has FromDT {cells['fromdt']!r}, and not a time such as 2026-10-05 10:00:20. A "
                "spreadsheet may have dropped the seconds or swapped day and month. "
                "Import the file as Xibo wrote it."
            )
        kept = {name: cell for name, cell in cells.items() if cell and cell.lower() not in _DELETED}
        yield number, Element(xibo.EXPORTED, kept)


def _unzipped(content: bytes) -> bytes:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if archive.namelist() != [_ARCHIVED]:
                raise ProofplayError(
                    f"it is a zip archive of something else than {_ARCHIVED}. Unpack it first."
                )
            with archive.open(_ARCHIVED) as member:
                return files.whole(iter(lambda: member.read(1 << 20), b""), MAX_FILE_BYTES)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):  # The last is a password's.
        raise ProofplayError("its zip is damaged, or has a password.") from None


def review(rows: list[VendorRow]) -> Rows:
    """Joins the plays that were cut at the hour, and then marks the overlays."""
    joined = {row.number: row for row in rows}
    for first, second in _cut_plays(rows):
        if first.airing and second.airing:
            airing = first.airing._replace(end=second.airing.end)
            joined[first.number] = first._replace(text=first.text + second.text, airing=airing)
            if joined.pop(second.number, None):
                yield SkippedRow(second.number, "joined_at_the_hour")
    yield from vendor_files.with_overlays_marked(list(joined.values()))


def _cut_plays(rows: list[VendorRow]) -> Iterator[tuple[VendorRow, VendorRow]]:
    """The pairs of rows that are one play, which some players cut where it crosses an hour.

    Two whole plays can meet on the hour too. So the parts must add up to no more than the usual length of
    that content in the file or, if it never plays whole there, differ in length.
    """
    lengths: defaultdict[object, list[int]] = defaultdict(list)
    from_the_hour, until_the_hour = {}, []
    for row in rows:
        if (airing := row.airing) and not airing.is_total and (length := airing.end - airing.start) > 0:
            content = airing.facts[:-1]
            if airing.start % HOUR_MS == 0:
                from_the_hour[row.screen, content, airing.start] = row, length
            elif airing.end % HOUR_MS == 0:
                until_the_hour.append((row, length, content, airing.end))
            else:
                lengths[content].append(length)
    usual = {content: median_low(each) for content, each in lengths.items()}
    for first, length, content, hour in until_the_hour:
        if (first.screen, content, hour) in from_the_hour:
            second, rest = from_the_hour[first.screen, content, hour]
            if content in usual:
                is_one_play = length + rest <= usual[content] + _ROUNDING_MS
            else:
                is_one_play = abs(length - rest) > _ROUNDING_MS
            if is_one_play:
                yield first, second
