"""A table of any length. ReportLab's own copies all remaining rows at every page break."""

from bisect import bisect_right
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from itertools import accumulate

from reportlab.platypus import Flowable, Paragraph

from proofplay_dagster.reports.pdf.fonts import INK, MUTED, RULE, TINT, Style

_PAD_X, _PAD_Y = 4, 2.2
_BODY = Style(8)
_HEADER = Style(7.2, MUTED, bold=True)
_TOTAL = replace(_BODY, bold=True)
_LEAST_TEXT_WIDTH = 95
_FEWEST_ROWS = 3  # On either side of a page break.


class Listing(Flowable):
    """Text columns share by `weights` the width that the columns of figures after them leave, and wrap."""

    def __init__(
        self, rows: Sequence[Sequence[str]], weights: Sequence[float], width: float, has_total: bool = True
    ) -> None:
        """`rows` start with the header, which every page repeats."""
        super().__init__()
        self.width = width
        columns = list(zip(*rows, strict=True))[len(weights) :]
        figures = [_figures_width([name], cells) for name, *cells in columns]
        if width - sum(figures) < _LEAST_TEXT_WIDTH * len(weights):  # Let the header wrap instead.
            figures = [_figures_width(name.split(), cells) for name, *cells in columns]
        self._widths = [(width - sum(figures)) * weight / sum(weights) for weight in weights] + figures
        self._texts = len(weights)
        styles = [_HEADER, *[_BODY] * (len(rows) - 2), _TOTAL if has_total else _BODY]
        self._rows = [(style, self._cells(row, style)) for row, style in zip(rows, styles, strict=True)]
        heights = (
            max(style.leading if isinstance(cell, str) else cell.height for cell in cells) + 2 * _PAD_Y
            for style, cells in self._rows
        )
        self._tops = [0, *accumulate(heights)]
        self._shown = range(1, len(rows))

    def _cells(self, row: Sequence[str], style: Style) -> list[str | Paragraph]:
        cells: list[str | Paragraph] = []
        for column, (text, width) in enumerate(zip(row, self._widths, strict=True)):
            if style.fits(text, width - 2 * _PAD_X):
                cells.append(text)
            else:
                paragraph = replace(style, align="left" if column < self._texts else "right").paragraph(text)
                paragraph.wrap(width - 2 * _PAD_X, 0)
                cells.append(paragraph)
        return cells

    def wrap(self, width: float, height: float) -> tuple[float, float]:
        self.height = self._tops[1] + self._tops[self._shown.stop] - self._tops[self._shown.start]
        return self.width, self.height

    def split(self, width: float, height: float) -> list[Flowable]:
        start, stop = self._shown.start, self._shown.stop
        cut = min(
            bisect_right(self._tops, self._tops[start] + height - self._tops[1]) - 1, stop - _FEWEST_ROWS
        )
        if cut - start < _FEWEST_ROWS:
            return []
        head, rest = copy(self), copy(self)
        head._shown, rest._shown = range(start, cut), range(cut, stop)
        vars(rest).pop("_postponed", None)  # ReportLab refuses a flowable that it has to put off twice.
        return [head, rest]

    def draw(self) -> None:
        top = self.height
        for number in (0, *self._shown):
            style, cells = self._rows[number]
            height = self._tops[number + 1] - self._tops[number]
            if style is _BODY and number % 2 == 0:
                self.canv.setFillColor(TINT)
                self.canv.rect(0, top - height, self.width, height, stroke=0, fill=1)
            elif style is not _BODY:
                self.canv.setStrokeColor(INK if style is _HEADER else RULE)
                self.canv.setLineWidth(0.6)
                rule = top - height if style is _HEADER else top
                self.canv.line(0, rule, self.width, rule)
            self._draw_cells(cells, style, top - _PAD_Y, height - 2 * _PAD_Y)
            top -= height

    def _draw_cells(self, cells: Sequence[str | Paragraph], style: Style, top: float, height: float) -> None:
        self.canv.setFont(style.font, style.size)
        self.canv.setFillColor(style.color)
        left = 0.0
        for column, (cell, width) in enumerate(zip(cells, self._widths, strict=True)):
            cell_height = style.leading if isinstance(cell, str) else cell.height
            start = top - (height - cell_height if style is _HEADER else 0)  # A header sits on its rule.
            if isinstance(cell, Paragraph):
                cell.drawOn(self.canv, left + _PAD_X, start - cell_height)
            elif column < self._texts:
                self.canv.drawString(left + _PAD_X, start - style.size, cell)
            else:
                self.canv.drawRightString(left + width - _PAD_X, start - style.size, cell)
            left += width


def _figures_width(header_lines: Sequence[str], cells: Sequence[str]) -> float:
    return max(*map(_HEADER.width, header_lines), *map(_TOTAL.width, set(cells)), 30) + 2 * _PAD_X + 1
