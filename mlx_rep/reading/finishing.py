"""From a checked page to its `Result`, with boxes on the page as it was given."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from mlx_rep.reading import dialects
from mlx_rep.reading.decoding.decoder import Decoded
from mlx_rep.reading.export.markdown import with_markdown
from mlx_rep.reading.page import Page
from mlx_rep.result import Doubt, Result
from mlx_rep.result.elements import Box, Element


def finished(decoded: Decoded, page: Page) -> Result:
    """Return a checked page's result, with its Markdown, and its boxes turned back."""
    result = replace(decoded.result, passes=decoded.answer.runner.passes)
    elements = list(page.elements)
    doubts = [_with_a_box(doubt, elements) for doubt in page.doubts]
    dialect = dialects.dialect_of_answer(result.text, decoded.asking.dialect)
    if dialect.steering and _contents(elements) != _contents(decoded.page.elements):
        # Callers hand DocTags on to other tools, so it is kept in step with the elements.
        text, placed = dialect.steering.write(elements)
        doubts = [_moved(doubt, elements, placed) for doubt in doubts]
        elements = placed
        tokens = decoded.asking.request.model.token_classes.encode(text)
        result = replace(result, text=text, tokens=tokens, generation_tokens=len(tokens))
    turns = decoded.source.turns
    elements = [replace(e, box=e.box and _as_given(e.box, turns)) for e in elements]
    doubts = [replace(d, box=d.box and (*_as_given(Box(*d.box), turns),)) for d in doubts]
    doubts.sort(key=lambda doubt: doubt.start)
    return with_markdown(replace(result, elements=elements, doubts=doubts, rotation=90 * turns))


def _contents(elements: Sequence[Element]) -> list[tuple[object, ...]]:
    return [(element.kind, element.text, element.cells) for element in elements]


def _as_given(box: Box, turns: int) -> Box:
    return Box(*(round(side, 5) for side in Box.scaled(box.turned(-turns), 1, 1)))


def _with_a_box(doubt: Doubt, elements: Sequence[Element]) -> Doubt:
    """A doubt about the answer gets the box of the element that it ends in."""
    if doubt.box or doubt.start == doubt.end:
        return doubt
    boxes = (e.box for e in elements if e.box and e.start < doubt.end <= e.end)
    return replace(doubt, box=next(boxes, None))


def _moved(doubt: Doubt, old: Sequence[Element], new: Sequence[Element]) -> Doubt:
    """With its span in the text that was written anew."""

    def place(at: int, is_an_end: bool) -> int:
        for before, after in zip(old, new):
            if at < before.end or (is_an_end and at == before.end):
                if at == before.end:
                    return after.end
                return min(after.start + max(at - before.start, 0), after.end)
        return new[-1].end if new else 0

    start = place(doubt.start, is_an_end=False)
    return replace(doubt, start=start, end=max(place(doubt.end, doubt.end > doubt.start), start))
