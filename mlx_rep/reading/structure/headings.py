"""Heading levels, over a whole document: from bookmarks, then tags, then numbering, then type."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

from mlx_rep.reading.spans import is_throughout
from mlx_rep.reading.structure.blocks import Block, size_order
from mlx_rep.reading.structure.numbering import Number, numbers_of
from mlx_rep.reading.text import LONGEST_HEADING
from mlx_rep.result.elements import Element


def label_headings(blocks: Sequence[Block]) -> None:
    """Call a short text a heading if a bookmark or a tag does."""
    for block in blocks:
        element = block.element
        is_named = element.bookmark_level or element.tag_level
        if element.kind == "text" and is_named and len(element.text.split()) <= LONGEST_HEADING:
            block.element = replace(element, kind="section_header", level=1)


def unlabel_false_headings(blocks: Sequence[Block]) -> None:
    """Take back what the layout could only guess from one page.

    A light type that sets running text elsewhere makes no heading, nor does a line that each page
    repeats.
    """
    texts = (block.element for block in blocks if block.element.kind in ("text", "list_item"))
    running = {(e.font, e.type_size) for e in texts if len(e.text.split()) > LONGEST_HEADING}
    seen = set()
    for block in (block for block in blocks if block.is_heading and block.box):
        element = block.element
        place = element.text, round(element.box.top if element.box else 0, 2)
        is_a_guess = block.page.read_by in ("words", "crops") and not element.bookmark_level
        is_set_off = (
            element.tag_level
            or element.text.isupper()
            or element.styles
            or element.text[0].isdigit()
        )
        is_running = (
            element.font and (element.font, element.type_size) in running and not is_set_off
        )
        if is_a_guess and (is_running or (place, (block.page.page or 0) - 1) in seen):
            block.element = replace(element, kind="text", level=0)
        seen.add((place, block.page.page))


def label_like_headings(blocks: Sequence[Block], body: Element) -> None:
    """Call a short text a heading if it has the very type of two headings, and the body hasn't."""
    types = Counter((b.element.font, b.element.type_size) for b in blocks if b.is_heading)
    for block in blocks:
        element = block.element
        is_large = bool(element.font) and size_order(element, body) > 0
        is_short = len(element.text.split()) <= LONGEST_HEADING and element.text[-1:] not in ".,;"
        is_text = (
            element.kind == "text" and not block.floats and any(map(str.isalpha, element.text))
        )
        is_an_address = sum(span.kind == "line_break" for span in element.styles) > 1
        is_alike = is_large and types[element.font, element.type_size] > 1
        if is_text and is_short and is_alike and not is_an_address:
            block.element = replace(element, kind="section_header", level=1)


def set_levels(blocks: Sequence[Block]) -> None:
    """Give each heading of one document its level. No level is more than one below the last."""
    headings = [block for block in blocks if block.is_heading and block.element.text.strip()]
    elements = [block.element for block in headings]
    numbers = _heading_numbers(numbers_of([element.text for element in elements]), elements)
    types = _types(elements)
    ranks: list[float | None] = [None] * len(elements)
    witnesses: tuple[Sequence[Any], ...] = (
        [element.bookmark_level or None for element in elements],
        [element.tag_level or None for element in elements],
        [number and number.depth for number in numbers],
        types,
        [element.level for element in elements],
    )
    for turn, depths in enumerate(witnesses):
        ranks = _extended(ranks, depths, step=100.0**-turn)
    known = _kept_under_their_numbers([rank or 0 for rank in ranks], numbers, elements)
    top = min((r for r, e in zip(known, elements) if e.kind != "title"), default=float("inf"))
    open_ranks: list[float] = []
    for block, rank in zip(headings, known):
        while open_ranks and open_ranks[-1] >= rank:
            open_ranks.pop()
        if block.element.kind == "title" and rank <= top and rank == min(known):
            continue
        open_ranks.append(rank)
        block.element = replace(block.element, kind="section_header", level=len(open_ranks))


