"""Drops the elements and the rows that say again what was already read from the same ink."""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby

from mlx_rep.reading.page import Page
from mlx_rep.reading.recognise.coverage import Coverage
from mlx_rep.reading.recognise.reading import Event, Note, PageReading
from mlx_rep.result.elements import Element, rows_of, table

_A_RUN = 3  # Fewer elements or rows may well recur on a true page, and boxes can be far out.
_SPARE_ROWS = 1.2  # Rows read for each line of ink. Lines that touch count as one.


def drop_duplicates(reading: PageReading, page: Page) -> PageReading:
    """Drop runs of elements that repeat on ink already read, and exact twins."""
    coverage = Coverage(page.ink)

    def is_duplicate(element: Element) -> bool:
        if coverage.is_duplicate(element):
            return True
        coverage.add(element)
        return False

    kept: list[Element] = []
    for are_duplicates, group in groupby(reading.elements, key=is_duplicate):
        run = list(group)
        dropped = [e for e in run if are_duplicates and (len(run) >= _A_RUN or coverage.is_twin(e))]
        kept += [element for element in run if element not in dropped]
        if words := " ".join(element.text for element in dropped).strip():
            reading = reading.with_notes(Note(Event.DROPPED_DUPLICATE, dropped[0], words))
    return reading.with_elements(kept)


def drop_repeated_rows(reading: PageReading, page: Page) -> PageReading:
    """Drop a block of rows that comes again, if the table's lines of ink fit what is left."""
    elements = list(reading.elements)
    for index, element in enumerate(elements):
        copies = spare_rows(element, page)
        rows = rows_of(element.cells)
        kept = [row for number, row in enumerate(rows) if number not in copies]
        if copies and len(kept) <= _rows_with_ink(element, page):
            cells = [replace(cell, row=number) for number, row in enumerate(kept) for cell in row]
            cells = [replace(c, row_span=min(c.row_span, len(kept) - c.row)) for c in cells]
            elements[index] = table(cells, **vars(element))
            dropped = " ".join(cell.text for number in sorted(copies) for cell in rows[number])
            reading = reading.with_notes(Note(Event.DROPPED_ROWS, element, dropped))
    return reading.with_elements(elements)


def spare_rows(element: Element, page: Page) -> set[int]:
    """The rows of each block that stood earlier in the same order, if ink is lacking for them."""
    rows = [tuple(cell.text for cell in row) for row in rows_of(element.cells)]
    seen = set()
    copies: set[int] = set()
    for start in range(len(rows) - _A_RUN + 1):
        block = tuple(rows[start : start + _A_RUN])
        if block in seen and len(set(block)) == _A_RUN:
            copies.update(range(start, start + _A_RUN))
        seen.add(block)
    return copies if copies and len(rows) > _rows_with_ink(element, page) else set()


def _rows_with_ink(element: Element, page: Page) -> float:
    return _SPARE_ROWS * len(page.ink.lines_in(element.box)) if element.box else 0
