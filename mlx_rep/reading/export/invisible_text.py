"""Text that can be searched and selected on a PDF's page, and draws nothing."""

from __future__ import annotations

import io
from collections.abc import Iterable
from typing import Any

import pikepdf
import regex
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from pikepdf import Array, Dictionary, Name

from mlx_rep.inputs.text_layer import RIGHT_TO_LEFT
from mlx_rep.result.elements import Box, PlacedWord

# The font's one glyph, in thousandths of its size.
_WIDTH = 500
_ASCENT = 800
_DESCENT = -200
_NAME = "Glyphless"
_SHOWS_TEXT = {"Tj", "TJ", "'", '"'}
_INVISIBLE = 3  # A mode of drawing text. Those above it also clip.
_ENTRIES_AT_ONCE = 100  # The most that a CMap's block may have.
# In a right-to-left word, a number or a Latin name still runs from the left.
_RUN = regex.compile(r"[\d\p{Latin}]+(?:[-.,:/][\d\p{Latin}]+)*|.", regex.DOTALL)


class InvisibleText:
    """Lays words on the pages of one PDF. All share a font, which `finish` completes."""

    def __init__(self, pdf: pikepdf.Pdf) -> None:
        self._pdf = pdf
        self._font = pdf.make_indirect(Dictionary(Type=Name.Font, Subtype=Name.Type0))
        self._codes: dict[str, int] = {}

    def lay(self, page: pikepdf.Page, words: Iterable[PlacedWord], turns: int) -> None:
        """`turns` is how many quarter turns to the left bring the page's writing upright."""
        name = page.add_resource(self._font, Name.Font, Name(f"/{_NAME}{self._font.objgen[0]}"))
        shown = "".join(self._operators(page, word, turns) for word in words)
        # It comes first, since the page's own content may leave the graphics in any state.
        text = f"q BT {_INVISIBLE} Tr {name} 1 Tf\n{shown}ET Q\n"
        page.contents_add(text.encode(), prepend=True)

    @property
    def has_words(self) -> bool:
        return bool(self._codes)

    def finish(self) -> None:
        if not self._codes:
            return
        stream = self._pdf.make_stream
        file = _font_file()
        descriptor = Dictionary(
            Type=Name.FontDescriptor, FontName=Name(f"/{_NAME}"), Flags=4, ItalicAngle=0, StemV=80,
            FontBBox=[0, _DESCENT, _WIDTH, _ASCENT], Ascent=_ASCENT, Descent=_DESCENT,
            CapHeight=_ASCENT, FontFile2=stream(file, Length1=len(file)),
        )  # fmt: skip
        glyphs = Dictionary(
            Type=Name.Font, Subtype=Name.CIDFontType2, BaseFont=Name(f"/{_NAME}"), DW=_WIDTH,
            CIDSystemInfo=Dictionary(Registry="Adobe", Ordering="Identity", Supplement=0),
            CIDToGIDMap=stream(b"\0\1" * (len(self._codes) + 1)),
            FontDescriptor=self._pdf.make_indirect(descriptor),
        )  # fmt: skip
        self._font.BaseFont = Name(f"/{_NAME}")
        self._font.Encoding = Name("/Identity-H")
        self._font.DescendantFonts = Array([self._pdf.make_indirect(glyphs)])
        self._font.ToUnicode = stream(self._character_map().encode())

    def _operators(self, page: pikepdf.Page, word: PlacedWord, turns: int) -> str:
        """A word stretched over its box. As in any PDF, its letters run as they are seen."""
        text = word.text.strip()
        letters = "".join(_RUN.findall(text)[::-1]) if RIGHT_TO_LEFT.search(text) else text
        box = word.box.turned(turns)
        baseline = box.bottom + box.height * _DESCENT / 1000
        origin, end, above = (
            _point(page, Box(x, y, x, y).turned(-turns))
            for x, y in (
                (box.left, baseline),
                (box.right, baseline),
                (box.left, baseline - box.height),
            )
        )
        along = (end - origin) / (len(letters) * _WIDTH / 1000)
        matrix = " ".join(f"{z.real:.2f} {z.imag:.2f}" for z in (along, above - origin, origin))
        space = f" 10 Tz {self._encoded(' ')} Tj 100 Tz" if word.text != text else ""
        return f"{matrix} Tm {self._encoded(letters)} Tj{space}\n"

    def _encoded(self, text: str) -> str:
        codes = (self._codes.setdefault(character, len(self._codes) + 1) for character in text)
        return "<" + "".join(f"{code:04X}" for code in codes) + ">"

    def _character_map(self) -> str:
        entries = [
            f"<{code:04X}> <{character.encode('utf-16-be', 'replace').hex()}>\n"
            for character, code in self._codes.items()
        ]
        blocks = (
            entries[at : at + _ENTRIES_AT_ONCE] for at in range(0, len(entries), _ENTRIES_AT_ONCE)
        )
        return (
            "/CIDInit /ProcSet findresource begin 12 dict begin begincmap\n"
            "/CMapName /Adobe-Identity-UCS def /CMapType 2 def\n"
            "1 begincodespacerange <0000> <FFFF> endcodespacerange\n"
            + "".join(f"{len(block)} beginbfchar\n{''.join(block)}endbfchar\n" for block in blocks)
            + "endcmap CMapName currentdict /CMap defineresource pop end end\n"
        )


