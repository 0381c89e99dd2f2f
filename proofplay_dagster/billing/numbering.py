"""Keeping a restored warehouse from using an invoice number twice.

A backup cannot know of the months that were closed after it. So a restore leaves an empty file in the
home, and the first close must be told the last number that was ever issued. The file then keeps it.
"""

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home, write_durably
from proofplay_dagster.warehouse.client import Warehouse

_FILE = "last-invoice-number"


def mark_unknown(home: Home) -> None:
    write_durably(home.path / _FILE, b"")


def floor(warehouse: Warehouse, last_number: int | None) -> int:
    """The number up to which a close may use none. `last_number` is what the user gave, if anything."""
    path = warehouse.home.path / _FILE
    if last_number is not None:
        write_durably(path, str(last_number).encode())
    if not path.exists():
        return 0
    if not (text := path.read_text().strip()):
        raise ProofplayError(
            "This home was restored from a backup, and invoices may have been issued since that was taken. "
            "Close with `proofplay invoice close MONTH --last-number N`, where N is the highest invoice "
            "number ever issued, or 0. Nothing was closed."
        )
    return int(text)
