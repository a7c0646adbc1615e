"""Finds rows and sentences that a reading has more often than the page has ink for."""

from __future__ import annotations

import re
from dataclasses import replace

from mlx_rep.reading.page import Page
from mlx_rep.reading.source import Source
from mlx_rep.reading.text import comparable, letter_count, quoted
from mlx_rep.result.elements import Element, rows_of, table

_SEVERAL_ROWS = 3  # Distinct rows in a block. Fewer may well recur on a true page.
_SPARE_ROWS = 1.2  # Rows read for each line of ink. Lines that touch count as one.
_A_SENTENCE = 20  # Letters, at least.
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。।])")


def drop_repeated_rows(page: Page, source: Source) -> Page:
    """Drop a block of rows that comes again, if the table's lines of ink fit what is left."""
    elements = list(page.elements)
    for index, element in enumerate(elements):
        rows = rows_of(element.cells)
        texts = [tuple(cell.text for cell in row) for row in rows]
        copies = _copied_rows(texts)
        lines = len(source.ink.lines_in(element.box)) if copies and element.box else 0
        if not copies or len(rows) <= _SPARE_ROWS * lines:
            continue
        kept = [row for number, row in enumerate(rows) if number not in copies]
        if len(kept) / _SPARE_ROWS <= lines:
            cells = [replace(cell, row=number) for number, row in enumerate(kept) for cell in row]
            cells = [replace(c, row_span=min(c.row_span, len(kept) - c.row)) for c in cells]
            elements[index] = table(cells, **element)
            message = (
                f"{len(copies)} rows were dropped: they repeat, and the table has no ink for them"
            )
            page = page.with_doubt("dropped", message, element)
        else:
            message = f"{len(copies)} rows repeat earlier ones; they were kept"
            page = page.with_doubt("repeat", message, element)
    return page.with_elements(elements)


def _copied_rows(rows: list[tuple[str, ...]]) -> set[int]:
    """The rows of each block that stood earlier in the same order."""
    seen = set()
    copies: set[int] = set()
    for start in range(len(rows) - _SEVERAL_ROWS + 1):
        block = tuple(rows[start : start + _SEVERAL_ROWS])
        if block in seen and len(set(block)) == _SEVERAL_ROWS:
            copies.update(range(start, start + _SEVERAL_ROWS))
        seen.add(block)
    return copies


def report_repeated_sentences(page: Page, source: Source) -> Page:
    """Doubt a sentence that follows itself. A count of letters is too rough to cut it by."""
    last = ""
    for element in page.elements:
        is_prose = element.kind not in ("table", "code", "formula")
        for number, sentence in enumerate(_SENTENCE_END.split(element.text) if is_prose else ()):
            is_a_copy = len(last) >= _A_SENTENCE and comparable(sentence) == last
            last = comparable(sentence) or last
            is_a_line = number == 0 and not element.box and not sentence.endswith(".")
            if is_a_copy and not is_a_line and not _has_ink_for(element, sentence, source):
                message = f"{quoted(sentence)} is said twice in a row; both were kept"
                page = page.with_doubt("repeat", message, element)
                break
    return page


def _has_ink_for(element: Element, sentence: str, source: Source) -> bool:
    if element.origin == "text-layer" or not element.box:
        return element.origin == "text-layer"
    least = letter_count(element.text) - 0.6 * letter_count(sentence)
    return source.ink.letters_in(element.box) > least
