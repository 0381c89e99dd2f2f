"""The proof's two charts and its progress bar."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

from reportlab.graphics.charts.barcharts import VerticalBarChart
from reportlab.graphics.charts.lineplots import LinePlot
from reportlab.graphics.shapes import Drawing, Rect, String
from reportlab.lib.colors import Color

from proofplay_dagster import days
from proofplay_dagster.billing import progress
from proofplay_dagster.catalog.terms import Order
from proofplay_dagster.reports.pdf.fonts import AMBER, BLUE, GREEN, MUTED, RULE, Style
from proofplay_dagster.reports.pdf.wording import Wording
from proofplay_dagster.reports.proof import Proof

_HEIGHT = 150
_MAX_BARS = 124
_MAX_LABELS = 10
_LABEL = Style(7, MUTED)
_TITLE = Style(10, bold=True)


def airings(proof: Proof, words: Wording, width: float) -> Drawing:
    """A bar for each day or, over a long period, each month. A day without airings keeps its place."""
    by_day = proof.counted["day"]
    edges = [by_day[0]["day"], by_day[-1]["day"]]
    edges += [proof.terms.starts_on, proof.terms.ends_on] if proof.terms else []
    period = days.between(max(proof.selection.first, min(edges)), min(proof.selection.last, max(edges)))
    monthly = len(period) > _MAX_BARS
    bar_of = {day: day.replace(day=1) if monthly else day for day in period}
    billable, unbilled = Counter[date](), Counter[date]()
    for row in by_day:
        billable[bar_of[row["day"]]] += row["billable"]
        unbilled[bar_of[row["day"]]] += row["plays"] - row["billable"]
    bars = list(dict.fromkeys(bar_of.values()))

    chart: Any = VerticalBarChart()
    chart.data = [[billable[bar] for bar in bars], [unbilled[bar] for bar in bars]]
    chart.categoryAxis.style = "stacked"
    chart.groupSpacing = max(3, 60 // len(bars))  # A few bars do not grow into blocks.
    chart.bars.strokeColor = None
    chart.bars[0].fillColor, chart.bars[1].fillColor = BLUE, AMBER
    pattern, step = (
        "short_month_pattern" if monthly else "short_day_pattern",
        math.ceil(len(bars) / _MAX_LABELS),
    )
    chart.categoryAxis.categoryNames = [
        "" if n % step else words.day(bar, pattern) for n, bar in enumerate(bars)
    ]
    chart.categoryAxis.visibleTicks = False
    _scale(chart.valueAxis, max((billable + unbilled).values()), words)
    keys = [(words("billable"), BLUE), (words("unbilled"), AMBER)]
    return _framed(chart, chart.categoryAxis, words("per_month" if monthly else "per_day"), keys, width)


def cumulative(proof: Proof, terms: Order, through: date, words: Wording, width: float) -> Drawing:
    """The whole flight, with a day's delivery drawn from its start to its end."""
    length = (terms.ends_on - terms.starts_on).days + 1
    points = [(0.0, 0.0)]
    for day in (priced.day for priced in proof.priced if terms.starts_on <= priced.day <= through):
        offset = (day - terms.starts_on).days
        points += [(offset, points[-1][1]), (offset + 1, float(progress.delivered(terms, proof.priced, day)))]
    points.append((float(progress.elapsed(terms, through) * length), points[-1][1]))

    chart: Any = LinePlot()
    chart.data = [
        [(0, 0), (length, terms.contracted)],
        [(0, terms.contracted), (length, terms.contracted)],
        points,
    ]
    for number, (color, thickness) in enumerate([(MUTED, 0.7), (GREEN, 1), (BLUE, 2)]):
        chart.lines[number].strokeColor, chart.lines[number].strokeWidth = color, thickness
    chart.lines[0].strokeDashArray = [2, 2]
    axis = chart.xValueAxis
    axis.valueMin, axis.valueMax, axis.visibleTicks = 0, length, False
    axis.valueSteps = [offset + 0.5 for offset in range(0, length, math.ceil(length / _MAX_LABELS))]
    pattern = "short_month_pattern" if length > 366 else "short_day_pattern"
    axis.labelTextFormat = lambda offset: words.day(terms.starts_on + timedelta(days=int(offset)), pattern)
    _scale(chart.yValueAxis, max(points[-1][1], terms.contracted), words)
    keys = [(words("delivered"), BLUE), (words("contracted"), GREEN), (words("even_pace"), MUTED)]
    return _framed(chart, axis, words("cumulative", unit=words(f"unit_{progress.unit(terms)}")), keys, width)


def bar(share: float, width: float) -> Drawing:
    drawing = Drawing(width, 6)
    drawing.add(_box(0, 0, width, 6, RULE))
    drawing.add(_box(0, 0, width * share, 6, GREEN if share == 1 else BLUE))
    return drawing


def _scale(axis: Any, highest: float, words: Wording) -> None:
    """From zero, in up to five whole, round steps."""
    magnitude = 10 ** max(math.floor(math.log10(highest / 5)), 0)
    step = next(size * magnitude for size in (1, 2, 5, 10) if size * magnitude * 5 >= highest)
    axis.valueMin, axis.valueMax, axis.valueStep = 0, step * math.ceil(highest / step), step
    axis.labelTextFormat = words.compact
    axis.visibleAxis = axis.visibleTicks = False
    axis.visibleGrid, axis.gridStrokeColor, axis.gridStrokeWidth = True, RULE, 0.4
    _lettered(axis)


def _lettered(axis: Any) -> None:
    axis.labels.fontName, axis.labels.fontSize, axis.labels.fillColor = _LABEL.font, _LABEL.size, MUTED


def _framed(
    chart: Any, days_axis: Any, title: str, keys: Sequence[tuple[str, Color]], width: float
) -> Drawing:
    chart.x, chart.y, chart.width, chart.height = 36, 16, width - 40, _HEIGHT - 44
    days_axis.strokeColor, days_axis.strokeWidth, days_axis.labels.dy = MUTED, 0.6, -4
    _lettered(days_axis)
    drawing = Drawing(width, _HEIGHT)
    drawing.add(chart)
    drawing.add(_string(0, title, _TITLE))
    left = width
    for name, color in reversed(keys):
        left -= _LABEL.width(name)
        drawing.add(_string(left, name, _LABEL))
        drawing.add(_box(left - 10, _HEIGHT - 12.5, 6, 6, color))
        left -= 22
    return drawing


def _string(left: float, text: str, style: Style) -> String:
    return String(left, _HEIGHT - 12, text, fontName=style.font, fontSize=style.size, fillColor=style.color)


def _box(left: float, bottom: float, width: float, height: float, color: Color) -> Rect:
    box = Rect(left, bottom, width, height)
    box.setProperties({"fillColor": color, "strokeColor": None})
    return box
