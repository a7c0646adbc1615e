"""Lines that a tab or a wide space has parted, made whole."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise

import regex

from mlx_rep.inputs.glyphs import NO_NAME
from mlx_rep.inputs.text_layer import BULLETS, Word
from mlx_rep.reading.page import Page
from mlx_rep.reading.page.lines import Line, are_alike, gap_between, in_rows
from mlx_rep.reading.page.spelling import BROKEN
from mlx_rep.result.elements import Box

NUMBERING = r"\(?(?:\d{1,3}|[a-zA-Z]|[ivx]+|[IVX]+)[.)]|\[\d+\]|\.\d{1,2}"
LABEL = regex.compile(rf"[{BULLETS}{NO_NAME}☒☑☐□o\u2013*-]|{NUMBERING}|\d(?:\.\d\d?)*\.?")
_ADDRESS = regex.compile(r"@|www\.|://")
_AN_AMOUNT = regex.compile(r"(?:\p{Sc} ?|[A-Z]{2,3} ?)?-?\d[\d.,]*[.,]\d\d(?: ?\p{Sc})?")
_A_STOP = regex.compile(r"[\p{L}\p{Pe}\p{Pf}] ?[\p{STerm};:][\p{Pe}\p{Pf}\"']*\Z")
_LONGEST_LABEL = 5  # Words.
_FARTHEST_VALUE = 20  # In the type's height.
_FARTHEST_LABEL = 4  # In the type's height.
_WIDEST_SENTENCE_GAP = 4  # In the line's height.
_EVEN_SPACES = 1.6  # In a justified line, they differ only by their fonts.


def text_lines(words: Sequence[Word], page: Page) -> list[Line]:
    """The lines, with each bullet or number joined to its text, and each loose line whole."""

    def is_a_marker(label: Line, text: Line, is_drawn_next: bool) -> bool:
        word, *more = label.words
        if more or not LABEL.fullmatch(word.text):
            return False
        is_near = gap_between(word, text.words[0], page.aspect) < _FARTHEST_LABEL
        # A bare number may end the column before, unless the PDF draws this text next.
        is_its_own = is_drawn_next or not word.text.isdigit()
        is_a_text = any(map(str.isalpha, text.text)) and (
            len(text.words) > 1 or not LABEL.fullmatch(text.text)
        )
        return is_near and is_its_own and is_a_text

    return _joined(_with_loose_lines_whole(page.lines_among(words)), is_a_marker)


def with_values_joined(lines: list[Line], page: Page) -> list[Line]:
    """The lines, with each label such as "Due date:" or "Total" joined to its value."""

    def is_a_label(label: Line, value: Line, is_drawn_next: bool) -> bool:
        is_a_title = label.words[-1].text[-1].isalpha() and are_alike(label.type, value.type)
        if is_a_title and is_drawn_next and value.text.isdigit():  # As in a list of contents.
            return True
        is_short = len(label.words) <= _LONGEST_LABEL
        if is_short and label.text[-1].isalpha() and _AN_AMOUNT.fullmatch(value.text):
            return True
        has_a_colon = label.text.endswith(":") or value.text.startswith(":")
        names_a_number = _is_mostly_digits(value) and not any(map(str.isdigit, label.text))
        is_a_value = is_drawn_next or len(value.words) <= _LONGEST_LABEL
        if not (has_a_colon or names_a_number) or not is_short or not is_a_value:
            return False
        is_near = gap_between(label.words[-1], value.words[0], page.aspect) < _FARTHEST_VALUE
        return is_near and not any(
            word.text.endswith(":") for word in value.words[value.text[0] == ":" :]
        )

    return _joined(lines, is_a_label)


def _is_mostly_digits(line: Line) -> bool:
    """As a date or a reference is. A page's or a footnote's number is shorter."""
    digits = sum(map(str.isdigit, line.text))
    return digits > max(sum(map(str.isalpha, line.text)), 3)


def _joined(lines: list[Line], belongs: Callable[[Line, Line, bool], bool]) -> list[Line]:
    """The lines in the PDF's order, each joined to the next in its row if it `belongs` to that."""
    places = {line: at for at, line in enumerate(lines)}
    whole = {line: line for line in lines}
    for row in in_rows(line for line in lines if not line.type.turns):
        for before, line in pairwise(row):
            is_drawn_next = places[line] == places[before] + 1
            if is_further_along(before, line) and belongs(whole[before], line, is_drawn_next):
                whole[line] = _as_one([whole.pop(before), line])
    return list(whole.values())


