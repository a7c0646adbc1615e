"""The glyphs that a PDF's page draws, hidden or not, with their places on its picture."""

from __future__ import annotations

import ctypes
import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache
from itertools import groupby
from string import ascii_lowercase, ascii_uppercase, digits
from typing import Any, NamedTuple

import numpy as np
import regex
from pypdfium2 import raw

from mlx_rep.inputs.tags import PageTags, Tag
from mlx_rep.result.elements import Box

SLANTED = -1
NO_NAME = "\ufffd"
DEEPEST_FORM = 64  # PDFium draws no deeper.

_DEVICE = 10**6  # PDFium maps points to whole pixels, so it is given very many.
_NO_CHARACTER = regex.compile(r"[\p{Cc}\p{Co}\p{Cn}]")
_TWIN_FORM = regex.compile(r"[\ufb00-\ufdff\ufe70-\ufeff\u2f00-\u2fdf]")  # Such as ligatures.
_PLAIN_FORMS = {"\uf0b7": "•", "\uf0a7": "•", "\xad": "-"}  # The first two are Word's bullets.
# By their codes in Wingdings, from which word processors take their bullets and boxes.
_WINGDINGS = dict(zip("lnuv\x9f\xa7\xd8\xfcopqr\xa8x\xfd\xfe", "●■◆❖•▪➢✓☐☐☐☐☐☒☒☑"))
# By their codes in Symbol, which word processors move into the private use area.
_SYMBOL = dict(zip(ascii_uppercase, "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ"))
_SYMBOL |= dict(zip(ascii_lowercase, "αβχδεφγηιϕκλμνοπθρστυϖωξψζ"))
_SYMBOL |= dict(zip("-£¥®°±³´¹»ÒÓÔâãä", "\u2212≤∞→°±≥\xd7≠≈®©™®©™"))  # noqa: RUF001
_SYMBOL |= {sign: sign for sign in digits + "%()+,./:<=>[]"}
_SYMBOL_FONT = regex.compile(r"(?i)cm(?:b?sy|ex)|ms[ab]m|[tp]x(?:sy|ex)|symbol|math")
_PICTURE_FONT = regex.compile(r"(?i)dingbat|w(?:ing|eb)dings|mathematical.?pi|math.?pi")
_BOLD_FONT = regex.compile(r"(?i:bold|black|heavy|demi|cmb(?!r|sy)|sfbx)|Medi(?!um)|-(?:Bd|Bl?k)")
_ITALIC_FONT = regex.compile(r"(?i:ital|obli|slant|cm(?:bx)?(?:ti|sl)|sf(?:ti|bi))|It\b")
_ITALIC_FLAG = 1 << 6
_BOLD_FLAG = 1 << 18
_TEX_SYMBOLS = {"h": "⟨", "i": "⟩"}  # Common in running text, under names that PDFium doesn't know.
_HYPHENS = "\x02\ufffe\xad-"  # PDFium has the first two for one that breaks a word.
_LONGEST_LIGATURE = 3  # Letters.


class Font(NamedTuple):
    """`address` tells two fonts of one name apart, since each has its own encoding."""

    address: int = 0
    name: str = ""


class Glyph(NamedTuple):
    """`text` is what its font calls it: a character, several for a ligature, or `NO_NAME`."""

    text: str
    ink: Box
    box: Box  # As high as the type, whatever the letter.
    baseline: float  # Its height on the page once it is upright.
    size: float  # In points.
    turns: int
    owner: int  # The address of the object that draws it.
    font: Font
    follows_a_space: bool
    breaks_a_word: bool
    styles: frozenset[str] = frozenset()
    colour: tuple[int, ...] = ()
    tag: Tag = Tag()


