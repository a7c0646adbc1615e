"""Words that stand among a page's text and are no part of it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

import regex

from mlx_rep.inputs.glyphs import SLANTED
from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.source.ink import Ink
from mlx_rep.reading.source.lines import Line, are_alike, around, typical

_A_PAGE = 10  # Numbered lines, at least.
_PHONETIC = regex.compile(r"[\p{Hiragana}\p{Katakana}\p{Bopomofo}\u30fc]+")


def furniture_of(lines: Sequence[Line], ink: Ink) -> dict[Word, str]:
    """Each word that looks like a "watermark", "line_numbers" or "ruby", with that name."""
    if not lines:
        return {}
    body = typical(word for line in lines for word in line.words)
    found = dict.fromkeys(_line_numbers(lines), "line_numbers")
    for line in lines:
        own = typical(line.words)
        if _is_a_watermark(line, own, body, lines, ink):
            found |= dict.fromkeys(line.words, "watermark")
        elif _PHONETIC.fullmatch(own.text) and _is_ruby(line, own, lines):
            found |= dict.fromkeys(line.words, "ruby")
    return found


def _is_a_watermark(line: Line, own: Word, body: Word, lines: Sequence[Line], ink: Ink) -> bool:
    """It has two of these: a slant, large type, pale ink, and other words inside its own box."""
    signs = [own.turns == SLANTED, own.size > 2 * body.size, ink.is_pale(own.box)]
    is_an_initial = len(line.words) == 1 and len(own.text) == 1 and not signs[0]
    if is_an_initial:
        return False
    if sum(signs) != 1:
        return any(signs)
    others = (word for other in lines if other is not line for word in other.words)
    return any(line.box.holds(word.box) and word.turns != SLANTED for word in others)


def _is_ruby(line: Line, own: Word, lines: Sequence[Line]) -> bool:
    """Small phonetic signs that lie along a line of larger ones."""
    box = own.upright
    below = box._replace(top=box.bottom, bottom=box.bottom + 2 * box.height)
    signs = (word for other in lines if other is not line for word in other.words)
    bases = (word for word in signs if word.size > own.size and not are_alike(word, own))
    return any(below.grown(box.width, 0).holds(word.upright) for word in bases)


def _line_numbers(lines: Sequence[Line]) -> Iterator[Word]:
    """Three or more bare numbers that rise in equal steps, in a column with no other writing."""
    ends = {word: None for line in lines for word in (line.words[0], line.words[-1])}
    columns: list[list[Word]] = []
    for word in sorted(ends, key=lambda word: word.box.top):
        if word.text.isdecimal() and len(word.text) < 5:
            column = next((c for c in columns if c[-1].box.shares_a_column(word.box)), None)
            if column is None:
                columns.append(column := [])
            column.append(word)
    for column in map(_evenly_rising, columns):
        if len(column) >= 3:
            box = around(column)
            inside = [word for line in lines for word in line.words if box.holds(word.box)]
            yield from column if len(inside) == len(column) else ()


def _evenly_rising(column: list[Word]) -> list[Word]:
    """The numbers, if they rise in equal steps. A header's or a footer's may stand beyond them."""
    parts = [column, column[1:], column[:-1], column[1:-1]] if len(column) > _A_PAGE else [column]
    for part in parts:
        steps = {int(below.text) - int(above.text) for above, below in pairwise(part)}
        if len(steps) == 1 and min(steps) > 0:
            return part
    return []
