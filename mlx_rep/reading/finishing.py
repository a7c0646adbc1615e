"""From a checked page to its `Result`, with boxes on the page as it was given."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mlx_rep.reading.analysis import Analysis
from mlx_rep.reading.evidence import with_evidence
from mlx_rep.reading.export.markdown import with_markdown
from mlx_rep.reading.page import WHOLE_PAGE, Page
from mlx_rep.reading.recognise.dialects import doctags
from mlx_rep.reading.recognise.dialects.dialect import Dialect
from mlx_rep.reading.recognise.links import add_links
from mlx_rep.reading.recognise.reading import Event, Note, PageReading
from mlx_rep.reading.structure.furniture import with_proofs
from mlx_rep.reading.verify.comparison import Comparison
from mlx_rep.reading.verify.doubts import doubts_of, of_missing_fonts
from mlx_rep.result import Doubt, Result
from mlx_rep.result.elements import Box, Element, PlacedWord


def without_a_model(analysis: Analysis) -> Result:
    """The page as its words make it. What only a model could have settled is a doubt."""
    page = analysis.page
    reasons = [(need.reason, need.box) for need in analysis.needs]
    if page.is_a_scan and not page.is_read_by_ocr and not analysis.is_blank:
        reasons.append(("a page that the OCR engine can't read", WHOLE_PAGE))
    notes = (Note(Event.NOT_ASKED, Element("text", box=box), "", why) for why, box in reasons)
    reading = PageReading(notes=tuple(notes), asked=frozenset())
    reading = Comparison(reading, page, analysis.regions).settled()
    doubts = doubts_of(reading, page, [], checks_ink=page.is_read_by_ocr)
    result = Result(finish_reason="stop", doubts=doubts, read_by="words")
    return finished(result, reading, analysis, doctags.DIALECT, () if analysis.is_blank else None)


def finished(
    result: Result,
    reading: PageReading,
    analysis: Analysis,
    dialect: Dialect,
    said: Sequence[Element] | None,
) -> Result:
    """Return the result with the reading's elements, and its Markdown.

    `said` are the elements of the result's text, if that is about the whole page.
    """
    page = analysis.page
    reading = with_evidence(add_links(reading, page), page, analysis.given)
    # Callers hand DocTags on to other tools, so it is kept in step with the elements.
    if said is None or (dialect.steering and _contents(reading.elements) != _contents(said)):
        text, elements = (dialect.steering.write if dialect.steering else _plain)(reading.elements)
        doubts = [_moved(doubt, reading.elements, elements) for doubt in result.doubts]
        result = replace(result, text=text, answer_start=0, elements=elements, doubts=doubts)
    else:
        result = replace(result, elements=list(reading.elements))
    result = as_given(replace(result, page_size=analysis.given.size), page)
    return replace(result, doubts=[*of_missing_fonts(analysis.given.undrawn), *result.doubts])


def as_given(result: Result, page: Page) -> Result:
    """Return the result with its Markdown, and with its boxes on the page as it was given."""
    doubts = [_at_its_words(doubt, result) for doubt in result.doubts]
    elements = [_as_given(element, page) for element in result.elements or ()]
    doubts = [replace(d, box=d.box and (*page.as_given(Box(*d.box)),)) for d in doubts]
    doubts.sort(key=lambda doubt: doubt.start)
    rotation = 90 * page.turns
    result = replace(result, elements=elements, doubts=doubts, rotation=rotation)
    return with_markdown(replace(result, elements=with_proofs(result)))


def _as_given(element: Element, page: Page) -> Element:
    words = tuple(word._replace(box=page.as_given(word.box)) for word in element.words)
    return replace(element, box=element.box and page.as_given(element.box), words=words)


def _at_its_words(doubt: Doubt, result: Result) -> Doubt:
    """A doubt about a scan's words, with the span that they have in the final text."""
    if doubt.kind != "misread" or not doubt.box:
        return doubt
    box = Box(*doubt.box)
    for element in result.elements or ():
        spans = [span for word, span in _word_spans(element, result.text) if box.holds(word.box)]
        if spans:
            return replace(doubt, start=spans[0][0], end=spans[-1][1])
    return doubt


def _word_spans(element: Element, text: str) -> Iterator[tuple[PlacedWord, tuple[int, int]]]:
    at = max(text.find(element.text[:40], element.start, element.end), element.start)
    for word in element.words:
        if (start := text.find(word.text, at, element.end)) >= 0:
            at = start + len(word.text)
            yield word, (start, at)


def _plain(elements: Sequence[Element]) -> tuple[str, list[Element]]:
    text = ""
    placed = []
    for element in elements:
        placed.append(replace(element, start=len(text), end=len(text) + len(element.text)))
        text += element.text + "\n\n"
    return text.removesuffix("\n\n"), placed


def _contents(elements: Sequence[Element]) -> list[tuple[object, ...]]:
    return [(element.kind, element.text, element.cells) for element in elements]


def _moved(doubt: Doubt, old: Sequence[Element], new: Sequence[Element]) -> Doubt:
    """With its span in the text that was written anew."""
    if doubt.start == doubt.end and doubt.box:  # It may be about words that no model wrote.
        box = Box(*doubt.box)
        there = [e for e in new if e.box and e.text and box.holds(e.box)]
        if there and doubt.kind in ("unchecked", "text-layer", "unplaced"):
            return replace(doubt, start=there[0].start, end=there[-1].end)
    wrote = [(before, after) for before, after in zip(old, new) if before.end]

    def place(at: int, is_an_end: bool) -> int:
        for before, after in wrote:
            if at < before.end or (is_an_end and at == before.end):
                if at == before.end:
                    return after.end
                return min(after.start + max(at - before.start, 0), after.end)
        return new[-1].end if new else 0

    start = place(doubt.start, is_an_end=False)
    return replace(doubt, start=start, end=max(place(doubt.end, doubt.end > doubt.start), start))
