"""What every PDF has: the issuer's letterhead, a title, facts, sections, and a footer on each page."""

import io
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from reportlab.lib.pagesizes import A4
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import (
    BaseDocTemplate,
    CondPageBreak,
    Flowable,
    Frame,
    Image,
    PageTemplate,
    Spacer,
    Table,
)

from proofplay_dagster.catalog.terms import Network
from proofplay_dagster.reports.pdf.fonts import AMBER, BLUE, GREEN, MUTED, RULE, TINT, WHITE, Style
from proofplay_dagster.translation.language import Language

_MARGIN = 44
WIDTH = A4[0] - 2 * _MARGIN
SMALL = Style(7.5, MUTED)

_BUILDING = threading.Lock()  # ReportLab's fonts are shared by the process, and read while a file is saved.


def build(body: Iterable[Flowable], footer: Sequence[str], network: Network, language: Language) -> bytes:
    """The same content gives the same bytes. The footer's first two parts are the file's title."""

    def draw_footer(canvas: Canvas, document: BaseDocTemplate) -> None:
        canvas.setFillColor(BLUE)
        canvas.rect(0, A4[1] - 8, A4[0], 8, stroke=0, fill=1)
        canvas.setStrokeColor(RULE)
        canvas.setLineWidth(0.5)
        canvas.line(_MARGIN, 42, _MARGIN + WIDTH, 42)
        line = SMALL.paragraph(" · ".join(footer))
        line.drawOn(canvas, _MARGIN, 38 - line.wrap(WIDTH - 90, 0)[1])
        canvas.doForm(f"page{canvas.getPageNumber()}")

    content = io.BytesIO()
    frame = Frame(_MARGIN, 52, WIDTH, A4[1] - 52 - _MARGIN, 0, 0, 0, 0)
    with _BUILDING:
        BaseDocTemplate(
            content,
            pagesize=A4,
            pageTemplates=[PageTemplate(frames=[frame], onPage=draw_footer)],
            title=": ".join(footer[:2]),
            author=network.name or "Proofplay",
            creator="Proofplay",
            subject="",
            lang=language.locale.replace("_", "-"),
            initialFontName=SMALL.font,
            invariant=True,
        ).build([*body, _PageNumbers(language)])
    return content.getvalue()


def status(provisional: bool, _: Language) -> str:
    return _("Provisional") if provisional else _("Closed period")


def head(network: Network, title: str, subject: str, provisional: bool, _: Language) -> Iterator[Flowable]:
    """Who issues the document, what it is, and whom it is about."""
    if network.name:
        details = [network.tax_id and f"{_('Tax id')} {network.tax_id}", network.address]
        issuer = [Style(11, bold=True).paragraph(network.name), *map(SMALL.paragraph, filter(None, details))]
        logo = network.logo and Image(io.BytesIO(network.logo), 150, 38, kind="proportional", hAlign="RIGHT")
        yield grid([[issuer, logo or []]], ("LINEBELOW", 0.5, RULE), ("BOTTOMPADDING", 8), ("ALIGN", "RIGHT"))
        yield Spacer(0, 8)
    state = Style(9, AMBER if provisional else GREEN, bold=True, align="right")
    yield grid([[Style(11, BLUE, bold=True).paragraph(title), state.paragraph(status(provisional, _))]])
    yield Style(22 if len(subject) < 45 else 14, bold=True).paragraph(subject, spaceAfter=10)


def facts(named: Iterable[tuple[str, str]]) -> Table:
    """Those that are not empty, four to a row."""
    cells = [[SMALL.paragraph(name), Style(9).paragraph(text)] for name, text in named if text]
    cells += [[]] * (-len(cells) % 4)
    return grid([cells[start : start + 4] for start in range(0, len(cells), 4)], ("BOTTOMPADDING", 7))


def tiles(figures: Sequence[tuple[str, str, str]]) -> Table:
    """A row of large figures, each with its name above it and a remark below."""
    large = Style(19, bold=True)
    widest = max(large.width(value) for _, value, _ in figures)
    large = replace(large, size=large.size * min(1, (WIDTH / len(figures) - 20) / widest))
    cells = [
        [Style(8, MUTED, bold=True).paragraph(name), large.paragraph(value), SMALL.paragraph(remark)]
        for name, value, remark in figures
    ]
    paddings = [(f"{side}PADDING", 9) for side in ("LEFT", "TOP", "BOTTOM")]
    return grid([cells], ("BACKGROUND", TINT), ("INNERGRID", 4, WHITE), *paddings)


def section(title: str, body: Flowable, note: str = "", room: float = 120) -> Iterator[Flowable]:
    """It starts on the next page if this one has less `room` left than that, or than it needs."""
    yield CondPageBreak(min(room, body.wrap(WIDTH, 0)[1] + 34))
    yield Style(10, bold=True).paragraph(title, spaceBefore=16, spaceAfter=3)
    yield body
    if note:
        yield SMALL.paragraph(note, spaceBefore=4)


class _PageNumbers(Flowable):
    """Comes last, when the number of pages is known, and fills in the form that each footer shows."""

    _ZEROSIZE = True

    def __init__(self, language: Language) -> None:
        super().__init__()
        self._language = language

    def draw(self) -> None:
        _, pages = self._language, self.canv.getPageNumber()
        for page in range(1, pages + 1):
            self.canv.beginForm(f"page{page}")
            self.canv.setFont(SMALL.font, SMALL.size)
            self.canv.setFillColor(SMALL.color)
            self.canv.drawRightString(
                _MARGIN + WIDTH, 30.5, _("Page %(page)s of %(pages)s", page=page, pages=pages)
            )
            self.canv.endForm()


def grid(cells: list[list[Any]], *commands: tuple[Any, ...]) -> Table:
    """Equal columns across the page. Each command applies to every cell."""
    plain = [("VALIGN", "TOP"), ("LEFTPADDING", 0), ("RIGHTPADDING", 0 if len(cells[0]) == 2 else 6)]
    plain.append(("FONTNAME", SMALL.font))
    style: Any = [(name, (0, 0), (-1, -1), *values) for name, *values in (*plain, *commands)]
    return Table(cells, WIDTH / len(cells[0]), style=style, splitInRow=1)
