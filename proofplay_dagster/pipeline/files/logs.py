"""Importing other systems' log files: each screen's rows become an upload, with the options to read it by."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from zoneinfo import ZoneInfo

from isal import isal_zlib

from player_agent.protocol import AIRING_TYPES, EVENT_TYPES, MAX_INFLATED_BYTES, is_id
from proofplay_dagster.broker.interface import Upload
from proofplay_dagster.days import now_ms
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.ingest.inflate import GZIP
from proofplay_dagster.pipeline.files import (
    brightsign_files,
    broadsign_files,
    imports,
    intake,
    legacy_files,
    repeats,
    vendor_files,
    xibo_files,
)
from proofplay_dagster.pipeline.files.screen_rows import Advance, ImportReport, ScreenRows
from proofplay_dagster.pipeline.files.ties import Ties
from proofplay_dagster.pipeline.parsing.formats import row_numbers
from proofplay_dagster.pipeline.parsing.formats.options import READING, RowOptions
from proofplay_dagster.pipeline.parsing.formats.rows import LEGACY
from proofplay_dagster.pipeline.parsing.lines import IMPORT
from proofplay_dagster.warehouse.client import Warehouse

Take = Callable[[Warehouse, Iterable[intake.Batch], str], list[int]]


@dataclass(frozen=True)
class Options:
    source: str = LEGACY
    timezone: ZoneInfo | None = None  # Of screens that the catalogue lacks, and of a Xibo CMS's export.
    types: Mapping[str, str] = field(default_factory=dict)  # The type of each legacy code.
    orders: Mapping[str, str] = field(default_factory=dict)  # The order of each of a vendor's ids.
    screen_id: str = ""  # For Xibo and BrightSign.
    airings: str = ""  # The kind of Xibo row that is an airing, if not `layout`.
    by_player: bool = False  # Whether a Broadsign player is the screen, and not its frame.

    def __post_init__(self) -> None:
        types = (*AIRING_TYPES, *EVENT_TYPES)
        if unknown := sorted(set(self.types.values()) - set(types)):
            raise ProofplayError(f"{unknown[0]!r} is not a type of line. Those are {', '.join(types)}.")
        if bad := [name for name in (self.screen_id, *self.orders.values()) if not is_id(name)]:
            raise ProofplayError(f"{bad[0]!r} is not an id: at most 64 characters, and no semicolon.")


def store(
    warehouse: Warehouse,
    paths: Iterable[Path],
    options: Options,
    advance: Advance = lambda _: None,
    take: Take = intake.carry,
    author: str = "",
) -> ImportReport:
    """Read files into batches, and `take` those. A file that is refused does not stop the others."""
    paths = list(paths)
    with imports.recorded(warehouse, options.source, paths, vars(options), author) as (writer, import_id):
        ties, earlier = Ties(writer, options.timezone), repeats.Repeats(warehouse, options.source)
        report = ImportReport(import_id, notes=ties.notes)

        def tied() -> Iterator[ScreenRows]:
            for part in read(paths, options, report, advance):
                try:
                    placed = ties.apply(part, options.by_player)
                except ProofplayError as error:
                    report.refused[part[0].path] = str(error)
                else:
                    yield from placed

        def each_batch() -> Iterator[intake.Batch]:
            for batch in intake.in_batches(uploads(tied(), options, ties.zone, {IMPORT: str(import_id)})):
                ties.save(writer, import_id)
                if sifted := earlier.sift(batch):
                    yield sifted

        report.batches = take(warehouse, each_batch(), options.source)
        earlier.replace_earlier_copies(report.batches)
        if earlier.skipped:
            report.skipped[repeats.SKIPPED] = earlier.skipped
        return report


def read(
    paths: Iterable[Path], options: Options, report: ImportReport, advance: Advance
) -> Iterator[list[ScreenRows]]:
    """A list for each file, or for each part of a large one."""
    if options.source == LEGACY:
        return legacy_files.read(paths, report.refused.__setitem__, advance)
    mapped = RowOptions(orders=options.orders, has_mapping=bool(options.orders))
    if options.source == "xibo":
        airings, has_timezone = options.airings or "layout", options.timezone is not None
        xibo = xibo_files.XiboFiles(options.screen_id, airings, has_timezone, mapped, advance)
        return vendor_files.read(paths, xibo.rows, xibo_files.review, report)
    if options.source == "brightsign":
        rows = partial(brightsign_files.rows, options.screen_id, mapped, advance)
        return vendor_files.read(paths, rows, vendor_files.with_overlays_marked, report)
    return vendor_files.read(paths, partial(broadsign_files.rows, mapped, advance), iter, report)


def uploads(
    each_screen: Iterable[ScreenRows],
    options: Options,
    zone: Callable[[ScreenRows], str],
    headers: Mapping[str, str],
) -> Iterator[tuple[str, Upload]]:
    """Pairs of a file's name and an upload. An upload carries only the part of the mapping that it needs."""

    @cache
    def row_options(timezone: str, ids: frozenset[str], set_aside_as: str) -> str:
        orders = {id: options.orders[id] for id in sorted(ids)}
        types = dict(sorted(options.types.items()))
        return str(RowOptions(timezone, types, orders, bool(options.orders), set_aside_as))

    origin, mapped_ids = cache(imports.origin), frozenset(options.orders)
    for rows in each_screen:
        is_gzipped = len(rows.text) <= MAX_INFLATED_BYTES
        body = isal_zlib.compress(rows.text, 1, GZIP) if is_gzipped else bytes(rows.text)
        reading = row_options(zone(rows), rows.ids & mapped_ids, rows.set_aside_as)
        all_headers = {**headers, READING: reading, row_numbers.HEADER: rows.row_numbers}
        yield (
            origin(rows.path),
            Upload(rows.screen_id, now_ms(), body, is_gzipped, len(rows.text), rows.lines, all_headers),
        )
