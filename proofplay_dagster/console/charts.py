"""A proof's charts as SVG for a page. They are the PDF's own drawings."""

from typing import NamedTuple
from xml.etree import ElementTree

from markupsafe import Markup
from reportlab.graphics import renderSVG

from proofplay_dagster.console import language
from proofplay_dagster.reports.pdf import charts
from proofplay_dagster.reports.proof import Proof

_WIDTH = 330  # Points. The page scales it to its card, text included.


class PageChart(NamedTuple):
    title: str
    keys: list[tuple[str, str]]  # Each name, and its colour as `#rrggbb`.
    svg: Markup


def draw_proof(proof: Proof) -> list[PageChart]:
    if not proof.has_aired:
        return []
    drawn = (draw(proof, language.reader(), _WIDTH) for draw in (charts.cumulative, charts.airings))
    return [
        PageChart(chart.title, [(name, f"#{color.hexval()[2:]}") for name, color in chart.keys], _svg(chart))
        for chart in drawn
        if chart
    ]


def _svg(chart: charts.Chart) -> Markup:
    """The Content-Security-Policy forbids inline styles, so each becomes an attribute of the same name."""
    root = ElementTree.fromstring(renderSVG.drawToString(chart.drawing))
    for element in root.iter():
        element.tag = element.tag.partition("}")[2]
        for declaration in filter(None, map(str.strip, element.attrib.pop("style", "").split(";"))):
            element.set(*map(str.strip, declaration.split(":", 1)))
        for name in ("id", "clip-path"):  # Two charts on one page would share them.
            element.attrib.pop(name, None)
    root[:] = root.findall("g")
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": chart.title}
    return Markup(ElementTree.tostring(root, encoding="unicode"))
