"""A text layer's words as lines and as text."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise, product
from statistics import median

import regex

from mlx_rep.inputs.glyphs import SLANTED
from mlx_rep.inputs.text_layer import RIGHT_TO_LEFT, Word
from mlx_rep.reading.text import BROKEN, space_between, unbroken
from mlx_rep.result.elements import Box

# In the type's height.
_WIDEST_SPACE = 1.2  # A wider gap parts two columns or two cells.
_OTHER_TYPE = 1.3  # Sizes that differ by this factor belong to different texts.
_ROWS = 200  # Down the page. The parts of one line lie in the same, or in neighbours.
_LEFT_TO_RIGHT = regex.compile(rf"(?V1)[\p{{L}}--{RIGHT_TO_LEFT.pattern}]")


@dataclass(frozen=True, eq=False)
class Line:
    """Words that follow each other on the page, within one column."""

    words: tuple[Word, ...]

    @cached_property
    def box(self) -> Box:
        return around(self.words)

    @cached_property
    def baseline(self) -> float:
        """Where most of its glyphs end below. Unlike its box, that is the same in any font."""
        return median(ink.bottom for word in self.words for ink in word.inks or [word.box])


def around(words: Iterable[Word]) -> Box:
    return Box.around(word.box for word in words)


def typical(words: Iterable[Word]) -> Word:
    """A word with the size and direction of most of these words' letters."""
    letters = sorted((w for w in words for _ in w.text), key=lambda word: (word.turns, word.size))
    return letters[len(letters) // 2]


def are_alike(one: Word, other: Word) -> bool:
    """Whether two words have one size and direction."""
    smaller, larger = sorted((one.size, other.size))
    return one.turns == other.turns and larger < _OTHER_TYPE * smaller


def gap_between(before: Word, after: Word, aspect: float) -> float:
    """Along their line, in the height of the smaller. It is negative where they overlap."""
    first = before.upright
    second = after.upright
    gap = max(second.left - first.right, first.left - second.right)
    gap *= 1 / aspect if after.turns in (1, 3) else aspect
    return gap / (min(first.height, second.height) or 1)


def lines_of(words: Iterable[Word], aspect: float) -> list[Line]:
    """The lines, in the PDF's own order.

    That order tells a narrow gutter from a wide space. What it has apart, such as letters from
    a second font, is joined to a line only if it is no further off than a space.
    """
    runs: list[list[Word]] = []
    for word in words:
        if runs and _is_next_to(runs[-1][-1], word, aspect, _WIDEST_SPACE):
            runs[-1].append(word)
        else:
            runs.append([word])
    rows: dict[int, list[list[Word]]] = defaultdict(list)  # The lines so far, by their height.
    for run in sorted(runs, key=lambda run: min(word.upright.left for word in run)):
        row = round(_ROWS * run[0].upright.centre[1])
        near = (line for at in (row, row - 1, row + 1) for line in rows[at])
        line = next((line for line in near if _continues(line, run, aspect)), None)
        if line:
            line += run
            run.clear()
        else:
            rows[row].append(run)
    lines = (sorted(run, key=lambda word: word.upright.left) for run in runs if run)
    return [Line(tuple(_in_script_order(line))) for line in lines]


def _is_next_to(before: Word, after: Word, aspect: float, widest_gap: float) -> bool:
    smaller, larger = sorted((before.size, after.size))
    if before.turns != after.turns or after.turns == SLANTED or larger >= 2 * smaller:
        return False
    is_level = before.upright.shares_a_row(after.upright)
    return is_level and gap_between(before, after, aspect) < widest_gap


def _continues(line: list[Word], run: list[Word], aspect: float) -> bool:
    """Whether some words touch a line, or fill its gaps, and lie over none of its own."""
    pairs = list(product(line, run))
    if not any(_is_next_to(one, other, aspect, _WIDEST_SPACE / 2) for one, other in pairs):
        return False
    return not any(one.box.holds(other.box) or other.box.holds(one.box) for one, other in pairs)


def rows_of_lines(lines: Iterable[Line]) -> list[list[Line]]:
    """From the top down, and each row from the left."""
    rows: list[list[Line]] = []
    for line in sorted(lines, key=lambda line: line.box.centre[1]):
        if not rows or not rows[-1][0].box.shares_a_row(line.box):
            rows.append([])
        rows[-1].append(line)
    return [sorted(row, key=lambda line: line.box.left) for row in rows]


def rows_of_words(words: Iterable[Word]) -> list[list[Word]]:
    """From the top down, and each row from the left. Other directions follow, each turned upright.

    Outsize type, such as a drop capital, stands in the row of its top.
    """
    rows: list[list[Word]] = []
    for _, group in groupby(sorted(words, key=lambda w: w.turns % 5), key=lambda w: w.turns):
        boxes = {word: word.upright for word in group}
        usual = median(box.height for box in boxes.values())
        for word, box in boxes.items():
            if box.height > 2 * usual:
                boxes[word] = box._replace(bottom=box.top + 1.5 * usual)
        tallest = None
        for word, box in sorted(boxes.items(), key=lambda pair: pair[1].centre[1]):
            if tallest is None or not tallest.shares_a_row(box):
                rows.append([])
                tallest = box
            rows[-1].append(word)
            tallest = max(tallest, box, key=lambda other: other.height)
    return [sorted(row, key=lambda word: word.upright.left) for row in rows]


def in_reading_order(words: Iterable[Word]) -> list[Word]:
    """Row by row, each in its script's direction."""
    return [word for row in rows_of_words(words) for word in _in_script_order(row)]


def _in_script_order(row: list[Word]) -> list[Word]:
    text = "".join(word.text for word in row)
    if len(RIGHT_TO_LEFT.findall(text)) <= len(_LEFT_TO_RIGHT.findall(text)):
        return row
    ordered: list[Word] = []
    run = 0  # Words of a Latin phrase inside the row, which keep their own direction.
    for word in reversed(row):
        is_latin = bool(_LEFT_TO_RIGHT.search(word.text))
        ordered.insert(len(ordered) - run if is_latin else len(ordered), word)
        run = run + 1 if is_latin else 0
    return ordered


def is_broken(before: Word, after: Word) -> bool:
    """Whether a hyphen carries one word on to the other, in the next line."""
    return bool(BROKEN.search(before.text)) and not before.upright.shares_a_row(after.upright)


def text_of(words: Sequence[Word], *known: str) -> str:
    """The words as running text. The `known` texts say how a broken word is spelled."""
    pieces = [word.text for word in words[:1]]
    for before, word in pairwise(words):
        if is_broken(before, word):
            pieces[-1] = unbroken(pieces[-1], word.text, *known)
        else:
            pieces += [_space_before(word, before), word.text]
    return "".join(pieces)


def _space_before(word: Word, before: Word) -> str:
    """None between the parts of one word, in two fonts or in a script that has no spaces."""
    one = before.upright
    two = word.upright
    is_a_sign = not all(space_between(text, text) for text in (before.text, word.text))
    touches = abs(two.left - one.right) < two.height / 20 and (
        before.fonts[-1:] != word.fonts[:1] or not before.text[-1].isascii()
    )
    is_one_word = one.shares_a_row(two) and (touches or (is_a_sign and word.is_attached))
    return "" if is_one_word else space_between(before.text, word.text)


def breaks_in_code(words: Sequence[Word]) -> dict[Word, str]:
    """For the first word of each line of code: the line breaks and the indent before it."""
    letter = median(word.box.width / len(word.text) for word in words) or 1
    margin = min(word.box.left for word in words)
    starts = [row[0] for row in rows_of_words(words)]
    steps = [below.box.centre[1] - above.box.centre[1] for above, below in pairwise(starts)]
    breaks = {}
    for word, step in zip(starts[1:], steps):
        lines = max(round(step / max(min(steps), word.box.height)), 1)
        breaks[word] = "\n" * lines + " " * round((word.box.left - margin) / letter)
    return breaks
