"""What marks a list's item, and how deep each item lies."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import regex

from mlx_rep.inputs.glyphs import NO_NAME
from mlx_rep.inputs.text_layer import BULLETS, Word
from mlx_rep.reading.layout.region import Region
from mlx_rep.reading.layout.text_lines import NUMBERING
from mlx_rep.reading.page.lines import Line
from mlx_rep.reading.text import CHECKBOXES, has_a_marker, with_own_marker
from mlx_rep.result.elements import Element

_INDENT = 0.012  # Of the page's width.
_NUMBER = regex.compile(NUMBERING)
_MARK = regex.compile(rf"[{BULLETS}{NO_NAME}\p{{So}}\u2190-\u21ff](?<![©®™°№])")
_DASH = regex.compile(r"[\p{Pd}*]")


def marker_of(line: Line) -> Word | None:
    """The line's first word, if it is a bullet, a box or a number, and some text follows it."""
    if len(line.words) < 2:
        return None
    first, second = line.words[:2]
    has_a_tab = second.box.left - first.box.right > first.box.width
    if _DASH.fullmatch(first.text):  # Before a number it may be a minus sign.
        return first if has_a_tab or not second.text[0].isdigit() else None
    if regex.fullmatch(r"\p{Lu}\.", first.text) and not has_a_tab and second.text[0].isupper():
        return None  # It may be a name's initial.
    # Word draws its second bullet as the letter o, in a font of its own.
    is_set_off = first.fonts[0] != second.fonts[0] or (has_a_tab and "Cour" in first.fonts[0].name)
    is_a_ring = first.text == "o" and is_set_off
    is_a_sign = first.text == NO_NAME and not any(map(str.isalpha, second.text))
    is_marked = is_a_ring or is_a_bullet(first) or _NUMBER.fullmatch(first.text)
    return first if is_marked and not is_a_sign else None


def is_a_bullet(word: Word) -> bool:
    """Whether it is a mark that no sentence has."""
    return bool(_MARK.fullmatch(word.text))


def number_of(marker: Word | None) -> str:
    """What an element keeps of its marker: a number or a letter, and no bullet."""
    return marker.text if marker and _NUMBER.fullmatch(marker.text) else ""


def kind_of_item(marker: Word | None) -> str:
    return CHECKBOXES.get(marker.text if marker else "", "list_item")


def set_levels(regions: Sequence[Region]) -> None:
    """Give each item among these, which are in order, the depth that its indent shows."""
    indents: list[float] = []
    for before, item in pairwise([None, *regions]):
        if not item or item.kind != "list_item":
            continue
        follows_an_item = before is not None and before.kind == "list_item"
        is_below = (
            before
            and follows_an_item
            and before.box.grown(4 * _INDENT, 0).shares_a_column(item.box)
        )
        outer = [left for left in indents if left < item.box.left - _INDENT] if is_below else []
        is_deeper = len(outer) == len(indents)
        is_another_kind = before and bool(number_of(before.marker)) != bool(number_of(item.marker))
        item.level = len(outer)
        item.starts_list = not follows_an_item or is_deeper
        item.starts_list |= bool(is_another_kind) and len(indents) == 1
        indents = [*outer, item.box.left]


def put_among(elements: Sequence[Element], index: int, new: Element) -> list[Element]:
    """With `new` at an index. Inside a list it becomes an item, or else follows the list."""
    rest = list(elements[index:])
    before = elements[index - 1] if index else None
    follows_an_item = before is not None and before.kind == "list_item"
    is_inside = follows_an_item and bool(rest) and _goes_on_a_list(rest[0])
    if new.kind == "list_item" or (new.kind == "text" and (is_inside or has_a_marker(new.text))):
        neighbours = [e for e in (*rest[:1], before) if e and e.kind == "list_item"]
        new = _as_an_item(replace(new, starts_list=not follows_an_item), neighbours, before)
        if rest and rest[0].kind == "list_item" and not follows_an_item:
            rest[0] = replace(rest[0], starts_list=False)
        rest = _renumbered(new, rest)
    while is_inside and new.kind != "list_item" and rest and _goes_on_a_list(rest[0]):
        before = rest.pop(0)
        index += 1
    at = before.end if before else rest[0].start if rest else 0
    return [*elements[:index], replace(new, start=at, end=at), *rest]


def _goes_on_a_list(element: Element) -> bool:
    return element.kind == "list_item" and not (element.starts_list and element.level == 0)


def _as_an_item(new: Element, neighbours: list[Element], before: Element | None) -> Element:
    """At the depth of the neighbour whose indent is nearest, and with the number that is due."""
    left = new.box.left if new.box else 0
    item = replace(new, kind="list_item")
    if neighbours:
        like = min(reversed(neighbours), key=lambda e: abs(e.box.left - left) if e.box else 1)
        due = _counted(like.marker, like is before)
        item = replace(item, level=like.level, marker=new.marker or due)
    return with_own_marker(item) if new.kind == "text" else item


def _counted(marker: str, steps: int) -> str:
    return f"{int(marker[:-1]) + steps}{marker[-1]}" if marker[:-1].isdecimal() else ""


def _renumbered(new: Element, rest: list[Element]) -> list[Element]:
    """Items that were only counted move up, where the new one has taken their number."""
    taken = new.marker
    for index, item in enumerate(rest):
        if item.kind != "list_item" or item.level < new.level:
            break
        if item.level == new.level:
            if item.marker != taken or not (taken := _counted(taken, 1)):
                break
            rest[index] = replace(item, marker=taken)
    return rest
