"""Looking at the lines that are still set aside."""

from dataclasses import dataclass
from datetime import date
from string import Template
from typing import Any

from proofplay_dagster import days
from proofplay_dagster.catalog.terms import FOREVER
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

SHOWN_BYTES = 1000  # Of a line's text.


@dataclass(frozen=True)
class Choice:
    """Which set-aside lines. Days are days of receipt."""

    reason: str | None = None
    screen_id: str | None = None
    boot: int | None = None
    first: date | None = None
    last: date | None = None

    def query(self, warehouse: Warehouse, sql: str) -> tuple[str, dict[str, Any]]:
        """`sql` with these lines as its `$chosen`, and the values to send it with."""
        values = {
            "reason": self.reason,
            "screen_id": self.screen_id,
            "boot": self.boot,
            "start_ms": days.start_ms(self.first, warehouse.zone) if self.first else 0,
            "end_ms": days.end_ms(self.last or FOREVER, warehouse.zone),
        }
        return Template(sql).substitute(chosen=SQL["chosen"]), values


def totals(warehouse: Warehouse, choice: Choice) -> list[dict[str, Any]]:
    """How many there are of each reason and screen, most first."""
    return _rows(warehouse, choice, "totals", ("first_received", "last_received"))


def lines(warehouse: Warehouse, choice: Choice, limit: int) -> list[dict[str, Any]]:
    """The newest, each with its text and the upload that it came in."""
    rows = _rows(warehouse, choice, "lines", ("received_at",), limit=limit, shown=SHOWN_BYTES)
    for row in rows:
        count = row.pop("line_count")
        row["text"] = readable(row["text"]) or f"({count:,} unreadable lines, whose text was not kept)"
    return rows


def readable(hexadecimal: str) -> str:
    return bytes.fromhex(hexadecimal).decode(errors="backslashreplace")


def _rows(
    warehouse: Warehouse, choice: Choice, name: str, instants: tuple[str, ...], **more: int
) -> list[dict[str, Any]]:
    sql, values = choice.query(warehouse, SQL[name])
    return [
        {**row, **{key: row[key].astimezone(warehouse.zone) for key in instants}}
        for row in warehouse.rows(sql, **values, **more)
    ]
