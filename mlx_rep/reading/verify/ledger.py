"""The last check of a page: that no visible word is missing from it.

A word is in an element that is shown, or in one that is left out with its proof, or a verdict has
replaced it with the model's reading of the same ink. This check trusts no earlier stage's account
of where a word went, but looks for its letters at its place.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from mlx_rep.inputs.overlaps import as_array
from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.layout.order import inserted
from mlx_rep.reading.layout.region import Region
from mlx_rep.reading.page import SLACK, WHOLE_PAGE, Page
from mlx_rep.reading.recognise.reading import Event, Note, PageReading
from mlx_rep.reading.recognise.words import element_of
from mlx_rep.reading.text import comparable
from mlx_rep.result.elements import Element


def balanced(reading: PageReading, page: Page, replaced: Collection[Word]) -> PageReading:
    """Return the reading, with any word that it lacks put back as text where it stood."""
    # Word draws its second bullet as the letter o, which an item doesn't keep.
    has_items = any(element.kind == "list_item" for element in reading.elements)
    bullets = {line.words[0] for line in page.lines if has_items and line.words[0].text == "o"}
    words = [word for word in page.legible_words if word not in replaced and word not in bullets]
    for line in page.lines_among(missing(words, reading.elements)):
        element = element_of(Region("text", line.box, list(line.words)), page)
        reading = reading.with_elements(inserted(reading.elements, element))
        reading = reading.with_notes(Note(Event.PUT_BACK, element, printed=element.text))
    return reading


def missing(words: Sequence[Word], elements: Sequence[Element]) -> list[Word]:
    """The words whose letters no element at their place has to spare."""
    letters = [comparable(word.text) for word in words]
    lost = {index for index, own in enumerate(letters) if own}
    elements = sorted(elements, key=_area)
    places = _words_at(elements, words)
    spares = [Counter(map(comparable, f"{e.marker} {e.text}".split())) for e in elements]
    for there, spare in zip(places, spares):
        for index in there:
            if index in lost and spare[letters[index]]:
                spare[letters[index]] -= 1
                lost.remove(index)
    # What is left of a text was joined from several words, as where a line's end broke one.
    for there, spare in zip(places, spares):
        joined = Counter("".join(spare.elements()))
        for index in there:
            if index in lost and (own := Counter(letters[index])) <= joined:
                joined -= own
                lost.remove(index)
    return [words[index] for index in sorted(lost)]


def _words_at(elements: Sequence[Element], words: Sequence[Word]) -> list[list[int]]:
    """The indices of the words in each element's box. Those with no other place come first."""
    boxes = as_array(word.box for word in words)
    x, y = (boxes[:, :2] + boxes[:, 2:]).T / 2
    places = []
    for element in elements:
        left, top, right, bottom = (element.box or WHOLE_PAGE).grown(SLACK, 0)
        places.append(np.flatnonzero((left <= x) & (x <= right) & (top <= y) & (y <= bottom)))
    choices = Counter(index for there in places for index in there.tolist())
    return [sorted(there.tolist(), key=choices.__getitem__) for there in places]


def _area(element: Element) -> float:
    box = element.box or WHOLE_PAGE
    return box.width * box.height
