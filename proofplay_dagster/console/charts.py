"""An order's charts, as SVG that the console's stylesheet dresses."""

from datetime import date, timedelta
from decimal import Decimal
from itertools import accumulate
from typing import Any
from xml.etree import ElementTree

import pygal
from markupsafe import Markup

from proofplay_dagster import days
from proofplay_dagster.billing import progress
from proofplay_dagster.console import language
from proofplay_dagster.reports.proof import Proof

MIN_DAYS = 7  # Else a short flight is a block and a dot.
MAX_DAYS = 400  # The latest are drawn.


def airings(proof: Proof, today: date) -> Markup:
    """Billable and unbilled, by day."""
    shown = _days(proof, today)
    counted = {row["day"]: row for row in proof.counted["day"]}
    rows = [counted.get(day, {"plays": 0, "billable": 0}) for day in shown]
    chart = _chart(pygal.StackedBar, shown)
    for values in ([row["billable"] for row in rows], [row["plays"] - row["billable"] for row in rows]):
        chart.add("", [_point(day, value) for day, value in zip(shown, values, strict=True)])
    return _svg(chart)


def delivery(proof: Proof, today: date) -> Markup:
    """What has been delivered so far, beside an even pace to the contract."""
    if not (terms := proof.terms):
        return Markup()
    shown = _days(proof, date.max)
    daily = {own.day: progress.delivered(terms, [own], own.day) for own in proof.priced}
    before = sum((units for day, units in daily.items() if day < shown[0]), Decimal())
    so_far = accumulate((daily.get(day, Decimal()) for day in shown if day <= today), initial=before)
    chart = _chart(pygal.Line, shown)
    chart.add("", [_point(day, units) for day, units in zip(shown, list(so_far)[1:], strict=False)])
    pace = [int(terms.contracted * progress.elapsed(terms, day)) for day in shown]
    chart.add("", [_point(day, units) for day, units in zip(shown, pace, strict=True)])
    return _svg(chart)


def _days(proof: Proof, today: date) -> list[date]:
    first, last = proof.selection.first, proof.selection.last
    aired = proof.counted["day"][-1]["day"]
    last = max(aired, min(last, today, aired.replace(day=1, year=aired.year + 1)))
    return days.between(min(first, last - timedelta(days=MIN_DAYS - 1)), last)[-MAX_DAYS:]


def _point(day: date, value: int | Decimal) -> dict[str, Any]:
    return {"value": float(value), "label": f"{language.day(day)}: {language.number(value)}"}


def _chart(kind: Any, shown: list[date]) -> Any:
    return kind(
        width=540,
        height=230,
        margin=8,
        margin_right=28,
        css=[],
        js=[],
        show_legend=False,
        include_x_axis=True,
        max_scale=5,
        min_scale=3,
        dots_size=2.5 if len(shown) < 70 else 1,
        truncate_label=-1,
        x_labels=[language.day(day, "short_day") for day in shown],
        x_labels_major_every=-(-len(shown) // 6),
        show_minor_x_labels=False,
        value_formatter=language.reader().compact,
        formatter=str,
    )


def _svg(chart: Any) -> Markup:
    """Without the inline style and script, which the page's policy forbids."""
    root = chart.render_tree()
    for parent in list(root.iter()):
        parent.attrib.pop("style", None)
        for child in [child for child in parent if child.tag in ("defs", "desc")]:
            parent.remove(child)
    root.remove(root.find("title"))
    return Markup(ElementTree.tostring(root, encoding="unicode"))
