"""A page's text for quoting, with the place of each word."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import regex
from rapidfuzz.distance import Levenshtein

from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.page import SLACK, WHOLE_PAGE
from mlx_rep.reading.text import comparable
from mlx_rep.result import Result
from mlx_rep.result.elements import Box, Element, PlacedWord

_LONGEST = 700  # Words that a model is shown at once.
_A_GAP = 1.2  # In the type's height. A wider one parts a label from its value, or two cells.
_FARTHEST_ABOVE = 3  # Lines between a value and a label over it.


@dataclass(frozen=True)
class Quote:
    """`text[start:end]` of a passage."""

    passage: Passage
    start: int
    end: int

    @property
    def text(self) -> str:
        return " ".join(self.passage.text[self.start : self.end].split())

    @property
    def words(self) -> Sequence[PlacedWord]:
        starts = self.passage.starts
        return self.passage.words[
            bisect_right(starts, self.start) - 1 : bisect_left(starts, self.end)
        ]

    @cached_property
    def box(self) -> Box:
        """On the page as it was given."""
        return Box.around(word.box for word in self.words)

    @cached_property
    def upright(self) -> Box:
        return self.box.turned(self.passage.page.rotation // 90)


class Passage:
    """Some words of one page in reading order. In `text`, each row of the page is a line."""

    def __init__(self, page: Result, words: Sequence[PlacedWord]) -> None:
        self.page = page
        self.words = words
        self.starts = []
        self.phrases: list[Quote] = []  # The stretches that no line's end or wide gap parts.
        width, height = page.page_size or (1, 1)
        self._aspect = height / width if page.rotation % 180 else width / height
        boxes = [word.box.turned(page.rotation // 90) for word in words]
        text = ""
        start = 0
        for word, (box, following) in zip(words, pairwise([*boxes, None])):
            assert box
            self.starts.append(len(text))
            text += word.text
            is_level = following and box.shares_a_row(following) and following.left >= box.left
            if not (following and is_level and self._is_a_space(box, following)):
                self.phrases.append(Quote(self, start, len(text)))
                start = len(text) + 1
            text += " " if is_level else "\n"
        self.text = text.rstrip()

    def _is_a_space(self, before: Box, after: Box) -> bool:
        return (after.left - before.right) * self._aspect < _A_GAP * max(
            before.height, after.height
        )

    def label_of(self, quote: Quote) -> str:
        """The words before it in its phrase, or else the nearest on its left, or else over it."""
        own = next(phrase for phrase in self.phrases if phrase.end > quote.start)
        before = regex.split(r"\d[.,]\d+", self.text[own.start : quote.start])[-1]
        if sum(map(str.isalpha, before)) > 3:  # Fewer may be a currency.
            return before
        box = quote.upright
        worded = [p for p in self.phrases if p is not own and sum(map(str.isalpha, p.text)) > 3]
        left = [p for p in worded if p.upright.shares_a_row(box) and p.upright.left < box.left]
        reach = box._replace(
            top=box.top - _FARTHEST_ABOVE * quote.words[0].box.height, bottom=box.top
        )
        above = [p for p in worded if p.upright.gap_to(reach) < 0 and p.upright.top < box.top]
        above = [p for p in above if not regex.search(r"\d", p.text)]  # That is a value itself.
        nearest = min(left or above, key=lambda phrase: phrase.upright.gap_to(box), default=None)
        return f"{nearest.text if nearest else ''} {before}"


def passages_of(page: Result, visible: Sequence[Word]) -> Iterator[Passage]:
    """A page's passages. The PDF's `visible` words place those that its reading doesn't."""
    words: list[PlacedWord] = []
    for element in page.elements or ():
        own = placed_words(element, visible)
        if words and len(words) + len(own) > _LONGEST:
            yield Passage(page, words)
            words = []
        words += own
        while len(words) > 2 * _LONGEST:
            yield Passage(page, words[:_LONGEST])
            words = words[_LONGEST:]
    if words:
        yield Passage(page, words)


def placed_words(element: Element, visible: Sequence[Word]) -> list[PlacedWord]:
    """Each word of an element's text, with the box of the word that stands in its place."""
    box = element.box or WHOLE_PAGE
    inside = (PlacedWord(w.text, w.box) for w in visible if box.grown(SLACK, SLACK).holds(w.box))
    known = [PlacedWord(t, w.box) for w in element.words or inside for t in w.text.split()]
    texts = f"{element.marker} {element.text}".split()
    letters = [
        [comparable(text) or text for text in own] for own in (texts, [w.text for w in known])
    ]
    boxes: dict[int, Box] = {}
    steps = Levenshtein.opcodes(*letters)
    for _, start, end, first, last in (step for step in steps if step.tag == "equal"):
        boxes.update(zip(range(start, end), (word.box for word in known[first:last])))
    taken = set(boxes.values())
    spare = [(text, word.box) for text, word in zip(letters[1], known) if word.box not in taken]
    placed: list[PlacedWord] = []
    for at, text in enumerate(letters[0]):
        # The PDF may draw a table's cells in another order, or a word in pieces.
        alike = (pair for pair in spare if at not in boxes and text.startswith(pair[0]))
        if found := max(alike, key=lambda pair: len(pair[0]), default=None):
            spare.remove(found)
            boxes[at] = found[1]
        placed.append(PlacedWord(texts[at], boxes.get(at) or (placed[-1].box if placed else box)))
    return placed