def remove_old_ocr(holder: pikepdf.Object, is_all_old: bool, seen: set[object]) -> None:
    """Take an old layer of OCR off a page or a form, and off the forms in it.

    That is text in the invisible mode, or with `is_all_old` any that the scan covers. What belongs
    to a layer that a viewer can switch on stays.
    """
    kept = []
    modes = [0]
    marks: list[object] = []
    instructions = pikepdf.parse_content_stream(holder)
    forms = holder.get("/Resources", {}).get("/XObject", {})
    for instruction in instructions:
        operator = str(instruction.operator)
        first = next(iter(instruction.operands), None)
        if operator == "q":
            modes.append(modes[-1])
        elif operator == "Q":
            modes = modes[:-1] or [0]
        elif operator == "Tr":
            modes[-1] = int(first or 0)
        elif operator in ("BDC", "BMC"):
            marks.append(first)
        elif operator == "EMC":
            marks = marks[:-1]
        is_optional = Name.OC in marks
        form: Any = forms.get(str(first), {}) if operator == "Do" and not is_optional else {}
        if form.get("/Subtype") == Name.Form and "/OC" not in form and form.objgen not in seen:
            seen.add(form.objgen)
            remove_old_ocr(form, False, seen)
        is_old = modes[-1] == _INVISIBLE or (is_all_old and modes[-1] < _INVISIBLE)
        if operator not in _SHOWS_TEXT or is_optional or not is_old:
            kept.append(instruction)
    if len(kept) < len(instructions):
        if not isinstance(holder, pikepdf.Stream):
            pikepdf.Page(holder).contents_coalesce()
        stream = holder if isinstance(holder, pikepdf.Stream) else holder.Contents
        stream.write(pikepdf.unparse_content_stream(kept))


def _point(page: pikepdf.Page, place: Box) -> complex:
    """In the page's own units, from a place on the page as it is shown."""
    x, y, _, _ = place.turned(int(page.obj.get("/Rotate", 0)) // 90)
    shown = pikepdf.Rectangle(page.cropbox) & pikepdf.Rectangle(page.mediabox)
    return complex(shown.llx + x * shown.width, shown.ury - y * shown.height)


def _font_file() -> bytes:
    """A TrueType font whose one glyph fills its cell, so that a reader finds each letter's box."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, _DESCENT))
    for corner in ((0, _ASCENT), (_WIDTH, _ASCENT), (_WIDTH, _DESCENT)):
        pen.lineTo(corner)
    pen.closePath()
    names = [".notdef", "cell"]
    font = FontBuilder(1000, isTTF=True)
    font.setupGlyphOrder(names)
    font.setupCharacterMap({})
    font.setupGlyf(dict.fromkeys(names, pen.glyph()))
    font.setupHorizontalMetrics(dict.fromkeys(names, (_WIDTH, 0)))
    font.setupHorizontalHeader(ascent=_ASCENT, descent=_DESCENT)
    font.setupPost()
    font.updateHead(created=0x7C259DC0, modified=0x7C259DC0)  # So that each save is the same.
    font.font.recalcTimestamp = False
    font.save(data := io.BytesIO())
    return data.getvalue()
