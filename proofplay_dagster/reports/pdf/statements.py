"""The statements of a month as PDFs: an order's invoice, and what the owners of venues are owed."""

from collections.abc import Iterator, Mapping, Sequence

from reportlab.platypus import Flowable, PageBreak, Spacer

from proofplay_dagster.billing.closes import Close
from proofplay_dagster.catalog.terms import Network
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.reports.pdf import layout
from proofplay_dagster.reports.pdf.document import NOTHING, order_facts
from proofplay_dagster.reports.pdf.layout import SMALL, WIDTH
from proofplay_dagster.reports.pdf.listing import Listing
from proofplay_dagster.reports.report import Report
from proofplay_dagster.rows import Row
from proofplay_dagster.translation import columns
from proofplay_dagster.translation.language import Language
from proofplay_dagster.translation.phrases import phrase
from proofplay_verify.invoices import Invoice
from proofplay_verify.months import Month


def render_invoice(
    invoice: Invoice, figures: Sequence[Row], close: Close, network: Network, _: Language
) -> bytes:
    """`figures` are the invoice's rows of the accounting CSV, which add up to what is payable."""

    def page() -> Iterator[Flowable]:
        yield from layout.head(network, title, invoice.advertiser, False, _)
        yield layout.facts(
            [
                (_("Order"), invoice.order_id),
                (_("Period"), period),
                (_("Issued on"), _.day(close.closed_at.date())),
                (_("Due on"), _.day(invoice.due_on) if invoice.due_on else ""),
                *order_facts(invoice, _),
                (_("Seller"), invoice.seller),
            ]
        )
        yield Spacer(0, 4)
        yield layout.tiles(
            [
                (_("Billable plays"), _.number(invoice.billable_plays), ""),
                (_("Total"), _.money(invoice.total), _("Before discount, charges and credits")),
                (_("Payable"), _.money(invoice.payable), ""),
            ]
        )
        rows = [[_named(row), _.money(row["amount"])] for row in figures]
        listing = Listing(
            [[_("Description"), _("Amount")], *rows, [_("Payable"), _.money(invoice.payable)]], [1], WIDTH
        )
        note = _("This statement is not a tax invoice. The signed evidence holds every line behind it.")
        yield from layout.section(_("What is billed"), listing, note)

    title = _("Billing statement %(number)s", number=invoice.number)
    period = _.period(close.month.first_day, close.month.last_day)
    return layout.build(page(), (title, invoice.order_id, period), network, _)


def _named(figure: Row) -> str:
    """A figure's description, under its item's name if that has one."""
    description: str = figure["description"]
    if not figure["name"]:
        return description
    return f"{figure['name']}: " + description.removeprefix(f"item {figure['item']}: ")


def render_owners(statements: Mapping[str, Report], month: Month, network: Network, _: Language) -> bytes:
    """Each owner's statement starts on a page of its own."""

    def pages() -> Iterator[Flowable]:
        for number, (owner, report) in enumerate(statements.items()):
            yield from [PageBreak()] if number else ()
            yield from layout.head(network, title, owner, report.standing.provisional, _)
            tax_ids = ", ".join(sorted({row["tax_id"] for row in report.rows} - {""}))
            yield layout.facts([(_("Period"), period), (_("Tax id"), tax_ids)])
            yield layout.tiles(
                [
                    (_("Venues"), _.number(len(report.rows)), ""),
                    (_("Revenue"), _.money(report.total["revenue"]), _("Net of agencies' discounts")),
                    (_("Owed"), _.money(report.total["owed"]), ""),
                ]
            )
            yield from layout.section(_("By venue"), _venues(report, _))
            rule = _(
                "A venue's revenue is its part of the month's invoices, by the plays that ran in it. It is "
                "owed the greater of its minimum and its share of that revenue. A negative share is carried "
                "forward."
            )
            yield SMALL.paragraph(rule, spaceBefore=6)

    if not statements:
        raise ProofplayError(phrase("No venue has an owner or a revenue share in %(month)s.", month=month))
    title, period = _("Revenue share statement"), _.period(month.first_day, month.last_day)
    return layout.build(pages(), (title, period), network, _)


def _venues(report: Report, _: Language) -> Listing:
    carried = [name for name in ("brought_forward", "carried_forward") if report.total[name]]
    figures = ["revenue", "revenue_share", "share", *carried, "minimum", "owed"]

    def cells(row: Row) -> Iterator[str]:
        for name in figures:
            yield _.number(row[name], "#,##0.00####") if name in row else ""

    return Listing(
        [
            [columns.header(_, name) for name in ("venue", "city", *figures)],
            *([row["venue"], row["city"] or NOTHING, *cells(row)] for row in report.rows),
            [_("Total"), "", *cells(report.total)],
        ],
        (3, 2),
        WIDTH,
    )
