"""A report as a page lists it, and as its download has it."""

from collections.abc import Callable, Hashable
from dataclasses import replace

from flask import request

from proofplay_dagster.console import params
from proofplay_dagster.console.query_cache import T
from proofplay_dagster.console.state import console, view
from proofplay_dagster.reports.report import Report


def fetch(inputs: Hashable, work: Callable[..., T], *arguments: Hashable) -> T:
    """Like `View.get`. But a download waits for its figures, since it has no page that could ask again."""
    if request.args.keys() & {"xlsx", "pdf"}:
        return work(console().warehouse, *arguments)
    return view().get(inputs, work, *arguments)


def searched(report: Report, *fields: str) -> Report:
    """Only the rows that match the search box, and no total, which would be that of all rows."""
    if not params.search():
        return report
    rows = list(params.matching(report.rows, *fields))
    return replace(report, rows=rows, total={}, facts=report.facts | {"search": params.text("q")})
