"""What a PDF says of its own headings: its bookmarks and its tags."""

from __future__ import annotations

import ctypes
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from pypdfium2 import raw

_DEEPEST_TAG = 64


class Bookmark(NamedTuple):
    """`level` counts from 1. A title needn't be on the page, so it must reach no output."""

    title: str
    level: int


def bookmarks_by_page(pdf: Any) -> dict[int, list[Bookmark]]:
    """The bookmarks that lead to each page, counted from 1."""
    pages = defaultdict(list)
    for bookmark in pdf.get_toc():
        destination = bookmark.get_dest()
        index = destination.get_index() if destination else None
        if index is not None:
            pages[index + 1].append(Bookmark(bookmark.get_title(), bookmark.level + 1))
    return pages


def tagged_levels(page: Any) -> dict[int, int]:
    """The level of each piece of marked content that a page's tags put in a heading, by its id."""
    tree = raw.FPDF_StructTree_GetForPage(page)
    try:
        count = raw.FPDF_StructTree_CountChildren(tree)
        roots = (raw.FPDF_StructTree_GetChildAtIndex(tree, index) for index in range(count))
        return dict(pair for root in roots for pair in _levels(root, (), 0))
    finally:
        raw.FPDF_StructTree_Close(tree)


def _levels(tag: Any, above: tuple[str, ...], level: int) -> Iterator[tuple[int, int]]:
    """`above` are the types of a tag's ancestors. A bare H is as deep as its section."""
    if not tag or len(above) > _DEEPEST_TAG:
        return
    buffer = ctypes.create_string_buffer(raw.FPDF_StructElement_GetType(tag, None, 0))
    raw.FPDF_StructElement_GetType(tag, buffer, len(buffer))
    name = buffer.raw.decode("utf-16-le", "replace").rstrip("\0")
    if heading := re.fullmatch(r"H([1-9])?", name):
        level = int(heading[1] or max(above.count("Sect"), 1))
    for index in range(raw.FPDF_StructElement_CountChildren(tag)):
        content = raw.FPDF_StructElement_GetChildMarkedContentID(tag, index)
        if content >= 0 and level:
            yield content, level
        yield from _levels(
            raw.FPDF_StructElement_GetChildAtIndex(tag, index), (*above, name), level
        )
