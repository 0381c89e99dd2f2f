"""The catalogue as files that load back as no change."""

import csv
import io
from collections.abc import Iterator
from datetime import date
from pathlib import Path

import xlsxwriter

from proofplay_dagster.catalog import store, timeline
from proofplay_dagster.catalog.kinds import KINDS, Kind, written
from proofplay_dagster.catalog.sheets import FORMULA, MAX_WORKBOOK_ROWS
from proofplay_dagster.catalog.terms import FOREVER, current_version
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import write_durably
from proofplay_dagster.warehouse.client import Warehouse


def export(
    warehouse: Warehouse,
    path: Path,
    *,
    version: int | None = None,
    day: date | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Write four CSV files into a folder, or four sheets if `path` ends in .xlsx.

    By default they hold the latest terms of the latest version.
    """
    if not (current := current_version(warehouse)):
        raise ProofplayError("The catalogue is empty. Load one with `proofplay catalog load`.")
    if version is not None and not 0 < version <= current:
        raise ProofplayError(f"The catalogue has no version {version}. Its versions are 1 to {current}.")
    tables = {
        name: _rows(warehouse, kind, version or current, day or FOREVER) for name, kind in KINDS.items()
    }
    is_workbook = path.suffix.lower() == ".xlsx"
    files = [path] if is_workbook else [path / f"{name}.csv" for name in tables]
    try:
        if not overwrite and (there := [file for file in files if file.exists()]):
            raise ProofplayError(f"{there[0]} is already there. Export somewhere else, or add --overwrite.")
        contents = [_workbook(tables)] if is_workbook else [_csv(rows) for rows in tables.values()]
        files[0].parent.mkdir(parents=True, exist_ok=True)
        for file, content in zip(files, contents, strict=True):
            write_durably(file, content)
    except OSError as error:
        raise ProofplayError(f"{path} cannot be written: {error.strerror}.") from error
    return files


def _rows(warehouse: Warehouse, kind: Kind, version: int, day: date) -> Iterator[list[str]]:
    yield [column.name for column in kind.columns]
    stored = store.timelines(warehouse, kind, version)
    for key in sorted(stored):
        if terms := timeline.on(stored[key].timeline, day):
            for row in written(kind, terms):
                yield [*key, *row.values()]


def _csv(rows: Iterator[list[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([f"'{cell}" if FORMULA.match(cell) else cell for cell in row] for row in rows)
    return text.getvalue().encode("utf-8-sig")  # Without the mark, Excel garbles accents.


def _workbook(tables: dict[str, Iterator[list[str]]]) -> bytes:
    """Every cell is text, so that a spreadsheet keeps leading zeros and runs nothing."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"constant_memory": True}) as book:
        as_text, title = book.add_format({"num_format": "@"}), book.add_format({"bold": True})
        for name, rows in tables.items():
            sheet = book.add_worksheet(name)
            sheet.set_column(0, len(KINDS[name].columns) - 1, 20, as_text)
            sheet.freeze_panes(1, 0)
            for number, row in enumerate(rows):
                if number == MAX_WORKBOOK_ROWS:
                    raise ProofplayError(f"A sheet cannot hold this many {name}. Export to a folder instead.")
                for column, cell in enumerate(row):
                    if cell:
                        sheet.write_string(number, column, cell, as_text if number else title)
    return content.getvalue()
