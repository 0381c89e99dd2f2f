"""The catalogue as files that load back as no change."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xlsxwriter

from proofplay_dagster.catalog import coded, logo, store, timeline
from proofplay_dagster.catalog.coded import Coded
from proofplay_dagster.catalog.kinds import KINDS, NETWORK, Kind, Terms, written
from proofplay_dagster.catalog.sheets import FORMULA, MAX_WORKBOOK_ROWS
from proofplay_dagster.catalog.terms import FOREVER, current_version
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import write_durably
from proofplay_dagster.warehouse.client import Warehouse

Tables = Mapping[str, Iterable[Sequence[str]]]  # The rows of each kind, under their header.


class Entries(NamedTuple):
    """Entries of one kind, as columns. Millions of bookings have a few ids and terms in common."""

    keys: list[Coded[Any]]
    terms: Coded[Terms | None]


_NO_ENTRIES = Entries([], coded.constant(None, 0))


def export(
    warehouse: Warehouse,
    path: Path,
    *,
    version: int | None = None,
    day: date | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Write a CSV file for each kind into a folder, or a sheet for each if `path` ends in .xlsx.

    By default they hold the latest terms of the latest version. The logo is written beside them.
    """
    if not (current := current_version(warehouse)):
        raise ProofplayError("The catalogue is empty. Load one with `proofplay catalog load`.")
    if version is not None and not 0 < version <= current:
        raise ProofplayError(f"The catalogue has no version {version}. Its versions are 1 to {current}.")
    entries = {
        kind: entries_on(warehouse, kind, version or current, day or FOREVER) for kind in KINDS.values()
    }
    is_workbook, images = path.suffix.lower() == ".xlsx", {}
    if (network := next(iter(entries[NETWORK].terms), None)) and network["logo"]:
        suffix, image = logo.as_file(network["logo"])
        file = path.with_name(f"{path.stem}-logo{suffix}") if is_workbook else path / f"logo{suffix}"
        images[file] = image
        entries[NETWORK] = Entries([], coded.constant({**network, "logo": file.name}, 1))
    if is_workbook:
        contents = {path: workbook({kind.name: rows(kind, its) for kind, its in entries.items()})}
    else:
        contents = {path / f"{kind.name}.csv": _csv(kind, its) for kind, its in entries.items()}
    return write(contents | images, overwrite)


def write(contents: Mapping[Path, bytes], overwrite: bool) -> list[Path]:
    for file in contents:
        if not overwrite and file.exists():
            raise ProofplayError(f"{file} is already there. Write somewhere else, or add --overwrite.")
    for file, content in contents.items():
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            write_durably(file, content)
        except OSError as error:
            raise ProofplayError(f"{file} cannot be written: {error.strerror}.") from error
    return list(contents)


def rows(
    kind: Kind, entries: Entries = _NO_ENTRIES, shown: Callable[[str], str] = str
) -> Iterator[Sequence[str]]:
    """The header, and the rows of these entries, with each cell as `shown` gives it."""
    yield [column.name for column in kind.columns]

    def cells(terms: Terms | None) -> list[tuple[str, ...]]:
        return [tuple(map(shown, row.values())) for row in written(kind, terms)] if terms else []

    keys = [key.map(column.text).map(shown) for key, column in zip(entries.keys, kind.columns, strict=False)]
    names = coded.tuples(keys, np.arange(len(entries.terms)))
    for named, its_rows in zip(names, entries.terms.map(cells), strict=True):
        for row in its_rows:
            yield named + row


def workbook(tables: Tables, hints: Mapping[str, Mapping[str, str]] | None = None) -> bytes:
    """Every cell is text, so that a spreadsheet keeps leading zeros and runs nothing.

    `hints` are shown while a cell of that sheet and column is selected.
    """
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"constant_memory": True}) as book:
        as_text, title = book.add_format({"num_format": "@"}), book.add_format({"bold": True})
        for name, table in tables.items():
            sheet, columns = book.add_worksheet(name), [column.name for column in KINDS[name].columns]
            sheet.set_column(0, len(columns) - 1, 20, as_text)
            sheet.freeze_panes(1, 0)
            for position, column in enumerate(columns) if hints else ():
                hint = {
                    "validate": "any",
                    "input_title": column,
                    "input_message": (hints or {})[name][column],
                }
                sheet.data_validation(0, position, MAX_WORKBOOK_ROWS - 1, position, hint)
            for number, row in enumerate(table):
                if number == MAX_WORKBOOK_ROWS:
                    raise ProofplayError(f"A sheet cannot hold this many {name}. Export to a folder instead.")
                for position, cell in enumerate(row):
                    if cell:
                        sheet.write_string(number, position, cell, as_text if number else title)
    return content.getvalue()


def entries_on(warehouse: Warehouse, kind: Kind, version: int, day: date) -> Entries:
    """Those that are listed on a day, in order of key."""
    keys, stored = store.timeline_columns(warehouse, kind, version)
    terms = stored.map(lambda entry: timeline.on(entry.timeline, day))
    ranks = [np.unique(np.array(key.values, object), return_inverse=True)[1][key.codes] for key in keys]
    order = np.lexsort(ranks[::-1]) if keys else np.arange(len(terms))
    listed = order[terms.where()[order]]
    return Entries([key.take(listed) for key in keys], terms.take(listed))


def _csv(kind: Kind, entries: Entries) -> bytes:
    def as_text(cell: str) -> str:
        return f"'{cell}" if FORMULA.match(cell) and not re.fullmatch(r"-\d+\.\d+", cell) else cell

    text = io.StringIO()
    csv.writer(text).writerows(rows(kind, entries, as_text))
    return text.getvalue().encode("utf-8-sig")  # Without the mark, Excel garbles accents.
