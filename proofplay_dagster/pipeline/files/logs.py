"""Other systems' log files as uploads."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo

from isal import isal_zlib

from player_agent.protocol import AIRING_TYPES, EVENT_TYPES, MAX_INFLATED_BYTES, is_id
from proofplay_dagster.broker.interface import Upload
from proofplay_dagster.days import now_ms
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.ingest.inflate import GZIP
from proofplay_dagster.pipeline.files import intake, legacy_files, vendor_files, zones
from proofplay_dagster.pipeline.files.screen_rows import Refuse, ScreenRows
from proofplay_dagster.pipeline.files.zones import Zones
from proofplay_dagster.pipeline.parsing.formats import broadsign, row_numbers, xibo
from proofplay_dagster.pipeline.parsing.formats.options import READING, RowOptions
from proofplay_dagster.pipeline.parsing.formats.rows import LEGACY
from proofplay_dagster.warehouse.client import Warehouse

Advance = Callable[[int], None]  # Is told of the bytes read.
Take = Callable[[Warehouse, Iterable[intake.Batch], str], list[int]]


@dataclass(frozen=True)
class Options:
    source: str = LEGACY
    timezone: ZoneInfo | None = None  # Of screens that the catalogue lacks.
    types: Mapping[str, str] = field(default_factory=dict)  # Legacy: by code, those that are not plays.
    screen_id: str = ""  # Xibo, as are the next two.
    airings: str = "layout"
    orders: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        types = (*AIRING_TYPES, *EVENT_TYPES)
        if unknown := sorted(set(self.types.values()) - set(types)):
            raise ProofplayError(f"{unknown[0]!r} is not a type of line. Those are {', '.join(types)}.")
        if self.source == "xibo" and not self.screen_id:
            raise ProofplayError("A Xibo file does not name its screen. Give it with --screen.")
        if bad := [name for name in (self.screen_id, *self.orders.values()) if not is_id(name)]:
            raise ProofplayError(f"{bad[0]!r} is not an id: at most 64 characters, and no semicolon.")


@dataclass(frozen=True)
class Stored:
    batches: list[int]
    refused: dict[Path, str]  # The files that were not stored to their end, and why.


def pairs(texts: Iterable[str]) -> dict[str, str]:
    """A mapping from options such as `2=partial`."""
    mapping: dict[str, str] = {}
    for text in texts:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not equals or mapping.setdefault(key, value) != value:
            raise ProofplayError(f"{text!r} must have the form FROM=TO, with one TO for each FROM.")
    return mapping


def store(
    warehouse: Warehouse,
    paths: Iterable[Path],
    options: Options,
    advance: Advance = lambda _: None,
    take: Take = intake.carry,
) -> Stored:
    """Read files into batches, and `take` those. A file that is refused does not stop the others."""
    refused: dict[Path, str] = {}
    with warehouse.exclusive_writer(zones.WRITER) as writer:
        known = Zones(writer, options.timezone)

        def accepted() -> Iterator[ScreenRows]:
            for found in read(paths, options, refused.__setitem__, advance):
                try:
                    known.fix(each.screen_id for each in found)
                except ProofplayError as error:
                    refused[found[0].path] = str(error)
                else:
                    yield from found

        def each_batch() -> Iterator[intake.Batch]:
            for batch in intake.in_batches(uploads(accepted(), options, known.of)):
                known.save(writer)  # First: no line may stand whose zone is not on record.
                yield batch

        return Stored(take(warehouse, each_batch(), options.source), refused)


def read(
    paths: Iterable[Path], options: Options, refuse: Refuse, advance: Advance
) -> Iterator[list[ScreenRows]]:
    """A list for each file, or for each part of a large one."""
    if options.source == LEGACY:
        return legacy_files.read(paths, refuse, advance)
    rows: Mapping[str, vendor_files.Rows] = {
        "xibo": lambda content: ((options.screen_id, row) for row in xibo.rows(content, options.airings)),
        "broadsign": broadsign.rows,
    }
    return vendor_files.read(paths, options.source, rows[options.source], refuse, advance)


def uploads(
    found: Iterable[ScreenRows], options: Options, zone_of: Callable[[str], str]
) -> Iterator[tuple[str, Upload]]:
    reading = cache(lambda zone: str(RowOptions(zone, options.types, options.orders)))
    last, origin = None, ""
    for path, screen_id, text, lines, rows in found:
        if path is not last:
            last, origin = path, os.fsencode(path.absolute()).decode(errors="backslashreplace")
        gzipped = len(text) <= MAX_INFLATED_BYTES
        body = isal_zlib.compress(text, 1, GZIP) if gzipped else bytes(text)
        headers = {READING: reading(zone_of(screen_id)), row_numbers.HEADER: rows}
        yield origin, Upload(screen_id, now_ms(), body, gzipped, len(text), lines, headers)
