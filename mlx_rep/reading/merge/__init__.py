"""Merging a reading with the PDF's words: each goes to one element, and gets its verdict."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import regex

from mlx_rep.inputs.glyphs import NO_NAME
from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.merge.alignment import TELLING, form_of, letters_of
from mlx_rep.reading.merge.assignment import Claim, assign_words
from mlx_rep.reading.merge.rewriting import Rewriter
from mlx_rep.reading.merge.tables import merged_table, without_loose_cells
from mlx_rep.reading.merge.trust import Trust
from mlx_rep.reading.merge.typography import styles_of, with_type
from mlx_rep.reading.page import Event, Note, PageReading
from mlx_rep.reading.source import SLACK, WHOLE_PAGE, PageSource
from mlx_rep.reading.source.grid import table_of
from mlx_rep.reading.source.layout import Laid, arranged, lay_out, with_laid
from mlx_rep.reading.source.lines import around, text_of
from mlx_rep.reading.text import BULLETS, with_own_marker
from mlx_rep.result.elements import Box, Element

# A sign that an element's kind already says. Word draws its second bullet as the letter o.
_BULLET = regex.compile(rf"[^\p{{L}}\d\s#$€£<>§]\Z|o\Z|[{BULLETS}☐☒☑]")


def merge(page: PageReading, source: PageSource, sound: Sequence[Laid] = ()) -> PageReading:
    """Return the reading with each difference settled, and the words that it lacks as elements.

    `sound` has what the words have made already. Each stands if the model took none of its words.
    """
    claims, trust = _weighed(page, source)
    for table in (one for one in sound if one.cells):
        claims = without_loose_cells(claims, table, source)
    taken = {word for claim in claims for word in claim.words}
    usable = [word for word in source.words if word in page.vouched or not trust.is_junk(word)]
    loose = [word for word in usable if word not in taken]
    rewriter = Rewriter(source, trust, loose)
    elements = [element for claim in claims if (element := _merged(claim, rewriter))]
    pictures = [e.box for e in elements if e.kind == "picture" and e.box]
    laid = _laid_out(loose, source, pictures, sound)
    new = _typed(laid)
    for element in new:
        event = Event.UNNAMED_GLYPHS if NO_NAME in element.text else Event.CORRECTED
        rewriter.note(event, element, printed=element.text)
    for element, words, *_ in laid if page.proven else ():
        fonts = {font for word in words if word not in page.vouched for font in word.fonts}
        if not all(map(trust.is_proven, fonts)) and letters_of(element.text):
            rewriter.note(Event.SUSPECT_FONT, element, printed=element.text)
    if not trust.has_evidence and not all(page.proven.issuperset(word.fonts) for word in usable):
        rewriter.note(Event.UNPROVEN_LAYER, Element("text"))
    elements = arranged([*elements, *new], source) if page.vouched else with_laid(elements, new)
    elements += _furniture(loose, new, source, max((e.end for e in elements), default=0))
    page = replace(page, elements=tuple(elements), settled=tuple(word.box for word in usable))
    return page.with_notes(*rewriter.notes)


def of_words_alone(source: PageSource, laid: Sequence[Laid]) -> PageReading:
    """Return the reading of a page that no model has seen."""
    new = _typed(laid)
    pictures = [
        Element("picture", box=box, origin="text-layer") for box in source.drawings.pictures
    ]
    elements = arranged([*new, *pictures], source)
    elements += _furniture(source.words, new, source, 0)
    return PageReading(tuple(elements), settled=tuple(word.box for word in source.words))


def _laid_out(
    words: Sequence[Word], source: PageSource, pictures: Sequence[Box], sound: Sequence[Laid]
) -> list[Laid]:
    free = set(words)
    whole = [one for one in sound if free.issuperset(one.words)]
    free.difference_update(word for one in whole for word in one.words)
    rest = [word for word in words if word in free]
    return whole + (lay_out(rest, source, pictures) if rest else [])


def _typed(laid: Sequence[Laid]) -> list[Element]:
    """The elements that have any letter or digit, with their words' type."""
    elements = []
    for element, words, cells, _ in laid:
        if cells:
            styled = (replace(cell, styles=styles_of(cell.text, own)) for cell, own in cells)
            elements.append(table_of(styled, box=element.box, origin=element.origin))
        elif letters_of(element.text):
            elements.append(with_type(element, words))
    return elements


