"""Elements that are made of a page's words alone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median

from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.source import PageSource
from mlx_rep.reading.source.grid import grid_of, table_of
from mlx_rep.reading.source.lines import (
    Line,
    around,
    lines_of,
    paragraphs_of,
    rows_of_words,
    text_of,
    typical,
)
from mlx_rep.reading.source.placing import inserted, labelled_by_place
from mlx_rep.reading.text import comparable
from mlx_rep.result.elements import Element

_FEWEST_ROWS = 3
_LONGEST_CELL = 4  # Words, in the median. Longer ones side by side are columns of prose.


def with_words_as_elements(
    elements: Sequence[Element], words: Sequence[Word], source: PageSource
) -> list[Element]:
    """The elements, and among them, in reading order, what these words make. Furniture is last."""
    pictures = [e.box for e in elements if e.kind == "picture" and e.box]
    loose = [w for w in words if not w.turns and not any(box.holds(w.box) for box in pictures)]
    new = []
    large = set()  # Larger type than the body's is no running header.
    in_tables: set[Word] = set()
    for own in _tables([w for w in loose if source.furniture.get(w) != "watermark"], source):
        new.append(
            table_of(
                (placed.cell for placed in grid_of(own, source)),
                box=around(own),
                origin="text-layer",
            )
        )
        in_tables.update(own)
    words = [word for word in words if word not in in_tables]
    prose = [word for word in words if word not in source.furniture]
    for own in paragraphs_of(lines_of(prose, source.aspect)):
        if comparable(text_of(own)):
            new.append(Element("text", text_of(own), around(own), "text-layer"))
        if typical(own).size > 1.2 * source.body.size:
            large.add(around(own))
    result = list(elements)
    for element in sorted(new, key=lambda e: (round(e.box.top, 2), e.box.left) if e.box else ()):
        others = [other for other in (*elements, *new) if other is not element]
        is_large = element.box in large
        result = inserted(result, element if is_large else labelled_by_place(element, others))
    end = max((element.end for element in elements), default=0)
    for name in sorted(set(source.furniture.values())):
        if own := [word for word in words if source.furniture.get(word) == name]:
            element = Element("page_footer", text_of(own), around(own), "text-layer", subtype=name)
            result.append(replace(element, start=end, end=end))
    return result


def _tables(words: Sequence[Word], source: PageSource) -> Iterator[list[Word]]:
    """Runs of rows that each have several short cells."""
    runs: list[list[list[Word]]] = [[]]
    for row in rows_of_words(words):
        box = around(row)
        if runs[-1] and box.top - around(runs[-1][-1]).bottom > 2 * box.height:
            runs.append([])
        if len(lines_of(row, source.aspect)) > 1:
            runs[-1].append(row)
        else:
            runs.append([])
    for rows in runs:
        own = [word for row in rows for word in row]
        lines = lines_of([w for w in own if w not in source.furniture], source.aspect)
        lengths = [len(line.words) for line in lines or [Line(())]]
        if len(rows) >= _FEWEST_ROWS and median(lengths) <= _LONGEST_CELL:
            yield own
