"""An order's proof of play as a PDF for its advertiser: a page of summary, then the detail."""

import io
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

from reportlab.lib.pagesizes import A4
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import (
    BaseDocTemplate,
    CondPageBreak,
    Flowable,
    Frame,
    KeepTogether,
    PageTemplate,
    Spacer,
    Table,
)

from proofplay_dagster import days
from proofplay_dagster.billing import progress
from proofplay_dagster.catalog.places import ANYWHERE, Places
from proofplay_dagster.catalog.terms import Order
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.reports import proof as proofs
from proofplay_dagster.reports.airings import COUNTS
from proofplay_dagster.reports.pdf import charts
from proofplay_dagster.reports.pdf.fonts import AMBER, BLUE, GREEN, MUTED, RULE, TINT, WHITE, Style
from proofplay_dagster.reports.pdf.listing import Listing
from proofplay_dagster.reports.pdf.wording import Wording
from proofplay_dagster.reports.proof import Proof
from proofplay_dagster.rows import Row
from proofplay_dagster.warehouse.client import Warehouse

_MARGIN = 44
_WIDTH = A4[0] - 2 * _MARGIN
_SMALL = Style(7.5, MUTED)
_BUILDING = threading.Lock()  # ReportLab's fonts are shared by the process, and read while a file is saved.


def render(
    warehouse: Warehouse,
    order_id: str,
    first: date | None = None,
    last: date | None = None,
    language: str = "pt",
    places: Places = ANYWHERE,
) -> bytes:
    """In `pt` or `en`. Refuses a period without airings."""
    words = Wording(language)
    proof = proofs.gather(warehouse, order_id, first, last, ("city", "content", "screen"), places)
    if not proof.counted["day"]:
        raise ProofplayError(proofs.nothing_aired(proof.selection))
    with _BUILDING:
        return _Document(proof, words, min(proof.selection.last, days.today(warehouse.zone))).build()


