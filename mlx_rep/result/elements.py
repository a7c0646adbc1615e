"""The parts of a page that has been read: plain data, with no model and no markup."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import regex

HEADING_KINDS = ("title", "section_header")
MARGINAL_KINDS = ("page_header", "page_footer")
# Inline maths in an element's text. By the spaces and digits around them, prices are not maths.
MATHS = regex.compile(
    r"\$\$[^$]+\$\$|(?<![\\$])\$(?=[^$]*[\p{L}\\^_])[^\s$](?:[^$]*[^\s$])?\$(?!\d)"
)


class Box(NamedTuple):
    """A place on a page, in fractions of its width and height from the top left corner."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def scaled(cls, sides: Iterable[float], width: float, height: float) -> Box:
        """From left, top, right and bottom in other units, kept on the page and in order."""
        left, top, right, bottom = sides
        across = sorted(min(max(x / width, 0), 1) for x in (left, right))
        down = sorted(min(max(y / height, 0), 1) for y in (top, bottom))
        return cls(across[0], down[0], across[1], down[1])

    @classmethod
    def around(cls, boxes: Iterable[Box]) -> Box:
        lefts, tops, rights, bottoms = zip(*boxes)
        return cls(min(lefts), min(tops), max(rights), max(bottoms))

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def centre(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    def pixels(self, size: tuple[int, int]) -> tuple[int, int, int, int]:
        """Its sides in a picture of this width and height."""
        width, height = size
        left, top, right, bottom = self
        return (
            round(left * width),
            round(top * height),
            round(right * width),
            round(bottom * height),
        )

    def slices(self, shape: tuple[int, ...], margin: int = 0) -> tuple[slice, slice]:
        """Its rows and columns in an array of this shape, and `margin` more on each side."""
        left, top, right, bottom = self.pixels((shape[1], shape[0]))
        rows = slice(max(top - margin, 0), max(bottom + margin, 0))
        return rows, slice(max(left - margin, 0), max(right + margin, 0))

    def within(self, frame: Box) -> Box:
        """Where it is on the page, if it is given in shares of a frame."""
        left, right = (frame.left + x * frame.width for x in (self.left, self.right))
        top, bottom = (frame.top + y * frame.height for y in (self.top, self.bottom))
        return Box(left, top, right, bottom)

    def grown(self, across: float, down: float) -> Box:
        return Box(self.left - across, self.top - down, self.right + across, self.bottom + down)

    def holds(self, other: Box) -> bool:
        """Whether the other's centre is inside this one."""
        left, top, right, bottom = other
        is_level = self.top <= (top + bottom) / 2 <= self.bottom
        return is_level and self.left <= (left + right) / 2 <= self.right

    def gap_to(self, other: Box) -> float:
        """The wider of the gaps across and down. It is negative where they overlap."""
        across = max(other.left - self.right, self.left - other.right)
        return max(across, other.top - self.bottom, self.top - other.bottom)

    def shares_a_column(self, other: Box) -> bool:
        return self.left < other.right and other.left < self.right

    def shares_a_row(self, other: Box) -> bool:
        """Whether the middle of one is level with the other."""
        _, top, _, bottom = self
        _, other_top, _, other_bottom = other
        return top <= (other_top + other_bottom) / 2 <= bottom or (
            other_top <= (top + bottom) / 2 <= other_bottom
        )

    def turned(self, turns: int) -> Box:
        """Where it is once the page has had this many quarter turns to the left."""
        if not turns:
            return self
        return Box(self.top, 1 - self.right, self.bottom, 1 - self.left).turned(turns % 4 - 1)


class Span(NamedTuple):
    """`text[start:end]` is "bold", "italic", "struck", "raised" or "lowered".

    One that is "broken" marks the place in a word where a line ended with a hyphen, and a
    "line_break" is the space where the author began a new line.
    """

    kind: str
    start: int
    end: int


class PlacedWord(NamedTuple):
    """A word of a scan's text, or a few that can't be told apart, and where it stands."""

    text: str
    box: Box


class _JsonObject(dict[str, Any]):
    """docs/api.md promises that `json` can write a page's parts, and it writes only dicts so."""

    def __post_init__(self) -> None:
        self.update(vars(self))


@dataclass(frozen=True)
class Cell(_JsonObject):
    """A table's cell. `row` and `column` count from 0, and name its top left corner."""

    text: str
    row: int
    column: int
    row_span: int = 1
    column_span: int = 1
    is_header: bool = False
    styles: tuple[Span, ...] = ()


@dataclass(frozen=True)
class Link(_JsonObject):
    """Words of an element's text that lead to `url`."""

    text: str
    url: str


@dataclass(frozen=True)
class Element(_JsonObject):
    """A paragraph, heading, list item, table or other part of a page.

    `kind` is one of Docling's labels. `text` is plain, with LaTeX between dollar signs for maths.
    `origin` is "model", "mended", "text-layer", "ocr" or "second-model". `level` is a heading's,
    from 1, or a list item's depth, from 0. `marker` is an item's own number, such as "3.", and is
    empty for a bullet. `subtype` is a language for code, or a picture's class.
    `Result.text[start:end]` is the markup that it came from.

    The rest is evidence for the document's structure, and 0 or empty where there is none.
    `type_size` has the unit of the page's size. Without a `font`, it is judged from the ink.
    On a scan, `words` says where each stands. An element that the Markdown leaves out has its
    proof in `left_out`.
    """

    kind: str
    text: str = ""
    box: Box | None = None
    origin: str = "model"
    level: int = 0
    marker: str = ""
    starts_list: bool = False
    cells: tuple[Cell, ...] = ()
    links: tuple[Link, ...] = ()
    subtype: str = ""
    start: int = 0
    end: int = 0
    styles: tuple[Span, ...] = ()
    type_size: float = 0
    font: str = ""
    bookmark_level: int = 0
    tag_level: int = 0
    is_boxed: bool = False
    words: tuple[PlacedWord, ...] = ()
    left_out: str = ""

    def __post_init__(self) -> None:
        vars(self)["box"] = self.box and Box(*self.box)
        super().__post_init__()


def table(cells: Iterable[Cell], /, **fields: Any) -> Element:
    """A table, whose text has a line for each row and a tab between cells."""
    ordered = tuple(sorted(cells, key=lambda cell: (cell.row, cell.column)))
    rows = ("\t".join(cell.text for cell in row) for row in rows_of(ordered))
    fields |= {"kind": "table", "text": "\n".join(rows), "cells": ordered}
    return Element(**fields)


def rows_of(cells: Iterable[Cell]) -> list[list[Cell]]:
    """Cells that are in order, by the row that they begin in."""
    return [list(row) for _, row in groupby(cells, key=lambda cell: cell.row)]


def table_size(cells: Iterable[Cell]) -> tuple[int, int]:
    """The numbers of rows and of columns."""
    ends = [(cell.row + cell.row_span, cell.column + cell.column_span) for cell in cells]
    return max((row for row, _ in ends), default=0), max((column for _, column in ends), default=0)


def element_from(stored: Mapping[str, Any]) -> Element:
    """An element as JSON has it."""
    cells = tuple(Cell(**_with_spans(cell)) for cell in stored.get("cells", ()))
    links = tuple(Link(**link) for link in stored.get("links", ()))
    fields: dict[str, Any] = {**_with_spans(stored), "cells": cells, "links": links}
    fields["words"] = tuple(PlacedWord(text, Box(*box)) for text, box in stored.get("words", ()))
    return Element(**fields)


def _with_spans(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {**stored, "styles": tuple(Span(*span) for span in stored.get("styles", ()))}
