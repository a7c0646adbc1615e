"""A document's blocks: what the structure stage makes, and the exports write."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from mlx_rep.result import Result
from mlx_rep.result.elements import HEADING_KINDS, MARGINAL_KINDS, Box, Element

PAGE_START = Element("page_start")

_FLOATING_KINDS = ("footnote", "caption", "picture", "table", PAGE_START.kind, *MARGINAL_KINDS)


class Part(NamedTuple):
    """An element of a page, as it was read. Its text begins at `start` in its block's."""

    page: Result
    element: Element
    start: int = 0

    @property
    def box(self) -> Box | None:
        """On the upright page."""
        return self.element.box and upright(self.element.box, self.page)


@dataclass(eq=False)
class Block:
    """`element` is what is written. It is made of one part, or of several that run on.

    A caption has its `owner`, and a footnote whose mark was found its `label`. `note_marks` has
    the label for each such mark in the text, by its start and end.
    """

    element: Element
    parts: list[Part]
    is_aside: bool = False
    owner: Block | None = None
    chart_labels: list[Part] = field(default_factory=list)
    label: str = ""
    note_marks: dict[tuple[int, int], str] = field(default_factory=dict)

    @property
    def page(self) -> Result:
        return self.parts[0].page

    @property
    def box(self) -> Box | None:
        return self.parts[0].box

    @property
    def is_furniture(self) -> bool:
        return bool(self.element.left_out)

    @property
    def is_heading(self) -> bool:
        return self.element.kind in HEADING_KINDS

    @property
    def floats(self) -> bool:
        """Whether it stands outside the flow, so that a paragraph may run on around it."""
        return self.is_aside or self.is_furniture or self.element.kind in _FLOATING_KINDS


def upright(box: Box, page: Result) -> Box:
    return box.turned(page.rotation // 90)


def body_type(blocks: Iterable[Block]) -> Element:
    """An element in the type of most of the running text."""
    texts = [block.element for block in blocks if block.element.kind in ("text", "list_item")]
    letters = Counter[tuple[str, float]]()
    for element in texts:
        letters[element.font, element.type_size] += len(element.text)
    font, size = max(letters, key=letters.__getitem__, default=("", 0))
    return Element("text", font=font, type_size=size)


def size_order(one: Element, other: Element) -> int:
    """1 if the first has larger type, -1 if smaller, and 0 if it is the same or isn't known."""
    if not one.type_size or not other.type_size:
        return 0
    tolerance = 1.04 if one.font and other.font else 1.12  # Ink is a rough measure.
    ratio = one.type_size / other.type_size
    return (ratio > tolerance) - (ratio < 1 / tolerance)
