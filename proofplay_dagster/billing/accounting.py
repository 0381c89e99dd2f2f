"""What the accounting system needs of a closed month to issue its tax invoices, in English or Portuguese."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal

from proofplay_dagster.billing import closes, credits, issued
from proofplay_dagster.billing.adjustments import Adjustment
from proofplay_dagster.rows import Row, csv_cell
from proofplay_dagster.translation import labels
from proofplay_dagster.translation.language import Language
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify import invoices
from proofplay_verify.invoices import Credit, Invoice, ItemRow, figure
from proofplay_verify.months import Month

ENGLISH = Language("en")

# Other systems import these files, so the names of the columns and kinds are fixed, rather than translated.
_IN_PORTUGUESE = {
    "number": "numero",
    "issued_on": "emissao",
    "period_from": "periodo_de",
    "period_to": "periodo_ate",
    "advertiser": "anunciante",
    "tax_id": "cnpj",
    "order_id": "pedido",
    "seller": "vendedor",
    "description": "descricao",
    "amount": "valor",
    "adjustment": "ajuste",
    "credits": "creditos",
    "payable": "a_pagar",
    "credit_reasons": "motivos_dos_creditos",
    "discount": "desconto",
    "charges": "cobrancas",
    "due_on": "vencimento",
    "campaign": "campanha",
    "agency": "agencia",
    "agency_tax_id": "cnpj_da_agencia",
    "adjustment_reasons": "motivos_do_ajuste",
    "charge_reasons": "motivos_das_cobrancas",
    "kind": "tipo",
    "name": "nome",
    "units": "unidades",
    "price": "preco",
    "delivery": "veiculacao",
    "rest": "saldo",
    "charge": "cobranca",
    "credit": "credito",
    "waiver": "dispensa",
}


def rows(warehouse: Warehouse, month: Month, language: Language = ENGLISH, by: str = "invoice") -> list[Row]:
    """A row for each `invoice` or, by `item`, for each figure of its `payable`. The keys are in English."""
    issued_on = closes.require(warehouse, month).closed_at.date()
    items, adjustments = issued.item_rows(warehouse, month), issued.adjustments(warehouse, month)
    entries, result = credits.of_month(warehouse, month), []
    for invoice in issued.invoices(warehouse, month):
        order_id, its_items = invoice.order_id, items.get(invoice.order_id, [])
        figures = list(
            _figures(invoice, its_items, adjustments.get(order_id, []), entries.get(order_id, []), language)
        )
        heading = {
            "number": invoice.number,
            "issued_on": issued_on,
            "period_from": month.first_day,
            "period_to": month.last_day,
            **_fields(invoice, "advertiser", "tax_id", "order_id", "seller"),
        }
        if by == "item":
            result += [heading | {"due_on": invoice.due_on} | row for row in figures]
            continue
        is_translated = language.code != "en" and _has_prices(*its_items)
        description = invoices.describe(its_items, language) if is_translated else invoice.rates
        result.append(  # New columns go at the end.
            {
                **heading,
                "description": description,
                **_fields(invoice, "amount", "adjustment", "total", "credits", "payable"),
                "credit_reasons": _descriptions(figures, "credit", "waiver"),
                **_fields(invoice, "discount", "charges", "due_on", "campaign", "agency", "agency_tax_id"),
                "adjustment_reasons": _descriptions(figures, "adjustment"),
                "charge_reasons": _descriptions(figures, "charge"),
            }
        )
    return result


def item_table(listed: Sequence[Invoice], items: Mapping[str, Sequence[ItemRow]]) -> list[Row]:
    """Some invoices' or drafts' own rows as one table. They add up to each `amount`."""
    return [
        {"number": invoice.number, "order_id": invoice.order_id, **vars(row)}
        for invoice in listed
        for row in items.get(invoice.order_id, ())
    ]


def as_csv(table: Sequence[Row], language: Language = ENGLISH) -> str:
    """The text of some `rows`. In Portuguese it is written the way that a Brazilian spreadsheet reads it."""
    if not table:
        return ""
    file = io.StringIO()
    if language.code == "pt":
        file.write("\N{BYTE ORDER MARK}")
        writer = csv.writer(file, delimiter=";", lineterminator="\n")
        writer.writerow(_IN_PORTUGUESE.get(name, name) for name in table[0])
        writer.writerows([_brazilian(name, value, language) for name, value in row.items()] for row in table)
    else:
        csv.writer(file, lineterminator="\n").writerows(
            [table[0], *(map(csv_cell, row.values()) for row in table)]
        )
    return file.getvalue()


def _brazilian(name: str, value: object, language: Language) -> str:
    if isinstance(value, Decimal):
        return figure(value, language)
    if isinstance(value, date):
        return language.day(value)
    return _IN_PORTUGUESE[str(value)] if name == "kind" else csv_cell(value)


def _fields(invoice: Invoice, *names: str) -> Row:
    return {name: getattr(invoice, name) for name in names}


def _descriptions(figures: Sequence[Row], *kinds: str) -> str:
    return "; ".join(row["description"] for row in figures if row["kind"] in kinds)


def _has_prices(*items: ItemRow) -> bool:
    """An invoice of rule 1 that billed at several prices has them only in its own English words."""
    return all(row.price is not None or row.kind == "rest" for row in items)


def _figures(
    invoice: Invoice,
    items: Sequence[ItemRow],
    adjustments: Sequence[Adjustment],
    entries: Sequence[Credit],
    _: Language,
) -> Iterator[Row]:
    """Signed amounts that add up to the invoice's `payable`, each with its explanation."""

    def row(kind: str, description: str, amount: Decimal, **more: object) -> Row:
        blank = dict.fromkeys(("item", "name", "description", "units", "price"))
        return {"kind": kind, **blank, "description": description, **more, "amount": amount}

    for item in items:
        shown = {"item": item.item, "name": item.name, "units": item.billed_units, "price": item.price}
        description = invoices.describe_row(item, _) if _has_prices(item) else invoice.rates
        yield row(item.kind, description, item.amount, **shown)
    for adjustment in adjustments:
        yield row("adjustment", _explain(adjustment, _), adjustment.amount, units=adjustment.billed_units)
    if invoice.discount:
        yield row("discount", _("Agency discount"), -invoice.discount)
    for entry in entries:
        if entry.kind in ("charge", "credit"):
            amount = entry.amount if entry.kind == "charge" else -entry.amount
            yield row(entry.kind, labels.reason(_, entry.reason), amount)
    if waivers := [entry.reason for entry in entries if entry.kind.endswith("waiver")]:
        credited = sum(entry.amount for entry in entries if entry.kind == "credit")
        yield row("waiver", "; ".join(waivers), credited - invoice.credits)


def _explain(adjustment: Adjustment, _: Language) -> str:
    month = _.day(adjustment.for_month.first_day, "month")
    values = {
        "period": _("%(month)s and before", month=month) if adjustment.and_before else month,
        "units": figure(abs(adjustment.billed_units), _),
        "amount": figure(adjustment.amount, _),
    }
    if adjustment.billed_units * adjustment.amount < 0:  # As when plays go to another item.
        return _("%(period)s: %(amount)s because its plays are counted and priced differently now", **values)
    if adjustment.billed_units > 0:
        return _("%(period)s: %(amount)s for %(units)s more units than were invoiced", **values)
    if adjustment.billed_units < 0:
        return _("%(period)s: %(amount)s for %(units)s fewer units than were invoiced", **values)
    return _("%(period)s: %(amount)s because the same units are valued differently now", **values)
