"""A report as an Excel workbook: its rows on one sheet, and what is known about them on another."""

import io
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cache
from typing import Any

import xlsxwriter

from proofplay_dagster.catalog.sheets import MAX_WORKBOOK_ROWS
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.reports.report import Report


def render(report: Report) -> bytes:
    rows = report.rows_with_total()
    if len(rows) + 2 > MAX_WORKBOOK_ROWS:
        raise ProofplayError(f"A sheet cannot hold {len(rows):,} rows. Use --format csv.")
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"constant_memory": True, "remove_timezone": True}) as book:
        book.set_properties({"title": report.title})
        cells = _Cells(book)
        if rows:
            sheet = book.add_worksheet("Report")
            for column, name in enumerate(rows[0]):
                longest = max(len(str(row[name])) for row in rows[:1000])
                sheet.set_column(column, column, min(max(len(name), longest) + 4, 50))
            sheet.freeze_panes(1, 1)
            sheet.autofilter(0, 0, len(report.rows), len(rows[0]) - 1)
            cells.write(sheet, 0, rows[0], bold=True)
            for number, row in enumerate(report.rows, 1):
                cells.write(sheet, number, row.values())
            for total in rows[len(report.rows) :]:  # The gap keeps it out of sorting and filtering.
                cells.write(sheet, len(rows) + 1, total.values(), bold=True)

        about = book.add_worksheet("About")
        about.set_column(0, 1, 28)
        cells.write(about, 0, [report.title], bold=True)
        for number, line in enumerate([*report.heading().items(), *zip(report.notes)], 2):
            cells.write(about, number, line)
    return content.getvalue()


class _Cells:
    """Writes each value as its own type, so that text keeps its zeros and is never run or made a link."""

    def __init__(self, book: Any) -> None:
        self._format = cache(lambda pattern, bold: book.add_format({"num_format": pattern, "bold": bold}))

    def write(self, sheet: Any, row: int, values: Iterable[object], bold: bool = False) -> None:
        for column, value in enumerate(values):
            match value:
                case None | "":
                    continue
                case bool():
                    write, pattern = sheet.write_boolean, "General"
                case int():
                    write, pattern = sheet.write_number, "#,##0"
                case float() | Decimal():
                    write, pattern = sheet.write_number, "#,##0.00####"
                case timedelta():
                    value /= timedelta(days=1)
                    write, pattern = sheet.write_number, "[h]:mm:ss"  # Does not wrap at 24 hours.
                case datetime():
                    write, pattern = sheet.write_datetime, "yyyy-mm-dd hh:mm"
                case date():
                    write, pattern = sheet.write_datetime, "yyyy-mm-dd"
                case _:
                    write, pattern = sheet.write_string, "@"
            write(row, column, value, self._format(pattern, bold))
