"""Which of a page's elements are its running headers, footers and page numbers."""

from __future__ import annotations

import re
from collections.abc import Sequence

from mlx_rep.reading.structure.blocks import upright
from mlx_rep.reading.text import PAGE_NUMBER, comparable
from mlx_rep.result import Result
from mlx_rep.result.elements import MARGINAL_KINDS, Box, Element

_NEIGHBOURS = 2  # Pages on either side. Left and right pages often have their own headers.
_MARGIN = 0.2  # Of the page's height.
_SHORT = 14  # Words. A longer text with a header's label is likelier a note or a paragraph.
_COPYRIGHT = re.compile(r"©|\bcopyright\b", re.IGNORECASE)


def is_furniture(element: Element, pages: Sequence[Result], index: int) -> bool:
    """Whether an element of `pages[index]` is no part of the text."""
    page = pages[index]
    near = pages[max(index - _NEIGHBOURS, 0) : index + _NEIGHBOURS + 1]
    neighbours = [other for other in near if other is not page and other.source == page.source]
    if element.kind == "text":
        recurs = _recurs_in_the_margin(element, page, neighbours)
        return recurs or _counts_the_pages(element, page, neighbours)
    return _is_running_header(element, page, neighbours)


def _recurs_in_the_margin(element: Element, page: Result, neighbours: Sequence[Result]) -> bool:
    """Whether a short text at a page's very top or foot stands there on two neighbours too."""
    box = element.box
    if not box or min(box.bottom, 1 - box.top) > _MARGIN / 2 or len(element.text.split()) > _SHORT:
        return False
    others = (other for near in neighbours for other in near.elements or ())
    level = (e for e in others if e.box and e.box.shares_a_row(box) and not e.cells)
    copies = sum(_words(other.text) == _words(element.text) for other in level)
    return copies >= 2 and _is_outermost(upright(box, page), page)


def _counts_the_pages(element: Element, page: Result, neighbours: Sequence[Result]) -> bool:
    """Whether a lone number beyond a page's text has the next or the last one on a neighbour."""
    box = element.box
    if not box or not page.page or not PAGE_NUMBER.fullmatch(element.text):
        return False
    number = re.search(r"\d+", element.text)
    if not number or min(box.bottom, 1 - box.top) > _MARGIN:
        return False
    for near in neighbours:
        expected = str(int(number[0]) + (near.page or 0) - page.page)
        text = element.text.replace(number[0], expected, 1)
        if any(e.text == text and e.box and e.box.shares_a_row(box) for e in near.elements or ()):
            return _is_outermost(upright(box, page), page)
    return False


def _is_running_header(element: Element, page: Result, neighbours: Sequence[Result]) -> bool:
    """Whether it is a header, a footer or a page number. Models give true text those labels too."""
    if element.kind not in MARGINAL_KINDS:
        return False
    if element.subtype:  # A watermark, line numbers or ruby.
        return True
    is_short = len(element.text.split()) <= _SHORT
    if not element.box:
        return is_short or _stands_on(neighbours, element)
    box = upright(element.box, page)
    if min(box.bottom, 1 - box.top, 2 * box.right, 2 * (1 - box.left)) > _MARGIN:
        return _is_outermost(box, page) and bool(PAGE_NUMBER.fullmatch(element.text))
    if PAGE_NUMBER.fullmatch(element.text) or _stands_on(neighbours, element):
        return True
    if any(_has_text_at(box, other) for other in neighbours):
        return False
    is_a_sentence = len(element.text.split()) > _SHORT / 2 and element.text.endswith(".")
    is_a_note = is_a_sentence and not _COPYRIGHT.search(element.text)
    return _is_outermost(box, page) and is_short and not is_a_note


def _has_text_at(box: Box, page: Result) -> bool:
    """Whether a page's running text covers this place, which is then no margin."""
    texts = (e for e in page.elements or () if e.kind in ("text", "list_item", "code"))
    boxes = (upright(e.box, page) for e in texts if e.box and len(e.text.split()) > 2 * _SHORT)
    return any(other.holds(box) for other in boxes)


def _is_outermost(box: Box, page: Result) -> bool:
    """Whether the page's body lies wholly to one side of it."""
    body = [
        upright(element.box, page)
        for element in page.elements or ()
        if element.box and element.kind not in (*MARGINAL_KINDS, "picture")
    ]
    is_between = any(b.bottom < box.top for b in body) and any(b.top > box.bottom for b in body)
    return not is_between or not any(other.shares_a_column(box) for other in body)


def _stands_on(pages: Sequence[Result], element: Element) -> bool:
    """Whether another page has the same words under such a label, whatever their numbers."""
    others = (e for page in pages for e in page.elements or () if e.kind in MARGINAL_KINDS)
    return any(_words(other.text) == _words(element.text) for other in others)


def _words(text: str) -> str:
    return re.sub(r"\d+", "", comparable(text))
