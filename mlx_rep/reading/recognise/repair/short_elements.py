"""Reads again the elements that have far less text than their boxes have writing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from mlx_rep.engine.tasks import Task
from mlx_rep.reading.page import Page
from mlx_rep.reading.page.ink import covering
from mlx_rep.reading.recognise.coverage import Coverage
from mlx_rep.reading.recognise.reading import PageReading
from mlx_rep.reading.recognise.repair.second_looks import SecondLooks
from mlx_rep.reading.text import comparable, letter_count
from mlx_rep.result.elements import Box, Element, table, table_size

_MOST_ELEMENTS = 4
_LINES_IN_A_STRIP = {"table": 20, "text": 4}  # As many as a small model reads without tiring.
_LONGER = 1.2  # A new reading must have this many times the old one's letters.
_TOO_LONG = 4  # Times the letters in the ink. Joined handwriting has several to a mark.
_KEPT_WORDS = 0.7  # The share of the old reading's words that a new one must have too.


def reread_short_elements(
    reading: PageReading, page: Page, model: SecondLooks
) -> Task[PageReading]:
    """Read again a few elements that are too short for their ink, and keep fuller readings.

    A box is no proof of a reading: it may be empty, half read, or called a picture.
    """
    coverage = Coverage(page.ink, reading.elements)
    unsettled = ~covering(reading.settled, slack=1)
    sharers = Counter(element.box for element in reading.elements)
    elements: list[Element] = []
    tries = 0
    for element in reading.elements:
        box = element.box
        if not box or sharers[box] > 1 or tries == _MOST_ELEMENTS:
            elements.append(element)
            continue
        letters = page.ink.letters_in(box)
        if element.kind == "picture":
            has_text = any(e.box and e.text and box.holds(e.box) for e in reading.elements)
            is_short = not has_text and page.ink.is_writing(box)
        else:
            is_short = coverage.is_too_short(element)
        better = []
        if is_short and page.ink.letters_in(box, unsettled) > letters / 2:
            tries += 1
            better = yield from _better_reading(element, box, page, model)
        elements += [element] if not better or element.kind == "picture" else []
        elements += [
            replace(new, origin="mended", start=element.start, end=element.end) for new in better
        ]
    return reading.with_elements(elements)


def _better_reading(old: Element, box: Box, page: Page, model: SecondLooks) -> Task[list[Element]]:
    """The fuller of two ways. A table needs a crop to stay a table, and text is cheaper without."""
    letters = page.ink.letters_in(box)
    ways = [_from_crops, _by_pointing] if old.kind == "table" else [_by_pointing, _from_crops]
    best: list[Element] = []
    for way in ways if model.can_point else [_from_crops]:
        new = yield from way(old, box, page, model)
        if max(_letters(best), _LONGER * _letters([old])) < _letters(new) < _TOO_LONG * letters:
            best = new if _has_the_words_of(new, old) else best
        if _letters(best) > 0.8 * letters:
            break
    return best


def _by_pointing(old: Element, box: Box, page: Page, model: SecondLooks) -> Task[list[Element]]:
    """Prose is read in strips, and all else a line at a time."""
    is_prose = old.kind not in ("table", "code", "picture")
    found: list[Element] = []
    strips = _strips(box, page, _LINES_IN_A_STRIP["text"] if is_prose else 1)
    if old.kind == "picture":  # Labels that stand side by side are read apart.
        strips = [piece for strip in strips for piece in page.ink.pieces_of(strip)]
    for strip in strips:
        look = yield from model.point(strip)
        is_old = any(element.text == look.text for element in found[-2:])
        found += look.elements if look.is_sure and not is_old else ()
    if is_prose and found:
        return [replace(old, text=" ".join(element.text for element in found), styles=())]
    return found


def _from_crops(old: Element, box: Box, page: Page, model: SecondLooks) -> Task[list[Element]]:
    found: list[Element] = []
    for strip in _strips(box, page, _LINES_IN_A_STRIP["table"]):
        look = yield from model.crop(strip, old.kind)
        for element in look.elements if look.is_sure else ():
            if found and element.cells and _width(found[-1]) == _width(element):
                found[-1] = _one_table(found[-1], element)
            elif element.text.strip():
                found.append(element)
    return found


def _strips(box: Box, page: Page, most_lines: int) -> list[Box]:
    """The box's lines of writing, in groups of about one size."""
    lines = page.ink.lines_in(box)
    count = -(-len(lines) // most_lines)
    cuts = [len(lines) * number // count for number in range(count + 1)] if lines else []
    return [Box.around(lines[start:end]) for start, end in pairwise(cuts)]


def _width(element: Element) -> int:
    return table_size(element.cells)[1]


def _one_table(upper: Element, lower: Element) -> Element:
    rows, _ = table_size(upper.cells)
    cells = [replace(cell, row=cell.row + rows, is_header=False) for cell in lower.cells]
    box = Box.around(filter(None, (upper.box, lower.box)))
    return table([*upper.cells, *cells], **vars(upper) | {"box": box})


def _letters(elements: Sequence[Element]) -> int:
    return sum(letter_count(element.text) for element in elements)


def _has_the_words_of(new: Sequence[Element], old: Element) -> bool:
    text = comparable(" ".join(element.text for element in new))
    words = [comparable(word) for word in old.text.split()]
    return sum(word in text for word in words) >= _KEPT_WORDS * len(words)
