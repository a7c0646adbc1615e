"""Putting a new element where it belongs in the reading order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from mlx_rep.reading.text import has_a_marker, with_own_marker
from mlx_rep.result.elements import Box, Element

_LEVEL = 0.004  # Tops that differ by less than this share of the page are level.
_MARGIN = 0.085  # Of the page's height, at the top and at the bottom.
_A_VALUE = 2  # Words, at most.
_A_HEADER = 16  # Words, at most.


def index_for(box: Box, elements: Sequence[Element]) -> int:
    """Return the index after the nearest element above a box in its column, or before one below."""
    boxed = [(element.box, index) for index, element in enumerate(elements) if element.box]
    body = [(b, index) for b, index in boxed if elements[index].kind != "page_footer"]
    beside = [(b.left, n) for b, n in body if _is_level(b, box) and b.right <= box.left]
    if beside and max(elements[max(beside)[1]].text.count(" "), box.width * 50) < _A_HEADER:
        return max(beside)[1] + 1  # A value comes after its label.
    level = [(b.left, n) for b, n in body if b.shares_a_row(box) and b.height < 2 * box.height]
    after = [(left, n) for left, n in level if left >= box.right]
    if after and len(after) == len(level) and elements[min(after)[1]].text.count(" ") < _A_VALUE:
        return min(after)[1]
    column = [(b, index) for b, index in boxed if b.shares_a_column(box)] or boxed
    in_the_body = {index for _, index in body}
    above = [(b.top, n) for b, n in column if n in in_the_body and b.top <= box.top + _LEVEL]
    if above:
        return _past_those_on_its_left(box, max(above)[1], elements)
    below = [(b.top, index) for b, index in column if b.top > box.top]
    return min(below)[1] if below else len(elements)


def _is_level(one: Box, other: Box) -> bool:
    return abs(one.top - other.top) < max(_LEVEL, min(one.height, other.height, _MARGIN / 2) / 3)


def _past_those_on_its_left(box: Box, above: int, elements: Sequence[Element]) -> int:
    """Return the index after a wide element, and after what stands under that, left of the box.

    Where the box begins a column, that is all of the column before. Otherwise it is its own row.
    """
    wide = elements[above].box
    later = [element.box for element in elements[above + 1 :]]
    own_column = [other for other in later if other and other.shares_a_column(box)]
    index = above + 1
    for other in later:
        if not (wide and other and other.right <= box.left and other.shares_a_column(wide)):
            break
        has_a_column = any(b.left >= other.right and b.top < other.bottom for b in own_column)
        if other.top >= box.bottom and not has_a_column:
            break
        index += 1
    return index


def inserted(elements: Sequence[Element], new: Element) -> list[Element]:
    """With `new` in its place. Inside a list it becomes an item, or else follows the list."""
    assert new.box
    index = index_for(new.box, elements)
    rest = list(elements[index:])
    before = elements[index - 1] if index else None
    is_inside_a_list = before and before.kind == "list_item" and rest and _goes_on_a_list(rest[0])
    if new.kind == "list_item" or (
        new.kind == "text" and (is_inside_a_list or has_a_marker(new.text))
    ):
        neighbours = [e for e in (*rest[:1], before) if e and e.kind == "list_item"]
        new = _as_an_item(new, neighbours, before)
        if rest and rest[0].kind == "list_item" and not (before and before.kind == "list_item"):
            rest[0] = replace(rest[0], starts_list=False)
        rest = _renumbered(new, rest)
    elif is_inside_a_list:
        while rest and _goes_on_a_list(rest[0]):
            before = rest.pop(0)
            index += 1
    at = before.end if before else rest[0].start if rest else 0
    return [*elements[:index], replace(new, start=at, end=at), *rest]


def labelled_by_place(new: Element, elements: Sequence[Element]) -> Element:
    """Label a short text in the margin, beyond all that was read, as a header or a footer."""
    box = new.box
    if not box or new.kind != "text" or len(new.text.split()) > _A_HEADER or box.height > 0.025:
        return new
    body = [e.box for e in elements if e.box and not e.kind.startswith(("page_", "picture"))]
    body = [other for other in body if other.height > 2 * box.height or not other.shares_a_row(box)]
    if box.bottom < _MARGIN and body and all(b.top > box.bottom + box.height for b in body):
        return replace(new, kind="page_header")
    if box.top > 1 - _MARGIN and body and all(b.bottom < box.top - box.height for b in body):
        return replace(new, kind="page_footer")
    return new


def _goes_on_a_list(element: Element) -> bool:
    return element.kind == "list_item" and not (element.starts_list and element.level == 0)


def _as_an_item(new: Element, neighbours: list[Element], before: Element | None) -> Element:
    """Make a text a list item, at the depth of the neighbour whose indent is nearest."""
    box = new.box
    assert box
    item = replace(new, kind="list_item", starts_list=not before or before.kind != "list_item")
    if neighbours:
        like = min(reversed(neighbours), key=lambda e: abs(e.box.left - box.left) if e.box else 1)
        counted = (
            f"{int(like.marker[:-1]) + (like is before)}{like.marker[-1]}" if like.marker else ""
        )
        item = replace(item, level=like.level, marker=new.marker or counted)
    return with_own_marker(item)


def _renumbered(new: Element, rest: list[Element]) -> list[Element]:
    """Items that were only counted move up, where the new one has taken their number."""
    taken = new.marker
    for index, item in enumerate(rest):
        if item.kind != "list_item" or item.level < new.level:
            break
        if item.level == new.level:
            if not taken or item.marker != taken:
                break
            taken = f"{int(taken[:-1]) + 1}{taken[-1]}"
            rest[index] = replace(item, marker=taken)
    return rest
