"""What a correction would write, worked out from the books as they stand. Nothing is written here."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from datetime import date
from functools import partial
from itertools import groupby
from typing import Any

import pyarrow as pa

from proofplay_dagster import days
from proofplay_dagster.broker.interface import Upload
from proofplay_dagster.catalog import terms
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.operations.corrections.requests import (
    ChangeOffset,
    Dismiss,
    Request,
    VoidImport,
    VoidLines,
    Withdraw,
)
from proofplay_dagster.pipeline import voids
from proofplay_dagster.pipeline.importing import batches, corrections, raw
from proofplay_dagster.pipeline.importing.corrections import Correction, Kind
from proofplay_dagster.pipeline.parsing.lines import AUTHOR, IMPORT, OFFSET
from proofplay_dagster.pipeline.voids import NO_END
from proofplay_dagster.sql import statements
from proofplay_dagster.translation.phrases import grouped, phrase
from proofplay_dagster.warehouse.client import Warehouse

SQL = voids.filled(statements(__file__), is_forgotten=voids.is_voided(voids.LOADED, voids.FORGETTING))

_LAST_BOOT = 2**64 - 1
_VOID_ROW = pa.schema(
    {"screen_id": pa.string(), "forgets": pa.bool_()}
    | dict.fromkeys(("correction", "batch", "first_batch", "last_batch"), pa.uint32())
    | dict.fromkeys(("first_boot", "last_boot"), pa.uint64())
    | dict.fromkeys(("start_ms", "end_ms", "first_offset_ms", "last_offset_ms"), pa.int64())
)


@dataclass(frozen=True)
class Void:
    """The table `voids` describes each field."""

    screen_id: str = ""
    first_boot: int = 0
    last_boot: int = _LAST_BOOT
    start_ms: int = 0
    end_ms: int = NO_END
    first_batch: int = 0
    last_batch: int = 2**32 - 1
    first_offset_ms: int = -NO_END
    last_offset_ms: int = NO_END
    forgets: bool = True


@dataclass(frozen=True)
class CorrectionDraft:
    kind: Kind
    named: dict[str, Any]  # The columns of `corrections` that say what was asked for.
    voids: list[Void] = field(default_factory=list)
    lifted: list[Void] = field(default_factory=list)  # Those of the correction that it withdraws.
    resent: list[Callable[[], pa.Table]] = field(default_factory=list)  # Each gives a batch of uploads.
    dismissed: pa.Table = field(default_factory=lambda: pa.table({}))
    lines: int | None = None  # If they are not the accepted lines that its voids cover.


def draw_up(warehouse: Warehouse, request: Request, author: str) -> CorrectionDraft:
    """Raises `ProofplayError` if the correction cannot be made."""
    ledger = corrections.ledger(warehouse)
    withdrawn = corrections.withdrawals(ledger)
    standing = [correction for correction in ledger if correction.number not in withdrawn]
    match request:
        case VoidLines():
            return _void_lines(warehouse, request, standing)
        case VoidImport():
            return _void_import(warehouse, request.import_id, standing)
        case ChangeOffset():
            return _change_offset(warehouse, request, author)
        case Dismiss():
            return _dismiss(warehouse, request)
        case Withdraw(number) if number in withdrawn:
            raise ProofplayError(
                phrase(
                    "Correction %(number)s was already withdrawn, by %(later)s.",
                    number=number,
                    later=withdrawn[number],
                )
            )
        case Withdraw():
            return _withdraw(warehouse, request.number, standing)


def _named(screen_id: str | None, boot: int | None, first: date | None, last: date | None) -> dict[str, Any]:
    if first and last and last < first:
        raise ProofplayError(
            phrase("The last day (%(last)s) is before the first (%(first)s).", last=last, first=first)
        )
    return {"screen_id": screen_id, "boot": boot, "first_day": first, "last_day": last}


def _ranges(warehouse: Warehouse, request: VoidLines | ChangeOffset) -> dict[str, Any]:
    screen_id, boot, zone = request.screen_id, request.boot, warehouse.zone
    is_listed = screen_id in terms.screens(warehouse, terms.current_version(warehouse))
    if not is_listed and not warehouse.value(SQL["is_heard"], screen_id=screen_id):
        raise ProofplayError(
            phrase(
                "The screen %(screen_id)s is not in the catalogue, and has no lines.",
                screen_id=repr(screen_id),
            )
        )
    return {
        "screen_id": screen_id,
        "first_boot": boot or 0,
        "last_boot": _LAST_BOOT if boot is None else boot,
        "start_ms": days.start_ms(request.first, zone) if request.first else 0,
        "end_ms": days.end_ms(request.last, zone) if request.last else NO_END,
    }


def _void_lines(warehouse: Warehouse, request: VoidLines, standing: list[Correction]) -> CorrectionDraft:
    named = _named(request.screen_id, request.boot, request.first, request.last)
    void = Void(**_ranges(warehouse, request), forgets=False)
    for earlier in standing:
        if earlier.kind == "void_lines" and void in _voids_of(warehouse, earlier):
            raise ProofplayError(
                phrase("Correction %(number)s already voids these lines.", number=earlier.number)
            )
    return CorrectionDraft("void_lines", named, [void])


def _void_import(warehouse: Warehouse, import_id: int, standing: list[Correction]) -> CorrectionDraft:
    for earlier in standing:
        if earlier.import_id == import_id:
            raise ProofplayError(
                phrase(
                    "Correction %(number)s already voids import %(import_id)s.",
                    number=earlier.number,
                    import_id=import_id,
                )
            )
    if not (numbers := warehouse.query(SQL["import_batches"], import_id=import_id)["batch"].to_pylist()):
        raise ProofplayError(
            phrase(
                "No rows were stored by an import %(import_id)s. `proofplay import` prints each one's "
                "import_id.",
                import_id=import_id,
            )
        )
    copies = _copies(warehouse, import_id, of_others=True)
    return CorrectionDraft("void_import", {"import_id": import_id}, _whole(numbers), resent=copies)


def _whole(numbers: range | list[int]) -> list[Void]:
    return [Void(first_batch=batch, last_batch=batch) for batch in numbers]


def _copies(warehouse: Warehouse, import_id: int, *, of_others: bool) -> list[Callable[[], pa.Table]]:
    """The uploads that may have had duplicates of an import's lines, or else its own that had some."""

    def read(batch: int, uploads: list[int], is_kept: bool) -> pa.Table:
        wanted = {"wanted": pa.table({"upload": pa.array(uploads, pa.uint32())})}
        table = "import_copies" if is_kept else "raw_uploads"
        return raw.with_binary_body(warehouse.query(SQL["copies"], tables=wanted, table=table, batch=batch))

    places = warehouse.rows(SQL["batches_with_copies"], import_id=import_id, of_others=of_others)
    return [partial(read, **place) for place in places]


