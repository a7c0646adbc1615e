"""Which glyphs are struck out: by a rule, an annotation or anything else that is drawn so."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce

import cv2
import numpy as np

from mlx_rep.inputs.glyphs import SLANTED, Glyph

_THICKEST = 9  # Pixels.
_CONTRAST = 40  # Of 255.
# Above the baseline, in the type's size: the middle of the small letters.
_LOWEST = 0.12
_HIGHEST = 0.5


def struck_glyphs(glyphs: Sequence[Glyph], bare: np.ndarray, longer_side: float) -> set[int]:
    """The indices of those with a thin line through them, in the picture of a page without text.

    The line must end where the text does, which a chart's grid or a table's rule doesn't.
    """
    struck = set()
    darkest = reduce(cv2.min, cv2.split(bare))
    for turns in {glyph.turns for glyph in glyphs} - {SLANTED}:
        picture = np.ascontiguousarray(np.rot90(darkest, turns))
        if not (lines := list(_thin_lines(picture))):
            continue
        height, width = picture.shape
        own = np.array([index for index, glyph in enumerate(glyphs) if glyph.turns == turns])
        middles = np.array([glyphs[index].box.turned(turns).centre[0] * width for index in own])
        baselines = np.array([glyphs[index].baseline * height for index in own])
        sizes = np.array([glyphs[index].size for index in own]) * max(width, height) / longer_side
        for left, right, y in lines:
            rise = baselines - y
            is_crossed = (_LOWEST * sizes < rise) & (rise < _HIGHEST * sizes)
            is_crossed &= (left < middles) & (middles < right)
            stops = np.sort([left, *middles[is_crossed], right])
            if is_crossed.any() and np.diff(stops).max() < 2.5 * sizes[is_crossed].max():
                struck.update(own[is_crossed].tolist())
    return struck


def _thin_lines(grey: np.ndarray) -> Iterator[tuple[int, int, float]]:
    """The left, right and height of each level line that is darker than both its sides."""
    thin = cv2.morphologyEx(grey, cv2.MORPH_BLACKHAT, np.ones((_THICKEST, 1), np.uint8))
    is_dark = (thin > _CONTRAST).astype(np.uint8)
    x, y, width, height = cv2.boundingRect(is_dark)  # Most pages have few such lines, or none.
    marks = cv2.connectedComponentsWithStats(is_dark[y : y + height + 1, x : x + width + 1])[2][1:]
    for left, top, across, down, area in marks.tolist():
        if across >= max(3 * down, _THICKEST) and down < _THICKEST and area > 0.7 * across * down:
            yield x + left, x + left + across, y + top + down / 2
