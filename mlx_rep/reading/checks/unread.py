"""Doubts the writing that is still unread, once all that can be mended has been."""

from __future__ import annotations

from mlx_rep.reading.checks.coverage import Coverage
from mlx_rep.reading.checks.placing import index_for
from mlx_rep.reading.page import Page
from mlx_rep.reading.source import WHOLE_PAGE, Source
from mlx_rep.reading.source.ink import covering
from mlx_rep.reading.text import letter_count
from mlx_rep.result.elements import Box, Element

_WORTH_A_DOUBT = 25  # Letters.
_MOST_OF_THE_PAGE = 0.85  # Characters read for each letter in the ink. Headers may be left out.


def report_unread(page: Page, source: Source) -> Page:
    """Add a doubt for each patch, picture or element with writing that the reading lacks."""
    if source.ink.is_faint:
        message = "the page has only faint ink, so this may be its other side, or invented"
        return page.with_doubt("unread", message, Element("text", end=len(page.answer)))
    if page.is_confirmed:
        return page
    if not any(element.box for element in page.elements):
        return _by_count(page, source)
    coverage = Coverage.of(page, source.ink)
    if coverage.has_only_its_boxes_wrong:
        return page
    page = _report_patches(page, coverage)
    page = _report_pictures_of_writing(page, source)
    return _report_short_elements(page, source, coverage)


def _report_patches(page: Page, coverage: Coverage) -> Page:
    """Doubt the patches of writing that no element covers.

    A picture is no unread text, unless writing has been read from it.
    """
    read_from = [e.box for e in page.elements if e.box and _is_read_from(e, page)]
    drawn = [p for p in coverage.in_pictures() if any(box.holds(p.box) for box in read_from)]
    unread = [p for p in coverage.unread() + drawn if p.is_text and p.letters >= _WORTH_A_DOUBT]
    # An element with no box may be the reading of any patch.
    spare = sum(letter_count(element.text) for element in page.elements if not element.box)
    if spare >= _MOST_OF_THE_PAGE * sum(patch.letters for patch in unread):
        return page
    for patch in unread:
        page = page.with_doubt("unread", "some writing here was not read", _gap(page, patch.box))
    return page


def _report_pictures_of_writing(page: Page, source: Source) -> Page:
    for element in page.elements:
        is_unread = element.kind == "picture" and not _is_read_from(element, page)
        if is_unread and element.box and source.ink.is_writing(element.box):
            message = "this was taken for a picture, but it looks like writing, and was not read"
            page = page.with_doubt("unread", message, element)
    return page


def _report_short_elements(page: Page, source: Source, coverage: Coverage) -> Page:
    doubted = set()
    for element in page.elements:
        if not element.text or not element.box or element.box in doubted:
            continue
        is_exact = element.origin == "text-layer" and not source.letters_without_words(element.box)
        if coverage.is_too_short(element) and not is_exact:
            doubted.add(element.box)
            message = "the page has much more writing here than was read"
            page = page.with_doubt("unread", message, element)
    return page


def _is_read_from(picture: Element, page: Page) -> bool:
    """Whether it is a picture with an element of text inside it."""
    box = picture.box if picture.kind == "picture" else None
    return any(box and e.box and e.text and box.holds(e.box) for e in page.elements)


def _gap(page: Page, box: Box) -> Element:
    """The place in the answer where writing in this box belongs."""
    following = page.elements[index_for(box, page.elements) :]
    at = following[0].start if following else page.elements[-1].end
    return Element("text", box=box, start=at, end=at)


def _by_count(page: Page, source: Source) -> Page:
    """Doubt a reading with no boxes if it has far fewer letters than the page."""
    patches = source.ink.patches(covering([WHOLE_PAGE]))
    letters = sum(patch.letters for patch in patches if patch.is_text)
    written = sum(letter_count(element.marker + element.text) for element in page.elements)
    if written and (letters - written < _WORTH_A_DOUBT or written > _MOST_OF_THE_PAGE * letters):
        return page
    if not written and letters < _WORTH_A_DOUBT and not source.ink.is_writing(WHOLE_PAGE):
        return page
    message = f"the page has about {letters:,} letters, and the reading has only {written:,}"
    return page.with_doubt("unread", message, Element("text", end=len(page.answer)))
