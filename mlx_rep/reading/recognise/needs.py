"""The regions that a page's words can't settle, each with the reason."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
import regex

from mlx_rep.inputs.glyphs import NO_NAME, SLANTED, Font
from mlx_rep.inputs.text_layer import RIGHT_TO_LEFT, Word
from mlx_rep.reading.layout.region import Region
from mlx_rep.reading.page import Page
from mlx_rep.reading.page.lines import is_broken, whole_words
from mlx_rep.reading.page.ocr import SURE
from mlx_rep.reading.page.spelling import Spelling, is_common
from mlx_rep.reading.text import A_HUE, SHAPED
from mlx_rep.result.elements import Box

MATHS = "maths"  # The reason for a formula.
_LONGEST_FRACTION = 8  # In the type's height.
_SOME_COLOUR = 0.05  # Of a box.
_BY_CHANCE = 2  # Lines of a page, at most, that end at a word's own hyphen.
_A_PHRASE = 12  # Letters. Less writing in a picture is a label or a logo.
_LOOSE_ACCENT = regex.compile(
    r"\p{L}[\xa8\xaf\xb4\xb8\u02c6-\u02dd]|(?<!\d)[\xa8\xb4\u02c6-\u02dd]\p{L}|\A\p{M}"
)
_MATHS_FONT = regex.compile(r"(?i)cm(?:mi|b?sy|ex)|ms[ab]m|[tp]x(?:mi|sy|ex)|math|mt(?:mi|sy|ex)")
_SYMBOL = regex.compile(r"[\p{Greek}=+]")
_OPERATOR = regex.compile(r"[∑∏∫√∂∇]")
_MIXED_SCRIPTS = regex.compile(
    r"\p{Latin}[\p{Cyrillic}\p{Hangul}]|[\p{Cyrillic}\p{Hangul}]\p{Latin}"
)


class Need(NamedTuple):
    """What only a model can settle in a box. For some, it must see the `whole_page`."""

    reason: str
    box: Box
    words: Sequence[Word] = ()
    whole_page: bool = False


def needs_of(page: Page, regions: Sequence[Region], wrong_fonts: Collection[Font]) -> list[Need]:
    """Those of a born-digital page. On a scan, the model has something to add everywhere."""
    level = [word for word in page.words if word.turns != SLANTED and not word.is_ocr]
    bars = [rule for rule in page.drawings.rules if _is_a_fractions_bar(rule, level, page)]
    signs = [*_drawn_signs(level, page), *bars]
    needs = []
    for region in (region for region in regions if region.words and not region.left_out):
        reach = region.box.grown(page.body.box.height / page.aspect, 0)
        own = [sign for sign in signs if reach.holds(sign)]
        box = Box.around([region.box, *own])
        if reason := _fault_of_its_fonts(region, wrong_fonts):
            needs.append(Need(reason, box, region.words, whole_page=True))
        elif not region.cells and any(sign in bars for sign in own):
            needs.append(Need(MATHS, box, region.words))
        elif reason := _fault_in(region, page) or ("a sign that is drawn" if own else ""):
            needs.append(Need(reason, box, region.words))
    for line in (line for line in page.unexplained_writing if line.letters >= _A_PHRASE):
        needs.append(Need("writing that the OCR engine can't read", line.box))
    return needs


def _fault_of_its_fonts(region: Region, wrong_fonts: Collection[Font]) -> str:
    text = region.text
    has_a_wrong_font = wrong_fonts and any(f in wrong_fonts for w in region.words for f in w.fonts)
    if has_a_wrong_font or _MIXED_SCRIPTS.search(text):
        return "a font whose glyphs are not what it calls them"
    is_vertical = any(word.is_vertical for word in region.words)
    if is_vertical or RIGHT_TO_LEFT.search(text) or SHAPED.search(text):
        return "a script whose order a PDF doesn't keep"
    return ""


def _fault_in(region: Region, page: Page) -> str:
    words = [word for word in region.words if word is not region.marker]
    text = " ".join(word.text for word in words)
    fonts = {font for word in words for font in word.fonts}
    maths_fonts = {font for font in fonts if _MATHS_FONT.search(font.name)}
    maths = [
        w for w in words if not maths_fonts.isdisjoint(w.fonts) and any(map(str.isalnum, w.text))
    ]
    seen = [word for word in words if word.is_ocr]
    is_unsure = any(word.chance < SURE and len(word.text) > 2 for word in seen)
    symbols = [w for w in words if "Symbol" in w.fonts[0].name and _SYMBOL.search(w.text)]
    faults = {
        MATHS: len(maths) > 1 or len(symbols) > 2 or _OPERATOR.search(text),
        "glyphs with no name": NO_NAME in text,
        "writing in a picture": is_unsure and sum(len(word.text) for word in seen) >= _A_PHRASE,
        "a hyphen at a line's end": _has_an_open_hyphen(words, page),
        "loose accents": any(_LOOSE_ACCENT.search(word.text) for word in words),
        "letters that are spaced out": not region.cells and _is_spaced_out(words),
        "code whose spaces are uneven": region.kind == "code" and _is_off_its_grid(words),
    }
    return next((fault for fault, holds in faults.items() if holds), region.fault)


def _has_an_open_hyphen(words: Sequence[Word], page: Page) -> bool:
    """A page with many broken words plainly hyphenates, so few of its hyphens are their own."""
    breaks = [pair for pair in pairwise(words) if is_broken(*pair)]
    own = Spelling(whole_words(words)) if breaks else page.spelling
    if not any(page.spelling.is_open(one.text[:-1], two.text, own) for one, two in breaks):
        return False
    halves = [(a.text[:-1], b.text) for a, b in pairwise(page.words) if is_broken(a, b)]
    syllables = [pair for pair in halves if not (own.is_english and all(map(is_common, pair)))]
    return len(syllables) <= _BY_CHANCE


def _is_off_its_grid(words: Sequence[Word]) -> bool:
    """Whether gaps in code are no whole numbers of letters, so that one may be no space."""
    letter = words[0].box.width / len(words[0].text) or 1
    level = (pair for pair in pairwise(words) if pair[0].box.shares_a_row(pair[1].box))
    gaps = [(after.box.left - before.box.right) / letter for before, after in level]
    return any(0.15 < gap < 0.85 or 1.15 < gap < 1.85 for gap in gaps)


def _is_spaced_out(words: Sequence[Word]) -> bool:
    def is_a_letter(word: Word) -> bool:
        return len(word.text) == 1 and word.text.lower() != word.text.upper()

    return any(
        are_letters and len(list(run)) > 3 for are_letters, run in groupby(words, is_a_letter)
    )


def _drawn_signs(level: Sequence[Word], page: Page) -> Iterator[Box]:
    """What is drawn among the words and may be read: not a bullet, an underline or a stroke."""
    em = page.body.box.height
    for box, kind in page.drawings.marks:
        near = [w.box for w in level if w.box.shares_a_row(box) and w.box.gap_to(box) < em / 2]
        has_a_word_before = any(other.right <= box.centre[0] for other in near)
        is_an_items = kind and not has_a_word_before
        is_beside = near and not any(other.holds(box) for other in near)
        if is_beside and not is_an_items and not _is_an_icon(box, near[0], page):
            yield box
    yield from (rule for rule in page.drawings.rules if _is_a_minus(rule, level, page))


def _is_an_icon(mark: Box, word: Box, page: Page) -> bool:
    """Whether a mark is in colour beside a word that isn't. A sign has the colour of its text."""

    def is_coloured(box: Box) -> bool:
        pixels = np.asarray(page.picture.crop(box.pixels(page.picture.size)))
        return bool(pixels.size and (np.ptp(pixels, axis=2) > A_HUE).mean() > _SOME_COLOUR)

    return is_coloured(mark) and not is_coloured(word)


