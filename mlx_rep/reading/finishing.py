"""From a checked page to its `Result`, with boxes on the page as it was given."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mlx_rep.reading import dialects
from mlx_rep.reading.decoding.decoder import Decoded
from mlx_rep.reading.dialect import Dialect
from mlx_rep.reading.export.markdown import with_markdown
from mlx_rep.reading.page import PageReading
from mlx_rep.reading.source import PageSource
from mlx_rep.result import Doubt, Result
from mlx_rep.result.elements import Box, Element, PlacedWord


def finished(
    decoded: Decoded, parsed: PageReading, page: PageReading, doubts: list[Doubt]
) -> Result:
    """Return the result of a `page` that began as `parsed`, with its boxes still upright."""
    result = replace(decoded.result, passes=decoded.answer.runner.passes, read_by="model")
    dialect = dialects.dialect_of_answer(decoded.said, decoded.request.dialect)
    # Callers hand DocTags on to other tools, so it is kept in step with the elements.
    is_out_of_step = dialect.steering and _contents(page.elements) != _contents(parsed.elements)
    if is_out_of_step or page.vouched:
        return written(result, page, doubts, dialect)
    return replace(result, elements=list(page.elements), doubts=doubts)


def written(result: Result, page: PageReading, doubts: list[Doubt], dialect: Dialect) -> Result:
    """Return the result with the page's elements as its text: in DocTags, or else plain."""
    text, placed = (dialect.steering.write if dialect.steering else _plain)(page.elements)
    doubts = [_moved(doubt, page.elements, placed) for doubt in doubts]
    return replace(result, text=text, answer_start=0, elements=placed, doubts=doubts)


def as_given(result: Result, source: PageSource) -> Result:
    """Return the result with its Markdown, and with its boxes on the page as it was given."""
    doubts = [_at_its_words(doubt, result) for doubt in result.doubts]
    elements = [_as_given(element, source) for element in result.elements or ()]
    doubts = [replace(d, box=d.box and (*source.as_given(Box(*d.box)),)) for d in doubts]
    doubts.sort(key=lambda doubt: doubt.start)
    rotation = 90 * source.turns
    return with_markdown(replace(result, elements=elements, doubts=doubts, rotation=rotation))


def _as_given(element: Element, source: PageSource) -> Element:
    words = tuple(word._replace(box=source.as_given(word.box)) for word in element.words)
    return replace(element, box=element.box and source.as_given(element.box), words=words)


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
        if there and doubt.kind in ("unchecked", "text-layer"):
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
