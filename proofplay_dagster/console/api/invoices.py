"""Invoices, their evidence, and the months that they belong to."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from datetime import datetime
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Path, Query, Response
from pydantic import Field

from proofplay_dagster.billing import accounting, closes, credits, drafts, issued
from proofplay_dagster.billing.closes import Close
from proofplay_dagster.billing.credits import CreditEntry
from proofplay_dagster.billing.drafts import Draft
from proofplay_dagster.billing.evidence import export
from proofplay_dagster.catalog import terms as catalog
from proofplay_dagster.console.api import errors
from proofplay_dagster.console.api.calls import Call, ThisCall
from proofplay_dagster.console.api.errors import Fault, Refusal
from proofplay_dagster.console.api.paging import Listing
from proofplay_dagster.console.api.queries import Id, Paged, Strict, YearAndMonth
from proofplay_dagster.console.api.shapes import NOTES, STANDING, fields_of, file_of, page_of, shape
from proofplay_dagster.console.pages import months
from proofplay_dagster.reports import readiness, standing
from proofplay_dagster.reports.readiness import Concern
from proofplay_dagster.reports.standing import Standing
from proofplay_dagster.rows import Row
from proofplay_dagster.translation.language import Language
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify.invoices import Invoice, ItemRow
from proofplay_verify.months import Month

paths = APIRouter(tags=["invoices"])

_INVOICE = shape("Invoice", "A draft has no `number`.", fields_of(Invoice))
_ITEM = shape(
    "InvoiceItem", ItemRow.__doc__ or "", {"number": int | None, "order_id": str} | fields_of(ItemRow)
)
_CLOSE = shape("Close", Close.__doc__ or "", fields_of(Close))
_CREDIT = shape("Credit", "A credit, a charge, a waiver or the withdrawal of one.", fields_of(CreditEntry))
_CONCERN = shape("Concern", "Something missing or unbilled, and the money at stake.", fields_of(Concern))

_Number = Annotated[int, Path(ge=1, description="The invoice's number.")]


class _OfOrder(Paged):
    order: Id | None = Field(None, description="Only this order's.")


class _Invoices(_OfOrder):
    month: YearAndMonth | None = Field(None, description="By default, every closed month.")


class _Items(_OfOrder):
    month: YearAndMonth


class _Accounting(Strict):
    by: Literal["invoice", "item"] = "invoice"
    language: Literal["en", "pt"] = "en"


@paths.get("/invoices", **page_of(_INVOICE, STANDING | NOTES, 404))
def list_invoices(call: ThisCall, query: Annotated[_Invoices, Query()]) -> Response:
    """A month's invoices. Those of an open month are drafts: `provisional`, and with no `number`."""

    def listed() -> Listing:
        if query.month:
            found, heading, _ = _of_month(call, query.month)
        else:
            ledger = _ledger(call)
            found = [each for close in ledger for each in _issued(call, close.month)]
            heading = _heading(
                call, ledger[-1] if ledger else None, [] if ledger else ["No month is closed."]
            )
        return Listing(_of_order(call, found, query.order), heading, _records)

    return call.page(query, listed, "month")


@paths.get("/invoice-items", **page_of(_ITEM, STANDING | NOTES, 404))
def list_invoice_items(call: ThisCall, query: Annotated[_Items, Query()]) -> Response:
    """The rows of a month's invoices: each item's units at each of its prices."""

    def listed() -> Listing:
        found, heading, draft = _of_month(call, query.month)
        rows = draft.item_rows() if draft else call.figure(None, issued.item_rows, query.month)
        return Listing(accounting.item_table(_of_order(call, found, query.order), rows), heading)

    return call.page(query, listed, "month")


@paths.get("/invoices/{number}", response_model=_INVOICE, responses=errors.documented(404))
def get_invoice(call: ThisCall, number: _Number, _: Annotated[Strict, Query()]) -> Response:
    """One invoice of a closed month. It never changes."""
    return errors.as_json(vars(_numbered(call, number)))


@paths.get(
    "/invoices/{number}/evidence",
    response_class=Response,
    responses=file_of("application/gzip") | errors.documented(404),
)
def get_evidence(call: ThisCall, number: _Number, _: Annotated[Strict, Query()]) -> Response:
    """The lines behind an invoice, signed. `proofplay verify` recounts them."""
    invoice = _numbered(call, number)
    write = partial(export.write, call.warehouse, Month.parse(invoice.month), invoice.order_id)
    return call.file(f"{invoice.order_id}-{invoice.month}.jsonl.gz", "application/gzip", write)


