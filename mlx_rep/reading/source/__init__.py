"""What a page itself says, with no model: its ink, and the visible words of its text layer."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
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
from mlx_rep.reading.text import letter_count
from mlx_rep.result.elements import Box

WHOLE_PAGE = Box(0, 0, 1, 1)
SLACK = 0.004  # Of the page, by which a model's box may miss its words as a rule.


@dataclass(frozen=True)
class PageSource:
    """`turns` is how many quarter turns to the left it has had since it was given."""

    picture: Image.Image
    words: tuple[Word, ...] = ()
    links: tuple[LinkArea, ...] = ()
    turns: int = 0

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
        return furniture_of(self.lines, self.ink)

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
    def paper(self) -> tuple[int, ...]:
        """Its commonest colour."""
        colours = np.asarray(self.picture.reduce(8)).reshape(-1, 3)
        return tuple(np.median(colours, axis=0).astype(int).tolist())

    @property
    def aspect(self) -> float:
        """Multiplies a width, so that it can be compared with a height."""
        return self.picture.width / self.picture.height

    def turned(self, turns: int) -> PageSource:
        if not turns % 4:
            return self
        return PageSource(
            self.picture.rotate(90 * turns, expand=True),
            tuple(word.turned(turns) for word in self.words),
            tuple(link._replace(box=link.box.turned(turns)) for link in self.links),
            (self.turns + turns) % 4,
        )

    def as_given(self, box: Box) -> Box:
        """Where a box is on the page as it was given."""
        return Box(*(round(side, 5) for side in Box.scaled(box.turned(-self.turns), 1, 1)))

    def has_other_ink_for(self, text: str, box: Box) -> bool:
        """Whether a box has enough ink beside the layer's words for this text to be its reading."""
        return self.other_ink.marks_in(box) >= letter_count(text) / 4

    def turns_by_words(self) -> int | None:
        """The quarter turns that bring its words upright, if they are most of its writing."""
        straight = (word for word in self.words if word.turns != SLANTED)
        counts = Counter((w.turns - w.is_vertical) % 4 for w in straight for _ in w.text)
        if not counts or 2 * self.other_ink.letters_in(WHOLE_PAGE) > counts.total():
            return None
        return counts.most_common(1)[0][0]
