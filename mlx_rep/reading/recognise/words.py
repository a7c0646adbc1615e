"""The element that a region's own words make."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from rapidfuzz.distance import Levenshtein

from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.layout.grid import table_of
from mlx_rep.reading.layout.lists import number_of
from mlx_rep.reading.layout.region import Region
from mlx_rep.reading.page import Page, are_ocr
from mlx_rep.reading.page.lines import (
    around,
    breaks_in_code,
    is_broken,
    rows_of_words,
    styled_text_of,
    text_of,
    typical,
)
from mlx_rep.reading.page.spelling import is_a_word
from mlx_rep.reading.spans import spans_of
from mlx_rep.result.elements import MATHS, Element, PlacedWord, Span


def element_of(region: Region, page: Page) -> Element:
    """Every word of the region is in it, but for a bullet."""
    words = [word for word in region.words if word is not region.marker]
    element = Element(
        region.kind,
        box=region.box,
        origin="ocr" if are_ocr(words or page.words) else "text-layer",
        level=region.level,
        marker=number_of(region.marker),
        starts_list=region.starts_list,
        subtype=region.subtype,
        words=placed_words(words, page) if any(word.is_ocr for word in words) else (),
        left_out=region.left_out,
    )
    if region.cells:
        texts = ((cell, styled_text_of(own, page.spelling)) for cell, own in region.cells)
        cells = (replace(cell, text=text, styles=styles) for cell, (text, styles) in texts)
        return table_of(cells, **vars(element))
    if not words:
        return element
    if region.kind == "code":
        return with_type(replace(element, text=_code(words)), words)
    words = _with_its_initial(words) if region.initial else words
    text, styles = styled_text_of(words, page.spelling, region.line_starts)
    element = with_type(replace(element, text=text, styles=styles), words)
    # The layout has weighed the tag already.
    return replace(element, tag_level=0) if region.kind == "text" else element


def with_type(element: Element, words: Sequence[Word]) -> Element:
    """With the size, font and tag of its words. The OCR engine knows none of those."""
    if are_ocr(words):
        return element
    own = typical(words)
    fonts = Counter(font.name for word in words for font in word.fonts)
    font = fonts.most_common(1)[0][0].rpartition("+")[2] or "?"
    return replace(
        element, type_size=round(own.size, 1), font=font, tag_level=own.tag.heading_level
    )


def styles_of(text: str, words: Sequence[Word], page: Page) -> tuple[Span, ...]:
    """The styles of some words, on the same letters of a model's reading of them."""
    printed, spans = styled_text_of(words, page.spelling)
    styles: list[set[str] | None] = [None if c.isspace() else set() for c in text]
    steps = Levenshtein.opcodes(printed, text) if spans else []
    places = {a: b for _, *ends in steps for a, b in zip(range(*ends[:2]), range(*ends[2:]))}
    for kind, start, end in spans:
        for at in (places[at] for at in range(start, end) if at in places):
            if (own := styles[at]) is not None:
                own.add(kind)
    for found in MATHS.finditer(text):  # It has letters of its own, and stays in one piece.
        is_struck = any(own and "struck" in own for own in styles[slice(*found.span())])
        styles[slice(*found.span())] = [{"struck"} if is_struck else set()] * len(found[0])
    return spans_of(styles)


def placed_words(words: Sequence[Word], page: Page) -> tuple[PlacedWord, ...]:
    """Each word with its box. A broken one is whole, and stands where it begins."""
    wholes: list[list[Word]] = []
    for before, word in pairwise([None, *words]):
        if not (before and word and is_broken(before, word)):
            wholes.append([])
        wholes[-1] += filter(None, [word])
    return tuple(PlacedWord(text_of(own, page.spelling), own[0].box) for own in wholes)


def _with_its_initial(words: list[Word]) -> list[Word]:
    """A drop capital begins the word after it, unless both are words of their own."""
    initial, first, *rest = words
    is_a_word_too = initial.text in "AI" and not is_a_word(initial.text + first.text)
    if is_a_word_too and is_a_word(first.text):
        return words
    count = len(initial.text)
    fonts = first.fonts[:1] * count + first.fonts
    styles = first.styles[:1] * count + first.styles
    return [replace(first, text=initial.text + first.text, fonts=fonts, styles=styles), *rest]


def _code(words: list[Word]) -> str:
    """With its line breaks, its indents and the spaces within its lines."""
    breaks = breaks_in_code(words)
    ordered = [word for row in rows_of_words(words) for word in row]
    letter = ordered[0].box.width / len(ordered[0].text) or 1
    text = " " * round((ordered[0].box.left - around(words).left) / letter) + ordered[0].text
    for before, word in pairwise(ordered):
        spaces = max(round((word.box.left - before.box.right) / letter), not word.is_attached)
        text += breaks.get(word, " " * spaces) + word.text
    return text
