"""A proof's charts, for the PDF and the console alike, and its progress bar."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from reportlab.graphics.charts.barcharts import VerticalBarChart
from reportlab.graphics.charts.lineplots import LinePlot
from reportlab.graphics.shapes import Drawing, Rect, String
from reportlab.lib.colors import Color

from proofplay_dagster import days
from proofplay_dagster.reports.pdf.fonts import AMBER, BLUE, GREEN, MUTED, RULE, Style
from proofplay_dagster.reports.proof import Proof
from proofplay_dagster.translation import labels
from proofplay_dagster.translation.language import Language
from proofplay_verify import progress

_HEIGHT = 150
_MAX_BARS = 124
_LABEL_WIDTH = 48  # The room that each label of the horizontal axis gets.
_DAY = timedelta(days=1)
_LABEL = Style(7, MUTED)
_TITLE = Style(10, bold=True)


@dataclass(frozen=True)
class Chart:
    title: str
    keys: Sequence[tuple[str, Color]]
    drawing: Drawing  # The plot alone.

    def titled(self) -> Drawing:
        """With its title and keys above it, for a PDF."""
        left = self.drawing.width
        drawing = Drawing(left, _HEIGHT, *self.drawing.contents, _string(0, self.title, _TITLE))
        for name, color in reversed(self.keys):
            left -= _LABEL.width(name)
            drawing.add(_string(left, name, _LABEL))
            drawing.add(_box(left - 10, _HEIGHT - 12.5, 6, 6, color))
            left -= 22
        return drawing


def airings(proof: Proof, _: Language, width: float) -> Chart:
    """A bar for each day or, over a long period, each month. A day without airings keeps its place."""
    by_day = proof.counted["day"]
    edges = [by_day[0]["day"], by_day[-1]["day"]]
    edges += [proof.terms.order_starts_on, proof.terms.order_ends_on] if proof.terms else []
    period = days.between(max(proof.selection.first, min(edges)), min(proof.selection.last, max(edges)))
    monthly = len(period) > _MAX_BARS
    bar_of = {day: day.replace(day=1) if monthly else day for day in period}
    billable, unbilled = Counter[date](), Counter[date]()
    for row in by_day:
        billable[bar_of[row["day"]]] += row["billable"]
        unbilled[bar_of[row["day"]]] += row["plays"] - row["billable"]
    bars = list(dict.fromkeys(bar_of.values()))
    names = [_.day(bar, "short_month" if monthly else "short_day") for bar in bars]
    title = _("Airings per month") if monthly else _("Airings per day")
    return _bars(title, names, [billable[bar] for bar in bars], [unbilled[bar] for bar in bars], _, width)


def hours(proof: Proof, _: Language, width: float) -> Chart:
    billable, unbilled = [0] * 24, [0] * 24
    for row in proof.counted["hour"]:
        billable[row["hour"]], unbilled[row["hour"]] = row["billable"], row["plays"] - row["billable"]
    return _bars(
        _("Airings by hour of the day"), [f"{hour}h" for hour in range(24)], billable, unbilled, _, width
    )


def cumulative(proof: Proof, _: Language, width: float) -> Chart | None:
    """The whole flight against its contract, if the order has one figure for that."""
    if not (proof.terms and proof.is_priced and proof.unit and (contracted := proof.contracted)):
        return None
    first, last = proof.terms.order_starts_on, proof.terms.order_ends_on
    through, length = min(proof.selection.last, proof.made_at.date(), last), (last - first).days + 1
    daily: dict[date, float] = defaultdict(float)
    for priced in proof.priced:
        daily[priced.day] += float(priced.impressions if proof.unit == "impressions" else priced.plays)
    points = [(0.0, 0.0)]
    for day in sorted(day for day in daily if first <= day <= through):
        offset, before = (day - first).days, points[-1][1]
        points += [(offset, before), (offset + 1, before + daily[day])]
    points.append((max((through - first).days + 1, 0), points[-1][1]))
    turns = sorted({day for terms in proof.items for day in (terms.starts_on - _DAY, terms.ends_on)})
    pace = [
        (
            (day - first).days + 1,
            float(sum((t.contracted or 0) * progress.elapsed(t, day) for t in proof.items)),
        )
        for day in turns
    ]

    chart: Any = LinePlot()
    chart.data = [pace, [(0, contracted), (length, contracted)], points]
    for number, (color, thickness) in enumerate([(MUTED, 0.7), (GREEN, 1), (BLUE, 2)]):
        chart.lines[number].strokeColor, chart.lines[number].strokeWidth = color, thickness
    chart.lines[0].strokeDashArray = [2, 2]
    axis, style = chart.xValueAxis, "short_month" if length > 366 else "short_day"
    axis.valueMin, axis.valueMax, axis.visibleTicks = 0, length, False
    axis.valueSteps = [offset + 0.5 for offset in range(0, length, math.ceil(length * _LABEL_WIDTH / width))]
    axis.labelTextFormat = lambda offset: _.day(first + int(offset) * _DAY, style)
    _scale(chart.yValueAxis, max(points[-1][1], contracted), _)
    return Chart(
        _("Delivery against the contract, in %(unit)s", unit=labels.label(_, proof.unit)),
        [(_("Delivered"), BLUE), (_("Contracted"), GREEN), (_("Even pace"), MUTED)],
        _framed(chart, axis, width),
    )


def bar(share: float, width: float) -> Drawing:
    drawing = Drawing(width, 6)
    drawing.add(_box(0, 0, width, 6, RULE))
    drawing.add(_box(0, 0, width * share, 6, GREEN if share == 1 else BLUE))
    return drawing


def _scale(axis: Any, highest: float, language: Language) -> None:
    """From zero, in up to five whole, round steps."""
    magnitude = 10 ** max(math.floor(math.log10(highest / 5)), 0)
    step = next(size * magnitude for size in (1, 2, 5, 10) if size * magnitude * 5 >= highest)
    axis.valueMin, axis.valueMax, axis.valueStep = 0, step * math.ceil(highest / step), step
    axis.labelTextFormat = language.compact
    axis.visibleAxis = axis.visibleTicks = False
    axis.visibleGrid, axis.gridStrokeColor, axis.gridStrokeWidth = True, RULE, 0.4
    _lettered(axis)


def _lettered(axis: Any) -> None:
    axis.labels.fontName, axis.labels.fontSize, axis.labels.fillColor = _LABEL.font, _LABEL.size, MUTED


def _bars(
    title: str, names: list[str], billable: list[int], unbilled: list[int], _: Language, width: float
) -> Chart:
    chart: Any = VerticalBarChart()
    chart.data = [billable, unbilled]
    chart.categoryAxis.style = "stacked"
    chart.groupSpacing = max(3, 60 // len(names))  # A few bars do not grow into blocks.
    chart.bars.strokeColor = None
    chart.bars[0].fillColor, chart.bars[1].fillColor = BLUE, AMBER
    step = math.ceil(len(names) * _LABEL_WIDTH / width)
    chart.categoryAxis.categoryNames = ["" if n % step else name for n, name in enumerate(names)]
    chart.categoryAxis.visibleTicks = False
    _scale(chart.valueAxis, max(1, *map(sum, zip(billable, unbilled, strict=True))), _)
    keys = [(_("Billable"), BLUE), (_("Not billable"), AMBER)]
    return Chart(title, keys, _framed(chart, chart.categoryAxis, width))


def _framed(chart: Any, days_axis: Any, width: float) -> Drawing:
    chart.x, chart.y, chart.width, chart.height = 36, 16, width - 44, _HEIGHT - 44
    days_axis.strokeColor, days_axis.strokeWidth, days_axis.labels.dy = MUTED, 0.6, -4
    _lettered(days_axis)
    return Drawing(width, _HEIGHT - 22, chart)


def _string(left: float, text: str, style: Style) -> String:
    return String(left, _HEIGHT - 12, text, fontName=style.font, fontSize=style.size, fillColor=style.color)


def _box(left: float, bottom: float, width: float, height: float, color: Color) -> Rect:
    box = Rect(left, bottom, width, height)
    box.setProperties({"fillColor": color, "strokeColor": None})
    return box
