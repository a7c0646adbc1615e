"""Doubts a reading whose text is in a markup that no dialect knows."""

from __future__ import annotations

import re

from mlx_rep.reading.page import Page
from mlx_rep.reading.source import Source
from mlx_rep.reading.text import quoted

# Special tokens, tags that hold numbers or attributes, and the keys of JSON objects.
_FOREIGN = re.compile(r'<\|[^<>\s]+\|>|<[a-z]+_[\d.]+>|<[a-z_]+ [\w-]+="[^<>]*>|[{,]\s*"\w+"\s*:')
_OFTEN = 3


def report_foreign_markup(page: Page, source: Source) -> Page:
    """Add a doubt if the elements' text has several pieces of an unknown markup.

    Only text with no box is looked at, since a box shows that the dialect was understood.
    """
    suspects = [
        e for e in page.elements if not e.box and (e.kind != "code" or len(page.elements) == 1)
    ]
    found = [(element, piece) for element in suspects for piece in _FOREIGN.findall(element.text)]
    if len(found) < _OFTEN:
        return page
    element, piece = found[0]
    message = f"the answer has markup that isn't known, such as {quoted(piece)}; try --dialect"
    return page.with_doubt("markup", message, element)
