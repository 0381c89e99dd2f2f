"""Entries as the objects that a program sends and reads. Their fields are the columns of the files."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal

from proofplay_dagster.catalog import export
from proofplay_dagster.catalog.cells import Cell, NumberFormat
from proofplay_dagster.catalog.entries import Problem, Refused, about_cell
from proofplay_dagster.catalog.kinds import Column, Key, Kind
from proofplay_dagster.catalog.sheets import Sheet, tidy
from proofplay_dagster.warehouse.client import Warehouse

Value = str | int | float | list[str] | None

_TOGETHER = {"opens", "closes"}


def columns(kind: Kind) -> list[Column]:
    """All but the logo, which is a file beside the others."""
    return [column for column in kind.columns if column.name != "logo"]


def stored(warehouse: Warehouse, kind: Kind, version: int, day: date) -> list[dict[str, str | None]]:
    """The rows of an export, with None for an empty cell. They load back as no change."""
    names, *rows = export.rows(kind, export.entries_on(warehouse, kind, version, day))
    return [
        {name: cell or None for name, cell in zip(names, row, strict=True) if name != "logo"} for row in rows
    ]


def as_sheets(kind: Kind, records: Sequence[Mapping[str, Value]]) -> list[Sheet]:
    """A field that a record leaves out keeps its value, like a column that a file lacks. None empties it.

    So there is a sheet for each set of fields. Its place is the kind's name, and a row's number is its index.
    """
    tables: dict[tuple[str, ...], list[tuple[int, Sequence[Cell]]]] = defaultdict(list)
    for index, record in enumerate(records):
        # Without its whole key, a booking could pass for a row of another kind.
        wanted = {*record, *kind.key, *(_TOGETHER if record.keys() & _TOGETHER else ())}
        names = tuple(column.name for column in kind.columns if column.name in wanted)
        tables[names].append((index, [_cell(record.get(name)) for name in names]))
    return [Sheet(kind.name, kind.name, {"": [(-1, names), *rows].copy}) for names, rows in tables.items()]


def as_keys(kind: Kind, records: Sequence[Mapping[str, Value]]) -> list[Key]:
    """The entries that the records name. Raises `Refused` for the first that cannot be read."""
    style = NumberFormat.detect("", (), ())

    def read(index: int, column: Column) -> object:
        cell = tidy(_cell(records[index].get(column.name)), "")
        try:
            return column.blank if cell == "" else column.read(cell, style)
        except ValueError as error:
            raise Refused([Problem(kind.name, index, about_cell(column.name, cell, error.args[0]))]) from None

    return [
        tuple(read(index, part) for part in kind.columns[: kind.key_size]) for index in range(len(records))
    ]


def _cell(value: Value) -> Cell:
    if isinstance(value, int | float):
        return Decimal(repr(value))
    return ", ".join(value) if isinstance(value, list) else value or ""
