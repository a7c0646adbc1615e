"""Doubts a table whose columns don't hold as much writing as those on the page."""

from __future__ import annotations

from mlx_rep.reading.page import Page
from mlx_rep.reading.source import Source
from mlx_rep.reading.text import letter_count
from mlx_rep.result.elements import Element, table_size

_FEWEST_ROWS = 3
_MISPLACED = 0.15  # The share of the letters that would have to change columns.


def report_shifted_columns(page: Page, source: Source) -> Page:
    """Doubt each table whose columns hold other shares of its letters than the page's do.

    Ink is the only witness on a scan, and it can tell a column of names from one of prices.
    """
    for element in page.elements:
        if not element.box or not element.cells or element.origin == "text-layer":
            continue
        if _is_shifted(element, source.ink.letters_by_column(element.box)):
            message = "this table's columns don't match the page's: some may be out of place"
            page = page.with_doubt("unread", message, element)
    return page


def _is_shifted(table: Element, on_the_page: list[int]) -> bool:
    rows, columns = table_size(table.cells)
    on_the_page = [count for count in on_the_page if count >= rows / 2]
    read = [0] * columns
    for cell in table.cells:
        read[cell.column] += letter_count(cell.text) if cell.column_span == 1 else 0
    read = [count for count in read if count >= rows / 2]
    if rows < _FEWEST_ROWS or len(on_the_page) != len(read) or not read:
        return False
    # A table in a script that runs from the right may have been read from either side.
    orders = [read] if table.text.isascii() else [read, read[::-1]]
    return min(_misplaced(order, on_the_page) for order in orders) > _MISPLACED


def _misplaced(ours: list[int], theirs: list[int]) -> float:
    return sum(abs(a / sum(ours) - b / sum(theirs)) for a, b in zip(ours, theirs)) / 2