class Placer:
    """Maps the PDF's points to fractions of the picture, through the crop box and rotation."""

    def __init__(self, page: Any) -> None:
        def mapped(x: float, y: float) -> complex:
            across = ctypes.c_int()
            down = ctypes.c_int()
            raw.FPDF_PageToDevice(page, 0, 0, _DEVICE, _DEVICE, 0, x, y, across, down)
            return complex(across.value, down.value) / _DEVICE

        step = 1000
        self._origin = mapped(0, 0)
        self._along_x = (mapped(step, 0) - self._origin) / step
        self._along_y = (mapped(0, step) - self._origin) / step

    def point(self, x: float, y: float) -> tuple[float, float]:
        point = self._origin + x * self._along_x + y * self._along_y
        return point.real, point.imag

    def box(self, left: float, bottom: float, right: float, top: float) -> Box:
        return self.boxes(np.array([[left, bottom, right, top]]))[0]

    def boxes(self, rectangles: np.ndarray) -> list[Box]:
        """From rows of two opposite corners."""
        corners = rectangles.reshape(-1, 2, 2)
        mapped = self._origin + corners[..., 0] * self._along_x + corners[..., 1] * self._along_y
        across = np.sort(mapped.real).T.tolist()
        down = np.sort(mapped.imag).T.tolist()
        return list(map(Box, across[0], down[0], across[1], down[1]))


def address_of(handle: Any) -> int:
    return ctypes.addressof(handle.contents) if handle else 0


def glyphs_of(page: Any) -> list[Glyph]:
    """Return all the glyphs in the PDF's own order, those of the commonest direction first.

    PDFium finds order and spaces only in text that is upright as the page is shown. So text in any
    other direction is taken from the page while it is turned that way.
    """
    actual_texts = _take_actual_texts(page)
    placer = Placer(page)
    as_shown = _read(page, placer)
    groups = [[glyph for glyph in as_shown if glyph.turns in (0, SLANTED)]]
    rotation = page.get_rotation()
    for turns in sorted({glyph.turns for glyph in as_shown} - {0, SLANTED}):
        page.set_rotation((rotation - 90 * turns) % 360)
        try:
            groups.append([glyph for glyph in _read(page, placer) if glyph.turns == turns])
        finally:
            page.set_rotation(rotation)
    groups.sort(key=len, reverse=True)
    glyphs = [glyph for group in groups for glyph in group]
    glyphs = list(_with_actual_texts(glyphs, actual_texts)) if actual_texts else glyphs
    return _with_true_sizes(glyphs, page.get_size())


def _read(page: Any, placer: Placer) -> list[Glyph]:
    with closing(page.get_textpage()) as text_page:
        return list(_with_halves_joined(_each_glyph(text_page, placer, PageTags(page))))


class _Run(NamedTuple):
    """What all the glyphs of one text object have in common."""

    size: float
    turns: int
    owner: int
    font: Font
    styles: frozenset[str]
    colour: tuple[int, ...]
    tag: Tag


def _each_glyph(text_page: Any, placer: Placer, tags: PageTags) -> Iterator[Glyph]:
    characters = list(_characters(text_page.raw, placer, tags))
    places = _places(text_page.raw, [character[0] for character in characters], placer)
    for (_, text, follows_a_space, breaks_a_word, run), ink, box, origin in zip(
        characters, *places
    ):
        size, turns, owner, font, styles, colour, tag = run
        baseline = origin.turned(turns).top if turns else origin.top
        yield Glyph(
            text, ink, box, baseline, size, turns, owner, font, follows_a_space, breaks_a_word,
            styles, colour, tag,
        )  # fmt: skip


def _characters(
    text_page: Any, placer: Placer, tags: PageTags
) -> Iterator[tuple[int, str, bool, bool, _Run]]:
    """Each one's index and name, whether it follows a space or breaks a word, and its run."""
    follows_a_space = True
    runs: dict[bytes, _Run] = {}
    for index in range(raw.FPDFText_CountChars(text_page)):
        code = chr(min(raw.FPDFText_GetUnicode(text_page, index), 0x10FFFF))
        if code.isspace() or not (owner := raw.FPDFText_GetTextObject(text_page, index)):
            follows_a_space = True
            continue
        key = bytes(owner)
        run = runs.get(key) or runs.setdefault(key, _run(text_page, index, owner, placer, tags))
        breaks_a_word = code in _HYPHENS and raw.FPDFText_IsHyphen(text_page, index) == 1
        is_bare = raw.FPDFText_HasUnicodeMapError(text_page, index) == 1
        name = "-" if breaks_a_word else _name(code, run.font.name, is_bare)
        yield index, name, follows_a_space, breaks_a_word, run
        follows_a_space = False


