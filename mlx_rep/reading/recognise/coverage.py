"""Which of a page's ink a reading has accounted for."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
from rapidfuzz import fuzz

from mlx_rep.reading.page import WHOLE_PAGE
from mlx_rep.reading.page.ink import GRID, Ink, Patch, cells_in, covering
from mlx_rep.reading.text import collapsed, letter_count
from mlx_rep.result.elements import Box, Element

_ALIKE = 85  # Of 100: how closely one text must match another to repeat it.
_A_SCRAP = 4  # Characters. Less, with no ink under it, is invented.
_FRESH_INK = 0.25  # With this share of its ink unread before, an element is new.
_SAME_PLACE = 0.8  # The share of a box that lies in another.
# Letters found in the ink for each character read. Letters that touch count as one.
_USUAL = 0.6
_MISPLACED = 0.35
_SOME_WORDS = 30  # Characters. Counts of letters mean little below this.
_TOO_FEW = 0.7  # Characters read for each letter in the ink.


class Coverage:
    """Holds the cells that elements have covered, and what those said, as they are added."""

    def __init__(
        self, ink: Ink, elements: Iterable[Element] = (), settled: Iterable[Box] = ()
    ) -> None:
        """The ink under the `settled` words counts as read."""
        self._ink = ink
        self._read = covering(settled, slack=1)
        self._claimed = np.zeros((GRID, GRID), bool)  # As `_read`, without the slack.
        self._pictures = np.zeros((GRID, GRID), bool)
        self._said: dict[str, list[Box]] = {}
        self._letters = Counter[Box]()  # Read in each box, which several elements may share.
        self._misplaced = 0  # Elements whose box has too little ink for their text.
        for element in elements:
            self.add(element)

    def add(self, element: Element) -> None:
        words = _words(element)
        self._said.setdefault(words, [])
        if not (box := element.box):
            return
        self._said[words].append(box)
        self._letters[box] += letter_count(words)
        if len(words) > _SOME_WORDS:
            self._misplaced += self._ink.letters_in(box) < _MISPLACED * len(words)
        if element.kind == "picture":
            self._pictures |= covering([box])
        elif words or element.kind.startswith("checkbox"):
            self._read |= covering([box])
            self._claimed[cells_in(box)] = True

    def is_duplicate(self, element: Element) -> bool:
        """Whether it only says again what was read from the same ink.

        Boxes are sloppy, so new text never counts, wherever it is said to be.
        """
        box = element.box
        words = _words(element)
        if not box or element.kind == "picture" or self._ink.is_faint:
            return False
        earlier = self._letters[box]
        if earlier and _USUAL * (earlier + letter_count(words)) < self._ink.letters_in(box):
            return False  # It shares its box with others, and there is ink enough for all.
        ink = self._ink.cells[cells_in(box)]
        fresh = (ink & ~self._claimed[cells_in(box)]).sum()
        if fresh > _FRESH_INK * ink.sum() or (not ink.any() and self._is_beside_unread(box)):
            return False
        return self._repeats(words) or (len(words) < _A_SCRAP and not ink.any())

    def is_twin(self, element: Element) -> bool:
        """Whether an earlier element has the very same words, in much the same place."""
        mine = covering([element.box] if element.box else [])
        theirs = covering(self._said.get(_words(element), []))
        return bool((mine & theirs).sum() > _SAME_PLACE * mine.sum())

    def is_made_of_old_phrases(self, text: str) -> bool:
        """As when a patch spans the end of one element and the start of the next."""
        old = {phrase for said in self._said for phrase in _phrases(said)}
        words = collapsed(text).casefold()
        phrases = _phrases(words)
        return self._repeats(words) or sum(p in old for p in phrases) > len(phrases) / 2

    @property
    def has_only_its_boxes_wrong(self) -> bool:
        """Whether they miss their ink, though there is text enough for all of it."""
        letters = self._ink.letters_in(WHOLE_PAGE)
        return self._misplaced >= 2 and _USUAL * sum(map(len, self._said)) >= letters

    def unread(self) -> list[Patch]:
        return self._ink.patches(~self._read & ~self._pictures)

    def in_pictures(self) -> list[Patch]:
        return self._ink.patches(~self._read & self._pictures, by_line=True)

    def is_too_short(self, element: Element) -> bool:
        """Whether its box has far more letters than the elements in it have."""
        box = element.box
        if not box or element.kind in ("picture", "formula"):
            return False
        letters = self._ink.letters_in(box)
        written = sum(count for other, count in self._letters.items() if box.holds(other))
        return letters - written > _SOME_WORDS and written < _TOO_FEW * letters

    def _repeats(self, words: str) -> bool:
        """Another number makes it another text."""
        numbers = re.findall(r"\d+", words)
        longer = (said for said in self._said if len(said) >= 0.85 * len(words))
        alike = (said for said in longer if fuzz.partial_ratio(words, said, score_cutoff=_ALIKE))
        return any(all(number in said for number in numbers) for said in alike)

    def _is_beside_unread(self, box: Box) -> bool:
        near = cells_in(box, slack=3)
        return bool((self._ink.cells[near] & ~self._claimed[near]).any())


def _words(element: Element) -> str:
    return collapsed(element.text).casefold()


def _phrases(text: str) -> list[tuple[str, ...]]:
    words = re.findall(r"\w+", text)
    return list(zip(words, words[1:], words[2:]))
