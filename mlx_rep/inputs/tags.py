"""What a PDF's author says of its text: its tags, its artifacts and its bookmarks."""

from __future__ import annotations

import ctypes
import re
from collections import defaultdict
from collections.abc import Callable
from itertools import count
from typing import Any, NamedTuple

from pypdfium2 import raw

_DEEPEST_TAG = 64
_PARAGRAPHS = {"P", "LI", "TD", "TH", "Caption", "TOCI", "Title"}


class Bookmark(NamedTuple):
    """`level` counts from 1. A title needn't be on the page, so it must reach no output."""

    title: str
    level: int


class TaggedCell(NamedTuple):
    """A cell's place in the table that has this number on its page."""

    table: int
    row: int
    column: int
    row_span: int
    column_span: int
    is_header: bool


class Tag(NamedTuple):
    """Where the author has put a text. `paragraph` is a number that its words share, or 0.

    `artifact` is "margin" for a header or a footer, and "stamp" for what is laid over the page.
    """

    paragraph: int = 0
    heading_level: int = 0
    cell: TaggedCell | None = None
    artifact: str = ""


def bookmarks_by_page(pdf: Any) -> dict[int, list[Bookmark]]:
    """The bookmarks that lead to each page, counted from 1."""
    pages = defaultdict(list)
    for bookmark in pdf.get_toc():
        destination = bookmark.get_dest()
        index = destination.get_index() if destination else None
        if index is not None:
            pages[index + 1].append(Bookmark(bookmark.get_title(), bookmark.level + 1))
    return pages


class PageTags:
    """Holds the tag of each piece of a page's marked content."""

    def __init__(self, page: Any) -> None:
        self._by_content: dict[int, Tag] = {}
        self._numbers = count(1)
        tree = raw.FPDF_StructTree_GetForPage(page)
        try:
            for index in range(raw.FPDF_StructTree_CountChildren(tree)):
                self._walk(raw.FPDF_StructTree_GetChildAtIndex(tree, index), (), Tag())
        finally:
            raw.FPDF_StructTree_Close(tree)

    def of(self, text: Any) -> Tag:
        """The tag of one of the page's objects."""
        for index in range(raw.FPDFPageObj_CountMarks(text)):
            if artifact := _artifact(raw.FPDFPageObj_GetMark(text, index)):
                return Tag(artifact=artifact)
        return self._by_content.get(raw.FPDFPageObj_GetMarkedContentID(text), Tag())

    def _walk(self, node: Any, above: tuple[str, ...], tag: Tag) -> None:
        """`above` are the types of a node's ancestors. A bare H is as deep as its section."""
        if not node or len(above) > _DEEPEST_TAG:
            return
        name = _type_of(node)
        if heading := re.fullmatch(r"H([1-9])?", name):
            tag = tag._replace(heading_level=int(heading[1] or max(above.count("Sect"), 1)))
        is_an_items_body = name == "P" and above[-1:] == ("LBody",)
        if heading or (name in _PARAGRAPHS and not is_an_items_body):
            tag = tag._replace(paragraph=next(self._numbers))
        if name == "Table" and (cells := _cells_of(node, next(self._numbers))):
            for child, cell in cells:
                self._walk(child, (*above, name), tag._replace(cell=cell))
            return
        for index in range(raw.FPDF_StructElement_CountChildren(node)):
            content = raw.FPDF_StructElement_GetChildMarkedContentID(node, index)
            if content >= 0:
                self._by_content[content] = tag
            self._walk(raw.FPDF_StructElement_GetChildAtIndex(node, index), (*above, name), tag)


def _cells_of(table: Any, number: int) -> list[tuple[Any, TaggedCell]]:
    """Each cell's node and place. A cell with nothing on this page is a null node."""
    parts = filter(None, _children(table))
    rows = [row for p in parts for row in ([p] if _type_of(p) == "TR" else _children(p)) if row]
    rows = [row for row in rows if _type_of(row) == "TR"]
    cells = []
    free_from: dict[int, int] = {}  # For each column, the first row that no cell above reaches.
    for row, node in enumerate(rows):
        column = 0
        for child in _children(node):
            while free_from.get(column, 0) > row:
                column += 1
            down = _span(child, b"RowSpan")
            across = _span(child, b"ColSpan")
            is_header = _type_of(child) == "TH"
            cells.append((child, TaggedCell(number, row, column, down, across, is_header)))
            free_from |= dict.fromkeys(range(column, column + across), row + down)
    return cells


def _children(node: Any) -> list[Any]:
    indices = range(raw.FPDF_StructElement_CountChildren(node))
    return [raw.FPDF_StructElement_GetChildAtIndex(node, index) for index in indices]


def _span(cell: Any, name: bytes) -> int:
    """A cell's RowSpan or ColSpan. One that no page could hold is taken for 1."""
    number = ctypes.c_float()
    for index in range(raw.FPDF_StructElement_GetAttributeCount(cell)):
        attributes = raw.FPDF_StructElement_GetAttributeAtIndex(cell, index)
        value = raw.FPDF_StructElement_Attr_GetValue(attributes, name)
        if raw.FPDF_StructElement_Attr_GetNumberValue(value, number) and 1 <= number.value < 1000:
            return int(number.value)
    return 1


def _type_of(node: Any) -> str:
    buffer = ctypes.create_string_buffer(raw.FPDF_StructElement_GetType(node, None, 0))
    raw.FPDF_StructElement_GetType(node, buffer, len(buffer))
    return buffer.raw.decode("utf-16-le", "replace").rstrip("\0")


def _artifact(mark: Any) -> str:
    """PDFium gives an artifact's keys, and not their values.

    Only headers, footers and stamps have a subtype, and only the first two are attached to an edge.
    """
    if _name(raw.FPDFPageObjMark_GetName, mark) != "Artifact":
        return ""
    indices = range(raw.FPDFPageObjMark_CountParams(mark))
    keys = {_name(raw.FPDFPageObjMark_GetParamKey, mark, index) for index in indices}
    if "Attached" in keys:
        return "margin"
    return "stamp" if "Subtype" in keys else ""


def _name(getter: Callable[..., int], *arguments: Any) -> str:
    buffer = (ctypes.c_ushort * 16)()
    getter(*arguments, buffer, ctypes.sizeof(buffer), ctypes.c_ulong())
    return bytes(buffer).decode("utf-16-le", "replace").rstrip("\0")
