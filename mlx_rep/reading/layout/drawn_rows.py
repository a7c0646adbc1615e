"""A table's rows, from the order in which a PDF draws its lines.

Word processors, browsers and TeX draw a table cell by cell and row by row. Columns of prose are
drawn one after the other. So the order tells the two apart where cells are as long as prose.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.page.lines import Line
from mlx_rep.result.elements import Box

_TALLEST_CELL = 10  # Lines. A longer text is a column.
# In the height of a line.
_WIDEST_GAP_IN_A_CELL = 1.2
_WIDEST_GAP_BETWEEN_ROWS = 2.5


@dataclass
class Row:
    """Cells side by side, each a list of lines. Any other line is a row of one cell."""

    cells: list[list[Line]]

    @property
    def lines(self) -> list[Line]:
        return [line for cell in self.cells for line in cell]

    @property
    def box(self) -> Box:
        return _around(self.lines)

    @property
    def has_cells(self) -> bool:
        return len(self.cells) > 1 and max(map(len, self.cells)) <= _TALLEST_CELL

    @property
    def gutters(self) -> list[Box]:
        """The gaps between its cells."""
        boxes = map(_around, self.cells)
        return [one._replace(left=one.right, right=two.left) for one, two in pairwise(boxes)]


def runs_of_rows(lines: Sequence[Line]) -> Iterator[list[Row]]:
    """The rows of several cells that follow each other down the page, and share a gutter."""
    run: list[Row] = []
    for row in _rows(lines):
        if run and not _goes_on(run, row):
            yield run
            run = []
        if row.has_cells:
            run.append(row)
    if run:
        yield run


def cells_as_drawn(lines: Sequence[Line]) -> dict[Word, int]:
    """A number for the cell of each word whose cell the order shows."""
    every_row = _rows(lines)
    loose = [row.box for row in every_row if len(row.cells) == 1]
    # What is drawn apart from a row that it stands in may be the labels of several rows.
    rows = [row for row in every_row if not any(map(row.box.shares_a_row, loose))]
    if all(len(cell) == 1 for row in rows for cell in row.cells):
        # This PDF may draw line by line, so a line that leaves a column empty may go on a row.
        columns = max((len(row.cells) for row in rows), default=0)
        rows = [row for row in rows if len(row.cells) == columns]
    cells = [cell for row in rows for cell in row.cells] if len(rows) > 1 else []
    return {word: at for at, cell in enumerate(cells) for line in cell for word in line.words}


def _rows(lines: Sequence[Line]) -> list[Row]:
    rows: list[Row] = []
    for line in lines:
        if rows and _is_the_next_cell(rows[-1], line):
            # A first cell's lines looked like rows of their own, until this one came beside them.
            while len(rows) > 1 and _is_more_of_the_first_cell(rows[-2], rows[-1], line):
                above = rows.pop(-2)
                rows[-1].cells[0] = above.lines + rows[-1].cells[0]
            rows[-1].cells.append([line])
        elif rows and _is_more_of_the_last_cell(rows[-1], line):
            rows[-1].cells[-1].append(line)
        else:
            rows.append(Row([[line]]))
    return rows


def _is_the_next_cell(row: Row, line: Line) -> bool:
    return line.box.left > row.box.right and line.box.centre[1] < row.box.bottom


def _is_more_of_the_first_cell(above: Row, row: Row, beside: Line) -> bool:
    box = above.box
    is_beside = box.right < beside.box.left and beside.box.top < box.centre[1] < row.box.top
    return len(above.cells) == len(row.cells) == 1 and is_beside


def _is_more_of_the_last_cell(row: Row, line: Line) -> bool:
    if len(row.cells) == 1 or line.box.left < row.gutters[-1].left:
        return False
    last = row.cells[-1][-1].box
    gap = (line.box.top - last.bottom) / (line.box.height or 1)
    return line.box.shares_a_column(last) and -0.5 < gap < _WIDEST_GAP_IN_A_CELL


def _goes_on(run: list[Row], row: Row) -> bool:
    """A lone line ends a run, unless it keeps to the first column."""
    last = run[-1]
    gap = (row.box.top - last.box.bottom) / (row.lines[0].box.height or 1)
    if not -0.5 < gap < _WIDEST_GAP_BETWEEN_ROWS:
        return False
    if not row.has_cells:
        return row.box.right < last.gutters[0].right
    return any(one.shares_a_column(other) for one in last.gutters for other in row.gutters)


def _around(lines: list[Line]) -> Box:
    return Box.around(line.box for line in lines)
