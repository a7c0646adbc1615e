"""OTSL, the table markup of DocTags, DocLang and PaddleOCR-VL: a tag before each cell."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from mlx_rep.reading.recognise.dialects.emphasis import MARK, unmarked
from mlx_rep.result.elements import Cell, table_size

NAMES = r"[felux]cel|[cr]hed|corn|srow|nl"
_TAG = re.compile(f"<({NAMES})>")
# The step to the cell that a tag continues, in rows and columns.
_CONTINUES = {"lcel": (0, 1), "ucel": (1, 0), "xcel": (1, 0)}


def parse(markup: str) -> list[Cell]:
    first, *rest = _TAG.split(MARK.sub(" ", markup))
    return cells_of([("nl", first), *zip(rest[::2], rest[1::2])])


def cells_of(tagged: Iterable[tuple[str, str]]) -> list[Cell]:
    """From each tag's name and the text after it. Text after any tag makes a cell."""
    cells: list[Cell] = []
    owners: dict[tuple[int, int], int] = {}  # For each place of the grid, its index in `cells`.
    row = 0
    column = 0
    for tag, markup in tagged:
        text, styles = unmarked(markup)
        if tag == "nl":
            row += bool(column)
            column = 0
            if not text:
                continue
        up, left = _CONTINUES.get(tag, (0, 0))
        owner = None if text else owners.get((row - up, column - left))
        if owner is None:
            owners[row, column] = len(cells)
            cells.append(Cell(text, row, column, is_header=tag in ("ched", "corn"), styles=styles))
        else:
            owners[row, column] = owner
        column += 1
    return [_spanning(cell, index, owners) for index, cell in enumerate(cells)]


def _spanning(cell: Cell, index: int, owners: dict[tuple[int, int], int]) -> Cell:
    """With the largest rectangle of places that are all its own."""
    across = 1
    while owners.get((cell.row, cell.column + across)) == index:
        across += 1
    down = 1
    while all(owners.get((cell.row + down, cell.column + n)) == index for n in range(across)):
        down += 1
    return replace(cell, row_span=down, column_span=across)


def write(cells: Sequence[Cell]) -> str:
    rows, columns = table_size(cells)
    grid = [["<ecel>"] * columns for _ in range(rows)]
    for cell in cells:
        for down in range(cell.row_span):
            for across in range(cell.column_span):
                tag = "<xcel>" if down and across else "<ucel>" if down else "<lcel>"
                grid[cell.row + down][cell.column + across] = tag
        tag = "<ched>" if cell.is_header else "<fcel>"
        grid[cell.row][cell.column] = tag + cell.text if cell.text else "<ecel>"
    return "".join("".join(row) + "<nl>" for row in grid)
