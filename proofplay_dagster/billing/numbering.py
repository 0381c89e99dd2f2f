"""Keeping a restored warehouse from using an invoice number twice.

A backup cannot know of the months that were closed after it. So after a restore, the first close must be
told the last number that was ever issued. Until then the state holds `?` and the highest that is known.
Afterwards it holds the number that was given.
"""

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.state.connect import open_state
from proofplay_dagster.warehouse.client import Warehouse

_DOCUMENT = "last-invoice-number"
_UNKNOWN = "?"


def mark_unknown(home: Home, issued: int) -> int:
    """Numbers up to `issued` are known to be used. Returns the highest such, with an earlier restore's."""
    known = max(issued, _read(home)[0])
    open_state(home).write(_DOCUMENT, f"{_UNKNOWN}{known}".encode())
    return known


def floor(warehouse: Warehouse, last_number: int | None) -> int:
    """The number up to which a close may use none. `last_number` is what the user gave, if anything."""
    known, is_unknown = _read(warehouse.home)
    if is_unknown and (last_number is None or last_number < known):
        raise ProofplayError(
            "This home was restored from a backup, and invoices may have been issued since that was taken. "
            "Close with `proofplay invoice close MONTH --last-number N`, where N is the highest invoice "
            f"number ever issued, which is at least {known}. Nothing was closed."
        )
    if last_number is None:
        return known
    open_state(warehouse.home).write(_DOCUMENT, str(last_number).encode())
    return last_number


def _read(home: Home) -> tuple[int, bool]:
    """The number, and whether a higher one may have been issued."""
    if (content := open_state(home).read(_DOCUMENT)) is None:
        return 0, False
    text = content.decode().strip()
    return int(text.lstrip(_UNKNOWN) or 0), not text.isdigit()
