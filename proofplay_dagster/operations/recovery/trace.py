"""One line's whole way: upload, batch, clock, verdict, window and invoice."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime
from functools import partial
from string import Template
from typing import Any
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc

from player_agent.protocol import AGENT_HEADER, AIRING_TYPES, MAX_DURATION_MS
from proofplay_dagster import days
from proofplay_dagster.billing import closes, issued, recount
from proofplay_dagster.catalog import day_terms, terms
from proofplay_dagster.operations.recovery.set_aside import SHOWN_BYTES, readable
from proofplay_dagster.pipeline import verdicts, voids
from proofplay_dagster.pipeline.checks import retention
from proofplay_dagster.pipeline.importing import batches
from proofplay_dagster.pipeline.parsing import parser, upload_text
from proofplay_dagster.pipeline.parsing.lines import RENUMBERED
from proofplay_dagster.pipeline.summaries import watermarks
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify import pricing

SQL = voids.filled(statements(__file__), voids=voids.standing())

MAX_LINES = 20
NEAR_MS = 1000  # A time is given to the second.
_SHORTEST_MONTH_MS = 28 * days.DAY_MS

FIELDS = (
    *(
        "screen_id",
        "boot",
        "seq",
        "uuid",
        "type",
        "order_id",
        "content_id",
        "start",
        "end",
        "clock_offset_ms",
    ),
    *("received_at", "origin", "agent", "batch", "upload", "line_number", "text"),
    *(
        "fate",
        "verdict",
        "voided_by",
        "item",
        "audience",
        "day",
        "in_summaries",
        "invoice",
        "invoice_month",
        "billed_as",
        "expired",
    ),
)

Trace = dict[str, Any]


def at(warehouse: Warehouse, screen_id: str, moment: datetime) -> list[Trace]:
    """The lines of a screen that were running at a moment, or claim to have been."""
    ms = round(moment.timestamp() * 1000)
    hours = ((ms - MAX_DURATION_MS) // days.HOUR_MS, (ms + NEAR_MS) // days.HOUR_MS)
    values = {"screen_id": screen_id, "ms": ms, "near_ms": NEAR_MS}
    return _traces(warehouse, _accepted(warehouse, "at", hours, values), "set_aside_at", values)


def by_uuid(
    warehouse: Warehouse, uuid: UUID, screen_id: str | None, tell: Callable[[str], None]
) -> list[Trace]:
    """A UUID has no index, so days are read from the newest until one has it. A screen makes that quick."""
    values = {"screen_id": screen_id, "uuid": str(uuid)}
    accepted: list[dict[str, Any]] = []
    for row in warehouse.rows(SQL["days_with_uuids"]):
        if screen_id is None and row["lines"] > 20_000_000:
            tell(f"Reading {row['lines']:,} lines. With --screen this takes no time.")
        if accepted := _accepted(
            warehouse, "with_uuid", (row["utc_day"] * 24, row["utc_day"] * 24 + 23), values
        ):
            break
    return _traces(warehouse, accepted, "set_aside_with_uuid", values)


def _accepted(
    warehouse: Warehouse, condition: str, hours: tuple[int, int], values: dict[str, Any]
) -> list[dict[str, Any]]:
    sql = Template(SQL["accepted"]).substitute(condition=SQL[condition])
    loaded = batches.progress(warehouse).loaded
    return warehouse.rows(
        sql, first_hour=hours[0], last_hour=hours[1], loaded=loaded, limit=MAX_LINES, **values
    )


def _traces(
    warehouse: Warehouse, accepted: list[Trace], condition: str, values: dict[str, Any]
) -> list[Trace]:
    sql = Template(SQL["set_aside"]).substitute(condition=SQL[condition])
    reader = day_terms.Reader(warehouse, (), list({line["screen_id"] for line in accepted}))
    with ThreadPoolExecutor(1) as thread:
        onward = thread.map(partial(_onward, warehouse, reader), accepted)
        set_aside = warehouse.rows(sql, limit=MAX_LINES, shown=SHOWN_BYTES, **values)
        uploads = [_upload(warehouse, line) for line in accepted]
    traces = [
        *(
            _with_expired(line | came | went)
            for line, came, went in zip(accepted, uploads, onward, strict=True)
        ),
        *({**line, "text": readable(line["text"])} for line in set_aside),
    ]
    for trace in traces:
        trace |= {
            name: value.astimezone(warehouse.zone)
            for name, value in trace.items()
            if isinstance(value, datetime)
        }
    return [{name: trace.get(name) for name in FIELDS} for trace in traces]


def _with_expired(trace: Trace) -> Trace:
    """Say which fields are empty because they are past retention, and not because nothing is known."""
    received_ms, now_ms = trace["received_at"].timestamp() * 1000, days.now_ms()
    notes = []
    if "text" not in trace and received_ms < retention.first_kept_ms("raw_uploads", now_ms):
        notes.append(f"The upload and its text are kept for {retention.KEPT_DAYS['raw_uploads']} days.")
    if not trace["uuid"] and received_ms < now_ms - _SHORTEST_MONTH_MS:
        notes.append("The UUID is kept for a month.")
    return {**trace, "expired": " ".join(notes) or None}


def _upload(warehouse: Warehouse, line: Trace) -> Trace:
    """Where the copy that stands came from. Nothing, once its raw upload has been dropped."""
    received_ms, start_ms = (round(line[name].timestamp() * 1000) for name in ("received_at", "start"))
    uploads = warehouse.query(
        SQL["uploads"], batch=line["batch"], screen_id=line["screen_id"], received_ms=received_ms
    )
    uploads = uploads.drop_columns("body").append_column("body", uploads["body"].cast(pa.binary()))
    copies = parser.parse(uploads).lines.filter(
        (pc.field("boot") == pa.scalar(line["boot"], pa.uint64()))
        & (pc.field("seq") == pa.scalar(line["seq"], pa.uint64()))
        & (pc.field("sent_ms") == start_ms - line["clock_offset_ms"])
    )
    if not copies.num_rows:
        return {}
    place, number = (copies[name][0].as_py() for name in ("upload", "line_number"))
    (upload,) = uploads.select(["upload", "origin", "headers"]).take([place]).to_pylist()
    rows = pa.concat_tables(piece.lines() for piece in upload_text.pieces(uploads, [place], []))
    text = rows.filter(pc.field("line_number") == number)["text"][0].as_py()
    return {
        **upload,
        "agent": dict(upload["headers"]).get(AGENT_HEADER),
        "line_number": number,
        "text": text.rstrip(b"\r\n").decode(errors="backslashreplace"),
    }


def _onward(warehouse: Warehouse, reader: day_terms.Reader, line: Trace) -> Trace:
    if line["type"] not in AIRING_TYPES:
        fate = "duplicate" if line["type"] == RENUMBERED else "accepted"
        return {"fate": fate, **_voided(warehouse, line, batches.progress(warehouse).loaded)}
    day = line["start"].astimezone(warehouse.zone).date()
    now = (batches.progress(warehouse).loaded, terms.current_version(warehouse), verdicts.RULES)
    watermark = watermarks.load_watermark(warehouse, day)
    onward = {
        "fate": "accepted",
        **_judged(warehouse, reader, line, day, *now),
        "day": day,
        "in_summaries": watermark.batch >= line["batch"],
    }
    ledger = closes.ledger(warehouse)
    for close in ledger:
        if day > close.month.last_day or close.batch < line["batch"]:
            continue
        then = _judged(warehouse, reader, line, day, close.batch, close.catalog_version, close.rules)
        if then["verdict"] == "billable":
            numbers = [
                invoice.number
                for invoice in issued.invoices(warehouse, close.month)
                if invoice.order_id == line["order_id"]
            ]
            billed_as = "amount" if day >= close.month.first_day else "adjustment"
            if close == ledger[0] and close.earlier == "settled" and billed_as == "adjustment":
                return {**onward, "billed_as": "settled"}
            return {
                **onward,
                "invoice": next(iter(numbers), None),
                "invoice_month": str(close.month),
                "billed_as": billed_as,
            }
    return onward


def _voided(warehouse: Warehouse, line: Trace, batch: int) -> Trace:
    """The `verdict` of a line that is voided as of a batch, and the correction's number."""
    number = warehouse.value(
        SQL["voids"],
        batch=batch,
        screen_id=line["screen_id"],
        boot=line["boot"],
        ms=round(line["start"].timestamp() * 1000),
        accepted_in=line["batch"],
        offset_ms=line["clock_offset_ms"],
    )
    return {"verdict": "voided", "voided_by": number} if number else {}


def _judged(
    warehouse: Warehouse,
    reader: day_terms.Reader,
    line: Trace,
    day: date,
    batch: int,
    version: int,
    rules: int,
) -> Trace:
    """An airing's `verdict`, `item` and `audience` as of a batch, a catalogue and a version of the rules."""
    if voided := _voided(warehouse, line, batch):
        return voided
    screens = recount.screens(warehouse, day, batch, pa.table({"screen_id": [line["screen_id"]]}))
    (arguments,) = recount.queries(warehouse, day, batch, version, screens, [line["order_id"]], rules, reader)
    sql = Template(SQL["verdict"]).substitute(judged=recount.judged(rules))
    ms = round(line["start"].timestamp() * 1000)
    row = warehouse.row(sql, boot=line["boot"], seq=line["seq"], ms=ms, **arguments)
    return {
        "verdict": verdicts.REASONS[row["reason"]],
        "item": row["item"] or None,
        "audience": pricing.plain(row["audience"]) if line["order_id"] else None,
    }
