"""Going on without lines that neither the raw uploads nor a backup can give back."""

from datetime import date

from proofplay_dagster.operations.recovery import rebuilding, replay
from proofplay_dagster.pipeline.checks import findings, reconciliation
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.pipeline.summaries import summarizing
from proofplay_dagster.warehouse.client import Warehouse


def write_off(warehouse: Warehouse, through: date) -> list[date]:
    """Mend each damaged day up to `through`. Returns those that could not be mended.

    Their summaries are recalculated from the lines that are left, so that an invoice equals its evidence.
    """
    reconciliation.everything(warehouse, quick=True)
    subjects = {finding.subject for finding in findings.standing(warehouse, reconciliation.CHECKS)}
    damaged = sorted(date.fromisoformat(subject) for subject in subjects if subject[:1].isdigit())
    lost = []
    with rebuilding.rebuilding(warehouse) as rebuild:
        for day in (day for day in damaged if day <= through):
            try:
                rebuild.day(day, Stopwatch())
            except replay.LinesLost:
                summarizing.recalculate(warehouse, day, Stopwatch())
                rebuild.recalculated.add(day)
                lost.append(day)
    return lost
