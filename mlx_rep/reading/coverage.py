"""Which of a page's ink a reading has accounted for."""

from __future__ import annotations

import numpy as np
from rapidfuzz import fuzz

from mlx_rep.reading.doctags import PICTURES, TABLES, Element
from mlx_rep.reading.ink import GRID, Ink, Patch, covering

_ALIKE, _SHORT = 85, 4
_UNREAD_SHARE = 0.25
_SOME_WORDS, _TOO_FEW = 30, 0.7


class Coverage:
    def __init__(self, ink: Ink) -> None:
        self._ink = ink
        self._read = np.zeros((GRID, GRID), bool)
        self._claimed = np.zeros((GRID, GRID), bool)  # As `_read`, without the slack.
        self._pictures = np.zeros((GRID, GRID), bool)
        self._said: list[str] = []

    def add(self, element: Element) -> bool:
        """False, and nothing is added, if it only says again what was read from the same ink."""
        if self._is_reread(element):
            return False
        self._said.append(element.words.casefold())
        boxes = element.boxes
        if element.tag in PICTURES and element.box:
            self._pictures |= covering([boxes.pop(0)])
        if element.words or element.tag not in ("text", *TABLES):
            self._read |= covering(boxes)
            for box in boxes:
                self._claimed[box.cells] = True
        return True

    def repeats(self, words: str) -> bool:
        words = words.casefold()
        longer = (said for said in self._said if len(said) >= 0.85 * len(words))
        return any(fuzz.partial_ratio(words, said, score_cutoff=_ALIKE) for said in longer)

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
        return self.repeats(element.words) or (len(element.words) < _SHORT and not ink.any())

    def _is_beside_unread(self, element: Element) -> bool:
        assert element.box
        near = element.box.grown().cells
        return bool((self._ink.cells[near] & ~self._claimed[near]).any())
