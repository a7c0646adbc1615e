"""A text layer's words as lines and as text."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, groupby, pairwise, product
from statistics import median
from typing import Protocol, TypeVar

import regex

from mlx_rep.inputs.glyphs import SLANTED
from mlx_rep.inputs.text_layer import RIGHT_TO_LEFT, Word
from mlx_rep.reading.page.spelling import BROKEN, Spelling
from mlx_rep.reading.spans import spans_of
from mlx_rep.reading.text import space_between
from mlx_rep.result.elements import Box, Span

# In the type's height.
_WIDEST_SPACE = 1.2  # A wider gap parts two columns or two cells.
_OTHER_TYPE = 1.3  # Sizes that differ by this factor belong to different texts.
_ROWS = 200  # Down the page. The parts of one line lie in the same, or in neighbours.
_NO_SPELLING = Spelling(())
_LEFT_TO_RIGHT = regex.compile(rf"(?V1)[\p{{L}}--{RIGHT_TO_LEFT.pattern}]")


class HasBox(Protocol):
    @property
    def box(self) -> Box: ...


Boxed = TypeVar("Boxed", bound=HasBox)


@dataclass(frozen=True, eq=False)
class Line:
    """Words that follow each other on the page, within one column."""

    words: tuple[Word, ...]

    @cached_property
    def box(self) -> Box:
        return around(self.words)

    @cached_property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)

    @cached_property
    def type(self) -> Word:
        """A word in its commonest type."""
        return typical(self.words)

    @cached_property
    def baseline(self) -> float:
        """Where most of its glyphs end below. Unlike its box, that is the same in any font."""
        return median(ink.bottom for word in self.words for ink in word.inks or [word.box])


def around(words: Iterable[Word]) -> Box:
    return Box.around(word.box for word in words)


def typical(words: Iterable[Word]) -> Word:
    """A word with the size, direction, font and colour of most of these words' letters."""
    ordered = sorted(words, key=lambda word: (word.turns, word.size))
    letters = list(accumulate(len(word.text) for word in ordered))
    middle = ordered[bisect_right(letters, letters[-1] // 2)]
    looks: dict[object, list[Word]] = defaultdict(list)
    for word in ordered:
        if word.turns == middle.turns and abs(word.size - middle.size) <= middle.size / 50:
            looks[word.fonts[-1:], word.styles[-1:], word.colour].append(word)
    commonest = max(looks.values(), key=lambda own: sum(len(word.text) for word in own))
    return commonest[len(commonest) // 2]


def is_mostly(style: str, words: Iterable[Word]) -> bool:
    """Whether their letters have this style, but for a word or so, such as one of code."""
    letters = [own for word in words for c, own in zip(word.text, word.styles) if c.isalpha()]
    return sum(style in own for own in letters) > 0.75 * len(letters)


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
        reach = min(word.upright.left for word in run) - 2 * run[0].upright.height
        for at in (row, row - 1, row + 1):  # No later run can touch what this one has passed.
            rows[at] = [
                line for line in rows[at] if any(w.upright.right > reach for w in line[::-1])
            ]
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
    ends = line[0].upright, line[-1].upright
    if not any(end.shares_a_row(word.upright) for end in ends for word in (run[0], run[-1])):
        return False
    pairs = list(product(line, run))
    if not any(_is_next_to(one, other, aspect, _WIDEST_SPACE / 2) for one, other in pairs):
        return False
    return not any(one.box.holds(other.box) or other.box.holds(one.box) for one, other in pairs)


def in_rows(lines: Iterable[Boxed]) -> list[list[Boxed]]:
    """From the top down, and each row from the left."""
    rows: list[list[Boxed]] = []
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
    if text.isascii() or len(RIGHT_TO_LEFT.findall(text)) <= len(_LEFT_TO_RIGHT.findall(text)):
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
    has_a_hyphen = before.text.endswith(("-", "\u2010")) and BROKEN.search(before.text)
    return bool(has_a_hyphen) and not before.upright.shares_a_row(after.upright)


def whole_words(words: Sequence[Word]) -> Iterator[str]:
    """The texts of those that no line's end has broken."""
    halves = {word for pair in pairwise(words) if is_broken(*pair) for word in pair}
    return (word.text for word in words if word not in halves)


def text_of(words: Sequence[Word], spelling: Spelling = _NO_SPELLING) -> str:
    """The words as running text."""
    return "".join(piece for _, gap, text in _pieces(words, spelling) for piece in (gap, text))


def styled_text_of(
    words: Sequence[Word], spelling: Spelling, line_starts: Container[Word] = ()
) -> tuple[str, tuple[Span, ...]]:
    """That text and its styles. The author began a new line at each of `line_starts`."""
    text = ""
    styles: list[frozenset[str] | None] = []
    joints = []
    for before, (word, gap, own) in zip([None, *words], _pieces(words, spelling)):
        if before and is_broken(before, word):
            joints.append(Span("broken", len(text), len(text) + 1))
        elif gap and word in line_starts:
            joints.append(Span("line_break", len(text), len(text) + 1))
        text += gap + own
        styles += [None] * len(gap)
        styles += word.styles[: len(own)]
    return text, (*spans_of(styles), *joints)


def _pieces(words: Sequence[Word], spelling: Spelling) -> Iterator[tuple[Word, str, str]]:
    """Each word, what stands before it, and its text without a hyphen that breaks it."""
    gap = ""
    for word, following in pairwise([*words, None]):
        assert word
        if following and is_broken(word, following):
            yield word, gap, word.text[:-1]
            gap = spelling.joint(word.text[:-1], following.text)
        else:
            yield word, gap, word.text
            gap = _space_before(following, word) if following else ""


def _space_before(word: Word, before: Word) -> str:
    """None between the parts of one word, in two fonts or in a script that has no spaces."""
    if (before.text + word.text).isascii() and before.fonts[-1:] == word.fonts[:1]:
        return " "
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
