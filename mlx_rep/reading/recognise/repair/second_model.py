"""Has a second model read, from crops, what is doubted or what the first was unsure of."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from rapidfuzz import fuzz

from mlx_rep.engine.tasks import Task
from mlx_rep.reading.layout.order import inserted
from mlx_rep.reading.page import Page
from mlx_rep.reading.recognise.coverage import Coverage
from mlx_rep.reading.recognise.reading import PageReading
from mlx_rep.reading.recognise.repair.second_looks import SURE, Look, SecondLooks
from mlx_rep.reading.text import letter_count
from mlx_rep.result.elements import Box, Element

_MOST_CROPS = 12
_SAME_TEXT = 50  # Of 100. Readings that are less alike than this are not of the same words.
_NEARLY_THE_SAME = 90
_CLEARLY_CLOSER = 0.1  # A difference in how well two readings fit the ink, as a share of it.


def ask_second_model(
    reading: PageReading, page: Page, model: SecondLooks, weak: Sequence[Box]
) -> Task[PageReading]:
    """Have the `weak` boxes read again: an element's, or writing that no element covers."""
    sharers = Counter(element.box for element in reading.elements)
    for box in [box for box in dict.fromkeys(weak) if sharers[box] < 2][:_MOST_CROPS]:
        old = next((element for element in reading.elements if element.box == box), None)
        look = yield from model.crop(box, old.kind if old else "text")
        if old and fuzz.ratio(look.text, old.text) > _NEARLY_THE_SAME:
            look = look._replace(repeats=False)  # Both models read it so.
        if old and _is_better(look, old, reading, page):
            at = reading.elements.index(old)
            new = (*reading.elements[:at], *_in_place_of(old, look), *reading.elements[at + 1 :])
            reading = reading.with_elements(new)
        elif not old and look.is_sure:
            is_old = Coverage(page.ink, reading.elements).is_made_of_old_phrases(look.text)
            for element in () if is_old else look.elements:
                found = replace(element, origin="second-model")
                reading = reading.with_elements(inserted(reading.elements, found))
    return reading


def _is_better(look: Look, old: Element, reading: PageReading, page: Page) -> bool:
    """Whether the second model's reading should replace the first's.

    The one that fits the ink better wins. Where both fit, the surer one does.
    """
    assert old.box
    if not look.is_sure or (old.cells and not any(element.cells for element in look.elements)):
        return False
    is_surer = look.confidence > fmean(reading.logprobs(old) or [SURE])
    if old.kind == "formula":
        return is_surer
    letters = max(page.ink.letters_in(old.box), 1)
    old_misfit, new_misfit = (_misfit(text, letters) for text in (old.text, look.text))
    if abs(old_misfit - new_misfit) > _CLEARLY_CLOSER:
        return new_misfit < old_misfit
    is_as_whole = letter_count(look.text) > (1 - _CLEARLY_CLOSER) * letter_count(old.text)
    return is_surer and is_as_whole and fuzz.ratio(old.text, look.text) > _SAME_TEXT


def _misfit(text: str, letters: int) -> float:
    """Return by what share a text is too short or too long for this many letters of ink.

    Letters that touch count as one, so a text may be half as long again and still fit.
    """
    ratio = letter_count(text) / letters
    return max(1 - ratio, ratio - 1.5, 0)


def _in_place_of(old: Element, look: Look) -> list[Element]:
    """Return the elements that replace `old`.

    A crop can't show what kind of text it is, so the first model's word for that stands.
    """
    if old.kind in ("table", "picture", "code"):
        found = [
            replace(e, origin="second-model", start=old.start, end=old.end)
            for e in look.elements
            if e.text
        ]
        return [old, *found] if old.kind == "picture" else found
    text = look.text.strip("$") if old.kind == "formula" else look.text
    return [replace(old, text=" ".join(text.split()), styles=(), origin="second-model")]
