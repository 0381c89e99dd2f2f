"""Revenue share: what each building earned in a month, and what its owner is owed."""

from dataclasses import asdict, replace

from proofplay_dagster.billing import closes, revenue_share
from proofplay_dagster.catalog import terms
from proofplay_dagster.catalog.terms import Network
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline.verdicts import FIRST_RULES
from proofplay_dagster.reports import standing
from proofplay_dagster.reports.report import Report, summed
from proofplay_dagster.reports.standing import Standing
from proofplay_dagster.rows import Row
from proofplay_dagster.translation.phrases import phrase
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify.months import Month

MONEY = ("revenue", "share", "brought_forward", "owed", "carried_forward")


def report(warehouse: Warehouse, month: Month, owner: str | None = None) -> Report:
    """A row for each venue, or for each of one owner's. A closed month's are frozen."""
    if close := closes.find(warehouse, month):
        stands = Standing(warehouse.zone.key, close.closed_at, provisional=False)
    else:
        stands = standing.assess(warehouse, month.first_day, month.last_day)
    whole = _report(month, stands, [asdict(each) for each in revenue_share.statements(warehouse, month)], {})
    if close and close.rules == FIRST_RULES:
        note = phrase(
            "No venue has a statement for %(month)s, which was closed before there were statements.",
            month=month,
        )
        whole = replace(whole, notes=[note])
    if owner is None:
        return whole
    for name, statement in by_owner(whole, month).items():
        if name.casefold() == owner.casefold():
            return statement
    raise ProofplayError(
        phrase("%(owner)s owns no venue with a statement for %(month)s.", owner=repr(owner), month=month)
    )


def issuer(warehouse: Warehouse, month: Month) -> Network:
    """The network's details as the month's close saw them or, while it is open, as they are."""
    close = closes.find(warehouse, month)
    version = close.catalog_version if close else terms.current_version(warehouse)
    return terms.network(warehouse, version, month.last_day)


def by_owner(whole: Report, month: Month) -> dict[str, Report]:
    """Each owner's statement, with nothing of another's. A venue with no owner goes by its own name."""
    owners: dict[str, list[Row]] = {}
    for row in whole.rows:
        if row["owner"] or row["revenue_share"] or row["minimum"]:
            owners.setdefault(row["owner"] or f"{row['venue']}, {row['city']}".strip(", "), []).append(row)
    return {name: _report(month, whole.standing, owners[name], {"owner": name}) for name in sorted(owners)}


def _report(month: Month, stands: Standing, rows: list[Row], facts: Row) -> Report:
    return Report(
        phrase("Revenue share, %(month)s", month=month),
        stands,
        rows,
        total=summed(rows, MONEY),
        facts=facts,
        notes=[] if rows else [phrase("No venue has a statement for %(month)s.", month=month)],
        rare=("tax_id", "brought_forward", "carried_forward"),
    )
