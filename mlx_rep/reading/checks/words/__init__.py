"""Puts the PDF's own words into a reading, whose structure stays the model's."""

from __future__ import annotations

from dataclasses import replace

from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.checks.words.alignment import merged, similarity
from mlx_rep.reading.checks.words.claims import Claim, claim_words
from mlx_rep.reading.checks.words.leftovers import with_leftovers
from mlx_rep.reading.checks.words.tables import rebuilt_table
from mlx_rep.reading.checks.words.trust import Trust
from mlx_rep.reading.page import Page
from mlx_rep.reading.source import WHOLE_PAGE, Source
from mlx_rep.reading.source.lines import code_of, text_of
from mlx_rep.reading.text import comparable, letter_count, quoted, with_own_marker
from mlx_rep.result.elements import Element

_STRAY_MARKS = 3  # Letters of ink that may be a tick, a bullet or a bit of a rule.
_MOSTLY = 0.7
_A_PHRASE = 4  # Words.
_OTHER_WORDS = 50  # Of 100. Texts that are less alike than this are not misreadings of each other.


def note_vouched_words(page: Page, source: Source) -> Page:
    """Marks the ink that the layer will supply, so that the model is asked only about the rest."""
    trust = Trust(claim_words(page.elements, source))
    return replace(page, settled=tuple(word.box for word in trust.vouched(source.words)))


def use_words(page: Page, source: Source) -> Page:
    """Where an element and the words under it mostly agree, the words win.

    Words that no element took become elements. A font that the model contradicts is junk, and its
    words are never used.
    """
    claims = claim_words(page.elements, source)
    trust = Trust(claims)
    page = replace(page, settled=())
    source = source.with_words(filter(trust.trusts, source.words))
    if not source.words:
        return page
    elements = []
    said = comparable(text_of([word for claim in claims for word in claim.words]))
    is_all_agreed = True
    for claim in claims:
        element = _with_its_words(claim, trust, source, said)
        if element is None and comparable(claim.element.text):
            message = f"{quoted(claim.element.text)} was dropped: the page has no such words here"
            page = page.with_doubt(
                "dropped", message, replace(claim.element, end=claim.element.start)
            )
        elif (
            element
            and element.origin != "text-layer"
            and element.kind not in ("formula", "picture")
        ):
            is_all_agreed = is_all_agreed and not element.text
            if claim.words and all(map(trust.trusts, claim.words)) and not claim.is_agreed:
                message = f"the text layer has other words here: {quoted(text_of(claim.words))}"
                page = page.with_doubt("text-layer", message, element)
        if element and element.origin == "text-layer" and claim.is_torn:
            message = "other elements have parts of these lines, so words may be out of order"
            page = page.with_doubt("text-layer", message, element)
        elements += [element] if element else []
    taken = {word for claim in claims for word in claim.words}
    leftovers = [word for word in source.words if word not in taken]
    if not trust.has_evidence:
        message = "the model read none of the text layer's words, so nothing shows them to be right"
        page = page.with_doubt("text-layer", message, Element("text"))
    return replace(
        page,
        elements=tuple(with_leftovers(elements, leftovers, source)),
        settled=tuple(word.box for word in source.words),
        is_confirmed=is_all_agreed and _is_all_in_the_layer(elements, source),
    )


def _with_its_words(claim: Claim, trust: Trust, source: Source, said: str) -> Element | None:
    """The element with the PDF's words if they can be used, or None if it is false."""
    element = claim.element
    words = claim.words
    if element.kind in ("formula", "picture"):
        return element
    other_ink = source.letters_without_words(element.box or WHOLE_PAGE)
    if not words:
        return None if _is_false(element, other_ink, source, said) else element
    trusted = [word for word in words if trust.trusts(word)]
    if len(trusted) < len(words) / 2:
        return element
    if element.kind == "table":
        return rebuilt_table(claim, trust, source)
    if not claim.is_agreed and _may_be_right(element, words, other_ink, said):
        return element
    if len(trusted) < len(words) and len(claim.matched) < _MOSTLY * len(words):
        return element  # Its words can't be had without the model's, and the two don't line up.
    if element.kind == "code" and len(trusted) == len(words) and other_ink <= _STRAY_MARKS:
        is_right = "".join(element.text.split()) == "".join(word.text for word in words)
        return replace(
            element, text=element.text if is_right else code_of(words), origin="text-layer"
        )
    if element.kind == "code":
        return element
    text = merged(element.text if claim.is_agreed else "", words, trust.trusts, other_ink)
    element = replace(element, text=text, origin="text-layer")
    return with_own_marker(element) if element.kind == "list_item" else element


def _is_false(element: Element, other_ink: int, source: Source, said: str) -> bool:
    """For an element that got no word: whether no ink is left that it could be a reading of."""
    text = comparable(element.text)
    if element.kind.startswith("checkbox") and not text:
        return False
    if other_ink > letter_count(element.text) / 4:
        return False
    if text and element.box and source.has_marks_without_words(element.box):
        return False
    has_ink_elsewhere = source.letters_without_words(WHOLE_PAGE) > len(text) / 2
    return text in said or not has_ink_elsewhere


def _may_be_right(element: Element, words: list[Word], other_ink: int, said: str) -> bool:
    """Whether an element that disagrees with its words may be the truer reading of its box.

    A junk encoding keeps a text's length, and a box may hold writing that the layer lacks.
    """
    own = comparable(element.text)
    theirs = comparable(text_of(words))
    if not own or own in said or "\\" in element.text:
        return False
    is_as_long = 0.75 < len(own) / max(len(theirs), 1) < 1.33 and len(words) >= _A_PHRASE
    return other_ink > len(own) / 2 or (is_as_long and similarity(own, theirs) < _OTHER_WORDS)


def _is_all_in_the_layer(elements: list[Element], source: Source) -> bool:
    drawn = [e.box for e in elements if e.box and e.kind in ("picture", "formula")]
    other_ink = source.letters_without_words(WHOLE_PAGE)
    other_ink -= sum(map(source.letters_without_words, drawn))
    is_mostly_pictures = any(
        source.ink.is_writing(b) and source.letters_without_words(b) > 50 for b in drawn
    )
    return other_ink <= 4 * _STRAY_MARKS and not is_mostly_pictures
