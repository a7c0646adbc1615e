"""A PDF page's own words and links, with their places on the page as it is drawn."""

from __future__ import annotations

import ctypes
import math
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, NamedTuple

import regex
from pypdfium2 import raw

from mlx_rep.inputs.visibility import visible
from mlx_rep.result.elements import Box

SLANTED = -1
# These scripts have no spaces, so each character stands as a word.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\u3000-\u303f\uff01-\uff60\u30fc"
RAISED = str.maketrans("0123456789+-\u2212", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻")
LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")

_IS_UNSPACED = regex.compile(f"[{UNSPACED}]")
_LIGATURES = regex.compile(r"[\ufb00-\ufdff\ufe70-\ufeff\u2f00-\u2fdf]")  # And other twin forms.
# What a font gives for a glyph that it can't name. The last three are Calibri's "ti", "tt", "ft".
_UNNAMED = regex.compile(r"[\p{Cc}\p{Co}\p{Cn}\p{Cs}\ufffd]|(?<=[a-z])[ƟƩŌ]|[ƟƩ](?=[a-z])")
_SYMBOL_FONT = regex.compile(r"(?i)cm(?:b?sy|ex)|ms[ab]m|[tp]x(?:sy|ex)|symbol|math")
_TEX_SYMBOLS = {"h": "⟨", "i": "⟩"}  # Common in running text, under names that PDFium doesn't know.
_LEADER = regex.compile(r"[.·…_]{4,}")
_WORDS_BULLETS = str.maketrans("\uf0b7\uf0a7", "••")
_LINK_SCHEMES = ("http://", "https://", "mailto:")
_DEVICE = 10**6  # PDFium maps points to whole pixels, so it is given very many.
_SMALLEST_TYPE = 1 / 700  # Of the page's longer side: about a point. Less can't be read.
_SMALLER = 0.85  # A superscript's size, at most, in its neighbour's size.
_OFF_THE_LINE = 0.1  # Its least shift, in the same.
_ROWS = 500  # A word's double is within this part of the page's height.
_WORD_GAP = 0.6  # In the type's height. PDFium supplies a space for most narrower gaps.


@dataclass(frozen=True, eq=False)
class Word:
    """A word that can be seen. Two that are alike are still two.

    `turns` is how many quarter turns to the left bring it upright, or `SLANTED`. `is_broken` marks
    one that a hyphen carries on to the next line, and `is_attached` one with no space before it.
    """

    text: str
    box: Box
    fonts: frozenset[int] = frozenset()
    turns: int = 0
    is_broken: bool = False
    is_attached: bool = False

    @property
    def is_named(self) -> bool:
        """Whether its fonts gave a real character for each of its glyphs."""
        return not _UNNAMED.search(self.text)

    def turned(self, turns: int) -> Word:
        own = SLANTED if self.turns == SLANTED else (self.turns - turns) % 4
        return replace(self, box=self.box.turned(turns), turns=own)


class LinkArea(NamedTuple):
    box: Box
    url: str


class _Character(NamedTuple):
    text: str
    ink: Box
    box: Box  # As high as the type, whatever the letter.
    baseline: float  # Its height on the page once it is upright.
    turns: int
    owner: int
    font: int
    follows_a_space: bool
    breaks_a_word: bool


_ToPicture = Callable[[float, float], tuple[float, float]]


def visible_words(page: Any, text_page: Any) -> list[Word]:
    """In the PDF's own order. Text that is drawn twice comes once, and dot leaders not at all."""
    characters = _characters_of_each_direction(page, text_page)
    seen = visible(page, [c.ink for c in characters], [c.owner for c in characters])
    width, height = page.get_size()
    runs: list[list[_Character]] = []
    last: _Character | None = None
    for character, is_seen in zip(characters, seen):
        size = max(character.box.width * width, character.box.height * height)
        if not is_seen or size < _SMALLEST_TYPE * max(width, height):
            last = None
            continue
        if not last or _parts_words(last, character, width / height):
            runs.append([])
        runs[-1].append(character)
        last = character
    return _without_leaders(_without_doubles([_word(run) for run in runs]))


def link_areas(page: Any) -> list[LinkArea]:
    """The page's links to the web and to mail addresses."""
    to_picture = _to_picture(page)
    areas = []
    position = ctypes.c_int(0)
    link = raw.FPDF_LINK()
    while raw.FPDFLink_Enumerate(page, position, link):
        action = raw.FPDFLink_GetAction(link)
        buffer = ctypes.create_string_buffer(raw.FPDFAction_GetURIPath(page.pdf, action, None, 0))
        raw.FPDFAction_GetURIPath(page.pdf, action, buffer, len(buffer))
        url = buffer.value.decode(errors="replace").strip()
        rect = raw.FS_RECTF()
        if url.lower().startswith(_LINK_SCHEMES) and raw.FPDFLink_GetAnnotRect(link, rect):
            areas.append(
                LinkArea(_box(to_picture, rect.left, rect.bottom, rect.right, rect.top), url)
            )
    return areas


def _to_picture(page: Any) -> _ToPicture:
    """From the PDF's points to fractions of the picture, through the crop box and rotation."""

    def mapped(x: float, y: float) -> complex:
        across = ctypes.c_int()
        down = ctypes.c_int()
        raw.FPDF_PageToDevice(page, 0, 0, _DEVICE, _DEVICE, 0, x, y, across, down)
        return complex(across.value, down.value) / _DEVICE

    step = 1000
    origin = mapped(0, 0)
    along_x = (mapped(step, 0) - origin) / step
    along_y = (mapped(0, step) - origin) / step

    def to_picture(x: float, y: float) -> tuple[float, float]:
        point = origin + x * along_x + y * along_y
        return point.real, point.imag

    return to_picture


def _box(to_picture: _ToPicture, left: float, bottom: float, right: float, top: float) -> Box:
    xs, ys = zip(to_picture(left, bottom), to_picture(right, top))
    return Box(min(xs), min(ys), max(xs), max(ys))


def _characters_of_each_direction(page: Any, text_page: Any) -> list[_Character]:
    """Return all the characters, those of the commonest direction first.

    PDFium finds order and spaces only in text that is upright as the page is shown. So text in any
    other direction is taken from the page while it is turned that way.
    """
    to_picture = _to_picture(page)
    as_shown = list(_characters(text_page, to_picture))
    groups = [[character for character in as_shown if character.turns in (0, SLANTED)]]
    rotation = page.get_rotation()
    for turns in sorted({character.turns for character in as_shown} - {0, SLANTED}):
        page.set_rotation((rotation - 90 * turns) % 360)
        try:
            with closing(page.get_textpage()) as upright:
                groups.append([c for c in _characters(upright, to_picture) if c.turns == turns])
        finally:
            page.set_rotation(rotation)
    groups.sort(key=len, reverse=True)
    return [character for group in groups for character in group]


def _characters(text_page: Any, to_picture: _ToPicture) -> Iterator[_Character]:
    follows_a_space = True
    matrix = raw.FS_MATRIX()
    x = ctypes.c_double()
    y = ctypes.c_double()
    for index in range(text_page.count_chars()):
        breaks_a_word = raw.FPDFText_IsHyphen(text_page, index) == 1
        text = (
            "-" if breaks_a_word else chr(min(raw.FPDFText_GetUnicode(text_page, index), 0x10FFFF))
        )
        owner = raw.FPDFText_GetTextObject(text_page, index)
        if text.isspace() or not owner:
            follows_a_space = True
            continue
        if raw.FPDFText_HasUnicodeMapError(text_page, index) == 1:
            text = _for_a_bare_code(text, _font_name(text_page, index))
        raw.FPDFText_GetMatrix(text_page, index, matrix)
        raw.FPDFText_GetCharOrigin(text_page, index, x, y)
        origin = to_picture(x.value, y.value)
        ahead = to_picture(x.value + matrix.a, y.value + matrix.b)
        quarters = math.atan2(ahead[1] - origin[1], ahead[0] - origin[0]) / (math.pi / 2)
        turns = round(quarters) % 4 if abs(quarters - round(quarters)) < 0.1 else SLANTED
        yield _Character(
            text=text,
            ink=_box(to_picture, *text_page.get_charbox(index)),
            box=_box(to_picture, *text_page.get_charbox(index, loose=True)),
            baseline=Box(*origin, *origin).turned(turns).top,
            turns=turns,
            owner=ctypes.addressof(owner.contents),
            font=ctypes.cast(raw.FPDFTextObj_GetFont(owner), ctypes.c_void_p).value or 0,
            follows_a_space=follows_a_space,
            breaks_a_word=breaks_a_word,
        )
        follows_a_space = False


def _font_name(text_page: Any, index: int) -> str:
    size = raw.FPDFText_GetFontInfo(text_page, index, None, 0, None)
    name = ctypes.create_string_buffer(size)
    raw.FPDFText_GetFontInfo(text_page, index, name, size, None)
    return name.value.decode(errors="replace")


def _for_a_bare_code(code: str, font: str) -> str:
    """Return the character for a glyph that has only its code. Fonts of text follow ASCII."""
    if "CMSY" in font and code in _TEX_SYMBOLS:
        return _TEX_SYMBOLS[code]
    return code if code.isascii() and not _SYMBOL_FONT.search(font) else "\ufffd"


def _parts_words(before: _Character, after: _Character, aspect: float) -> bool:
    if after.follows_a_space or before.breaks_a_word or before.turns != after.turns:
        return True
    if _IS_UNSPACED.search(before.text + after.text):
        return True
    if after.turns == SLANTED:
        return False
    first = before.box.turned(after.turns)
    second = after.box.turned(after.turns)
    gap = max(second.left - first.right, first.left - second.right)
    gap *= 1 / aspect if after.turns % 2 else aspect
    is_on_another_line = first.bottom <= second.top or second.bottom <= first.top
    return is_on_another_line or gap > _WORD_GAP * max(first.height, second.height)


def _word(run: list[_Character]) -> Word:
    turns = run[0].turns
    run = _with_lam_before_alef(run)
    pieces = [run[0].text]
    on_the_line = run[0]
    for character in run[1:]:
        size = on_the_line.box.turned(turns).height
        shift = character.baseline - on_the_line.baseline
        is_small = character.box.turned(turns).height < _SMALLER * size
        if turns != SLANTED and is_small and abs(shift) > _OFF_THE_LINE * size:
            pieces.append(character.text.translate(RAISED if shift < 0 else LOWERED))
        else:
            pieces.append(character.text)
            on_the_line = character
    # PDFium gives a character beyond the first plane in two halves.
    text = "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    text = _LIGATURES.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    box = Box.around(character.box for character in run)
    ink = Box.around(character.ink for character in run)
    # Some fonts, mostly of maths, claim a height far beyond their letters'.
    is_overstated = box.turned(turns).height > 3.5 * ink.turned(turns).height
    return Word(
        text=unicodedata.normalize("NFC", text.translate(_WORDS_BULLETS).replace("\xad", "-")),
        box=ink if is_overstated and any(map(str.isalnum, text)) else box,
        fonts=frozenset(character.font for character in run),
        turns=turns,
        is_broken=run[-1].breaks_a_word,
        is_attached=not run[0].follows_a_space,
    )


def _with_lam_before_alef(run: list[_Character]) -> list[_Character]:
    """PDFium reverses Arabic, and with it this ligature's letters, which were in order."""
    run = list(run)
    for at in range(len(run) - 1):
        first, second = run[at : at + 2]
        if (
            first.text in "\u0622\u0623\u0625\u0627"
            and second.text == "\u0644"
            and first.ink == second.ink
        ):
            run[at : at + 2] = second._replace(follows_a_space=first.follows_a_space), first
    return run


def _without_doubles(words: list[Word]) -> list[Word]:
    """Bold is sometimes made by drawing a word again, a hair to the side, or in pieces."""
    rows: dict[int, list[Word]] = {}  # The words that are kept, by their height on the page.
    kept = set()
    for word in sorted(words, key=lambda word: -len(word.text)):
        row = round(word.box.centre[1] * _ROWS)
        near = (other for n in (row - 1, row, row + 1) for other in rows.get(n, ()))
        if not any(word.text in other.text and other.box.holds(word.box) for other in near):
            rows.setdefault(row, []).append(word)
            kept.add(word)
    return [word for word in words if word in kept]


def _without_leaders(words: list[Word]) -> list[Word]:
    """Leaders are dots in one run, or more than four with spaces between them."""
    kept: list[Word] = []
    for are_dots, group in groupby(words, key=lambda word: word.text in (".", "·")):
        run = list(group)
        if not are_dots or len(run) <= 4:
            kept += [part for word in run for part in _beside_leaders(word)]
        elif kept and len(kept[-1].text) > 1:  # The first dot may touch the word before it.
            kept[-1] = replace(kept[-1], text=kept[-1].text.removesuffix("."))
    return kept


def _beside_leaders(word: Word) -> Iterator[Word]:
    """The parts of a word such as "Preface.......vii", each placed by its length."""
    found = _LEADER.search(word.text)
    if not found or "_" in found[0] or word.turns == SLANTED:
        yield word
        return
    box = word.box.turned(word.turns)
    dot_share = 0.5  # A dot is about half as wide as a letter.
    letter = box.width / (len(word.text) - (1 - dot_share) * len(found[0]))
    if before := word.text[: found.start()]:
        place = box._replace(right=box.left + letter * len(before))
        yield replace(word, text=before, box=place.turned(-word.turns), is_broken=False)
    if after := word.text[found.end() :]:
        place = box._replace(left=box.right - letter * len(after))
        yield replace(word, text=after, box=place.turned(-word.turns), is_attached=False)
