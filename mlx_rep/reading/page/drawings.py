"""What a page draws beside its words: pictures, ruled grids, rules and small marks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.page.ink import Ink
from mlx_rep.result.elements import Box

_EDGE = 24  # A step in tone, of 255.
# In the height of the body's type.
_DUST = 0.42
_SMALLEST_BULLET = 0.22
_LARGEST_RING = 0.55  # A larger one may be a button to tick.
_NEARLY_SQUARE = 1.4  # Its longer side, in its shorter.
_WHOLE_SIDE = 0.85  # The share of a frame's side that is drawn.
_THIN = 0.4
_SHORTEST_RULE = 1.1
_SMALLEST_PICTURE = 2.5
_FULL_OF_WORDS = 0.16  # Of a frame's area. A chart's labels cover less.
_MOST_LABELS = 50  # Words. A frame with more needs only half that share.
_ONE_FIGURE = 0.015  # Of the page. Pictures that are closer are parts of one.


class Grid(NamedTuple):
    """Rules that cut a box into `cells`."""

    box: Box
    cells: list[Box]
    has_columns: bool


class Mark(NamedTuple):
    """Something no larger than a letter or two. A bullet or a box has the `kind` of its item."""

    box: Box
    kind: str = ""


class Drawings:
    """Sorts each connected shape of a page by its size, its straightness and the words in it."""

    def __init__(self, ink: Ink, words: Sequence[Word], type_height: float) -> None:
        """`type_height` is a share of the page's height."""
        self.pictures: list[Box] = []
        self.grids: list[Grid] = []
        self.rules: list[Box] = []
        self.marks: list[Mark] = []
        self.specks: list[Mark] = []  # Too small to be read, but for the bullets among them.
        self.dividers: list[Box] = []  # The top edge of each shape that spans most of the page.
        grey = self._grey = ink.grey
        self._em = max(type_height * grey.shape[0], 8)
        self._centres = np.array([word.box.centre for word in words]).reshape(-1, 2)
        self._areas = np.array([word.box.width * word.box.height for word in words])
        edges = (_morphed(grey, cv2.MORPH_GRADIENT, 3, 3) > _EDGE).astype(np.uint8)
        edges &= ~ink.mask_of((glyph for word in words for glyph in word.inks), margin=3)
        edges |= ink.long_rules  # Which may pass closer to a glyph than that.
        if not edges.any():
            return
        length = round(_SHORTEST_RULE * self._em)
        level = _morphed(edges, cv2.MORPH_OPEN, length, 1)
        self._straight = level | _morphed(edges, cv2.MORPH_OPEN, 1, length)
        self._curved = edges & ~_morphed(self._straight, cv2.MORPH_DILATE, 3, 3)
        for box in self._shapes(edges, gap=3):
            self._sort(box)
        self.pictures = _united([*self.pictures, *self._logos()])
        self.grids = [grid for grid in self.grids if not self.is_in_a_picture(grid.box)]
        self.specks = [speck for speck in self.specks if not self.is_in_a_picture(speck.box)]
        self.marks = [mark for mark in self.marks if not self.is_in_a_picture(mark.box)]

    def is_in_a_picture(self, box: Box) -> bool:
        return any(picture.holds(box) and box.width <= picture.width for picture in self.pictures)

    def _logos(self) -> Iterator[Box]:
        """Each wide mark, or row of three or more, that holds no word is a picture too."""
        rows: list[list[Box]] = []
        for mark in sorted(mark.box for mark in self.marks if not mark.kind):
            near = (r for r in rows if r[-1].gap_to(mark) < max(mark.height, r[-1].height))
            if row := next(near, None):
                row.append(mark)
            else:
                rows.append([mark])
        boxes = (
            Box.around(row)
            for row in rows
            if len(row) > 2 or max(self._size(row[0])) > _SMALLEST_PICTURE
        )
        return (box for box in boxes if not self._holds(box).any())

    def _sort(self, box: Box) -> None:
        across, down = self._size(box)
        if max(across, down) < _DUST:
            self.specks += [Mark(box, "list_item")] if min(across, down) > _SMALLEST_BULLET else []
            return
        if box.width > 0.5:
            self.dividers.append(box._replace(bottom=box.top))
        if (min(across, down) < _THIN and not _is_round(across, down)) or self._is_a_rim(box):
            self.rules.append(box)
        elif grid := self._grid_in(box):
            self.grids.append(grid)
            self._sort_contents(box)
        elif self._is_a_frame(box):
            self._sort_contents(box)
        else:
            self._add_figure(box)

    def _is_a_rim(self, box: Box) -> bool:
        """Whether it is the edge of a tint behind some words, which their letters have notched."""
        across, down = self._size(box)
        area = self._pixels(box)
        is_flat = down < 2 * _THIN and across > _SMALLEST_PICTURE
        return is_flat and bool(self._straight[area].sum() > self._curved[area].sum())

    def _add_figure(self, box: Box) -> None:
        if min(self._size(box)) > _SMALLEST_PICTURE:
            self.pictures.append(box)
        else:
            self.marks.append(Mark(box, self._kind_of_mark(box)))

    def _kind_of_mark(self, box: Box) -> str:
        tones = self._grey[self._pixels(box, margin=-1)]
        across, down = self._size(box)
        if min(tones.shape) < 3 or max(across, down) > _NEARLY_SQUARE * min(across, down):
            return ""
        is_ink = tones < tones.min() + np.ptp(tones) * 0.75
        if _is_round(across, down) and (across < _LARGEST_RING or is_ink[1:-1, 1:-1].mean() > 0.6):
            return "list_item"
        sides = is_ink[:3], is_ink[-3:], is_ink.T[:3], is_ink.T[-3:]
        if not all(side.any(axis=0).mean() > _WHOLE_SIDE for side in sides):
            return ""
        inner = self._grey[self._pixels(box.grown(-box.width / 3, -box.height / 3))]
        is_ticked = inner.size and inner.min() < tones.max() - np.ptp(tones) / 2
        return "checkbox_selected" if is_ticked else "checkbox_unselected"

    def _sort_contents(self, frame: Box) -> None:
        """A picture may touch the frame that it stands in."""
        area = self._pixels(frame)
        curved = np.zeros_like(self._curved)
        curved[area] = self._curved[area]
        if curved[area].sum() > (_SMALLEST_PICTURE * self._em) ** 2:
            shapes = self._shapes(curved, gap=round(self._em))
            large = (box for box in shapes if min(self._size(box)) > _SMALLEST_PICTURE)
            self.pictures += [box for box in large if self._share_of_words(box) < _FULL_OF_WORDS]

    def _is_a_frame(self, box: Box) -> bool:
        """Whether it only lies around words, or around an empty field."""
        if self._is_the_pages_border(box):
            return True
        is_wordy = self._holds(box).sum() > _MOST_LABELS
        if self._share_of_words(box) > _FULL_OF_WORDS / (1 + is_wordy):
            return True
        area = self._pixels(box)
        is_straight = self._curved[area].sum() < self._straight[area].sum() / 10
        inner = self._straight[self._pixels(box, margin=-round(self._em / 2))]
        is_empty = inner.sum() < self._straight[area].sum() / 4
        is_flat = min(self._size(box)) < _SMALLEST_PICTURE
        return is_straight and max(self._size(box)) > _SMALLEST_PICTURE and (is_empty or is_flat)

    def _is_the_pages_border(self, box: Box) -> bool:
        """Whether it has four straight sides, around most of the page and of its words."""
        if box.width * box.height < 0.5 or 2 * self._holds(box).sum() <= len(self._centres):
            return False
        straight = self._straight[self._pixels(box)]
        rim = round(self._em)
        sides = straight[:rim], straight[-rim:], straight.T[:rim], straight.T[-rim:]
        return all(side.any(axis=0).mean() > _WHOLE_SIDE for side in sides)

    def _grid_in(self, box: Box) -> Grid | None:
        """The rectangles that rules cut a box into, if they fill it and hold a table's words."""
        if min(self._size(box)) < 2 or self._holds(box).sum() < 4:
            return None
        rows, columns = self._pixels(box)
        if self._curved[rows, columns].sum() > self._straight[rows, columns].sum():
            return None
        walls = _morphed(self._straight[rows, columns], cv2.MORPH_CLOSE, 7, 7)
        holes = cv2.connectedComponentsWithStats(1 - walls, connectivity=4)[2][1:]
        cells = [
            self._box(columns.start + left, rows.start + top, across, down)
            for left, top, across, down, area in holes.tolist()
            if min(across, down) > self._em / 2 and area > 0.85 * across * down
        ]
        filled = [cell for cell in cells if self._holds(cell).any()]
        is_whole = sum(c.width * c.height for c in cells) > 0.65 * box.width * box.height
        has_rows = any(one.bottom < other.top for one in filled[:1] for other in filled)
        has_columns = len({round(cell.left, 2) for cell in filled}) > 1
        is_a_table = len(filled) >= max(4, len(cells) / 5) and has_rows
        return Grid(box, cells, has_columns) if is_whole and is_a_table else None

    def _holds(self, box: Box) -> np.ndarray:
        """For each word, whether a box holds it."""
        x, y = self._centres.T
        return (box.left < x) & (x < box.right) & (box.top < y) & (y < box.bottom)

    def _share_of_words(self, box: Box) -> float:
        return float(self._areas[self._holds(box)].sum()) / (box.width * box.height)

    def _shapes(self, edges: np.ndarray, gap: int) -> Iterator[Box]:
        joined = _morphed(edges, cv2.MORPH_CLOSE, gap, gap)
        outlines, nesting = cv2.findContours(joined, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
        for index, outline in enumerate(outlines):
            if nesting[0, index, 3] < 0:  # It is no hole's.
                yield self._box(*cv2.boundingRect(outline))

    def _box(self, left: int, top: int, across: int, down: int) -> Box:
        height, width = self._grey.shape
        return Box(left / width, top / height, (left + across) / width, (top + down) / height)

    def _size(self, box: Box) -> tuple[float, float]:
        """In the height of the type."""
        height, width = self._grey.shape
        return box.width * width / self._em, box.height * height / self._em

    def _pixels(self, box: Box, margin: int = 0) -> tuple[slice, slice]:
        return box.slices(self._grey.shape, margin)


def _is_round(across: float, down: float) -> bool:
    """Whether a shape is about as wide as it is high, and smaller than a line."""
    return max(across, down) < min(_NEARLY_SQUARE * min(across, down), 0.9)


def _morphed(picture: np.ndarray, how: int, across: int, down: int) -> np.ndarray:
    return cv2.morphologyEx(picture, how, np.ones((down | 1, across | 1), np.uint8))


def _united(boxes: list[Box]) -> list[Box]:
    """With one box in place of any that are close."""
    united: list[Box] = []
    for box in sorted(boxes, key=lambda box: -box.width * box.height):
        while touching := [other for other in united if other.gap_to(box) < _ONE_FIGURE]:
            united = [other for other in united if other not in touching]
            box = Box.around([box, *touching])
        united.append(box)
    return united
