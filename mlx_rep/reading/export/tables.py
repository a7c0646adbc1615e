"""A document's tables, by themselves."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlx_rep.reading.export.escaping import as_plain_text
from mlx_rep.reading.export.sheets import to_csv, to_xlsx
from mlx_rep.reading.structure import structure
from mlx_rep.result import Result
from mlx_rep.result.elements import Box, Cell, table_size

# Not 007, which is a code, nor 1.000, which may be a thousand.
_A_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,10})(?:\.\d\d?)?")


@dataclass(frozen=True)
class Table:
    """One that runs over several pages is whole, and has the `page` and `box` of its first part."""

    cells: tuple[Cell, ...]
    page: int
    box: Box | None
    caption: str = ""

    @property
    def rows(self) -> list[list[str]]:
        """A cell that spans several places has its text in the first."""
        return self._grid(fills_headers=False)

    def to_pandas(self) -> Any:
        """A `DataFrame` of strings, whose columns are named by the header rows."""
        try:
            import pandas
        except ImportError as error:
            raise ImportError("to_pandas needs pandas: install the `pandas` extra") from error
        rows = self._grid(fills_headers=True)
        depth = max(
            (c.row + c.row_span for c in self.cells if c.is_header and not c.row), default=0
        )
        while depth and any(c.is_header and c.column and c.row == depth for c in self.cells):
            depth += 1
        names = [" ".join(dict.fromkeys(filter(None, own))) for own in zip(*rows[:depth])]
        return pandas.DataFrame(rows[depth:], columns=names or None)

    def _grid(self, fills_headers: bool) -> list[list[str]]:
        height, width = table_size(self.cells)
        grid = [[""] * width for _ in range(height)]
        for cell in self.cells:
            across = cell.column_span if fills_headers and cell.is_header else 1
            text = as_plain_text(cell.text, cell.styles)
            grid[cell.row][cell.column : cell.column + across] = [text] * across
        return grid


def tables_of(pages: Sequence[Result]) -> list[Table]:
    blocks = structure(pages)
    captions = {block.owner: block.element.text for block in blocks if block.owner}
    return [
        Table(block.element.cells, block.page.page or 1, block.element.box, captions.get(block, ""))
        for block in blocks
        if block.element.cells and not block.is_furniture
    ]


def table_files(pages: Sequence[Result], path: Path) -> dict[Path, bytes]:
    """A workbook with a sheet for each table; or a CSV file for each, the first at `path`."""
    tables = tables_of(pages)
    if not tables:
        warnings.warn(f"{path} is empty, since the document has no table", stacklevel=2)
    if path.suffix.lower() == ".xlsx":
        names = (f"Table {number}, page {table.page}" for number, table in enumerate(tables, 1))
        sheets = ([list(map(_typed, row)) for row in table.rows] for table in tables)
        return {path: to_xlsx(dict(zip(names, sheets)))}
    paths = [path, *(path.with_stem(f"{path.stem}-table-{n + 1}") for n in range(1, len(tables)))]
    return {path: b""} | {name: to_csv(table.rows) for name, table in zip(paths, tables)}


def _typed(text: str) -> str | float:
    return float(text) if _A_PLAIN_NUMBER.fullmatch(text) else text