class _Document:
    def __init__(self, proof: Proof, words: Wording, through: date) -> None:
        self._proof, self._words, self._through = proof, words, through
        self._total = proof.total()
        self._status = words("provisional" if proof.standing.provisional else "closed")

    def build(self) -> bytes:
        content = io.BytesIO()
        frame = Frame(_MARGIN, 52, _WIDTH, A4[1] - 52 - _MARGIN, 0, 0, 0, 0)
        document = BaseDocTemplate(
            content,
            pagesize=A4,
            pageTemplates=[PageTemplate(frames=[frame], onPage=self._footer)],
            title=f"{self._words('title')}: {self._proof.selection.order_id}",
            author="Proofplay",
            creator="Proofplay",
            subject="",
            lang=self._words("locale").replace("_", "-"),
            initialFontName=_SMALL.font,
        )
        document.build([*self._summary(), *self._detail(), _PageNumbers(self._words)])
        return content.getvalue()

    def _footer(self, canvas: Canvas, document: BaseDocTemplate) -> None:
        selection, words = self._proof.selection, self._words
        canvas.setFillColor(BLUE)
        canvas.rect(0, A4[1] - 8, A4[0], 8, stroke=0, fill=1)
        canvas.setStrokeColor(RULE)
        canvas.setLineWidth(0.5)
        canvas.line(_MARGIN, 42, _MARGIN + _WIDTH, 42)
        parts = (
            words("title"),
            selection.order_id,
            words.period(selection.first, selection.last),
            self._status,
        )
        line = _SMALL.paragraph(" · ".join(parts))
        line.drawOn(canvas, _MARGIN, 38 - line.wrap(_WIDTH - 90, 0)[1])
        canvas.doForm(f"page{canvas.getPageNumber()}")

    def _summary(self) -> Iterator[Flowable]:
        proof, words, terms = self._proof, self._words, self._proof.terms
        status = Style(9, AMBER if proof.standing.provisional else GREEN, bold=True, align="right")
        yield _grid([[Style(11, BLUE, bold=True).paragraph(words("title")), status.paragraph(self._status)]])
        name = terms.advertiser if terms else proof.selection.order_id
        yield Style(22 if len(name) < 45 else 14, bold=True).paragraph(name, spaceAfter=10)
        facts = [
            [_SMALL.paragraph(words(key)), Style(9).paragraph(text)] for key, text in self._facts() if text
        ]
        facts += [[]] * (-len(facts) % 4)
        yield _grid([facts[start : start + 4] for start in range(0, len(facts), 4)], ("BOTTOMPADDING", 7))
        for kind, names in proof.selection.places.facts().items():
            yield Style(9, bold=True).paragraph(f"{words(f'only_{kind}')}: {names}", spaceAfter=6)
        yield Spacer(0, 4)
        yield self._tiles()
        yield Spacer(0, 10)
        if terms and proof.is_priced:
            yield from self._progress(terms)
        if not terms:
            yield Style().paragraph(words("not_in_catalog"), spaceAfter=4)
        for text in self._make_goods(terms) if terms else ():
            yield Style(9).paragraph(text, spaceAfter=4)
        if proof.standing.provisional:
            yield _SMALL.paragraph(words("provisional_note"))
        yield Spacer(0, 14)
        yield charts.airings(proof, words, _WIDTH)
        if terms and proof.is_priced:
            yield Spacer(0, 8)
            yield charts.cumulative(proof, terms, self._through, words, _WIDTH)

    def _make_goods(self, terms: Order) -> Iterator[str]:
        words = self._words
        for own in self._proof.make_goods:
            text = words(
                "make_good_airtime" if own.grant.airtime else "make_good_credit",
                number=own.grant.number,
                units=words.number(own.grant.units),
                unit=words(f"unit_{progress.unit(terms)}"),
                order=own.grant.airtime,
                amount=words.money(own.grant.amount),
                month=own.grant.month,
            )
            filled = words("make_good_filled", share=words.percent(own.filled_percent))
            yield f"{text} {filled}" if own.filled_time else text

    def _facts(self) -> Iterator[tuple[str, str]]:
        proof, words, terms = self._proof, self._words, self._proof.terms
        yield "order", proof.selection.order_id
        yield "period", words.period(proof.selection.first, proof.selection.last)
        if terms:
            yield "flight", words.period(terms.starts_on, terms.ends_on)
            yield "spot", f"{words.number(terms.spot_ms / 1000)} s"
            yield "tax_id", terms.tax_id
            yield "makes_good", terms.makes_good
        yield "made_good_by", ", ".join(proof.made_good_by)
        yield "timezone", proof.standing.timezone
        yield (
            "data_through",
            words.instant(proof.standing.data_through) if proof.standing.data_through else "",
        )

    def _tiles(self) -> Table:
        proof, words, total = self._proof, self._words, self._total
        if proof.terms and proof.is_priced:
            unit = words(f"unit_{progress.unit(proof.terms)}")
            tiles = [
                ("contracted", words.number(proof.terms.contracted), words("whole_flight", unit=unit)),
                ("delivered", words.number(total["delivered"]), words("in_period", unit=unit)),
                ("bonus", words.number(total["bonus"]), words("free", unit=unit)),
            ]
        else:
            tiles = [
                ("plays", words.number(total["plays"]), ""),
                ("billable", words.number(total["billable"]), ""),
                ("airtime", words.airtime(total["airtime"]), words("hours")),
            ]
        cities = sum(bool(row["city"]) for row in proof.counted["city"])
        where = words(
            {0: "with_airings", 1: "in_one_city"}.get(cities, "in_cities"), count=words.number(cities)
        )
        tiles.append(("screens", words.number(len(proof.counted["screen"])), where))

        figure = Style(19, bold=True)
        widest = max(figure.width(value) for _, value, _ in tiles)
        figure = replace(figure, size=figure.size * min(1, (_WIDTH / 4 - 20) / widest))
        cells = [
            [
                Style(8, MUTED, bold=True).paragraph(words(key)),
                figure.paragraph(value),
                _SMALL.paragraph(under),
            ]
            for key, value, under in tiles
        ]
        paddings = [(f"{side}PADDING", 9) for side in ("LEFT", "TOP", "BOTTOM")]
        return _grid([cells], ("BACKGROUND", TINT), ("INNERGRID", 4, WHITE), *paddings)

    def _progress(self, terms: Order) -> Iterator[Flowable]:
        words, facts = self._words, self._proof.facts()
        yield charts.bar(float(progress.fulfilment(terms, self._proof.priced, self._through)), _WIDTH)
        text = words(
            "to_date",
            day=words.day(min(self._through, terms.ends_on)),
            delivered=words.number(facts["delivered_to_date"]),
            contracted=words.number(terms.contracted),
            unit=words(f"unit_{facts['unit']}"),
            percent=words.percent(facts["delivered_percent"]),
        )
        yield Style().paragraph(text, spaceBefore=4, spaceAfter=2)

    def _detail(self) -> Iterator[Flowable]:
        proof, words = self._proof, self._words
        yield from self._section("verdicts", self._verdicts(), room=80)
        if proof.invoices and not proof.selection.places:
            note = _SMALL.paragraph(words("invoices_note"), spaceBefore=4)
            yield KeepTogether([self._heading("invoices"), self._invoices(), note])
        by_day = [row | {"day": words.day(row["day"], "weekday_pattern")} for row in proof.rows("day")]
        yield from self._section("by_day", self._counts(by_day, {"day": 1}, *["bonus"] * proof.is_priced))
        yield from self._section("by_city", self._counts(proof.rows("city"), {"city": 1}, "screens"))
        yield from self._section("by_content", self._counts(proof.rows("content"), {"content_id": 1}))
        screens = sorted(proof.rows("screen"), key=lambda row: (row["city"], row["venue"], row["screen_id"]))
        yield from self._section(
            "by_screen", self._counts(screens, {"screen_id": 3, "venue": 5, "city": 3.5})
        )
        yield from self._section("method", _SMALL.paragraph(words("method_text")), room=70)

    def _section(self, key: str, body: Flowable, room: float = 120) -> Iterator[Flowable]:
        yield CondPageBreak(min(room, body.wrap(_WIDTH, 0)[1] + 34))
        yield self._heading(key)
        yield body

    def _heading(self, key: str) -> Flowable:
        return Style(10, bold=True).paragraph(self._words(key), spaceBefore=16, spaceAfter=3)

    def _verdicts(self) -> Listing:
        words, total = self._words, self._total
        rows = [[words(key) for key in ("verdict", "meaning", "plays", "share")]]
        for key in (key for key in COUNTS[1:] if total[key] or key == "billable"):
            share = words.percent(100 * total[key] / total["plays"])
            rows.append([words(key), words(f"{key}_meaning"), words.number(total[key]), share])
        return Listing([*rows, [words("total"), "", words.number(total["plays"]), ""]], (1, 3.2), _WIDTH)

    def _invoices(self) -> Listing:
        words = self._words
        money = ("amount", "adjustment", "credits", "payable")
        header = ("month", "invoice", "invoiced_plays", "late_plays", "billable_now", *money)
        rows = [[words(key) for key in header]]
        for row in self._proof.invoices:
            plays = (row["billable_plays"], row["late_plays"], row["billable_plays"] + row["late_plays"])
            month = words.day(row["month"].first_day, "short_month_pattern")
            rows.append(
                [month, str(row["number"]), *map(words.number, plays), *(words.money(row[k]) for k in money)]
            )
        return Listing(rows, [1], _WIDTH, has_total=False)

    def _counts(self, rows: Sequence[Row], texts: dict[str, float], *more: str) -> Listing:
        """`texts` are the leading columns, with their weights."""
        words, terms = self._words, self._proof.terms
        impressions = ["impressions"] if terms and progress.unit(terms) == "impressions" else []
        figures = ["plays", "billable", "unbilled", *impressions]
        figures = [*more, *figures] if "screens" in more else [*figures, *more]

        def cells(row: Row) -> list[str]:
            row = row | {"unbilled": row["plays"] - row["billable"]}
            return [*(words.number(row[key]) for key in figures), words.airtime(row["airtime"])]

        total = self._total | {"screens": len(self._proof.counted["screen"])}
        return Listing(
            [
                [words(key) for key in (*texts, *figures, "airtime")],
                *([*(row[key] or "—" for key in texts), *cells(row)] for row in rows),
                [words("total"), *[""] * (len(texts) - 1), *cells(total)],
            ],
            list(texts.values()),
            _WIDTH,
        )


class _PageNumbers(Flowable):
    """Comes last, when the number of pages is known, and fills in the form that each footer shows."""

    _ZEROSIZE = True

    def __init__(self, words: Wording) -> None:
        super().__init__()
        self._words = words

    def draw(self) -> None:
        pages = self.canv.getPageNumber()
        for page in range(1, pages + 1):
            self.canv.beginForm(f"page{page}")
            self.canv.setFont(_SMALL.font, _SMALL.size)
            self.canv.setFillColor(_SMALL.color)
            self.canv.drawRightString(_MARGIN + _WIDTH, 30.5, self._words("page", page=page, pages=pages))
            self.canv.endForm()


def _grid(cells: list[list[Any]], *commands: tuple[Any, ...]) -> Table:
    """Equal columns across the page. Each command applies to every cell."""
    plain = [("VALIGN", "TOP"), ("LEFTPADDING", 0), ("RIGHTPADDING", 0 if len(cells[0]) == 2 else 6)]
    plain.append(("FONTNAME", _SMALL.font))
    style: Any = [(name, (0, 0), (-1, -1), *values) for name, *values in (*plain, *commands)]
    return Table(cells, _WIDTH / len(cells[0]), style=style, splitInRow=1)
