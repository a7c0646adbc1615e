"""Which of a page's ink a reading has accounted for."""

from __future__ import annotations

import re

import numpy as np
from rapidfuzz import fuzz

from mlx_rep.reading.doctags import PICTURES, TABLES, Element
from mlx_rep.reading.ink import GRID, Box, Ink, Patch, covering

_ALIKE, _SHORT = 85, 4
_UNREAD_SHARE, _SAME_PLACE = 0.25, 0.8
_USUAL, _MISPLACED = 0.6, 0.35  # Letters found in the ink for each character read.
_SOME_WORDS, _TOO_FEW = 30, 0.7


class Coverage:
    def __init__(self, ink: Ink) -> None:
        self._ink = ink
        self._read = np.zeros((GRID, GRID), bool)
        self._claimed = np.zeros((GRID, GRID), bool)  # As `_read`, without the slack.
        self._pictures = np.zeros((GRID, GRID), bool)
        self._said: dict[str, list[Box]] = {}
        self._misplaced = 0  # Elements whose box has too little ink for their text.

    def add(self, element: Element) -> bool:
        """False, and nothing is added, if it only says again what was read from the same ink."""
        if self._is_reread(element):
            return False
        self._said.setdefault(element.words.casefold(), []).extend(element.boxes[:1])
        boxes = element.boxes
        if boxes and len(element.words) > _SOME_WORDS:
            self._misplaced += self._ink.letters_in(boxes[0]) < _MISPLACED * len(element.words)
        if element.tag in PICTURES and element.box:
            self._pictures |= covering([boxes.pop(0)])
        if element.words or element.tag not in ("text", *TABLES):
            self._read |= covering(boxes)
            for box in boxes:
                self._claimed[box.cells] = True
        return True

    def _repeats(self, words: str) -> bool:
        """Another number makes it another text."""
        words, numbers = words.casefold(), re.findall(r"\d+", words)
        longer = (said for said in self._said if len(said) >= 0.85 * len(words))
        alike = (said for said in longer if fuzz.partial_ratio(words, said, score_cutoff=_ALIKE))
        return any(all(number in said for number in numbers) for said in alike)

    def is_twin(self, element: Element) -> bool:
        """Whether an earlier element has the very same words, in much the same place."""
        boxes = self._said.get(element.words.casefold(), [])
        mine, theirs = covering(element.boxes[:1]), covering(boxes)
        return bool((mine & theirs).sum() > _SAME_PLACE * mine.sum())

    def is_made_of_old_phrases(self, words: str) -> bool:
        """As when a patch spans the end of one element and the start of the next."""
        old = {phrase for said in self._said for phrase in _phrases(said)}
        phrases = _phrases(words.casefold())
        return self._repeats(words) or sum(p in old for p in phrases) > len(phrases) / 2

    @property
    def has_only_its_boxes_wrong(self) -> bool:
        """Whether they miss their ink, though there is text enough for all of it."""
        letters = self._ink.letters_in(Box(0, 0, GRID, GRID))
        return self._misplaced >= 2 and _USUAL * sum(map(len, self._said)) >= letters

    def unread(self) -> list[Patch]:
        return self._ink.patches(~self._read & ~self._pictures)

    def in_pictures(self) -> list[Patch]:
        return self._ink.patches(~self._read & self._pictures, by_line=True)

    def is_too_short(self, element: Element) -> bool:
        """Whether its box has far more letters than its text. Letters that touch count as one."""
        if not element.box or not element.words or element.tag in (*PICTURES, "formula"):
            return False
        letters = self._ink.letters_in(element.box)
        written = len("".join(element.words.split()))
        return letters - written > _SOME_WORDS and written < _TOO_FEW * letters

    def _is_reread(self, element: Element) -> bool:
        """Boxes are sloppy, so new text never counts, wherever it is said to be."""
        if not element.box or element.tag in PICTURES or self._ink.is_faint:
            return False
        ink = self._ink.cells[element.box.cells]
        fresh = (ink & ~self._claimed[element.box.cells]).sum()
        if fresh > _UNREAD_SHARE * ink.sum() or (not ink.any() and self._is_beside_unread(element)):
            return False
        return self._repeats(element.words) or (len(element.words) < _SHORT and not ink.any())

    def _is_beside_unread(self, element: Element) -> bool:
        assert element.box
        near = element.box.grown().cells
        return bool((self._ink.cells[near] & ~self._claimed[near]).any())


def _phrases(text: str) -> list[tuple[str, ...]]:
    words = re.findall(r"\w+", text)
    return list(zip(words, words[1:], words[2:]))
