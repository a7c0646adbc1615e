"""What a page itself says, with no model: its ink, and the visible words of its text layer."""

from __future__ import annotations

import cmath
import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from PIL import Image

from mlx_rep.inputs.annotations import LinkArea
from mlx_rep.inputs.glyphs import SLANTED
from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.source.drawings import Drawings
from mlx_rep.reading.source.furniture import furniture_of
from mlx_rep.reading.source.ink import Ink
from mlx_rep.reading.source.lines import Line, lines_of, typical
from mlx_rep.reading.text import comparable, letter_count
from mlx_rep.result.elements import Box

WHOLE_PAGE = Box(0, 0, 1, 1)
_A_HUE = 40  # Between a colour's strongest and weakest channel, of 255.
_A_STAMP = 150  # Letters, at most.
SLACK = 0.004  # Of the page, by which a model's box may miss its words as a rule.


@dataclass(frozen=True)
class PageSource:
    """Since it was given, it has been turned left by `tilt` degrees and then by `turns` quarters.

    If it `is_scanned`, its words are the OCR engine's.
    """

    picture: Image.Image
    words: tuple[Word, ...] = ()
    links: tuple[LinkArea, ...] = ()
    turns: int = 0
    tilt: float = 0
    is_scanned: bool = False

    @cached_property
    def ink(self) -> Ink:
        return Ink(self.picture)

    @cached_property
    def lines(self) -> list[Line]:
        return lines_of(self.words, self.aspect)

    @cached_property
    def body(self) -> Word:
        """A word in the page's commonest type."""
        return typical(self.words)

    @cached_property
    def furniture(self) -> dict[Word, str]:
        """The words that are no part of the text unless the model read them, and what they are."""
        return {} if self.is_scanned else furniture_of(self.lines, self.ink)

    @cached_property
    def other_ink(self) -> Ink:
        """The ink that the text layer has no glyph for, and any that a watermark lies over."""
        words = (word for word in self.words if self.furniture.get(word) != "watermark")
        return self.ink.without(ink for word in words for ink in word.inks)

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
        """Whether its writing is a picture's, but perhaps for a line that was stamped on it."""
        letters = sum(len(word.text) for word in self.words)
        is_few = letters < _A_STAMP and self.other_ink.letters_in(WHOLE_PAGE) > 8 * letters
        return not letters or (is_few and self.other_ink.is_writing(WHOLE_PAGE))

    @property
    def aspect(self) -> float:
        """Multiplies a width, so that it can be compared with a height."""
        return self.picture.width / self.picture.height

    def turned(self, turns: int) -> PageSource:
        if not turns % 4:
            return self
        return replace(
            self,
            picture=self.picture.rotate(90 * turns, expand=True),
            words=tuple(word.turned(turns) for word in self.words),
            links=tuple(link._replace(box=link.box.turned(turns)) for link in self.links),
            turns=(self.turns + turns) % 4,
        )

    def straightened(self, tilt: float) -> PageSource:
        """A scan as it was given, turned a little, and on paper large enough for its corners."""
        picture = self.picture.rotate(tilt, Image.Resampling.BICUBIC, True, fillcolor=self.paper)
        return PageSource(picture, tilt=tilt)

    def as_given(self, box: Box) -> Box:
        """Where a box is on the page as it was given."""
        box = self._tilted_back(box.turned(-self.turns)) if self.tilt else box.turned(-self.turns)
        return Box(*(round(side, 5) for side in Box.scaled(box, 1, 1)))

    def _tilted_back(self, box: Box) -> Box:
        width, height = self.picture.size[:: -1 if self.turns % 2 else 1]
        turn = cmath.rect(1, math.radians(self.tilt))
        cos, sin = abs(turn.real), abs(turn.imag)
        # The size of the picture that had to grow to this one.
        given = np.linalg.solve([[cos, sin], [sin, cos]], [width, height]).tolist()
        corners = [
            complex((x - 0.5) * width, (y - 0.5) * height) * turn
            for x in (box.left, box.right)
            for y in (box.top, box.bottom)
        ]
        points = [(0.5 + c.real / given[0], 0.5 + c.imag / given[1]) for c in corners]
        return Box.around(Box(*point, *point) for point in points)

    def is_coloured(self, word: Word) -> bool:
        """Whether a word's darkest ink has a hue."""
        pixels = np.asarray(self.picture.crop(word.box.pixels(self.picture.size))).reshape(-1, 3)
        return bool(len(pixels) and np.ptp(pixels[pixels.sum(axis=1).argmin()]) > _A_HUE)

    def has_other_ink_for(self, text: str, box: Box) -> bool:
        """Whether a box has enough ink beside the layer's words for this text to be its reading."""
        return self.other_ink.marks_in(box) >= letter_count(text) / 4

    def turns_by_words(self) -> int | None:
        """The quarter turns that bring its words upright, if they are most of its writing."""
        letters = self._letters_by_turns()
        if not letters or 2 * self.other_ink.letters_in(WHOLE_PAGE) > letters.total():
            return None
        return letters.most_common(1)[0][0]

    def upright(self) -> PageSource:
        """The page turned so that most of its words are."""
        letters = self._letters_by_turns()
        return self.turned(max(letters, key=letters.__getitem__, default=0))

    def _letters_by_turns(self) -> Counter[int]:
        straight = (word for word in self.words if word.turns != SLANTED)
        return Counter((w.turns - w.is_vertical) % 4 for w in straight for _ in w.text)