def _places(text_page: Any, indices: list[int], placer: Placer) -> Iterator[list[Box]]:
    """The boxes of these characters' ink, those of their type, and their origins."""
    left, right, bottom, top, x, y = (ctypes.c_double() for _ in range(6))
    loose = raw.FS_RECTF()
    numbers: list[float] = []
    for index in indices:
        raw.FPDFText_GetCharBox(text_page, index, left, right, bottom, top)
        raw.FPDFText_GetLooseCharBox(text_page, index, loose)
        raw.FPDFText_GetCharOrigin(text_page, index, x, y)
        numbers += left.value, bottom.value, right.value, top.value
        numbers += loose.left, loose.bottom, loose.right, loose.top
        numbers += (x.value, y.value) * 2
    return map(placer.boxes, np.array(numbers).reshape(-1, 3, 4).swapaxes(0, 1))


def _run(text_page: Any, index: int, owner: Any, placer: Placer, tags: PageTags) -> _Run:
    matrix = raw.FS_MATRIX()
    raw.FPDFText_GetMatrix(text_page, index, matrix)
    font = _font(raw.FPDFTextObj_GetFont(owner))
    points = raw.FPDFText_GetFontSize(text_page, index)
    sign = math.copysign(1, points)  # A negative size turns the type by half.
    origin = placer.point(0, 0)
    ahead = placer.point(sign * matrix.a, sign * matrix.b)
    quarters = math.atan2(ahead[1] - origin[1], ahead[0] - origin[0]) / (math.pi / 2)
    turns = round(quarters) % 4 if abs(quarters - round(quarters)) < 0.1 else SLANTED
    size = abs(points) * math.hypot(matrix.c, matrix.d)
    channels = [ctypes.c_uint() for _ in "rgba"]
    raw.FPDFPageObj_GetFillColor(owner, *channels)
    colour = tuple(channel.value for channel in channels[:3])
    styles = _styles(owner, font, matrix)
    return _Run(size, turns, address_of(owner), font, styles, colour, tags.of(owner))


def _font(handle: Any) -> Font:
    name = ctypes.create_string_buffer(raw.FPDFFont_GetBaseFontName(handle, None, 0))
    raw.FPDFFont_GetBaseFontName(handle, name, len(name))
    return Font(address_of(handle), name.value.decode(errors="replace"))


def _styles(text: Any, font: Font, matrix: Any) -> frozenset[str]:
    """By the font's name and flags. Without such a font, bold is an outline and italic a shear."""
    flags = max(raw.FPDFFont_GetFlags(raw.FPDFTextObj_GetFont(text)), 0)
    name = font.name.rpartition("+")[2]
    is_outlined = raw.FPDFTextObj_GetTextRenderMode(text) == raw.FPDF_TEXTRENDERMODE_FILL_STROKE
    shear = matrix.a * matrix.c + matrix.b * matrix.d
    is_sheared = abs(shear) > abs(matrix.a * matrix.d - matrix.b * matrix.c) / 10
    is_italic = _ITALIC_FONT.search(name) or flags & _ITALIC_FLAG or is_sheared
    styles = {
        "bold": _BOLD_FONT.search(name) or flags & _BOLD_FLAG or is_outlined,
        "italic": is_italic and not _SYMBOL_FONT.search(name) and "CMMI" not in name,
    }
    return frozenset(style for style, holds in styles.items() if holds)


@lru_cache(2**12)
def _name(code: str, font: str, is_bare: bool) -> str:
    """What a glyph stands for. A bare code is one that its font has no character for."""
    if code in _PLAIN_FORMS:
        return _PLAIN_FORMS[code]
    if regex.search(r"(?i)wingdings(?![- ]?[23])", font) and (ord(code) & ~0xF000) < 0x100:
        return _WINGDINGS.get(chr(ord(code) & 0xFF), NO_NAME)
    if regex.search(r"(?:\A|\+)Symbol(?:MT)?\b", font) and ord(code) >> 8 == 0xF0:
        return _SYMBOL.get(chr(ord(code) & 0xFF), NO_NAME)
    if is_bare and "CMSY" in font and code in _TEX_SYMBOLS:
        return _TEX_SYMBOLS[code]
    if is_bare and (not code.isascii() or _SYMBOL_FONT.search(font)):
        return NO_NAME  # Only fonts of text follow ASCII.
    if _NO_CHARACTER.match(code) or (ord(code) < 0x100 and _PICTURE_FONT.search(font)):
        return NO_NAME
    return unicodedata.normalize("NFKC", code) if _TWIN_FORM.match(code) else code


