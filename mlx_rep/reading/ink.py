"""Where a page has writing, found without a model."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

GRID = 500  # Boxes count this many cells along each side, as DocTags do.
_SIDE = 1500  # Lengths below are pixels of a page whose longer side is this.
_PAPER_WINDOW, _STRONG, _FAINT, _SHARP = 31, 50, 20, 10
_RULE, _SPECK = 60, 4
_RIM = 0.015  # A scanner's shadows lie within this share of the edge.
_SLACK = 3  # Cells by which a model's box may miss its ink.


class Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @property
    def cells(self) -> tuple[slice, slice]:
        return np.s_[max(self.top, 0) : self.bottom, max(self.left, 0) : self.right]

    def grown(self, cells: int = _SLACK) -> Box:
        return Box(self.left - cells, self.top - cells, self.right + cells, self.bottom + cells)

    def as_given(self, turns: int) -> tuple[float, float, float, float]:
        """In fractions of the page as it was before `turns` quarter turns to the left."""
        left, top, right, bottom = (min(max(cell, 0), GRID) for cell in self)
        for _ in range(turns):
            left, top, right, bottom = GRID - bottom, left, GRID - top, right
        return left / GRID, top / GRID, right / GRID, bottom / GRID


class Patch(NamedTuple):
    box: Box
    ink: int  # In cells.
    letters: int
    is_text: bool


class Ink:
    def __init__(self, picture: Image.Image) -> None:
        size = [max(round(side * _SIDE / max(picture.size)), 1) for side in picture.size]
        grey = np.asarray(picture.convert("L").resize(size, Image.Resampling.BILINEAR))
        self._grey, self._paper = grey, cv2.medianBlur(grey, _PAPER_WINDOW)
        self._strong = (cv2.absdiff(grey, self._paper) > _STRONG).astype(np.uint8)

    @cached_property
    def is_faint(self) -> bool:
        """Whether it has no dark mark but dust, punched holes and the shadow of an edge."""
        _, _, width, height, area = self._inner_marks(self._dark).T
        longer, shorter = np.maximum(width, height), np.minimum(width, height)
        is_dot = (area > 0.6 * width * height) & (longer < 1.7 * shorter) & (longer < _RULE)
        return not ((longer > 2 * _SPECK) & ~is_dot).any()

    @property
    def is_blank(self) -> bool:
        """Faint writing is sharp and comes in words. The other side of the sheet is blurred."""
        if not self.is_faint:
            return False
        fine, coarse = (
            cv2.GaussianBlur(self._grey.astype(np.float32), (0, 0), s) for s in (0.7, 2)
        )
        detail = np.abs(fine - coarse)
        grain = 7 * float(np.median(detail))
        marks = (np.abs(fine - self._paper) > _FAINT) & (detail > max(_SHARP, grain))
        marks &= cv2.dilate(self._dark, np.ones((15, 15), np.uint8)) == 0
        _, _, width, height, _ = self._inner_marks(_closed(marks.astype(np.uint8), 9, 9)).T
        longer, shorter = np.maximum(width, height), np.minimum(width, height)
        return not ((longer > 20) & (longer > 1.7 * shorter) & (shorter > _SPECK)).any()

    @property
    def is_sideways(self) -> bool:
        """Whether its words stand tall. Letters lie closer together than lines do."""
        _, _, width, height, area = _marks(_closed(self._letters, 5, 5)).T
        is_word = (np.minimum(width, height) > _SPECK) & (np.minimum(width, height) < _RULE)
        tall, wide = (area[is_word & (a > 2 * b)] for a, b in ((height, width), (width, height)))
        return len(tall) >= 4 and tall.sum() > 2 * wide.sum()

    @cached_property
    def cells(self) -> np.ndarray:
        """The grid, true where there is writing."""
        return cv2.resize(self._letters * 255, (GRID, GRID), interpolation=cv2.INTER_AREA) > 40

    def patches(self, where: np.ndarray, by_line: bool = False) -> list[Patch]:
        """The blocks or lines of writing in these cells of the grid, from the top down."""
        cells, patches = self.cells & where, []
        joined = _closed(cells.astype(np.uint8), *((7, 1) if by_line else (9, 5)))
        for left, top, across, down, _ in _marks(joined).tolist():
            box = Box(left, top, left + across, top + down)
            heights = self._heights_in(box)
            letters = heights[heights > _SPECK]
            usual = np.median(letters) if len(letters) else 0
            alike = ((letters > usual / 2) & (letters < usual * 2)).sum()
            is_text = alike > 0.85 * len(letters) and len(letters) > 0.5 * len(heights)
            patches.append(Patch(box, int(cells[box.cells].sum()), len(letters), bool(is_text)))
        return sorted(patches, key=lambda patch: (patch.box.top, patch.box.left))

    def letters_in(self, box: Box) -> int:
        return int((self._heights_in(box) > _SPECK).sum())

    def _heights_in(self, box: Box) -> np.ndarray:
        height, width = self._letters.shape
        rows = slice(box.top * height // GRID, box.bottom * height // GRID + 1)
        part = self._letters[rows, box.left * width // GRID : box.right * width // GRID + 1]
        return _marks(part)[:, 3] if part.size else np.zeros(0)

    @cached_property
    def _letters(self) -> np.ndarray:
        """The ink, less rules, arrows and anything too large to be type."""
        ink = self._strong
        for shape in ((1, _RULE), (_RULE, 1)):
            rules = cv2.morphologyEx(self._strong, cv2.MORPH_OPEN, np.ones(shape, np.uint8))
            ink = ink & ~cv2.dilate(rules, np.ones((3, 3), np.uint8))
        _, labels, stats, _ = cv2.connectedComponentsWithStats(ink)
        width, height = stats[:, 2], stats[:, 3]
        is_type = (np.minimum(width, height) < _RULE) & (np.maximum(width, height) < 4 * _RULE)
        is_type &= (stats[:, 4] > 0.2 * width * height) | (np.maximum(width, height) < _RULE / 2)
        return ink & is_type.astype(np.uint8)[labels]

    @cached_property
    def _dark(self) -> np.ndarray:
        """Against the whole sheet's tone and a wide stretch of it, so that a blot is solid."""
        coarse = cv2.medianBlur(np.ascontiguousarray(self._paper[::5, ::5]), _PAPER_WINDOW)
        wide = cv2.resize(coarse, self._grey.shape[::-1])
        is_shaded = np.abs(wide - np.median(wide)) > 2 * _STRONG
        return ((cv2.absdiff(self._grey, wide) > _STRONG) | is_shaded).astype(np.uint8)

    def _inner_marks(self, ink: np.ndarray) -> np.ndarray:
        rim = round(_RIM * _SIDE)
        is_cropped_line = min(ink.shape) < 10 * rim
        return _marks(ink if is_cropped_line else ink[rim:-rim, rim:-rim])


def covering(boxes: Iterable[Box]) -> np.ndarray:
    """The grid, true in and near these boxes."""
    covered = np.zeros((GRID, GRID), bool)
    for box in boxes:
        covered[box.grown().cells] = True
    return covered


def _marks(ink: np.ndarray) -> np.ndarray:
    """A row for each connected mark: left, top, width, height and area."""
    return cv2.connectedComponentsWithStats(ink)[2][1:]


def _closed(ink: np.ndarray, across: int, down: int) -> np.ndarray:
    return cv2.morphologyEx(ink, cv2.MORPH_CLOSE, np.ones((down, across), np.uint8))
