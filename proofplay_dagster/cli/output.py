"""What commands print: data to standard output, messages to standard error."""

import csv
import json
import re
import sys
from collections.abc import Mapping, Sequence
from datetime import timedelta
from decimal import Decimal

import click

from proofplay_dagster.rows import as_text, csv_cell

Row = Mapping[str, object]

format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "csv", "json"]),
    default="table",
    show_default=True,
    help="How to print the data.",
)


def say(message: str) -> None:
    click.echo(message, err=True)


def print_rows(rows: Sequence[Row], output_format: str) -> None:
    """Print rows that share their keys. Money is a `Decimal`, and an instant an aware `datetime`."""
    if output_format == "json":
        _print_json(rows)
    elif rows and output_format == "csv":
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(rows[0])
        writer.writerows([csv_cell(value) for value in row.values()] for row in rows)
    elif rows:
        _print_table(rows)


def print_object(row: Row, output_format: str) -> None:
    """Print one result: a JSON object, or a table of one row."""
    if output_format == "json":
        _print_json(row)
    else:
        print_rows([row], output_format)


def printable(value: object) -> str:
    """A value for the terminal, which control characters in a user's text could otherwise drive."""
    text = as_text(value)
    return text if text.isprintable() else re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def _print_json(data: object) -> None:
    click.echo(json.dumps(data, default=as_text, ensure_ascii=False, indent=1))


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | Decimal | timedelta) and not isinstance(value, bool)


def _print_table(rows: Sequence[Row]) -> None:
    from rich.cells import cell_len

    columns = []
    for name in rows[0]:
        values = [row[name] for row in rows]
        cells = [name, *map(printable, values)]
        widths = {cell: len(cell) if cell.isascii() else cell_len(cell) for cell in set(cells)}
        width = max(widths.values())
        pad = (
            str.rjust
            if any(map(_is_number, {type(value): value for value in values}.values()))
            else str.ljust
        )
        padded = {cell: pad(cell, len(cell) + width - its_width) for cell, its_width in widths.items()}
        columns.append([padded[name], "-" * width, *(padded[cell] for cell in cells[1:])])
    click.echo("\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True)))
