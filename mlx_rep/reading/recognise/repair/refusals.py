"""Drops an answer that declines to read a page which is full of writing."""

from __future__ import annotations

import re

from mlx_rep.reading.page import WHOLE_PAGE, Page
from mlx_rep.reading.recognise.reading import Event, Note, PageReading
from mlx_rep.reading.text import letter_count

_REFUSAL = re.compile(r"(?i)(?:I(?:.| a)m (?:sorry|unable|not able)|sorry|I can.?o?t|I apolog)")
_FAR_MORE = 3  # Times as many letters on the page as in the answer.


def is_a_refusal(text: str) -> bool:
    return bool(_REFUSAL.match(text))


def drop_refusal(reading: PageReading, page: Page) -> PageReading:
    """Drop an answer such as "I'm sorry" if the page has far more writing.

    A page may really say these words, so they go only if they are all that was read.
    """
    text = " ".join(element.text for element in reading.elements)
    written = letter_count(text)
    if not is_a_refusal(text) or page.ink.letters_in(WHOLE_PAGE) < _FAR_MORE * written:
        return reading
    first = reading.elements[0]
    if first.box and written / 2 < page.ink.letters_in(first.box) < 2 * written:
        return reading
    return reading.with_notes(Note(Event.DROPPED_REFUSAL, first, text)).with_elements([])
