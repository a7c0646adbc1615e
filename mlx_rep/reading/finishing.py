"""From a checked page to its `Result`, with boxes on the page as it was given."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from mlx_rep.reading import dialects
from mlx_rep.reading.decoding.decoder import Decoded
from mlx_rep.reading.export.markdown import with_markdown
from mlx_rep.reading.page import PageReading
from mlx_rep.result import Doubt, Result
from mlx_rep.result.elements import Box, Element


def finished(
    decoded: Decoded, parsed: PageReading, page: PageReading, doubts: list[Doubt]
) -> Result:
    """Return the result of a `page` that began as `parsed`, with its boxes turned back."""
    result = replace(decoded.result, passes=decoded.answer.runner.passes)
    elements = list(page.elements)
    dialect = dialects.dialect_of_answer(decoded.said, decoded.request.dialect)
    if dialect.steering and _contents(elements) != _contents(parsed.elements):
        # Callers hand DocTags on to other tools, so it is kept in step with the elements.
        text, placed = dialect.steering.write(elements)
        doubts = [_moved(doubt, elements, placed) for doubt in doubts]
        elements = placed
        result = replace(result, text=text, answer_start=0)
    turns = decoded.source.turns
    elements = [replace(e, box=e.box and _as_given(e.box, turns)) for e in elements]
    doubts = [replace(d, box=d.box and (*_as_given(Box(*d.box), turns),)) for d in doubts]
    doubts.sort(key=lambda doubt: doubt.start)
    return with_markdown(replace(result, elements=elements, doubts=doubts, rotation=90 * turns))


def _contents(elements: Sequence[Element]) -> list[tuple[object, ...]]:
    return [(element.kind, element.text, element.cells) for element in elements]


def _as_given(box: Box, turns: int) -> Box:
    return Box(*(round(side, 5) for side in Box.scaled(box.turned(-turns), 1, 1)))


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