def _with_halves_joined(glyphs: Iterator[Glyph]) -> Iterator[Glyph]:
    """PDFium gives a character beyond the first plane in two halves."""
    for glyph in glyphs:
        text = glyph.text
        if "\ud800" <= text < "\udc00":
            text += next(glyphs, glyph).text
        if "\ud800" <= text < "\ue000":
            whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            glyph = glyph._replace(text=whole)
        yield glyph


class _ActualText(NamedTuple):
    """What a PDF says that some objects stand for. `mark` tells two such claims apart."""

    mark: int
    text: str


def _take_actual_texts(page: Any) -> dict[int, _ActualText]:
    """Take each `ActualText` off its objects, so that PDFium gives the glyphs that are drawn."""
    marked = []
    for found in page.get_objects([raw.FPDF_PAGEOBJ_TEXT], DEEPEST_FORM):
        for index in range(raw.FPDFPageObj_CountMarks(found)):
            mark = raw.FPDFPageObj_GetMark(found, index)
            size = ctypes.c_ulong()
            if raw.FPDFPageObjMark_GetParamBlobValue(mark, b"ActualText", None, 0, size):
                data = (ctypes.c_ubyte * size.value)()
                raw.FPDFPageObjMark_GetParamBlobValue(mark, b"ActualText", data, len(data), size)
                is_wide = bytes(data[:2]) in (b"\xfe\xff", b"\xff\xfe")
                text = bytes(data).decode("utf-16" if is_wide else "latin-1", "replace")
                marked.append((found, mark, _ActualText(address_of(mark), text)))
    for found, mark, _ in marked:
        raw.FPDFPageObj_RemoveMark(found, mark)
    return {address_of(found.raw): actual for found, _, actual in marked}


def _with_actual_texts(glyphs: list[Glyph], actual: dict[int, _ActualText]) -> Iterator[Glyph]:
    """Use an `ActualText` where it only puts a cluster in order, or names a ligature in it."""
    for claim, group in groupby(glyphs, key=lambda glyph: actual.get(glyph.owner)):
        drawn = list(group)
        if claim and _agrees(claim.text, "".join(glyph.text for glyph in drawn)):
            ink = Box.around(glyph.ink for glyph in drawn)
            box = Box.around(glyph.box for glyph in drawn)
            yield drawn[0]._replace(text=claim.text, ink=ink, box=box)
        else:
            yield from drawn


def _agrees(claimed: str, drawn: str) -> bool:
    if claimed == drawn or claimed.split() != [claimed] or _NO_CHARACTER.search(claimed):
        return False
    said = unicodedata.normalize("NFKD", claimed)
    named = unicodedata.normalize("NFKD", drawn.replace(NO_NAME, ""))
    rest = iter(said)
    keeps_plain_letters = all(letter in rest for letter in named if letter.isascii())
    added = (Counter(said) - Counter(named)).total()
    return keeps_plain_letters and added <= (_LONGEST_LIGATURE if NO_NAME in drawn else 0)


def _with_true_sizes(glyphs: list[Glyph], page_size: tuple[float, float]) -> list[Glyph]:
    """Size a font by its ink where that is far larger, as a Type 3 font has a scale of its own."""
    overshoots = defaultdict(list)
    for glyph in {(glyph.font, glyph.text): glyph for glyph in glyphs}.values():
        if glyph.text.isalnum() and glyph.size and glyph.turns != SLANTED:
            height = glyph.ink.turned(glyph.turns).height * page_size[1 - glyph.turns % 2]
            overshoots[glyph.font].append(height / glyph.size)
    scales = {font: max(own) for font, own in overshoots.items() if min(own) > 2}
    return [g._replace(size=g.size * scales[g.font]) if g.font in scales else g for g in glyphs]
