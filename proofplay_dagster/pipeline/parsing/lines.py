"""Lines in memory, as the import's steps hand them to each other.

They are an Arrow table: `upload` and `line_number` (their order of arrival), `screen` (a place in the
batch's sorted screens), `boot`, `seq`, `type` (a place in `TYPES`), `order_id`, `content_id`,
`sent_ms` (the start as sent), `duration_ms`, `uuid`, and, once the clocks are settled, `start_ms`.
The rows of some logs also have an `audience`.
"""

from collections.abc import Mapping, Sequence
from enum import IntEnum, auto
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from player_agent.protocol import AIRING_TYPES, EVENT_TYPES

# A duplicate under a new boot or seq is kept as an event of this type, so that its own identity
# is known for good and its seq is no gap. It is not an accepted line.
RENUMBERED = "renumbered"
TYPES = (*AIRING_TYPES, *EVENT_TYPES, RENUMBERED)

# Headers of an upload that is made of reprocessed lines. The endpoint passes on no such names.
OFFSET = "offset_ms"
AUTHOR = "author"
IMPORT = "import"  # The header that gives the id of the import of files that an upload belongs to.


class Reason(IntEnum):
    """Why a line is set aside. Stored as its name in lower case."""

    UNREADABLE_MESSAGE = auto()
    UNREADABLE = auto()
    WRONG_SCREEN = auto()
    UNKNOWN_TYPE = auto()
    ENDS_BEFORE_START = auto()
    TOO_LONG = auto()
    WRONG_CLOCK = auto()
    UNVERIFIED_CLOCK = auto()
    BEFORE_FIRST_DAY = auto()
    IN_THE_FUTURE = auto()
    CONFLICT = auto()
    AMBIGUOUS_TIME = auto()
    NOT_ONE_PLAY = auto()
    IMPORT_FAILED = auto()
    UNMAPPED_ID = auto()
    OVERLAY = auto()
    SECOND_PLAYER = auto()
    REPLACED_PLAYER = auto()


class Rejects:
    """The lines of a batch that are to be set aside."""

    def __init__(self) -> None:
        self._parts: list[pa.Table] = []

    def add(self, lines: pa.Table, reasons: NDArray[np.uint8]) -> None:
        self._parts.append(lines.select(["upload", "line_number"]).append_column("reason", pa.array(reasons)))

    def add_messages(self, uploads: Sequence[int], reason: Reason) -> None:
        """Whole uploads, each of which counts as one line."""
        places = {"upload": np.array(uploads, np.uint32), "line_number": np.zeros(len(uploads), np.uint32)}
        self.add(pa.table(places), np.full(len(uploads), reason, np.uint8))

    def sift(self, lines: pa.Table, faults: Mapping[Reason, NDArray[np.bool_]]) -> pa.Table:
        """The lines that have none of the faults. The others are added, each for its first."""
        faulty = np.logical_or.reduce(list(faults.values()))
        if not faulty.any():
            return lines
        reasons = np.select([mask[faulty] for mask in faults.values()], list(faults))
        self.add(lines.select(["upload", "line_number"]).filter(faulty), reasons.astype(np.uint8))
        return lines.filter(~faulty)

    def table(self) -> pa.Table:
        """`upload`, `line_number` and `reason`."""
        return pa.concat_tables(self._parts)


def column(lines: pa.Table, name: str) -> NDArray[Any]:
    values: NDArray[Any] = lines[name].to_numpy()
    return values


def array(lines: pa.Table, name: str) -> pa.Array:
    """A column in one piece. `combine_chunks` would copy it even if it is."""
    return lines[name].chunk(0) if lines[name].num_chunks == 1 else lines[name].combine_chunks()


def where(lines: pa.Table, is_wanted: NDArray[np.bool_]) -> pa.Table:
    """Without a copy if they all are."""
    return lines if is_wanted.all() else lines.filter(is_wanted)


def beside(lines: pa.Table, more: pa.Table) -> pa.Table:
    return pa.table([*lines.columns, *more.columns], [*lines.column_names, *more.column_names])


def arrival(lines: pa.Table) -> NDArray[np.int64]:
    """A number for each line that grows with its order of arrival."""
    numbers: NDArray[np.int64] = column(lines, "upload").astype(np.int64) << 32 | column(lines, "line_number")
    return numbers


def changes(*keys: NDArray[Any]) -> NDArray[np.bool_]:
    """Whether each row is the first, or differs in any key from the row before it."""
    changed = np.zeros(len(keys[0]), np.bool_)
    changed[:1] = True
    for key in keys:
        changed[1:] |= key[1:] != key[:-1]
    return changed


def steps(seq: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """A number that stays the same for as long as each seq follows the one before it."""
    return np.subtract(seq, np.arange(len(seq), dtype=np.uint64), dtype=np.uint64)


def timeline(screen: NDArray[np.int32], ms: NDArray[np.int64]) -> NDArray[np.int64]:
    """One number that orders by screen, then by an instant from 1970 to 2109."""
    return (screen.astype(np.int64) << 42) + ms


def in_order(lines: pa.Table, start: str) -> pa.Table:
    """By screen and by the column `start`, in one chunk. Lines that tie keep their order."""
    key = timeline(column(lines, "screen"), column(lines, start))
    is_sorted = (key[1:] >= key[:-1]).all()
    return (lines if is_sorted else lines.take(np.argsort(key, kind="stable"))).combine_chunks()