def _near(rule: Box, longest: float, words: Sequence[Word], page: Page) -> list[Box]:
    """The words that nearly touch a stroke, if it is level and no longer than this."""
    em = page.body.box.height
    is_short = rule.height <= rule.width * page.aspect <= longest * em
    return [word.box for word in words if word.box.gap_to(rule) < em / 2] if is_short else []


def _across(rule: Box, boxes: Sequence[Box]) -> list[Box]:
    """Those that lie over or under its middle."""
    return [box for box in boxes if box.shares_a_column(rule.grown(-rule.width / 4, 0))]


def _is_a_minus(rule: Box, words: Sequence[Word], page: Page) -> bool:
    near = _near(rule, 2, words, page)
    is_level = any(abs(box.centre[1] - rule.centre[1]) < box.height / 4 for box in near)
    return is_level and not _across(rule, near)


def _is_a_fractions_bar(rule: Box, words: Sequence[Word], page: Page) -> bool:
    em = page.body.box.height
    over = _across(rule, _near(rule, _LONGEST_FRACTION, words, page))
    sides = {box.centre[1] < rule.centre[1] for box in over}
    if len(sides) < 2:
        return False
    # An underlined word has the rest of its line beside it, and a numerator hasn't.
    lines = [line.box for line in page.lines if any(line.box.holds(box) for box in over)]
    # A rule over a sum is as wide as its column, and a bar about as wide as what it parts.
    return rule.width / 2 < Box.around(lines).width < rule.width + em / 2
