"""What the readers of vendors' files share: reading in parts, finding overlays, and grouping by screen."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline.files.screen_rows import ImportReport, ScreenRows, screen_id
from proofplay_dagster.pipeline.parsing.formats.fields import Airing

PART_ROWS = 250_000
_NEIGHBOURS = 20  # How many later airings are looked at to tell whether a row lies over them.


class VendorRow(NamedTuple):
    number: int
    screen: str
    text: bytes
    airing: Airing | None  # None if it cannot be read. It is stored all the same, and set aside.
    player: str = ""
    is_from_cms: bool = False
    set_aside_as: str = ""


class SkippedRow(NamedTuple):
    """A row that does not tell of an airing."""

    number: int
    kind: str


Rows = Iterator[VendorRow | SkippedRow]
Review = Callable[[list[VendorRow]], Rows]  # Decides what only a row's neighbours can show.


def airing_or_none(read: Callable[..., Airing], *arguments: Any) -> Airing | None:
    try:
        return read(*arguments)
    except ValueError:
        return None


def read(
    paths: Iterable[Path], rows: Callable[[Path], Rows], review: Review, report: ImportReport
) -> Iterator[list[ScreenRows]]:
    """A list for each file, or for each part of a large one. The rows before any damage are kept."""

    def unskipped(rows: Rows) -> Iterator[VendorRow]:
        for row in rows:
            if isinstance(row, SkippedRow):
                report.skipped[row.kind] += 1
            else:
                yield row

    for path in paths:
        part: list[VendorRow] = []
        for row in unskipped(_until_refused(path, rows, report)):
            part.append(row)
            if len(part) == PART_ROWS:
                yield _by_screen(path, unskipped(review(part)), report)
                part = []
        yield _by_screen(path, unskipped(review(part)), report)


def _until_refused(path: Path, rows: Callable[[Path], Rows], report: ImportReport) -> Rows:
    number = 0
    try:
        for row in rows(path):
            number = row.number
            yield row
    except ProofplayError as error:
        report.refused[path] = (
            f"{error} Only its first {number:,} rows could be read." if number else str(error)
        )


def _by_screen(path: Path, rows: Iterable[VendorRow], report: ImportReport) -> list[ScreenRows]:
    groups: defaultdict[tuple[str, str, bool, str], list[VendorRow]] = defaultdict(list)
    for row in rows:
        groups[row.screen, row.player, row.is_from_cms, row.set_aside_as].append(row)
        if row.airing and row.airing.order_id is None and not (row.set_aside_as or row.airing.is_total):
            report.unmapped[" / ".join(row.airing.ids)] += 1
    return [
        ScreenRows(
            path,
            screen_id(screen.encode(errors="surrogatepass")),
            text=b"".join(row.text + b"\n" for row in group),
            lines=len(group),
            row_numbers=",".join(str(row.number) for row in group),
            ids=frozenset(id for row in group if row.airing for id in row.airing.ids),
            set_aside_as=set_aside_as,
            is_from_cms=is_from_cms,
            player=screen_id(player.encode(errors="surrogatepass")),
            first_wall_ms=min((row.airing.start for row in group if row.airing), default=0),
        )
        for (screen, player, is_from_cms, set_aside_as), group in groups.items()
    ]


def with_overlays_marked(rows: list[VendorRow]) -> Rows:
    """Marks each row that contains whole paid airings, all of which would otherwise overlap it unbilled.

    One such airing is enough, unless the row is paid for too: then it takes two.
    """
    spans: defaultdict[str, set[tuple[int, int]]] = defaultdict(set)
    for row in rows:
        if (airing := row.airing) and airing.order_id and airing.start < airing.end and not airing.is_total:
            spans[row.screen].add((airing.start, airing.end))
    paid = {screen: sorted(each) for screen, each in spans.items()}
    for row in rows:
        is_overlay = False
        if (airing := row.airing) and not airing.is_total and row.screen in paid:
            first = bisect_left(paid[row.screen], (airing.start,))
            later = paid[row.screen][first : first + _NEIGHBOURS]
            within = sum(span[1] <= airing.end and span != (airing.start, airing.end) for span in later)
            is_overlay = within >= (2 if airing.order_id else 1)
        yield row._replace(set_aside_as="overlay") if is_overlay else row
