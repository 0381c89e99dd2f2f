"""Recounting an evidence file with no service and no home, by the rule and the arithmetic that billed it.

The signature is checked before anything is parsed. Memory follows the size of a block, not of the file.
"""

import multiprocessing
import os
import signal
import threading
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from zoneinfo import ZoneInfo

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from proofplay_verify import blocks, envelope, records, recount
from proofplay_verify.blocks import Block
from proofplay_verify.envelope import Rejected
from proofplay_verify.errors import ProofplayError
from proofplay_verify.months import Month
from proofplay_verify.records import AnyHeader, Header, Tally
from proofplay_verify.recount import Counted, Scope

_LARGE_BYTES = 8 << 20  # A smaller file is done before more processes would pay.
_MAX_PROCESSES = 4  # One process can unpack the file for about this many.
_FIGURES = ("billable_plays", "amount", "adjustment", "total", "discount", "charges", "credits", "payable")


@dataclass(frozen=True)
class Verified:
    header: AnyHeader
    verdicts: Counter[str]

    def row(self) -> dict[str, object]:
        names = ("number", "month", "order_id", "advertiser", *_FIGURES)
        invoice = {name: getattr(self.header.invoice, name) for name in names}
        return {**invoice, "lines": self.verdicts.total(), "verified": True}

    def notes(self) -> list[str]:
        """They may hold control characters, from the reason of a correction."""
        counts = ", ".join(f"{count:,} {verdict}" for verdict, count in self.verdicts.most_common()) or "none"
        number = self.header.invoice.number
        return [
            f"The signature is good, and the lines ({counts}) give invoice {number} to the cent.",
            *(
                f"Correction {each.number} ({each.kind}, {each.made_at:%Y-%m-%d}) bears on it: {each.reason}"
                for each in (self.header.corrections if isinstance(self.header, Header) else ())
            ),
        ]


def verify(path: Path, trusted: Sequence[Ed25519PublicKey]) -> Verified:
    """Raises `Rejected` unless one of the keys signed the file, and its lines give its invoice."""
    try:
        with path.open("rb") as file:
            for _ in envelope.unseal(file, trusted):
                pass
            processes = min(os.cpu_count() or 1, _MAX_PROCESSES) if file.tell() > _LARGE_BYTES else 1
            return _recount(envelope.unseal(file, trusted), processes)  # Checked again: it may have changed.
    except OSError as error:
        raise Rejected(f"{path} cannot be read: {error.strerror or error}.") from error
    except Rejected as error:
        raise Rejected(f"{path} {error}") from error
    except BrokenExecutor as error:
        raise ProofplayError(
            f"{path} was not checked: a process that read it was killed. Try again."
        ) from error


def _recount(body: Iterator[bytes], processes: int) -> Verified:
    first, _, rest = next(body, b"").partition(b"\n")
    header, tally, verdicts = _header(first), Tally(), Counter[str]()
    scope = lru_cache(maxsize=1)(partial(recount.scope, header))
    work = (
        (scope(block.order.day), block) for block in blocks.cut(header, chain([rest], body)) if block.runs
    )
    try:
        for counted in _side_by_side(work, processes) if processes > 1 else (recount.count(*w) for w in work):
            verdicts += counted.verdicts
            for item, plays in counted.plays.items():
                tally.add(item, counted.day, plays, Decimal(counted.millionths[item]).scaleb(-6))
        causes = tally.differences(header)
    except (msgspec.DecodeError, ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise Rejected(
            f"is signed, but has a line or a figure that cannot be read: {str(error)[:200]!r}."
        ) from error
    if causes:
        raise Rejected(f"is signed, but disagrees with its invoice: {'; '.join(causes)}.")
    return Verified(header, verdicts)


def _header(line: bytes) -> AnyHeader:
    try:
        header = records.read_header(line)
    except (msgspec.DecodeError, ArithmeticError, RecursionError, ValueError) as error:
        raise Rejected(
            f"is signed, but is not evidence that this release reads: {str(error)[:200]!r}."
        ) from error
    try:
        ZoneInfo(header.timezone)
        Month.parse(header.invoice.month)
    except (ProofplayError, LookupError, ValueError, OSError):
        raise Rejected("is signed, but names no real month or time zone.") from None
    return header


def _side_by_side(work: Iterator[tuple[Scope, Block]], processes: int) -> Iterator[Counted]:
    """In the order of the blocks, with only a few of them under way."""
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _follow_parent) as pool:
        waiting = deque[Future[Counted]]()
        for arguments in work:
            waiting.append(pool.submit(recount.count, *arguments))
            if len(waiting) > 3 * processes:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


def _follow_parent() -> None:
    """A worker leaves Ctrl-C to the process that started it, and ends when that one does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def follow() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=follow, daemon=True).start()
