"""Named columns out of a CSV file or workbook, in the forms that the catalogue's files may have."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from proofplay_dagster.catalog import cells, header, sheets
from proofplay_dagster.catalog.titles import bare
from proofplay_dagster.errors import ProofplayError

Rows = Iterator[tuple[int, dict[str, str]]]


def read(
    path: Path, content: bytes, columns: Mapping[str, tuple[str, ...]], required: Collection[str]
) -> Rows | None:
    """The numbered rows that are not empty, under the first header with the `required` columns, if any.

    `columns` gives the titles that each may have, the preferred one first, as lower-case letters only.
    """
    for sheet in sheets.parse(path, content):
        for separator, rows in () if sheet.hidden else sheet.rows.items():
            with suppress(ProofplayError):  # Quotes look misplaced under the wrong separator.
                for number, row in islice(rows(), header.MAX_ROWS_ABOVE + 1):
                    titles = [bare(cell) for cell in row]
                    positions = {
                        name: titles.index(title)
                        for name, accepted in columns.items()
                        for title in reversed(accepted)
                        if title in titles
                    }
                    if all(name in positions for name in required):
                        return _below(rows(), separator, number, titles, positions)
    return None


def _below(
    rows: sheets.Rows, separator: str, above: int, titles: list[str], positions: dict[str, int]
) -> Rows:
    for number, row in rows:
        texts = [_text(sheets.tidy(cell, separator)) for cell in row]
        if number > above and any(texts):
            texts += [""] * len(titles)
            is_header_again = all(bare(texts[place]) == titles[place] for place in positions.values())
            if not is_header_again:  # As in files that were joined.
                yield number, {name: texts[position] for name, position in positions.items()}


def _text(cell: cells.Cell) -> str:
    """On one line, with accents composed, and without the `.0` that some programs add to a whole number."""
    words = re.sub(r"[\s\x00-\x1f]+", " ", unicodedata.normalize("NFC", cells.as_written(cell))).strip()
    return words[:-2] if re.fullmatch(r"\d+\.0", words) else words
