"""What a page itself says, with no model: its ink, and the visible words of its text layer."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from PIL import Image

from mlx_rep.inputs.text_layer import SLANTED, LinkArea, Word
from mlx_rep.reading.source.ink import Ink, covering
from mlx_rep.reading.source.lines import Line, lines_of
from mlx_rep.result.elements import Box

WHOLE_PAGE = Box(0, 0, 1, 1)


@dataclass(frozen=True)
class Source:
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

    @property
    def aspect(self) -> float:
        """Multiplies a width, so that it can be compared with a height."""
        return self.picture.width / self.picture.height

    def turned(self, turns: int) -> Source:
        if not turns % 4:
            return self
        return Source(
            self.picture.rotate(90 * turns, expand=True),
            tuple(word.turned(turns) for word in self.words),
            tuple(link._replace(box=link.box.turned(turns)) for link in self.links),
            (self.turns + turns) % 4,
        )

    def with_words(self, words: Iterable[Word]) -> Source:
        """The same page with other words. What is known of its ink is kept."""
        other = replace(self, words=tuple(words))
        vars(other)["ink"] = self.ink
        return other

    def letters_without_words(self, box: Box) -> int:
        """The letters of ink in a box that the text layer has no word for."""
        return self.ink.letters_in(box, where=~self._under_words)

    def has_marks_without_words(self, box: Box) -> bool:
        """As a title drawn in outlines has, whose letters are too large or too faint to count."""
        return self.ink.is_marked(box, ~self._under_words)

    def turns_by_words(self) -> int | None:
        """The quarter turns that bring its words upright, if they are most of its writing."""
        counts = Counter(word.turns for word in self.words for _ in word.text)
        del counts[SLANTED]
        if not counts or 2 * self.letters_without_words(WHOLE_PAGE) > counts.total():
            return None
        return counts.most_common(1)[0][0]

    @cached_property
    def _under_words(self) -> np.ndarray:
        return covering((word.box for word in self.words), slack=1)