def _furniture(
    words: Sequence[Word], new: list[Element], source: PageSource, at: int
) -> list[Element]:
    """An element for each kind of furniture among these words, but for what a table has taken."""
    tables = [element.box for element in new if element.cells and element.box]
    elements = []
    for name in sorted(set(source.furniture.values())):
        own = [word for word in words if source.furniture.get(word) == name]
        if name == "line_numbers":
            own = [word for word in own if not any(box.holds(word.box) for box in tables)]
        if own:
            element = Element("page_footer", text_of(own), around(own), "text-layer", subtype=name)
            elements.append(replace(element, start=at, end=at))
    return elements


def compare(page: PageReading, source: PageSource) -> PageReading:
    """Return the reading as it is, with each number that differs and each gap as a dispute."""
    disputes = []
    for note in merge(replace(page, notes=()), source).notes:
        ours, theirs = (regex.findall(r"-?\d[\d.,]*(?<=\d)", form_of(t)) for t in note[2:4])
        is_a_gap = len(letters_of(note.printed)) > len(letters_of(note.read)) + 2 * TELLING
        if is_a_gap or (ours and theirs and ours != theirs):
            disputes.append(Note(Event.DISPUTED, *note[1:]))
    return page.with_notes(*disputes)


def vouched_boxes(page: PageReading, source: PageSource) -> tuple[Box, ...]:
    """Where the layer will supply the words, so that the model needn't be asked again.

    A much used font that the model hasn't read is left out, so that it is put to the test.
    """
    _, trust = _weighed(page, source)
    trusted = list(filter(trust.trusts, source.words)) if trust.has_evidence else []
    uses = Counter(font for word in trusted for font in word.fonts)
    untested = {font for font in uses if not trust.is_proven(font) and uses[font] > 3 * TELLING}
    return tuple(word.box for word in trusted if untested.isdisjoint(word.fonts))


def _weighed(page: PageReading, source: PageSource) -> tuple[list[Claim], Trust]:
    claims = assign_words(page.elements, source)
    readings = ((c.element.text, c.words) for c in claims if c.element.kind != "formula")
    return claims, Trust(readings, source.words, page.proven)


def _merged(claim: Claim, rewriter: Rewriter) -> Element | None:
    """The element with its verdict, or None if nothing on the page bears it out."""
    element = claim.element
    words = claim.words
    if element.kind in ("formula", "picture") or element.origin == "ocr":
        return element
    if not words:
        if _may_be_drawn(element, rewriter):
            return element
        if letters_of(element.text):
            rewriter.note(Event.DROPPED_INVENTION, element, element.text)
        return None
    if sum(map(rewriter.trust.is_junk, words)) > len(words) / 2:
        return replace(with_type(element, words), styles=element.styles)
    if element.kind == "table":
        return merged_table(element, words, rewriter)
    area = Box.around([around(words), element.box or around(words)]).grown(4 * SLACK, 0)
    text = rewriter.rewrite(element.text, _without_marker(words, element), area, element)
    element = with_type(replace(element, text=text, origin="text-layer"), words)
    is_numbered_anew = element.kind == "list_item" and text[:1] != claim.element.text[:1]
    return with_own_marker(element) if is_numbered_anew else element


def _may_be_drawn(element: Element, rewriter: Rewriter) -> bool:
    """For an element that got no word: whether there is ink that it could be a reading of."""
    source = rewriter.source
    if element.kind.startswith("checkbox") and not element.text:
        return True
    if not element.text.strip():
        return bool(element.box and source.other_ink.letters_in(element.box))
    box = element.box or Box(0, 0, 0, 0)
    if rewriter.has_ink_for(element.text, box) or source.other_ink.is_marked(box):
        return True
    junk = sum(len(word.text) for word in source.words if rewriter.trust.is_junk(word))
    elsewhere = source.other_ink.letters_in(WHOLE_PAGE) + junk
    return elsewhere > len(letters_of(element.text)) / 2 and not rewriter.is_printed(element.text)


def _without_marker(words: list[Word], element: Element) -> list[Word]:
    """Without the bullet, box or number that begins an item, unless the model wrote it as text."""
    first, *rest = words
    if element.kind != "list_item" and not element.kind.startswith("checkbox"):
        return words
    bullet = _BULLET.match(first.text)
    marker = bullet[0] if bullet else element.marker
    if not marker or not first.text.startswith(marker) or element.text.startswith(first.text + " "):
        return words
    kept = slice(len(marker), None)
    cut = replace(first, text=first.text[kept], fonts=first.fonts[kept], styles=first.styles[kept])
    return [cut, *rest] if cut.text else rest
