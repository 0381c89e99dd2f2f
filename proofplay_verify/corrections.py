"""A correction, as the ledger and an evidence file have it."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

Kind = Literal["void_lines", "void_import", "clock_offset", "dismissal", "withdrawal"]


@dataclass(frozen=True)
class Correction:
    """The table `corrections` describes each field. Evidence files hold these, so the fields must stay."""

    number: int
    kind: Kind
    screen_id: str | None
    boot: str | None  # As text, since many readers of JSON would round it.
    first_day: date | None
    last_day: date | None
    import_id: int | None
    offset_ms: int | None
    withdraws: int | None
    lines: int
    author: str
    reason: str
    made_at: datetime
    batch: int
    last_batch: int
