"""Any text on a page, as text: escaped, and with each character in a font that has it."""

import io
import unicodedata
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import Literal
from xml.sax.saxutils import escape

import arabic_reshaper  # type: ignore[import-untyped]
import bidi  # type: ignore[import-untyped]
import pymupdf_fonts  # type: ignore[import-untyped]
from reportlab.lib.colors import Color, HexColor
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.platypus import Paragraph

INK, MUTED, RULE, TINT = map(HexColor, ("#16202e", "#5b6676", "#d5dae1", "#f3f5f8"))
BLUE, GREEN, AMBER, WHITE = map(HexColor, ("#1f5fbf", "#1c8a64", "#d98a1c", "#ffffff"))

# Noto Sans has Latin, Greek and Cyrillic. FiraGO adds Arabic, Hebrew, Thai, Devanagari and Georgian.
_EMBEDDED = {False: ("notos", "figo"), True: ("notosbo", "figbo")}
# Too large to embed, so the PDF reader supplies them. By the character set that each covers.
_EAST_ASIAN = {"gbk": "STSong-Light", "euc_kr": "HYGothic-Medium"}


@dataclass(frozen=True)
class Style:
    size: float = 8.5
    color: Color = INK
    bold: bool = False
    align: Literal["left", "right"] = "left"

    @property
    def font(self) -> str:
        name = _EMBEDDED[self.bold][0]
        _characters(name)
        return name

    @property
    def leading(self) -> float:
        return self.size * 1.35

    def fits(self, text: str, width: float) -> bool:
        """Whether the text is one line in `font` alone, and so needs no `paragraph`."""
        return _characters(self.font).issuperset(text) and self.width(text) <= width

    def width(self, text: str) -> float:
        return pdfmetrics.stringWidth(text, self.font, self.size)

    def paragraph(self, text: str, **spacing: float) -> Paragraph:
        visual = bidi.get_display(arabic_reshaper.reshape(unicodedata.normalize("NFC", text)), base_dir="L")
        runs = []
        for font, run in groupby(str(visual), lambda character: _font_of(character, self.bold)):
            # A character that no font has is shown by its number, so that two ids never look the same.
            shown = "".join(character if font else f"[U+{ord(character):04X}]" for character in run)
            runs.append(f'<font name="{font or self.font}">{escape(shown)}</font>')
        style = ParagraphStyle("", fontName=self.font, fontSize=self.size, leading=self.leading)
        vars(style).update(textColor=self.color, alignment={"left": 0, "right": 2}[self.align], **spacing)
        return Paragraph("".join(runs), style)


@cache
def _characters(name: str) -> frozenset[str]:
    """Those of an embedded font, which this loads."""
    font = TTFont(name, io.BytesIO(pymupdf_fonts.myfont(name)))
    pdfmetrics.registerFont(font)
    return frozenset(chr(code) for code in font.face.charToGlyph if code >= 32)


@cache
def _font_of(character: str, bold: bool) -> str | None:
    for name in _EMBEDDED[bold]:
        if character.isspace() or character in _characters(name):
            return name
    for encoding, name in _EAST_ASIAN.items():
        if not character.isascii() and character.encode(encoding, "ignore"):
            pdfmetrics.registerFont(UnicodeCIDFont(name))
            return name
    return None