def _change_offset(warehouse: Warehouse, request: ChangeOffset, author: str) -> CorrectionDraft:
    named = _named(request.screen_id, request.boot, request.first, request.last)
    ranges, loaded = _ranges(warehouse, request), batches.progress(warehouse).loaded
    values = {"offset_ms": request.offset_ms, "was_ms": request.was_ms, "max_lines": raw.MAX_BATCH_LINES + 1}
    uploads = warehouse.rows(SQL["offset_lines"], **ranges, **values)
    if not uploads:
        raise ProofplayError(
            phrase(
                "No such line from a player has another offset. For lines that have none, say that it "
                "was 0. See `proofplay clock list --screen %(screen_id)s`.",
                screen_id=request.screen_id,
            )
        )
    if sum(upload["lines"] for upload in uploads) > raw.MAX_BATCH_LINES:
        raise ProofplayError(
            phrase(
                "More than %(most)s lines would move. Take fewer days at a time.",
                most=grouped(raw.MAX_BATCH_LINES),
            )
        )
    if any(upload["source"] != raw.PLAYER for upload in uploads):
        raise ProofplayError(
            phrase(
                "Some of these lines were imported from another system's log. Name a player's boot, or "
                "void the import and run it again in the right zone."
            )
        )

    def batch(import_id: int, its_uploads: list[dict[str, Any]]) -> pa.Table:
        headers = {AUTHOR: author, OFFSET: str(request.offset_ms)}
        headers |= {IMPORT: str(import_id)} if import_id else {}
        resent = [
            Upload(request.screen_id, upload["received_ms"], upload["body"].encode(), headers=headers)
            for upload in its_uploads
        ]
        return raw.table(
            resent, [f"corrected batch {each['from_batch']}" for each in its_uploads], raw.PLAYER
        )

    # The lines are voided where they stand and accepted again where they belong, so no stored line changes.
    old = {(upload["offset_ms"], upload["boot"]) for upload in uploads}
    voided = [
        Void(
            **ranges | {"first_boot": boot, "last_boot": boot},
            first_batch=1,
            last_batch=loaded,
            first_offset_ms=offset_ms,
            last_offset_ms=offset_ms,
        )
        for offset_ms, boot in sorted(old)
    ]
    by_import = groupby(uploads, lambda upload: upload["import_id"])
    resent: list[Callable[[], pa.Table]] = [partial(batch, key, list(group)) for key, group in by_import]
    return CorrectionDraft("clock_offset", named | {"offset_ms": request.offset_ms}, voided, resent=resent)