def _with_loose_lines_whole(lines: list[Line]) -> list[Line]:
    """Join the parts of a paragraph's line whose spaces are as wide as a gutter."""
    rows: list[list[Line]] = []
    for line in lines:
        if not rows or not is_further_along(rows[-1][-1], line):
            rows.append([])
        rows[-1].append(line)
    for index, row in enumerate(rows):
        neighbours = (other[0] for other in rows[max(index - 1, 0) : index + 2] if len(other) == 1)
        if len(row) > 1 and any(_is_of_a_paragraph(row, other) for other in neighbours):
            rows[index] = [_as_one(row)]
    return [line for row in rows for line in row]


def is_further_along(before: Line, line: Line) -> bool:
    return before.box.shares_a_row(line.box) and before.box.right < line.box.left


def _is_of_a_paragraph(row: list[Line], neighbour: Line) -> bool:
    """Whether a line, next above or below some parts of one, runs across their first gap.

    Either a sentence goes on between them, or the parts' spaces are all alike, as when justified,
    or they are sentences, which old books and typists set wide apart.
    """
    whole = _as_one(row)
    one = whole.box
    two = neighbour.box
    is_next = one.gap_to(two) < 1.5 * one.height and len(neighbour.words) > _LONGEST_LABEL
    if is_next and all(_is_between_sentences(*pair, two) for pair in pairwise(row)):
        return True
    is_flush = abs(one.left - two.left) < one.height / 4 and one.gap_to(two) < one.height / 2
    if not is_flush or two.right < row[1].box.left:
        return False
    pairs = (pair for pair in pairwise(whole.words) if not pair[1].is_attached)
    gaps = [word.box.left - before.box.right for before, word in pairs]
    is_even = bool(gaps) and max(gaps) < _EVEN_SPACES * min(gaps)
    is_justified = is_even and (len(gaps) > 2 or abs(one.right - two.right) < one.height / 4)
    above, below = sorted((whole, neighbour), key=lambda line: line.box.top)
    return is_justified or (len(row) == 2 and len(row[0].words) > 2 and runs_on(above, below))


def _is_between_sentences(before: Line, after: Line, neighbour: Box) -> bool:
    """Whether a gap is a modest one after a stop, and a neighbouring line runs across it."""
    is_modest = after.box.left - before.box.right < _WIDEST_SENTENCE_GAP * before.box.height
    is_crossed = neighbour.left < before.box.right and after.box.left < neighbour.right
    return is_modest and is_crossed and bool(_A_STOP.search(before.text))


def _as_one(row: list[Line]) -> Line:
    return Line(tuple(word for line in row for word in line.words))


def runs_on(above: Line, line: Line) -> bool:
    """Whether a sentence plainly goes on from one line to the next."""
    first = line.words[0].text
    if first[0].isalpha() and first[0].lower() == first[0].upper():  # Its script has no capitals.
        return above.words[-1].text.isalpha() and len(above.words) > 2 * _LONGEST_LABEL
    return stops_in_a_sentence(above) and first[0].islower() and not _ADDRESS.search(first)


def stops_in_a_sentence(line: Line) -> bool:
    """Whether it has a few words, and nothing at its end that closes them."""
    last = line.words[-1].text
    return last[-1] not in ".:!?" and (len(line.words) > 2 or bool(BROKEN.search(last)))
