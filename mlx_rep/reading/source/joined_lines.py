"""Lines that a tab or a wide space has parted, made whole."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import regex

from mlx_rep.inputs.glyphs import NO_NAME
from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.source.lines import Line, gap_between, lines_of
from mlx_rep.reading.text import BULLETS

LABEL = regex.compile(
    rf"[{BULLETS}{NO_NAME}☒☑☐□o\u2013*-]|\(?(?:\d{{1,3}}|[a-zA-Z]|[ivx]+)[.)]|\[\d+\]|\d(?:\.\d\d?)*\.?"
)
_FARTHEST_LABEL = 4  # In the type's height.
_EVEN_SPACES = 1.6  # In a justified line, they differ only by their fonts.


def joined_lines(words: Sequence[Word], aspect: float) -> list[Line]:
    """The lines, with each bullet or number joined to its text, and each loose line whole."""
    lines = _with_loose_lines_whole(lines_of(words, aspect))
    for label in [line for line in lines if len(line.words) == 1]:
        if label not in lines:  # It was the text of another label.
            continue
        word = label.words[0]
        level = [line for line in lines if line is not label and line.box.shares_a_row(label.box)]
        after = [line for line in level if line.box.left > word.box.right]
        if not after or not LABEL.fullmatch(word.text):
            continue
        text = min(after, key=lambda line: line.box.left)
        is_near = gap_between(word, text.words[0], aspect) < _FARTHEST_LABEL
        # A bare number may end the column before, unless the PDF draws this text next.
        is_its_own = not word.text.isdigit() or lines.index(text) == lines.index(label) + 1
        if is_near and is_its_own and text.words[0].text.lstrip("\"“'(")[:1].isalpha():
            lines[lines.index(text)] = Line((word, *text.words))
            lines.remove(label)
    return lines


def _with_loose_lines_whole(lines: list[Line]) -> list[Line]:
    """Join the parts of a paragraph's line whose spaces are as wide as a gutter."""
    rows: list[list[Line]] = []
    for line in lines:
        if not rows or not is_further_along(rows[-1][-1], line):
            rows.append([])
        rows[-1].append(line)
    joined = []
    for index, row in enumerate(rows):
        neighbours = (other[0] for other in rows[max(index - 1, 0) : index + 2] if len(other) == 1)
        is_one = len(row) > 1 and any(_is_of_a_paragraph(row, other) for other in neighbours)
        joined += [_as_one(row)] if is_one else row
    return joined


def is_further_along(before: Line, line: Line) -> bool:
    return before.box.shares_a_row(line.box) and before.box.right < line.box.left


def _is_of_a_paragraph(row: list[Line], neighbour: Line) -> bool:
    """Whether a line, next above or below some parts of one, runs across their first gap.

    Either a sentence goes on between them, or the parts' spaces are all alike, as when justified.
    """
    whole = _as_one(row)
    one = whole.box
    two = neighbour.box
    is_flush = abs(one.left - two.left) < one.height / 4 and one.gap_to(two) < one.height / 2
    if not is_flush or two.right < row[1].box.left:
        return False
    pairs = (pair for pair in pairwise(whole.words) if not pair[1].is_attached)
    gaps = [word.box.left - before.box.right for before, word in pairs]
    is_even = bool(gaps) and max(gaps) < _EVEN_SPACES * min(gaps)
    is_justified = is_even and (len(gaps) > 2 or abs(one.right - two.right) < one.height / 4)
    above, below = sorted((whole, neighbour), key=lambda line: line.box.top)
    return is_justified or (len(row) == 2 and len(row[0].words) > 2 and runs_on(above, below))


def _as_one(row: list[Line]) -> Line:
    return Line(tuple(word for line in row for word in line.words))


def runs_on(above: Line, line: Line) -> bool:
    """Whether a sentence plainly goes on from one line to the next."""
    return stops_in_a_sentence(above) and line.words[0].text[0].islower()


def stops_in_a_sentence(line: Line) -> bool:
    """Whether it has a few words, and nothing at its end that closes them."""
    return line.words[-1].text[-1] not in ".:!?" and len(line.words) > 2
