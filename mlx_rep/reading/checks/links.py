"""Gives elements the links of the PDF's annotations."""

from __future__ import annotations

import re
from dataclasses import replace

from mlx_rep.reading.page import Page
from mlx_rep.reading.source import Source
from mlx_rep.reading.source.lines import text_of
from mlx_rep.result.elements import Box, Element, Link

_SLACK = 0.006  # Of the page, by which a model's box may miss a word.


def add_links(page: Page, source: Source) -> Page:
    """Link the visible words under each annotation, in the element that has those words."""
    elements = list(page.elements)
    areas = sorted(source.links, key=lambda area: (round(area.box.top, 2), area.box.left))
    for area in areas:
        words = [word for word in source.words if area.box.holds(word.box)]
        text = text_of(words).strip(".,;:()[]")
        if not text:
            continue
        place = Box.around(word.box for word in words)
        for index, element in enumerate(elements):
            is_there = not element.box or element.box.grown(_SLACK, _SLACK).holds(place)
            if is_there and text in element.text:
                elements[index] = _with_link(element, Link(text, area.url))
                break
    return page.with_elements(elements)


def _with_link(element: Element, link: Link) -> Element:
    """Add a link. If it is the rest of an address that a line's end broke, join the two parts."""
    last = element.links[-1] if element.links else None
    if last and last.url == link.url and not element.cells:
        broken = re.search(rf"{re.escape(last.text)}\S? ?{re.escape(link.text)}", element.text)
        whole = broken[0].replace(" ", "") if broken else ""
        # Words such as "Red Cross" may stand in their link's address too, and keep their space.
        if broken and whole in link.url and re.search(r"\w\.\w|://", whole):
            text = element.text.replace(broken[0], whole, 1)
            return replace(element, text=text, links=(*element.links[:-1], Link(whole, link.url)))
    return replace(element, links=(*element.links, link))
