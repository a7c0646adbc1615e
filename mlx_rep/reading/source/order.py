"""The reading order of a page's elements, from the white gaps between them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, starmap

from mlx_rep.reading.text import is_right_to_left
from mlx_rep.result.elements import Box, Element

_DIVIDER = "divider"
_OVERLAP = 0.003  # Of the page. Boxes that share less still have a gap between them.
_SEVERAL_LINES = 0.022  # Of the page's height.


def in_page_order(elements: Sequence[Element], dividers: Sequence[Box] = ()) -> list[Element]:
    """Headers, then each column from the top down, then footers and whatever has no box.

    No column goes on past one of the `dividers`, which are level lines, unless its text does.
    """
    boxed = [element for element in elements if element.box]
    placed = [replace(element, box=_clear_of_floats(element, boxed)) for element in boxed]
    originals = dict(zip(map(id, placed), boxed))
    clear = [line for line in dividers if all(line.gap_to(_box(e)) > 0 for e in placed)]
    placed += [Element(_DIVIDER, box=line) for line in clear]
    is_mirrored = is_right_to_left("".join(element.text for element in placed))
    parts = (
        [element for element in placed if element.kind == "page_header"],
        [element for element in placed if not element.kind.startswith("page_")],
        [element for element in placed if element.kind == "page_footer"],
    )
    ordered = [element for part in parts for element in _ordered(part, is_mirrored)]
    ordered = [originals[id(element)] for element in ordered if element.kind != _DIVIDER]
    return ordered + [element for element in elements if not element.box]


def _clear_of_floats(element: Element, others: Sequence[Element]) -> Box:
    """The part of a paragraph's box that lies beside any picture or table that it runs round."""
    box = _box(element)
    floats = (_box(other) for other in others if other.kind in ("picture", "table"))
    for other in floats if element.kind == "text" else ():
        if box.gap_to(other) < -_OVERLAP:
            sides = box._replace(right=other.left), box._replace(left=other.right)
            wider = max(sides, key=lambda side: side.width)
            box = wider if wider.width > box.width / 4 else box
    return box


def _ordered(elements: list[Element], is_mirrored: bool) -> list[Element]:
    """Cut into columns if it has them, else into bands. Bands with like columns stay together."""
    if len(elements) < 2:
        return elements
    groups = _cut(elements, across=True)[:: -1 if is_mirrored else 1]
    if not _are_columns(groups):
        bands = _joined(_cut(elements, across=False))
        groups = bands if len(bands) > 1 else groups
    if len(groups) == 1:  # They interlock.
        first = min(elements, key=lambda element: (_box(element).top, _box(element).left))
        groups = [[first], [element for element in elements if element is not first]]
    return [element for group in groups for element in _ordered(group, is_mirrored)]


def _joined(bands: list[list[Element]]) -> list[list[Element]]:
    joined = bands[:1]
    for band in bands[1:]:
        if _are_columns(_cut(joined[-1] + band, across=True)):
            while len(joined) > 1 and _heads_the_columns(joined[-2], joined[-1] + band):
                joined[-2:] = [joined[-2] + joined[-1]]
            joined[-1] = joined[-1] + band
        else:
            joined.append(band)
    return joined


def _heads_the_columns(band: list[Element], below: list[Element]) -> bool:
    return _are_columns(_cut(band + below, across=True))


def _are_columns(groups: list[list[Element]]) -> bool:
    """Two need running text, or a sentence in common.

    Single lines side by side are labels and their values.
    """

    def has_running_text(group: list[Element]) -> bool:
        texts = (element for element in group if element.kind != "section_header")
        return any(_box(element).height > _SEVERAL_LINES for element in texts)

    def runs_on(before: list[Element], after: list[Element]) -> bool:
        last = max(before, key=lambda element: _box(element).bottom)
        first = min(after, key=lambda element: _box(element).top)
        is_open = has_running_text([last]) and last.text[-1:] not in ".:!?"
        return is_open and first.text[:1].islower() and _box(first).bottom < _box(last).top

    return sum(map(has_running_text, groups)) > 1 or any(starmap(runs_on, pairwise(groups)))


def _cut(elements: list[Element], across: bool) -> list[list[Element]]:
    """The groups that clear gaps part, from the left or from the top."""

    def span(element: Element) -> tuple[float, float]:
        box = _box(element)
        return (box.left, box.right) if across else (box.top, box.bottom)

    groups: list[list[Element]] = []
    reach = -1.0
    for element in sorted(elements, key=span):
        start, end = span(element)
        if start > reach - _OVERLAP:
            groups.append([])
        groups[-1].append(element)
        reach = max(reach, end)
    return groups


def _box(element: Element) -> Box:
    assert element.box
    return element.box
