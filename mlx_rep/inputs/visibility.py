"""Which characters of a PDF's page can be seen: those whose drawing changes the picture.

That one test settles white text, text under a bar or a picture, text off the crop box, and a
scan's invisible layer.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from ctypes import addressof
from typing import Any

import cv2
import numpy as np
from pypdfium2 import raw

from mlx_rep.result.elements import Box

_SIDE = 2048  # Pixels along the longer side of the pictures that are compared.
_CONTRAST = 24  # Of 255. A smaller change can't be read.
_MOST_RENDERINGS = 8  # Text that lies under more other texts than this counts as hidden.
_OVERLAP = 0.3  # Of a character's box. Neighbours that are set tightly overlap by less.
_DEEPEST_FORM = 15


def visible(page: Any, boxes: Sequence[Box], owners: Sequence[int]) -> list[bool]:
    """For each character, from its tight box and the address of the object that draws it.

    Texts that overlap are drawn apart, so that one can't vouch for another, as "REDACTED" would
    for the name beneath it.
    """
    objects = {
        addressof(found.raw.contents): found.raw
        for found in page.get_objects([raw.FPDF_PAGEOBJ_TEXT], _DEEPEST_FORM)
    }
    characters: dict[int, list[int]] = {}
    for index, owner in enumerate(owners):
        if owner in objects and _may_be_drawn(objects[owner]):
            characters.setdefault(owner, []).append(index)
    seen = [False] * len(boxes)
    if not characters:
        return seen
    try:
        bare = _rendered(page, objects, set())
        areas = [_pixels(box, bare.shape) for box in boxes]
        for group in _apart(characters, areas, bare.shape):
            change = cv2.absdiff(_rendered(page, objects, group), bare)
            is_changed = np.maximum.reduce(cv2.split(change)) > _CONTRAST
            for index in (index for owner in group for index in characters[owner]):
                seen[index] = bool(is_changed[_middle(areas[index])].any())
    finally:
        for text in objects.values():
            raw.FPDFPageObj_SetIsActive(text, True)
    return seen


def _may_be_drawn(text: Any) -> bool:
    return raw.FPDFTextObj_GetTextRenderMode(text) != raw.FPDF_TEXTRENDERMODE_INVISIBLE


def _rendered(page: Any, objects: dict[int, Any], shown: set[int]) -> np.ndarray:
    for address, text in objects.items():
        raw.FPDFPageObj_SetIsActive(text, address in shown)
    with closing(page.render(scale=_SIDE / max(page.get_size()))) as bitmap:
        return bitmap.to_numpy().copy()


def _pixels(box: Box, shape: tuple[int, ...]) -> tuple[slice, slice]:
    def span(start: float, end: float, size: int) -> slice:
        return slice(max(math.floor(start * size), 0), max(math.ceil(end * size), 0))

    return span(box.top, box.bottom, shape[0]), span(box.left, box.right, shape[1])


def _middle(area: tuple[slice, slice]) -> tuple[slice, ...]:
    """Without the rim, where the tips of letters may show from under a bar."""
    rims = [(side.stop - side.start) // 5 for side in area]
    return tuple(slice(side.start + rim, side.stop - rim) for side, rim in zip(area, rims))


def _apart(
    characters: dict[int, list[int]], areas: list[tuple[slice, slice]], shape: tuple[int, ...]
) -> Iterator[set[int]]:
    """The objects in groups, none of which has one character over another."""
    waiting = list(characters)
    for _ in range(_MOST_RENDERINGS):
        taken = np.zeros(shape[:2], bool)
        group = set()
        for owner in waiting:
            own = [areas[index] for index in characters[owner]]
            if all(taken[area].sum() <= _OVERLAP * taken[area].size for area in own):
                group.add(owner)
                for area in own:
                    taken[area] = True
        yield group
        waiting = [owner for owner in waiting if owner not in group]
        if not waiting:
            return
