"""What every report is made of, whatever it is printed as."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import timedelta
from fractions import Fraction
from typing import Any

from proofplay_dagster.reports.standing import Standing
from proofplay_dagster.rows import Row
from proofplay_dagster.translation.phrases import grouped, phrase


@dataclass(frozen=True)
class Report:
    """Rows share their keys. Money is a `Decimal`, airtime a `timedelta`, an instant an aware `datetime`."""

    title: str
    standing: Standing
    rows: list[Row]
    total: Row = field(default_factory=dict)  # Under some of the rows' keys.
    facts: Row = field(default_factory=dict)  # About the report's subject as a whole.
    notes: list[str] = field(default_factory=list)  # A report without rows says here why.
    rare: Sequence[str] = ()  # Columns that a table leaves out if every row has zero.

    def records(self) -> list[Row]:
        """For programs: each row with the standing, and with airtime `x` as the number `x_seconds`."""
        standing = asdict(self.standing)
        return [{**dict(_plain(*cell) for cell in row.items()), **standing} for row in self.rows]

    def plain_total(self) -> Row:
        """The total, under the names that `records` has."""
        return dict(_plain(*cell) for cell in self.total.items())

    def heading(self) -> Row:
        return {**self.facts, **asdict(self.standing)}

    def rows_with_total(self) -> list[Row]:
        if len(self.rows) < 2 or not self.total:
            return self.rows
        first, *others = self.rows[0]
        return [*self.rows, {first: "Total", **{name: self.total.get(name) for name in others}}]


def _plain(name: str, value: object) -> tuple[str, object]:
    return (f"{name}_seconds", value.total_seconds()) if isinstance(value, timedelta) else (name, value)


def summed(rows: Sequence[Mapping[str, Any]], names: Sequence[str]) -> Row:
    """The sum of each column, leaving out its blanks. A column of nothing but blanks has none."""
    columns = {name: [row[name] for row in rows if row.get(name) is not None] for name in names}
    return {name: sum(values[1:], values[0]) if values else None for name, values in columns.items()}


def percent(part: int | Fraction, whole: int | Fraction) -> float | None:
    """Rounded down to two places, so that 100 is never shown for less."""
    (above, below), (whole_above, whole_below) = part.as_integer_ratio(), whole.as_integer_ratio()
    return 10_000 * above * whole_below // (below * whole_above) / 100 if whole else None


def some(names: Sequence[str]) -> str:
    """The first five names, and how many more there are."""
    first = ", ".join(names[:5])
    return (
        phrase("%(names)s and %(count)s more", names=first, count=grouped(len(names) - 5))
        if names[5:]
        else first
    )
