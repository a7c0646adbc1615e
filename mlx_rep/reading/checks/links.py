"""Gives elements the links of the PDF's annotations."""

from __future__ import annotations

from dataclasses import replace

from mlx_rep.reading.page import Page
from mlx_rep.reading.source import Source
from mlx_rep.reading.source.lines import text_of
from mlx_rep.result.elements import Link

_SLACK = 0.006  # Of the page, by which a model's box may miss a word.


def add_links(page: Page, source: Source) -> Page:
    """Link the visible words under each annotation, in the element that has those words."""
    elements = list(page.elements)
    for area in sorted(source.links, key=lambda area: (round(area.box.top, 2), area.box.left)):
        words = [word for word in source.words if area.box.holds(word.box)]
        text = text_of(words).strip(".,;:()[]")
        for index, element in enumerate(elements):
            is_there = not element.box or element.box.grown(_SLACK, _SLACK).holds(area.box)
            if text and is_there and text in element.text:
                elements[index] = replace(element, links=(*element.links, Link(text, area.url)))
                break
    return page.with_elements(elements)
