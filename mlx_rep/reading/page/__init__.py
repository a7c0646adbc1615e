"""What is drawn on a page, with no opinion of what it means: its words, its ink and its shapes."""

from __future__ import annotations

import cmath
import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from statistics import fmean

import numpy as np
from PIL import Image

from mlx_rep.inputs.annotations import LinkArea
from mlx_rep.inputs.glyphs import SLANTED
from mlx_rep.inputs.pdfs import NearbyLine
from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.page.drawings import Drawings
from mlx_rep.reading.page.ink import Ink, Patch
from mlx_rep.reading.page.lines import Line, lines_of, typical, whole_words
from mlx_rep.reading.page.spelling import Spelling
from mlx_rep.reading.text import comparable, letter_count
from mlx_rep.result.elements import Box

WHOLE_PAGE = Box(0, 0, 1, 1)
_LEGIBLE = 0.6  # The mean chance of a line's words, by the OCR engine.
_LEGIBLE_SCRAP = 0.9  # The same for a letter or two, which are mostly dust.
_SIDEWAYS_LINE = 0.25  # Its width in its height, at most.
_SIZE_TO_INK = 1.4  # A type's size, in the height of its tall letters.
SLACK = 0.004  # Of the page, by which a model's box may miss its words as a rule.


@dataclass(frozen=True)
class Page:
    """Since it was given, it has been turned left by `tilt` degrees and then by `turns` quarters.

    Its words are the PDF's, and the OCR engine's where it has none. `number` is its place in its
    file, and `nearby` has the lines of the pages around it.
    """

    picture: Image.Image
    words: tuple[Word, ...] = ()
    links: tuple[LinkArea, ...] = ()
    turns: int = 0
    tilt: float = 0
    number: int | None = None
    nearby: tuple[NearbyLine, ...] = ()
    hidden: tuple[Box, ...] = ()  # Where the letters are that can't be seen.

    @cached_property
    def grey(self) -> np.ndarray:
        return np.asarray(self.picture.convert("L"))

    @cached_property
    def ink(self) -> Ink:
        return Ink(self.grey)

    @cached_property
    def lines(self) -> list[Line]:
        return lines_of(self.words, self.aspect)

    @cached_property
    def body(self) -> Word:
        """A word in the page's commonest type."""
        return typical(self.words)

    @cached_property
    def legible_words(self) -> list[Word]:
        """Its words, but for the lines that the OCR engine could hardly read."""
        illegible = {word for line in self.lines if not _is_legible(line) for word in line.words}
        return [word for word in self.words if word not in illegible]

    @cached_property
    def spelling(self) -> Spelling:
        return Spelling(whole_words(self.words))

    @cached_property
    def other_ink(self) -> Ink:
        """The ink that no word explains."""
        return self.ink.without(ink for word in self.words for ink in word.inks)

    @cached_property
    def unexplained_writing(self) -> list[Patch]:
        """The lines of that ink which look like writing."""
        lines = self.other_ink.patches(self.other_ink.cells, by_line=True)
        alike = (line for line in lines if line.is_text and line.letters > 3)
        # The steps of a slanted edge are alike too, but make no line in either direction.
        shapes = ((line, line.box.width * self.aspect / line.box.height) for line in alike)
        lines = [line for line, shape in shapes if not _SIDEWAYS_LINE < shape < 1]
        return [line for line in lines if self.other_ink.is_on_plain_paper(line.box)]

    @cached_property
    def drawings(self) -> Drawings:
        return Drawings(self.ink, self.words, self.body.upright.height)

    @cached_property
    def text(self) -> str:
        """All its words, in no particular order."""
        return " ".join(word.text for word in self.words)

    @cached_property
    def letters(self) -> str:
        """The letters and digits of its words, in the form in which texts are compared."""
        return comparable(self.text)

    @cached_property
    def paper(self) -> tuple[int, ...]:
        """Its commonest colour."""
        colours = np.asarray(self.picture.reduce(8)).reshape(-1, 3)
        return tuple(np.median(colours, axis=0).astype(int).tolist())

    @cached_property
    def is_a_scan(self) -> bool:
        """Whether most of its writing is a picture's, whatever was stamped or filled in on it."""
        letters = sum(len(word.text) for word in self.words if not word.is_ocr)
        if not letters or self.is_read_by_ocr:
            return True
        ink = self.other_ink
        if ink.letters_in(WHOLE_PAGE) <= letters:
            return False
        return sum(patch.letters for patch in ink.patches(ink.cells) if patch.is_text) > letters

    @cached_property
    def is_read_by_ocr(self) -> bool:
        return are_ocr(self.words)

    @property
    def aspect(self) -> float:
        """Multiplies a width, so that it can be compared with a height."""
        return self.picture.width / self.picture.height

    def lines_among(self, words: Collection[Word]) -> list[Line]:
        """The stretches of its lines that these words fill."""
        wanted = set(words)
        runs = (run for line in self.lines for run in groupby(line.words, wanted.__contains__))
        return [Line(tuple(run)) for is_wanted, run in runs if is_wanted]

    def with_more_words(self, words: Sequence[Word]) -> Page:
        """With these words of the OCR engine, whose sizes are shares of the page's height."""
        scale = self.body.size / self.body.upright.height if self.words else self.picture.height
        sized = (replace(word, size=word.size * scale * _SIZE_TO_INK) for word in words)
        page = replace(self, words=(*self.words, *sized))
        vars(page).update(ink=self.ink, grey=self.grey)
        if self.words and not page.is_read_by_ocr:  # Its pictures keep their writing.
            vars(page)["drawings"] = self.drawings
        return page

    def turned(self, turns: int) -> Page:
        if not turns % 4:
            return self
        return replace(
            self,
            picture=self.picture.rotate(90 * turns, expand=True),
            words=tuple(word.turned(turns) for word in self.words),
            links=tuple(link._replace(box=link.box.turned(turns)) for link in self.links),
            nearby=tuple(line._replace(box=line.box.turned(turns)) for line in self.nearby),
            hidden=tuple(box.turned(turns) for box in self.hidden),
            turns=(self.turns + turns) % 4,
        )

    def straightened(self, tilt: float) -> Page:
        """A scan as it was given, turned a little, and on paper large enough for its corners."""
        picture = self.picture.rotate(tilt, Image.Resampling.BICUBIC, True, fillcolor=self.paper)

        def moved(box: Box) -> Box:
            return _rotated(box, -tilt, self.picture.size, picture.size)

        words = (replace(w, box=moved(w.box), inks=tuple(map(moved, w.inks))) for w in self.words)
        return Page(picture, tuple(words), tilt=tilt, number=self.number)

    def redrawn(self, given: Image.Image) -> Page:
        """The same page, from another picture of it as it was given."""
        other = Page(given).straightened(self.tilt) if self.tilt else Page(given)
        return replace(self, picture=other.turned(self.turns).picture)

    def as_given(self, box: Box) -> Box:
        """Where a box is on the page as it was given."""
        box = self._tilted_back(box.turned(-self.turns)) if self.tilt else box.turned(-self.turns)
        return Box(*(round(side, 5) for side in Box.scaled(box, 1, 1)))

    def _tilted_back(self, box: Box) -> Box:
        size = self.picture.size[:: -1 if self.turns % 2 else 1]
        cos = math.cos(math.radians(self.tilt))
        sin = abs(math.sin(math.radians(self.tilt)))
        # The size of the picture that had to grow to this one.
        given = np.linalg.solve([[cos, sin], [sin, cos]], size).tolist()
        return _rotated(box, self.tilt, size, given)

    def has_other_ink_for(self, text: str, box: Box) -> bool:
        """Whether a box has enough ink beside the layer's words for this text to be its reading."""
        return self.other_ink.marks_in(box) >= letter_count(text) / 4

    def upright(self) -> Page:
        """The page turned so that most of its words are."""
        letters = Counter[int]()
        for word in (word for word in self.words if word.turns != SLANTED):
            letters[(word.turns - word.is_vertical) % 4] += len(word.text)
        return self.turned(max(letters, key=letters.__getitem__, default=0))


def are_ocr(words: Collection[Word]) -> bool:
    """Whether most of these words are the OCR engine's."""
    return 2 * sum(word.is_ocr for word in words) > len(words)


def _is_legible(line: Line) -> bool:
    is_a_scrap = sum(len(word.text) for word in line.words) < 3
    return fmean(word.chance for word in line.words) > (_LEGIBLE_SCRAP if is_a_scrap else _LEGIBLE)


def _rotated(box: Box, degrees: float, old: Sequence[float], new: Sequence[float]) -> Box:
    """Where a box is once its picture, of the `old` size, is turned clockwise into the `new`."""
    turn = cmath.rect(1, math.radians(degrees))
    corners = (
        complex((x - 0.5) * old[0], (y - 0.5) * old[1]) * turn
        for x in (box.left, box.right)
        for y in (box.top, box.bottom)
    )
    points = [(0.5 + corner.real / new[0], 0.5 + corner.imag / new[1]) for corner in corners]
    return Box.around(Box(*point, *point) for point in points)