@paths.get("/months", **page_of(_CLOSE))
def list_closed_months(call: ThisCall, query: Annotated[Paged, Query()]) -> Response:
    """The closed months, earliest first."""
    return call.page(query, lambda: Listing(_ledger(call), records=_records))


@paths.get("/months/{month}/readiness", **page_of(_CONCERN, {"safe": bool, "obstacles": list[str]}))
def get_readiness(call: ThisCall, month: YearAndMonth, query: Annotated[Paged, Query()]) -> Response:
    """What is missing or unbilled in an open month, whether it is `safe` to close, and what would stop it."""

    def listed() -> Listing:
        draft = call.figure(call.view.books(month.last_day), drafts.preview, month)
        surveyed = call.figure(call.view.gaps(), months.survey, month)
        coming = call.figure(call.view.live(), readiness.on_its_way, month, surveyed.per_line)
        ready = readiness.judged(call.warehouse, draft, [*coming, *surveyed.concerns])
        return Listing(ready.concerns, {"safe": ready.safe, "obstacles": ready.obstacles}, _records)

    return call.page(query, listed, "month")


@paths.get("/months/{month}/accounting.csv", response_class=Response, responses=file_of("text/csv"))
def get_accounting_file(
    call: ThisCall, month: YearAndMonth, query: Annotated[_Accounting, Query()]
) -> Response:
    """A closed month for the accounting system, as `proofplay invoice export` prints it."""
    language = Language(query.language)
    with errors.blaming("month"):
        text = accounting.as_csv(accounting.rows(call.warehouse, month, language, query.by), language)
    return call.file(f"{query.by}s-{month}.csv", "text/csv", lambda file: file.write(text.encode()))


@paths.get("/credits", **page_of(_CREDIT))
def list_credits(call: ThisCall, query: Annotated[Paged, Query()]) -> Response:
    """Every credit, charge, waiver and withdrawal, with its reason and author."""
    return call.page(
        query, lambda: Listing(call.figure(call.view.state["credits"], credits.entries), records=_records)
    )


def _records(items: Iterable[Any]) -> list[Row]:
    return list(map(vars, items))


def _ledger(call: Call) -> list[Close]:
    return call.figure(call.view.state["closes"], closes.ledger)


def _issued(call: Call, month: Month) -> list[Invoice]:
    return call.figure(None, issued.invoices, month)


def _numbered(call: Call, number: int) -> Invoice:
    for close in reversed(_ledger(call)):
        for invoice in _issued(call, close.month):
            if invoice.number == number:
                return invoice
    raise Refusal(404, Fault("number", f"No closed month has an invoice {number}."))


def _of_month(call: Call, month: Month) -> tuple[list[Invoice], Row, Draft | None]:
    """A month's invoices, their heading, and the draft that they are from if it is open."""
    if close := next((close for close in _ledger(call) if close.month == month), None):
        return _issued(call, month), _heading(call, close, []), None
    books = call.view.books(month.last_day)
    call.view.begin(books, drafts.preview, month)
    stands = call.figure(books, standing.assess, month.first_day, month.last_day)
    draft = call.figure(books, drafts.preview, month)
    notes = [f"{month} is not closed, so these are drafts.", *filter(None, [draft.question])]
    return draft.invoices, {**asdict(stands), "notes": notes}, draft


def _heading(call: Call, close: Close | None, notes: list[str]) -> Row:
    closed_at: datetime | None = close.closed_at if close else None
    return {**asdict(Standing(call.warehouse.zone.key, closed_at, provisional=False)), "notes": notes}


def _of_order(call: Call, found: Sequence[Invoice], order_id: str | None) -> Sequence[Invoice]:
    """A mistyped order is refused, or it would pass for one that owes nothing."""
    if order_id is None:
        return found
    own = [each for each in found if each.order_id == order_id]
    if not own and not call.figure(call.view.books(), _is_listed, order_id):
        raise Refusal(404, Fault("order", f"Order {order_id!r} is not in the catalogue."))
    return own


def _is_listed(warehouse: Warehouse, order_id: str) -> bool:
    return bool(catalog.order_periods(warehouse, catalog.current_version(warehouse), order_id))
