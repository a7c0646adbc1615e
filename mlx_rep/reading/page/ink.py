"""Where a page has writing, found without a model."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from mlx_rep.inputs.overlaps import as_array
from mlx_rep.result.elements import Box

GRID = 500  # Ink is mapped in this many cells along each side.
_SIDE = 1500  # Lengths below are pixels of a page whose longer side is this.
_PAPER_WINDOW = 31  # The paper's tone is the median over a square of this side.
# Differences in tone, of 255.
_STRONG = 50
_FAINT = 20
_SHARP = 10
_MORE_THAN_A_RULE = 0.04  # Of a box's area.
_TALLER_THAN_A_RULE = 0.3  # Of a box's height.
_RULE = 60  # A straight stroke this long is no part of a letter.
_SPECK = 4  # A mark no taller than this is dust, a dot or a dash.
_RIM = 0.015  # A scanner's shadows lie within this share of the edge.
_A_LOGO = 45  # Letters. A picture with no more is not a piece of writing.
_SLACK = 3  # Cells by which a model's box may miss its ink.


class Patch(NamedTuple):
    """A block or line of marks. `is_text` says that they are alike enough to be letters."""

    box: Box
    ink: int  # In cells.
    letters: int
    is_text: bool


class Ink:
    """A page's picture in grey, with the maps that are made of it when they are first needed."""

    def __init__(self, picture: np.ndarray) -> None:
        size = [max(round(side * _SIDE / max(picture.shape)), 1) for side in picture.shape[::-1]]
        grey = np.asarray(Image.fromarray(picture).resize(size, Image.Resampling.BILINEAR))
        self.grey = grey
        coarse = cv2.medianBlur(np.ascontiguousarray(grey[::2, ::2]), _PAPER_WINDOW // 2)
        self._paper = cv2.resize(coarse, size, interpolation=cv2.INTER_NEAREST)
        self._strong = (cv2.absdiff(grey, self._paper) > _STRONG).astype(np.uint8)

    def without(self, glyphs: Iterable[Box]) -> Ink:
        """The same page with these glyphs rubbed out."""
        erased = self.mask_of(glyphs, margin=2)
        other = copy.copy(self)
        vars(other).clear()
        vars(other).update(
            grey=cv2.copyTo(self._paper, erased, self.grey.copy()),
            _paper=self._paper,
            _strong=self._strong & ~erased,
            _rules=self._rules,
            _faint_rules=self._faint_rules,
        )
        return other

    def mask_of(self, boxes: Iterable[Box], margin: int) -> np.ndarray:
        """A map of the pixels in these boxes, and within a margin of them."""
        mask = np.zeros_like(self._strong)
        sides = (as_array(boxes) * (mask.shape[::-1] * 2)).round().clip(0).astype(int)
        for left, top, right, bottom in sides.tolist():
            mask[top:bottom, left:right] = 1
        return cv2.dilate(mask, np.ones((2 * margin + 1,) * 2, np.uint8))

    @cached_property
    def is_faint(self) -> bool:
        """Whether it has no dark mark but dust, punched holes and the shadow of an edge."""
        _, _, width, height, area = self._inner_marks(self._dark).T
        longer = np.maximum(width, height)
        shorter = np.minimum(width, height)
        is_dot = (area > 0.6 * width * height) & (longer < 1.7 * shorter) & (longer < _RULE)
        return not ((longer > 2 * _SPECK) & ~is_dot).any()

    @property
    def is_blank(self) -> bool:
        """Faint writing is sharp and comes in words. The other side of the sheet is blurred."""
        if not self.is_faint:
            return False
        fine, coarse = (cv2.GaussianBlur(self.grey.astype(np.float32), (0, 0), s) for s in (0.7, 2))
        detail = np.abs(fine - coarse)
        grain = 7 * float(np.median(detail))
        marks = (np.abs(fine - self._paper) > _FAINT) & (detail > max(_SHARP, grain))
        marks &= cv2.dilate(self._dark, np.ones((15, 15), np.uint8)) == 0
        _, _, width, height, _ = self._inner_marks(_closed(marks.astype(np.uint8), 9, 9)).T
        longer = np.maximum(width, height)
        shorter = np.minimum(width, height)
        return not ((longer > 20) & (longer > 1.7 * shorter) & (shorter > _SPECK)).any()

    @property
    def is_sideways(self) -> bool:
        """Whether its words stand tall. Letters lie closer together than lines do."""
        _, _, width, height, area = _marks(_closed(self._letters, 5, 5)).T
        is_word = (np.minimum(width, height) > _SPECK) & (np.minimum(width, height) < _RULE)
        tall, wide = (area[is_word & (a > 2 * b)] for a, b in ((height, width), (width, height)))
        return len(tall) >= 4 and tall.sum() > 2 * wide.sum()

    @cached_property
    def uprightness(self) -> float:
        """From -1 to 1. More Latin letters rise above a line's body than hang below it."""
        above = 0
        below = 0
        for left, top, width, height, _ in _marks(_closed(self._letters, 15, 1)).tolist():
            if 2 * _SPECK < height < _RULE and width > 4 * height:
                profile = self._letters[top : top + height, left : left + width].sum(1)
                body = np.flatnonzero(profile >= profile.max() / 2)
                above += int(profile[: body[0]].sum())
                below += int(profile[body[-1] + 1 :].sum())
        few = 500  # Pixels. With less to go by, the answer stays near 0.
        return (above - below) / (above + below + few)

    @cached_property
    def cells(self) -> np.ndarray:
        """The grid, true where there is writing."""
        return cv2.resize(self._letters * 255, (GRID, GRID), interpolation=cv2.INTER_AREA) > 40

    def patches(self, where: np.ndarray, by_line: bool = False) -> list[Patch]:
        """The blocks or lines of writing in these cells of the grid, from the top down."""
        cells = self.cells & where
        patches = []
        joined = _closed(cells.astype(np.uint8), *((7, 1) if by_line else (9, 5)))
        for left, top, across, down, _ in _marks(joined).tolist():
            box = Box.scaled((left, top, left + across, top + down), GRID, GRID)
            heights = self._heights_in(box)
            letters = heights[heights > _SPECK]
            usual = np.median(letters) if len(letters) else 0
            alike = ((letters > usual / 2) & (letters < usual * 2)).sum()
            is_text = alike > 0.85 * len(letters) and len(letters) > 0.5 * len(heights)
            patches.append(Patch(box, int(cells[cells_in(box)].sum()), len(letters), bool(is_text)))
        return sorted(patches, key=lambda patch: (patch.box.top, patch.box.left))

    def letters_in(self, box: Box, where: np.ndarray | None = None) -> int:
        """Letters that touch count as one. `where` keeps the count to some cells of the grid."""
        return len(self._letters_at(box, where))

    def marks_in(self, box: Box) -> int:
        """The marks in a box, however faint or flat, but for rules and dots.

        A long one counts as several, since letters may touch.
        """
        lengths = _marks(self._faint_marks[self._pixels(box)])[:, 2:4].max(axis=1, initial=0)
        return int(np.ceil(lengths[lengths > _SPECK + 1] / (4 * _SPECK)).sum())

    def is_marked(self, box: Box) -> bool:
        """Whether a box holds more than a rule, as with a title too large to count as letters."""
        grey = self.grey[self._pixels(box)]
        if not grey.size:
            return False
        marks = np.abs(grey - np.median(grey)) > _FAINT
        is_tall = marks.any(axis=1).mean() > _TALLER_THAN_A_RULE
        return bool(is_tall and marks.mean() > _MORE_THAN_A_RULE)

    def type_height(self, box: Box) -> float:
        """About the size of a box's type, as a share of the page's longer side.

        It goes by how far the tall letters rise above each line's baseline.
        """
        rises = []
        for line in self.lines_in(box):
            _, tops, _, heights, _ = self._letters_at(line).T
            if len(tops):
                rises.append(np.median(tops + heights) - np.percentile(tops, 5))
        return float(np.median(rises or [0])) / 0.72 / _SIDE

    def is_boxed(self, box: Box) -> bool:
        """Whether a box lies in a frame or on a tint, which most of the page doesn't."""
        paper = self._paper[self._pixels(box)]
        rim = np.concatenate([self._paper[:, 0], self._paper[:, -1]])
        if paper.size and abs(np.percentile(paper, 90) - np.median(rim)) > _SHARP:
            return True
        frame = self.frame_around(box)
        return bool(frame and frame.width * frame.height < 0.5)

    def is_on_plain_paper(self, box: Box) -> bool:
        """Whether half of a box has one tone. A photo's details are seldom so."""
        grey = self.grey[box.slices(self.grey.shape, margin=_SPECK)]
        return bool((np.abs(grey - np.median(grey)) < _FAINT).mean() > 0.5)

    def lines_in(self, box: Box) -> list[Box]:
        """The bands of writing that lie across a box, from the top down."""
        rows, columns = self._pixels(box)
        part = self._letters[rows, columns]
        if not part.size:
            return []
        profile = part.sum(1)
        height, width = self._letters.shape
        lines = []
        for top, bottom in _runs(profile > 0.08 * np.percentile(profile, 90)):
            if bottom - top > _SPECK:
                used = np.flatnonzero(part[top:bottom].any(0)) + columns.start
                sides = used[0], rows.start + top, used[-1] + 1, rows.start + bottom
                lines.append(Box.scaled(map(int, sides), width, height))
        return lines

    def pieces_of(self, line: Box) -> list[Box]:
        """A line's stretches of writing, where gaps of several letters part them."""
        return [piece for piece in self._stretches(line, 2) if self.letters_in(piece) > 1]

    def words_of(self, line: Box) -> list[Box]:
        """A line's stretches of writing, where spaces part them."""
        return self._stretches(line, 0.25)

    def _stretches(self, line: Box, gap: float) -> list[Box]:
        """`gap` is in the line's height."""
        rows, columns = self._pixels(line)
        used = self._letters[rows, columns].max(0, keepdims=True)
        joined = _closed(used, int(gap * (rows.stop - rows.start)) | 1, 1)[0]
        width = self._letters.shape[1]
        spans = ((columns.start + a, columns.start + b) for a, b in _runs(joined > 0))
        return [line._replace(left=left / width, right=right / width) for left, right in spans]

    def letters_by_column(self, box: Box) -> list[int]:
        """The letters in each column of a table, where white gutters run from top to bottom."""
        letters = self._letters_at(box)
        if not len(letters):
            return []
        used = np.zeros(self._letters.shape[1], int)
        for left, _, width, height, _ in letters.tolist():
            used[max(left - height // 2, 0) : left + width + height // 2] += 1
        counts = (((a <= letters[:, 0]) & (letters[:, 0] < b)).sum() for a, b in _runs(used > 0))
        return [int(count) for count in counts]

    def is_writing(self, box: Box) -> bool:
        """Whether a box holds lines of writing, typed or by hand, and little else."""
        area = self._pixels(box)
        lines = self.lines_in(box)
        height, width = self._letters.shape
        wide = [line for line in lines if line.width * width > 2.5 * line.height * height]
        is_mostly_letters = (
            self._letters[area].sum() > 0.6 * (self._strong & ~self._rules)[area].sum()
        )
        in_wide_lines = sum(self.letters_in(line) for line in wide)
        is_filled = (
            sum(line.height for line in wide) > 0.25 * box.height
        )  # A chart's labels aren't.
        has_enough = in_wide_lines > max(0.7 * self.letters_in(box), _A_LOGO)
        return len(wide) >= 3 and is_mostly_letters and is_filled and has_enough

    @property
    def long_rules(self) -> np.ndarray:
        """A map of the straight strokes that are too long to be part of a letter."""
        level, upright = self._faint_rules
        return level | _opened(upright, 1, _RULE)

    def has_level_rule(self, box: Box) -> bool:
        """Whether a rule runs right across a box."""
        part = self._faint_rules[0][self._pixels(box)]
        return bool(part.size and part.mean(1).max() > 0.98)

    def has_upright_rule(self, box: Box, share: float = 0.9) -> bool:
        """Whether a rule runs down this share of a box."""
        part = self._faint_rules[1][self._pixels(box)]
        return bool(part.size and part.mean(0).max() > share)

    def frame_around(self, box: Box) -> Box | None:
        """The nearest rules on all four sides of a box, if there are such."""
        level, upright = self._faint_rules
        rows, columns = self._pixels(box)
        height, width = level.shape
        if not level[rows, columns].size:
            return None
        across = level[:, max(columns.start - 2, 0) : columns.stop + 2]
        ys = np.flatnonzero(_sums(across, axis=1) > 0.95 * across.shape[1])
        xs = np.flatnonzero(_sums(upright[rows], axis=0) > 0.8 * len(upright[rows]))
        x = box.centre[0] * width
        y = box.centre[1] * height
        sides = xs[xs < x][-1:], ys[ys < y][-1:], xs[xs > x][:1], ys[ys > y][:1]
        if not all(side.size for side in sides):
            return None
        return Box.scaled((int(side[0]) for side in sides), width, height)

    def _pixels(self, box: Box) -> tuple[slice, slice]:
        return box.slices(self.grey.shape)

    def _heights_in(self, box: Box) -> np.ndarray:
        return _marks(self._letters[self._pixels(box)])[:, 3]

    def _letters_at(self, box: Box, where: np.ndarray | None = None) -> np.ndarray:
        marks, x, y = self._letter_marks
        inside = (box.left <= x) & (x <= box.right) & (box.top <= y) & (y <= box.bottom)
        if where is not None:
            inside &= where[(y * GRID).astype(int), (x * GRID).astype(int)]
        return marks[inside]

    @cached_property
    def _letter_marks(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The marks that are large enough to be letters, and their centres."""
        marks = self._type[1]
        marks = marks[marks[:, 3] > _SPECK]
        height, width = self._letters.shape
        return (
            marks,
            (marks[:, 0] + marks[:, 2] / 2) / width,
            (marks[:, 1] + marks[:, 3] / 2) / height,
        )

    @cached_property
    def _faint_rules(self) -> tuple[np.ndarray, np.ndarray]:
        """Level and upright rules, however light, and short enough for a table of one row."""
        marks = (cv2.absdiff(self.grey, self._paper) > _FAINT).astype(np.uint8)
        return _opened(marks, _RULE, 1), _opened(marks, 1, _RULE // 2)

    @cached_property
    def _faint_marks(self) -> np.ndarray:
        rules = cv2.dilate(self._faint_rules[0] | self._faint_rules[1], np.ones((5, 5), np.uint8))
        # Among dense writing the paper's median is grey, and the sheet's own tone is no mark.
        tone = np.median(self._paper[::8, ::8])
        is_bare = (np.abs(self.grey - tone) <= _FAINT) & (np.abs(self._paper - tone) < 2 * _STRONG)
        return ((cv2.absdiff(self.grey, self._paper) > _FAINT) & ~is_bare).astype(np.uint8) & ~rules

    @cached_property
    def _rules(self) -> np.ndarray:
        rules = _opened(self._strong, _RULE, 1) | _opened(self._strong, 1, _RULE)
        return cv2.dilate(rules, np.ones((3, 3), np.uint8))

    @property
    def _letters(self) -> np.ndarray:
        return self._type[0]

    @cached_property
    def _type(self) -> tuple[np.ndarray, np.ndarray]:
        """The ink, less rules, arrows and anything too large to be type; and its marks."""
        ink = self._strong & ~self._rules
        if not ink.any():
            return ink, _marks(ink)
        _, labels, stats, _ = cv2.connectedComponentsWithStats(ink)
        width = stats[:, 2]
        height = stats[:, 3]
        is_type = (np.minimum(width, height) < _RULE) & (np.maximum(width, height) < 4 * _RULE)
        is_type &= (stats[:, 4] > 0.2 * width * height) | (np.maximum(width, height) < _RULE / 2)
        if not is_type[1:].all():
            ink &= is_type.astype(np.uint8).take(labels)
        return ink, stats[1:][is_type[1:]]

    @cached_property
    def _dark(self) -> np.ndarray:
        """Against the whole sheet's tone and a wide stretch of it, so that a blot is solid."""
        coarse = cv2.medianBlur(np.ascontiguousarray(self._paper[::5, ::5]), _PAPER_WINDOW)
        wide = cv2.resize(coarse, self.grey.shape[::-1])
        is_shaded = np.abs(wide - np.median(wide)) > 2 * _STRONG
        return ((cv2.absdiff(self.grey, wide) > _STRONG) | is_shaded).astype(np.uint8)

    def _inner_marks(self, ink: np.ndarray) -> np.ndarray:
        rim = round(_RIM * _SIDE)
        is_cropped_line = min(ink.shape) < 10 * rim
        return _marks(ink if is_cropped_line else ink[rim:-rim, rim:-rim])


def cells_in(box: Box, slack: int = 0) -> tuple[slice, slice]:
    """The part of the grid in a box, and within `slack` cells of it."""
    return box.slices((GRID, GRID), slack)


def covering(boxes: Iterable[Box], slack: int = _SLACK) -> np.ndarray:
    """The grid, true in and near these boxes."""
    covered = np.zeros((GRID, GRID), bool)
    for box in boxes:
        covered[cells_in(box, slack)] = True
    return covered


def _runs(flags: np.ndarray) -> list[list[int]]:
    """The start and end of each run of true values."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()


def _sums(ink: np.ndarray, axis: int) -> np.ndarray:
    """As NumPy's, in a tenth of the time."""
    return cv2.reduce(ink, axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel()


def _opened(ink: np.ndarray, across: int, down: int) -> np.ndarray:
    return cv2.morphologyEx(ink, cv2.MORPH_OPEN, np.ones((down, across), np.uint8))


def _marks(ink: np.ndarray) -> np.ndarray:
    """A row for each connected mark: left, top, width, height and area."""
    return cv2.connectedComponentsWithStats(ink)[2][1:] if ink.any() else np.zeros((0, 5), int)


def _closed(ink: np.ndarray, across: int, down: int) -> np.ndarray:
    return cv2.morphologyEx(ink, cv2.MORPH_CLOSE, np.ones((down, across), np.uint8))
