"""Gives elements the links of the PDF's annotations."""

from __future__ import annotations

import re
from dataclasses import replace

from mlx_rep.reading.page import SLACK, Page
from mlx_rep.reading.page.lines import around, text_of
from mlx_rep.reading.recognise.reading import PageReading
from mlx_rep.reading.spans import spliced
from mlx_rep.result.elements import Element, Link


def add_links(reading: PageReading, page: Page) -> PageReading:
    """Link the visible words under each annotation, in the element that has those words."""
    elements = list(reading.elements)
    for area in sorted(page.links, key=lambda area: (round(area.box.top, 2), area.box.left)):
        words = [word for word in page.words if area.box.holds(word.box)]
        text = text_of(words).strip(".,;:()[]")
        # The model's spaces and signs may have other forms.
        pattern = re.sub(r"(?<=\w)\W+(?=\w)", r"\\W*", re.escape(text))
        for index, element in enumerate(elements if text else ()):
            is_there = not element.box or element.box.grown(SLACK, SLACK).holds(around(words))
            if is_there and (found := re.search(pattern, element.text)):
                elements[index] = _with_link(element, Link(found[0], area.url))
                break
    return reading.with_elements(elements)


def _with_link(element: Element, link: Link) -> Element:
    """Add a link. If it is the rest of an address that a line's end broke, join the two parts."""
    last = element.links[-1] if element.links else None
    if last and last.url == link.url and not element.cells:
        broken = re.search(rf"{re.escape(last.text)}\S? ?{re.escape(link.text)}", element.text)
        whole = broken[0].replace(" ", "") if broken else ""
        # Words such as "Red Cross" may stand in their link's address too, and keep their space.
        if broken and whole in link.url and re.search(r"\w\.\w|://", whole):
            joined = spliced(element, *broken.span(), whole)
            return replace(joined, links=(*element.links[:-1], Link(whole, link.url)))
    return replace(element, links=(*element.links, link))
