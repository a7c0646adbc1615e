"""A part of a page, with the words that are its own."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.page import Page
from mlx_rep.reading.page.lines import around
from mlx_rep.result.elements import Box, Cell


class PlacedCell(NamedTuple):
    """A cell, and its words in reading order."""

    cell: Cell
    words: list[Word]


@dataclass(eq=False)
class Region:
    """Its fields are an `Element`'s, and its `words` are in reading order.

    `marker` is the first word if that is an item's bullet or number, and `initial` if it is a drop
    capital. The author began a new line at each of `line_starts`. `fault` says what its maker is
    unsure of.
    """

    kind: str
    box: Box
    words: list[Word]
    cells: Sequence[PlacedCell] = ()
    marker: Word | None = None
    initial: Word | None = None
    line_starts: Collection[Word] = ()
    level: int = 0
    starts_list: bool = False
    subtype: str = ""
    left_out: str = ""
    fault: str = ""

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)

    def without(self, taken: Collection[Word], page: Page) -> list[Region]:
        """What is left once another layout has taken some words: a table's are loose lines."""
        rest = [word for word in self.words if word not in taken]
        if len(rest) == len(self.words):
            return [self]
        if self.cells:
            return [Region("text", line.box, list(line.words)) for line in page.lines_among(rest)]
        if not rest or rest == [self.marker]:
            return []
        if rest[0] is self.words[0] or self.left_out or self.kind == "code":
            return [replace(self, box=around(rest), words=rest)]
        return [Region("text", around(rest), rest, line_starts=self.line_starts)]


# It is given a page's free words, and makes regions of those that it knows what to do with.
Layout = Callable[[Sequence[Word], Page], Iterable[Region]]
