"""A report as an Excel workbook: its rows on one sheet, and what is known about them on another."""

import io
from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple

import xlsxwriter

from proofplay_dagster.catalog.sheets import MAX_WORKBOOK_ROWS
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.reports.proof import BREAKDOWNS, Proof
from proofplay_dagster.reports.report import Report
from proofplay_dagster.rows import Row
from proofplay_dagster.translation import columns
from proofplay_dagster.translation.language import Language
from proofplay_dagster.translation.phrases import grouped, phrase, translated


def render(report: Report, language: Language | None = None) -> bytes:
    """With no language, the headers are the names of the JSON fields, for programs to read."""
    _ = language or Language("en")
    return _workbook([_Sheet(_("Report"), report, language)])


def render_proof(proof: Proof, language: Language | None = None, by: str = "day") -> bytes:
    """A sheet for each breakdown. With no language they are in English, after `render`'s sheet for `by`."""
    _ = language or Language("en")
    names = {
        "item": _("By item"),
        "day": _("By day"),
        "venue": _("By venue"),
        "city": _("By city"),
        "venue_type": _("By venue type"),
        "screen": _("By screen"),
        "content": _("By content"),
        "hour": _("By hour of the day"),
        "month": _("By month"),
        "window": _("By 10 minutes"),
        "order": _("Order"),
    }
    sheets = [
        _Sheet(names[each], proof.report(each), _) for each in dict.fromkeys([by, *BREAKDOWNS, "month"])
    ]
    return _workbook(sheets if language else [_Sheet("Report", sheets[0].report, None), *sheets])


class _Sheet(NamedTuple):
    name: str
    report: Report
    language: Language | None

    def header(self, field: str) -> str:
        return columns.header(self.language, field) if self.language else field

    def values(self, row: Row) -> Iterable[object]:
        if not (language := self.language):
            return row.values()
        return (columns.value(language, field, value) for field, value in row.items())

    def text(self, text: str) -> str:
        return translated(text, self.language) if self.language else text


def _workbook(sheets: Sequence[_Sheet]) -> bytes:
    """The first sheet's report gives the *About* sheet."""
    first, content = sheets[0], io.BytesIO()
    with xlsxwriter.Workbook(content, {"constant_memory": True, "remove_timezone": True}) as book:
        book.set_properties({"title": first.text(first.report.title)})
        cells = _Cells(book)
        for sheet in sheets:
            if sheet.report.rows:
                _write_rows(book.add_worksheet(sheet.name), cells, sheet)
        _ = first.language or Language("en")
        about = book.add_worksheet(_("About"))
        about.set_column(0, 1, 28)
        cells.write(about, 0, [first.text(first.report.title)], bold=True)
        heading = first.report.heading()
        facts = zip(map(first.header, heading), first.values(heading), strict=True)
        for number, line in enumerate([*facts, *zip(map(first.text, first.report.notes))], 2):
            cells.write(about, number, line)
    return content.getvalue()


def _write_rows(worksheet: Any, cells: "_Cells", sheet: _Sheet) -> None:
    rows, count = sheet.report.rows_with_total(), len(sheet.report.rows)
    if len(rows) + 2 > MAX_WORKBOOK_ROWS:
        raise ProofplayError(
            phrase("A sheet cannot hold %(rows)s rows. Use --format csv.", rows=grouped(len(rows)))
        )
    for column, name in enumerate(rows[0]):
        longest = max(len(str(row[name])) for row in rows[:1000])
        worksheet.set_column(column, column, min(max(len(sheet.header(name)), longest) + 4, 50))
    worksheet.freeze_panes(1, 1)
    worksheet.autofilter(0, 0, count, len(rows[0]) - 1)
    cells.write(worksheet, 0, map(sheet.header, rows[0]), bold=True)
    for number, row in enumerate(sheet.report.rows, 1):
        cells.write(worksheet, number, sheet.values(row))
    for total in rows[count:]:  # The gap keeps it out of sorting and filtering.
        cells.write(worksheet, len(rows) + 1, total.values(), bold=True)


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
