"""Has a second model read, from crops, what is doubted or what the first was unsure of."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from rapidfuzz import fuzz

from mlx_rep.engine.tasks import Task
from mlx_rep.reading.checks.coverage import Coverage
from mlx_rep.reading.checks.placing import inserted
from mlx_rep.reading.checks.rereading import SURE, Look, Rereader
from mlx_rep.reading.checks.unsure import is_unsure
from mlx_rep.reading.page import Page
from mlx_rep.reading.source import Source
from mlx_rep.reading.text import letter_count
from mlx_rep.result import Doubt
from mlx_rep.result.elements import Box, Element

_FEWEST_TOKENS = 4
_MOST_CROPS = 12
_SAME_TEXT = 50  # Of 100. Readings that are less alike than this are not of the same words.
_NEARLY_THE_SAME = 90
_CLEARLY_CLOSER = 0.1  # A difference in how well two readings fit the ink, as a share of it.


def ask_second_model(page: Page, source: Source, model: Rereader) -> Task[Page]:
    """Have doubted parts read again, keep the better reading, and drop the doubts it settles."""
    sharers = Counter(element.box for element in page.elements)
    wanted = [
        element
        for element in page.elements
        if element.box and sharers[element.box] == 1 and element.origin != "text-layer"
        if _doubts_on(element, page) or is_unsure(page, element, _FEWEST_TOKENS)
    ]
    for old in wanted[:_MOST_CROPS]:
        assert old.box
        look = yield from model.crop(old.box, old.kind)
        if fuzz.ratio(look.text, old.text) > _NEARLY_THE_SAME:
            look = look._replace(repeats=False)  # Both models read it so.
        if _is_better(look, old, page, source):
            at = page.elements.index(old)
            new = (*page.elements[:at], *_in_place_of(old, look), *page.elements[at + 1 :])
            page = _without(page.with_elements(new), _doubts_on(old, page))
    gaps = [d for d in page.doubts if d.kind == "unread" and d.box and d.box not in sharers]
    for gap in gaps[: max(_MOST_CROPS - len(wanted), 0)]:
        page = yield from _fill(gap, page, source, model)
    return page


def _fill(gap: Doubt, page: Page, source: Source, model: Rereader) -> Task[Page]:
    """Read writing that was left unread, and insert it if the model is sure and it is new."""
    assert gap.box
    look = yield from model.crop(Box(*gap.box))
    if not look.is_sure or Coverage.of(page, source.ink).is_made_of_old_phrases(look.text):
        return page
    for element in look.elements:
        page = page.with_elements(inserted(page.elements, replace(element, origin="second-model")))
    return _without(page, [gap])


def _doubts_on(element: Element, page: Page) -> list[Doubt]:
    return [
        doubt
        for doubt in page.doubts
        if doubt.kind != "dropped"
        if doubt.box == element.box or (not doubt.box and element.start < doubt.end <= element.end)
    ]


def _without(page: Page, settled: list[Doubt]) -> Page:
    """Return the page without these doubts.

    The token limit may have cost more than one element, so its doubt stays.
    """
    doubts = [doubt for doubt in page.doubts if doubt not in settled or doubt.kind == "length"]
    return replace(page, doubts=tuple(doubts))


def _is_better(look: Look, old: Element, page: Page, source: Source) -> bool:
    """Whether the second model's reading should replace the first's.

    The one that fits the ink better wins. Where both fit, the surer one does.
    """
    assert old.box
    if not look.is_sure or (old.cells and not any(element.cells for element in look.elements)):
        return False
    confidence = page.confidence(old) if old.origin == "model" else None
    is_surer = look.confidence > (SURE if confidence is None else confidence)
    if old.kind == "formula":
        return is_surer
    letters = max(source.ink.letters_in(old.box), 1)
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
    return [replace(old, text=" ".join(text.split()), origin="second-model")]
