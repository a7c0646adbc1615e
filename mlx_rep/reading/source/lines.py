"""A text layer's words as lines, paragraphs and text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from statistics import median

import regex

from mlx_rep.inputs.text_layer import SLANTED, UNSPACED, Word
from mlx_rep.reading.text import has_a_marker
from mlx_rep.result.elements import Box

# In the type's height.
_WIDEST_SPACE = 1.2  # A wider gap parts two columns or two cells.
_WIDEST_LEADING = 0.6  # A wider gap parts two paragraphs.
_RIGHT_TO_LEFT = regex.compile(r"[\p{Arabic}\p{Hebrew}]")
_LEFT_TO_RIGHT = regex.compile(r"(?V1)[\p{L}--[\p{Arabic}\p{Hebrew}]]")
_ADDRESS = regex.compile(r"://|\bwww\.|\w@")  # Broken only at its own hyphens.
_UNSPACED = regex.compile(f"[{UNSPACED}]")


@dataclass(frozen=True, eq=False)
class Line:
    """Words that follow each other in the PDF and on the page, within one column."""

    words: tuple[Word, ...]

    @cached_property
    def box(self) -> Box:
        return Box.around(word.box for word in self.words)


def lines_of(words: Iterable[Word], aspect: float) -> list[Line]:
    runs: list[list[Word]] = []
    for word in words:
        if runs and _is_next_to(runs[-1][-1], word, aspect):
            runs[-1].append(word)
        else:
            runs.append([word])
    return [Line(tuple(run)) for run in runs]


def _is_next_to(before: Word, after: Word, aspect: float) -> bool:
    if before.turns != after.turns or after.turns == SLANTED:
        return before.turns == after.turns
    first = before.box.turned(after.turns)
    second = after.box.turned(after.turns)
    gap = max(second.left - first.right, first.left - second.right)
    gap *= 1 / aspect if after.turns % 2 else aspect
    return first.shares_a_row(second) and gap < _WIDEST_SPACE * max(first.height, second.height)


def rows_of_words(words: Iterable[Word]) -> list[list[Word]]:
    """From the top down, and each row from the left."""
    rows: list[list[Word]] = []
    for word in sorted(words, key=lambda word: word.box.centre[1]):
        tallest = max(rows[-1], key=lambda other: other.box.height) if rows else None
        if tallest and tallest.box.shares_a_row(word.box):
            rows[-1].append(word)
        else:
            rows.append([word])
    return [sorted(row, key=lambda word: word.box.left) for row in rows]


def in_reading_order(words: Iterable[Word]) -> list[Word]:
    """Row by row, each in its script's direction."""
    return [word for row in rows_of_words(words) for word in _in_script_order(row)]


def _in_script_order(row: list[Word]) -> list[Word]:
    text = "".join(word.text for word in row)
    if len(_RIGHT_TO_LEFT.findall(text)) <= len(_LEFT_TO_RIGHT.findall(text)):
        return row
    ordered: list[Word] = []
    run = 0  # Words of a Latin phrase inside the row, which keep their own direction.
    for word in reversed(row):
        is_latin = bool(_LEFT_TO_RIGHT.search(word.text))
        ordered.insert(len(ordered) - run if is_latin else len(ordered), word)
        run = run + 1 if is_latin else 0
    return ordered


def text_of(words: Sequence[Word], known: str = "") -> str:
    """A word that a line's end broke is joined. Its hyphen stays if `known` has it with one."""
    text = ""
    for before, word in zip([None, *words], words):
        if before is None:
            text = word.text
        elif before.is_broken and not before.box.shares_a_row(word.box):
            text = text if _keeps_its_hyphen(before.text, word.text, known) else text[:-1]
            text += word.text
        else:
            text += _space_between(before, word) + word.text
    return text


def _space_between(before: Word, after: Word) -> str:
    if before.box.shares_a_row(after.box):
        has_a_sign = _UNSPACED.search(before.text[-1] + after.text[0])
        return "" if after.is_attached and has_a_sign else " "
    return "" if len(_UNSPACED.findall(before.text[-1] + after.text[0])) == 2 else " "


def _keeps_its_hyphen(first: str, second: str, known: str) -> bool:
    is_a_compound = not (first[-2:-1].isalpha() and second[0].isalpha()) or "-" in first[:-1]
    is_a_name = second[0].isupper() and not first.isupper()
    is_known = (first + second).strip(".,;:()") in known
    return is_a_compound or is_a_name or is_known or bool(_ADDRESS.search(first))


def code_of(words: Sequence[Word]) -> str:
    """With its line breaks, and its spaces counted from the gaps."""
    letter = median(word.box.width / len(word.text) for word in words) or 1
    margin = min(word.box.left for word in words)
    lines = []
    for row in rows_of_words(words):
        line = " " * round((row[0].box.left - margin) / letter) + row[0].text
        for before, word in pairwise(row):
            line += " " * max(round((word.box.left - before.box.right) / letter), 1) + word.text
        lines.append(line)
    return "\n".join(lines)


def paragraphs_of(lines: Iterable[Line]) -> list[list[Word]]:
    """Each line joins the paragraph that it stands straight below."""
    paragraphs: list[list[Line]] = []
    for line in sorted(lines, key=lambda line: line.box.top):
        above = next((p for p in reversed(paragraphs) if _goes_on(p, line)), None)
        if above:
            above.append(line)
        else:
            paragraphs.append([line])
    return [[word for line in paragraph for word in line.words] for paragraph in paragraphs]


def _goes_on(paragraph: list[Line], line: Line) -> bool:
    last = paragraph[-1]
    if last.words[0].turns or line.words[0].turns or has_a_marker(text_of(line.words)):
        return False
    height = median(word.box.height for word in line.words)
    is_same_type = 0.85 < median(word.box.height for word in last.words) / (height or 1) < 1.18
    is_below = -height / 2 < line.box.top - last.box.bottom < _WIDEST_LEADING * height
    # A line that stops well short of the others has ended its paragraph.
    is_full = last.box.width > 0.7 * max(other.box.width for other in (*paragraph, line))
    return is_same_type and is_below and is_full and last.box.shares_a_column(line.box)
