"""Legacy files as each screen's rows. Small files are read many at a time, and large ones in parts."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline.ahead import one_ahead
from proofplay_dagster.pipeline.files import files
from proofplay_dagster.pipeline.files.screen_rows import Advance, ScreenRows, screen_id
from proofplay_dagster.pipeline.parsing import scanning
from proofplay_dagster.pipeline.parsing.formats import legacy, row_numbers
from proofplay_dagster.pipeline.parsing.lines import array, changes, column
from proofplay_dagster.pipeline.parsing.upload_text import Piece

# Large, so that a part that holds thousands of screens still has many rows of each.
PART_BYTES = 16 * 1024 * 1024
PART_ROWS = 250_000

Refuse = Callable[[Path, str], None]  # Is called with a file that cannot be read to its end, and why.

_LAST_FIELD = r"^(?:[^;]*;){7}(?P<id>[^;\r\n]*)\r?\n$"
_TORN_ROW = rb"\d+(?:;\d*(?:;[^;\n]*){0,6})?\s*"


@dataclass(frozen=True)
class _Part:
    path: Path
    text: bytes
    rows_before: int
    rows: int


def read(paths: Iterable[Path], refuse: Refuse, advance: Advance) -> Iterator[list[ScreenRows]]:
    """A list for each file, or for each part of a large one."""
    refused: set[Path] = set()
    # Threads read and split the next parts while the caller stores the last ones.
    split = one_ahead(map(_split, one_ahead(_gathered(paths, refuse, refused, advance))))
    for part, by_screen in chain.from_iterable(split):
        if not part.rows_before and by_screen and not any(each.screen_id for each in by_screen):
            text = part.text.replace(b"\0", b"").strip()
            if not re.fullmatch(_TORN_ROW, text):
                seems = files.kind(text)
                but = f", but {seems}" if seems and "legacy" not in seems else ""
                refused.add(part.path)
                refuse(
                    part.path,
                    f"it is not a legacy log{but}: "
                    "no row reads boot;seq;order;content;type;start;end;device, with times such as "
                    "2026-10-05 08:03:10.",
                )
        if part.path not in refused:
            yield by_screen


def _gathered(
    paths: Iterable[Path], refuse: Refuse, refused: set[Path], advance: Advance
) -> Iterator[list[_Part]]:
    parts: list[_Part] = []
    size = rows = 0
    for path in paths:
        for part in _parts(path, refuse, advance):
            parts.append(part)
            size, rows = size + len(part.text), rows + part.rows
            if size >= PART_BYTES // 2 or rows >= PART_ROWS // 2:
                yield parts
                parts, size, rows = [], 0, 0
            if path in refused:
                break
    if parts:
        yield parts


def _parts(path: Path, refuse: Refuse, advance: Advance) -> Iterator[_Part]:
    text, rows, before = bytearray(), 0, 0
    try:
        for block in files.blocks(path, advance):
            if not (text or before) and (wrapping := files.wrapping(block)):
                refuse(path, f"it is {wrapping}")
                return
            text += block
            rows += block.count(b"\n")
            if len(text) >= PART_BYTES or rows >= PART_ROWS:
                end = text.rfind(b"\n") + 1 or len(text)  # Text this long without a newline is not a row.
                yield _Part(path, bytes(text[:end]), before, rows)
                text, rows, before = text[end:], 0, before + rows
    except ProofplayError as error:
        del text[text.rfind(b"\n") + 1 :]
        refuse(path, f"{error} Only its first {before + rows:,} rows could be read.")
    if text:
        yield _Part(path, bytes(text), before, rows)


def _split(parts: list[_Part]) -> list[tuple[_Part, list[ScreenRows]]]:
    texts = [part.text if part.text.endswith(b"\n") else part.text + b"\n" for part in parts]
    rows = Piece(list(range(len(parts))), texts, [part.rows_before for part in parts]).lines()
    rows, screens = _with_screens(rows.rename_columns({"upload": "part"}))
    # A row's fragments go to uploads of their own, since an upload has one line for each row.
    keys = [column(rows, name) for name in ("part", "screen", "fragment")]
    order = np.lexsort([column(rows, "line_number"), *reversed(keys)])
    firsts = np.flatnonzero(changes(*(key[order] for key in keys)))
    bounds = np.append(firsts, len(order))
    in_order = array(rows if (np.diff(order) == 1).all() else rows.select(["text"]).take(order), "text")
    text, offsets = scanning.text_of(in_order), np.append(0, np.cumsum(pc.binary_length(in_order)))[bounds]

    by_screen: list[list[ScreenRows]] = [[] for _ in parts]
    for part, screen, (begin, end), *rest in zip(
        *(key[order[firsts]].tolist() for key in keys[:2]),
        pairwise(offsets.tolist()),
        np.diff(bounds).tolist(),
        row_numbers.written(column(rows, "line_number")[order], firsts),
        strict=True,
    ):
        by_screen[part].append(ScreenRows(parts[part].path, screens[screen], text[begin:end], *rest))
    return [
        (part, each if part.text.endswith(b"\n") else _without_torn_id(part, each))
        for part, each in zip(parts, by_screen, strict=True)
    ]


def _with_screens(rows: pa.Table) -> tuple[pa.Table, list[str]]:
    """The rows that are not blank, each with its `screen`: a place in the list, empty if none is known."""
    rows = rows.append_column("fragment", pa.array(np.zeros(rows.num_rows, np.int32)))
    scan = legacy.scanned(array(rows, "text"))
    devices = scan["screen_id"]
    if not pc.all(scan["is_read"], min_count=0).as_py():
        broken = _fragments(rows.filter(pc.invert(scan["is_read"])))
        broken = broken.filter(pc.invert(legacy.are_blank(broken["text"])))
        mended = legacy.scanned(broken["text"].combine_chunks())
        rows, devices = rows.filter(scan["is_read"]), devices.filter(scan["is_read"])
        guessed = _guessed_devices(broken, pa.table({"part": rows["part"], "id": devices}))
        their_devices = pc.if_else(mended["is_read"], mended["screen_id"].cast(pa.binary()), guessed)
        rows = pa.concat_tables([rows, broken])
        devices = pa.chunked_array([*devices.chunks, *their_devices.dictionary_encode().chunks], devices.type)
    devices = devices.combine_chunks()
    names = [screen_id(legacy.identifier(device)) for device in devices.dictionary.to_pylist()]
    screens = pa.array(names, pa.string()).dictionary_encode()
    return rows.append_column("screen", screens.indices.take(devices.indices)), screens.dictionary.to_pylist()


def _guessed_devices(broken: pa.Table, sound: pa.Table) -> pa.Array:
    """Each broken row's eighth and last field, if a sound row of its part has that `id`. Else nothing."""
    known = {(row["part"], row["id"]) for row in sound.group_by(["part", "id"]).aggregate([]).to_pylist()}
    ids = pc.struct_field(pc.extract_regex(broken["text"], _LAST_FIELD), "id")
    pairs = zip(broken["part"].to_pylist(), ids.to_pylist(), strict=True)
    return pa.array([pair[1] if pair in known else b"" for pair in pairs], pa.binary())


def _fragments(broken: pa.Table) -> pa.Table:
    """Broken rows, cut apart at their NULs if that frees a whole row: a card has overwritten a newline."""
    has_nul = pc.match_substring(broken["text"], "\0")
    fragments = []
    for row in broken.filter(has_nul).to_pylist():
        texts = [text + b"\n" for text in re.split(rb"\0+", row["text"][:-1])]
        if not pc.any(legacy.scanned(pa.array(texts))["is_read"]).as_py():
            texts = [row["text"]]
        fragments += [{**row, "text": text, "fragment": number} for number, text in enumerate(texts)]
    return pa.concat_tables(
        [broken.filter(pc.invert(has_nul)), pa.Table.from_pylist(fragments, broken.schema)]
    )


def _without_torn_id(part: _Part, by_screen: list[ScreenRows]) -> list[ScreenRows]:
    """A last row that was torn within its device's id would read as another screen's. It gets none."""
    last = str(part.rows_before + part.rows + 1)
    return [
        each._replace(screen_id="")
        if each.row_numbers == last
        and any(other.screen_id.startswith(each.screen_id) and other is not each for other in by_screen)
        else each
        for each in by_screen
    ]
