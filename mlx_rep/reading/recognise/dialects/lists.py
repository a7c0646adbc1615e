"""Giving list items their depth and numbers, as a parser meets them."""

from __future__ import annotations

from dataclasses import dataclass, replace

from mlx_rep.reading.text import with_own_marker
from mlx_rep.result.elements import Element


@dataclass
class _List:
    next_number: int | None
    is_empty: bool = True


class OpenLists:
    """The lists that a parser is inside, outermost first."""

    def __init__(self) -> None:
        self._lists: list[_List] = []

    def open(self, first_number: int | None) -> None:
        """A list with no first number has bullets."""
        self._lists.append(_List(first_number))

    def close(self) -> None:
        del self._lists[-1:]

    def adopt(self, element: Element) -> Element:
        """A list item as the next of the innermost list. A number in its own text stands."""
        if element.kind != "list_item":
            return element
        if not self._lists:
            return with_own_marker(element)
        current = self._lists[-1]
        counted = "" if current.next_number is None else f"{current.next_number}."
        item = replace(element, level=len(self._lists) - 1, starts_list=current.is_empty)
        item = item if item.marker else with_own_marker(replace(item, marker=counted))
        current.is_empty = False
        if current.next_number is not None and item.marker:
            current.next_number = int(item.marker[:-1]) + 1
        return item