def _extended(ranks: list[float | None], depths: Sequence[Any], step: float) -> list[float | None]:
    """Rank the headings that have no rank yet, by one more witness, who gives them `depths`.

    Those of one depth get the rank that the others of that depth have. If no other has one, they
    go a `step` below all that are less deep, which is less than any earlier witness's step.
    """
    groups = defaultdict(list)
    for index, depth in enumerate(depths):
        if depth is not None:
            groups[depth].append(index)
    extended = list(ranks)
    deepest = min(filter(None, ranks), default=1) - 50 * step
    for _, members in sorted(groups.items()):
        known = [rank for index in members if (rank := ranks[index]) is not None]
        rank = min(known) if known else deepest + step
        deepest = max(deepest, rank)
        for index in members:
            extended[index] = rank if ranks[index] is None else ranks[index]
    return extended


class _Type(NamedTuple):
    """A heading's type. The more striking comes first."""

    smallness: float
    is_light: bool
    has_small_letters: bool
    is_italic: bool
    is_run_in: bool


def _types(elements: Sequence[Element]) -> list[_Type | None]:
    sizes = {}
    largest = None  # Of those that count as one size.
    for element in sorted(elements, key=lambda element: -element.type_size):
        if largest is None or size_order(element, largest) < 0:
            largest = element
        sizes[element.type_size] = largest.type_size

    def type_of(heading: Element) -> _Type:
        size = sizes[heading.type_size]
        is_run_in = bool(heading.font) and heading.type_size < size and heading.text.endswith(".")
        is_light = not is_throughout("bold", heading)
        is_italic = is_throughout("italic", heading)
        return _Type(-size, is_light, not heading.text.isupper(), is_italic, is_run_in)

    return _without_half_steps([type_of(e) if e.type_size else None for e in elements])


def _without_half_steps(types: list[_Type | None]) -> list[_Type | None]:
    """Capitals in a size between a parent's and its children's are the parent's equals.

    Summaries and indexes are often set so. They never stand between the two in the text.
    """
    steps = Counter(pairwise(types))
    ordered = sorted(set(filter(None, types)))
    equals: dict[_Type | None, _Type] = {}
    for parent, middle, child in zip(ordered, ordered[1:], ordered[2:]):
        if not middle.has_small_letters and steps[parent, child] > 1 and not steps[middle, child]:
            equals[middle] = parent
    return [equals.get(own, own) for own in types]


def _heading_numbers(
    numbers: list[Number | None], elements: Sequence[Element]
) -> list[Number | None]:
    """Without the plain numbers in smaller type than others, which count steps or examples."""
    plain = [e for e, number in zip(elements, numbers) if number and len(number.parts) == 1]
    largest = max(plain, key=lambda element: element.type_size, default=None)
    ways = [number.depth[0] for number in numbers if number]
    is_a_scheme = len(set(ways)) < len(ways) or 2 * len(ways) >= max(len(numbers), 4)
    if not is_a_scheme:
        return [None] * len(numbers)
    return [
        None
        if largest and number and len(number.parts) == 1 and size_order(e, largest) < 0
        else number
        for e, number in zip(elements, numbers)
    ]


def _kept_under_their_numbers(
    ranks: list[float], numbers: Sequence[Number | None], elements: Sequence[Element]
) -> list[float]:
    """A heading with no number between 2.1 and 2.2 lies under 2.1, whatever its type.

    One between 1.4 and 2 is at most their chapters' equal.
    """
    kept = list(ranks)
    numbered = [(index, number.parts) for index, number in enumerate(numbers) if number]
    for (first, before), (last, after) in pairwise(numbered):
        is_within = len(after) > 1 and before[:1] == after[:1]
        is_between = len(before) > 1 and len(after) == 1 and before[0] != after[0]
        highest = ranks[last] + (is_within and len(before) >= len(after)) * 1e-9
        for index in range(first + 1, last) if is_within or is_between else ():
            if not (elements[index].bookmark_level or elements[index].tag_level):
                kept[index] = max(ranks[index], highest)
    return kept
