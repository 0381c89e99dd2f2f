"""Rows of data and their values as text, for commands, reports and files alike."""

from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

Row = dict[str, Any]


def number(units: Decimal) -> int | float:
    """Plays or impressions, which are counts rather than money."""
    return int(units) if units == int(units) else float(units)


def csv_cell(value: object) -> str:
    """A value for a CSV file. Text that a spreadsheet would run as a formula gets an apostrophe first."""
    is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_formula else as_text(value)


def as_text(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case datetime():
            return value.isoformat(timespec="milliseconds")
        case date():
            return value.isoformat()
        case timedelta():
            minutes, seconds = divmod(round(value.total_seconds()), 60)
            return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"  # Hours go on past 24.
        case Decimal():
            return f"{value:f}"
    return str(value)
