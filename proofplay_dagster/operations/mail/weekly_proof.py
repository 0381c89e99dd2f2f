"""An order's proof of play for a week, as an e-mail with its PDF."""

import re
from datetime import date

from proofplay_dagster import days
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.gaps import entries
from proofplay_dagster.operations.notifying import Notice
from proofplay_dagster.pipeline.checks import freshness
from proofplay_dagster.reports import proof_sources
from proofplay_dagster.reports.proof import BREAKDOWNS
from proofplay_dagster.translation.language import Language
from proofplay_dagster.warehouse.client import Warehouse


def check_summarized(warehouse: Warehouse, last: date) -> None:
    """Raise unless the summaries have every upload that was received by the end of a day."""
    end_ms, fresh = days.end_ms(last, warehouse.zone), freshness.of_reports(warehouse)
    if fresh.summarized_through and fresh.summarized_through >= days.instant(end_ms, warehouse.zone):
        return
    # Nothing has come since, and only the gap map records that the broker had nothing either.
    if fresh.stale_days or entries.load_watermark(warehouse).heard_ms < end_ms:
        raise ProofplayError(
            f"The reports do not reach the end of {last} yet, so the proofs wait. See `proofplay status`."
        )


def compose(warehouse: Warehouse, order_id: str, first: date, last: date, language: str) -> Notice | None:
    """None if the order did not air."""
    from proofplay_dagster.reports.pdf import document  # Slow to load, and every run loads the definitions.

    proof = proof_sources.gather(warehouse, order_id, first, last, BREAKDOWNS)
    if not proof.has_aired:
        return None
    _ = Language(language, proof.network.currency)
    period = _.period(first, last)
    paragraphs = (
        _("Attached is the proof of play of order %(order)s for %(period)s.", order=order_id, period=period),
        _("Screens that were offline may still add plays. The invoice's proof is the final one.")
        if proof.standing.provisional
        else "",
        proof.network.name,
    )
    name = re.sub(r"[^\w.-]+", "_", f"proof-{order_id}-{last}.pdf", flags=re.ASCII)
    return Notice(
        f"{_('Proof of play')}: {order_id}, {period}",
        "\n\n".join(filter(None, paragraphs)),
        {name: document.render(proof, language)},
    )
