"""The words that no element took, as elements of their own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from statistics import median

from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.checks.placing import inserted, labelled_by_place
from mlx_rep.reading.checks.words.tables import filled
from mlx_rep.reading.source import Source
from mlx_rep.reading.source.grid import cells_of
from mlx_rep.reading.source.lines import lines_of, paragraphs_of, rows_of_words, text_of
from mlx_rep.reading.text import comparable
from mlx_rep.result.elements import Box, Element, table

_FEWEST_ROWS = 3
_LONGEST_CELL = 4  # Words, in the median. Longer ones side by side are columns of prose.


def with_leftovers(
    elements: Sequence[Element], words: Sequence[Word], source: Source
) -> list[Element]:
    """The elements, and among them, in reading order, what these words make."""
    pictures = [e.box for e in elements if e.kind == "picture" and e.box]
    loose = [w for w in words if not w.turns and not any(box.holds(w.box) for box in pictures)]
    new = []
    in_tables = set()
    for own in _tables(loose, source):
        cells = filled(cells_of(own, source))
        new.append(table(cells, box=_around(own), origin="text-layer"))
        in_tables.update(own)
    lines = lines_of([word for word in words if word not in in_tables], source.aspect)
    for own in paragraphs_of(lines):
        if comparable(text_of(own)):
            new.append(Element("text", text_of(own), _around(own), "text-layer"))
    result = list(elements)
    for element in sorted(new, key=lambda e: (round(e.box.top, 2), e.box.left) if e.box else ()):
        result = inserted(result, labelled_by_place(element, [*elements, *_others(new, element)]))
    return result


def _others(elements: list[Element], one: Element) -> list[Element]:
    return [element for element in elements if element is not one]


def _around(words: Sequence[Word]) -> Box:
    return Box.around(word.box for word in words)


def _tables(words: Sequence[Word], source: Source) -> Iterator[list[Word]]:
    """Runs of rows that each have several short cells."""
    runs: list[list[list[Word]]] = [[]]
    for row in rows_of_words(words):
        box = _around(row)
        if runs[-1] and box.top - _around(runs[-1][-1]).bottom > 2 * box.height:
            runs.append([])
        if len(lines_of(row, source.aspect)) > 1:
            runs[-1].append(row)
        else:
            runs.append([])
    for rows in runs:
        own = [word for row in rows for word in row]
        lengths = [len(line.words) for line in lines_of(own, source.aspect)]
        if len(rows) >= _FEWEST_ROWS and median(lengths) <= _LONGEST_CELL:
            yield own