def _dismiss(warehouse: Warehouse, request: Dismiss) -> CorrectionDraft:
    choice = request.choice
    named = _named(choice.screen_id, choice.boot, choice.first, choice.last)
    sql, values = choice.query(warehouse, SQL["to_dismiss"])
    if not (places := warehouse.query(sql, **values)).num_rows:
        raise ProofplayError(phrase("No line is set aside with this reason, screen and days."))
    lines = int(places["line_count"].to_numpy().sum())
    return CorrectionDraft("dismissal", named, dismissed=places.drop_columns("line_count"), lines=lines)


def _withdraw(warehouse: Warehouse, number: int, standing: list[Correction]) -> CorrectionDraft:
    if not (target := next((each for each in standing if each.number == number), None)):
        raise ProofplayError(
            phrase("There is no correction %(number)s. See `proofplay void list`.", number=number)
        )
    if target.kind == "withdrawal":
        raise ProofplayError(
            phrase(
                "%(number)s is itself a withdrawal. Make correction %(withdraws)s again.",
                number=number,
                withdraws=target.withdraws,
            )
        )
    for later in standing:
        is_built_on = later.kind == target.kind == "clock_offset" and later.screen_id == target.screen_id
        if is_built_on and later.number > number:
            raise ProofplayError(
                phrase(
                    "Correction %(number)s changed this screen's offset since. Withdraw it first.",
                    number=later.number,
                )
            )
    resent = []
    if target.import_id:
        if warehouse.value(SQL["may_be_imported_anew"], import_id=target.import_id, after=target.last_batch):
            raise ProofplayError(
                phrase(
                    "Rows of import %(import_id)s may have come in again since it was voided, and would "
                    "count twice. Void the later imports first, or import its files anew.",
                    import_id=target.import_id,
                )
            )
        resent = _copies(warehouse, target.import_id, of_others=False)
    return CorrectionDraft(
        "withdrawal",
        {"withdraws": number},
        _whole(range(target.batch + 1, target.last_batch + 1)),  # They stood in for the lines that return.
        _voids_of(warehouse, target),
        resent,
        lines=target.lines if target.kind == "dismissal" else None,
    )


def _voids_of(warehouse: Warehouse, correction: Correction) -> list[Void]:
    return [Void(**row) for row in warehouse.rows(SQL["voids"], number=correction.number)]


def void_rows(some: list[Void], correction: int = 0) -> pa.Table:
    """Rows for `voids`. Their batch is 0, so they stand as of any."""
    return pa.Table.from_pylist(
        [{**asdict(void), "correction": correction, "batch": 0} for void in some], _VOID_ROW
    )


def voids_after(warehouse: Warehouse, draft: CorrectionDraft) -> pa.Table:
    """The voids that would stand once the draft is applied."""
    kept = warehouse.rows(SQL["other_voids"], number=draft.named.get("withdraws", 0))
    return void_rows([*(Void(**row) for row in kept), *draft.voids])
