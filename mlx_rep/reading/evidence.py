"""What the document's structure will need of a page, noted on its elements while it is at hand."""

from __future__ import annotations

import re
from dataclasses import replace

from rapidfuzz import fuzz

from mlx_rep.inputs.documents import InputPage
from mlx_rep.reading.page import Page
from mlx_rep.reading.recognise.reading import PageReading
from mlx_rep.reading.text import comparable
from mlx_rep.result.elements import HEADING_KINDS, Element

_SAME_TITLE = 85  # Of 100.
_NUMBER = re.compile(r"(?i)\A\W*(?:(?:chapter|part|appendix|section)\s+\w+|[\d.]+|\w{1,4}[.)])\W+")


def with_evidence(reading: PageReading, page: Page, given: InputPage) -> PageReading:
    """Note each text's bookmark, whether it is boxed, and on a scan the height of its letters."""
    longer_side = max(given.size or page.picture.size)
    elements = [_with_its_ink(element, page, longer_side) for element in reading.elements]
    for bookmark in given.bookmarks:
        free = [at for at, element in enumerate(elements) if not element.bookmark_level]
        best = max(free, key=lambda at: _fit(bookmark.title, elements[at]), default=None)
        if best is not None and _fit(bookmark.title, elements[best])[0]:
            elements[best] = replace(elements[best], bookmark_level=bookmark.level)
    return reading.with_elements(elements)


def _with_its_ink(element: Element, page: Page, longer_side: float) -> Element:
    if not element.box or element.kind not in ("text", "list_item", *HEADING_KINDS):
        return element
    size = element.type_size or round(page.ink.type_height(element.box) * longer_side, 1)
    return replace(element, type_size=size, is_boxed=page.ink.is_boxed(element.box))


def _fit(title: str, element: Element) -> tuple[bool, bool, float]:
    """Whether an element is a bookmark's heading, and how well. Either may lack the number."""
    texts = title, element.text
    bare = fuzz.ratio(*(comparable(_NUMBER.sub("", text)) or "?" + text for text in texts))
    whole = fuzz.ratio(*map(comparable, texts)) if comparable(title) else 0
    is_a_heading = element.kind in HEADING_KINDS
    if is_a_heading:
        return max(bare, whole) >= _SAME_TITLE, True, whole
    return element.kind == "text" and max(bare, whole) == 100, False, whole
