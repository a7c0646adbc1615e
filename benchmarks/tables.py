"""How the time for a table or a page of prose grows with its rows."""

import time
from collections.abc import Callable
from functools import partial

import mlx_rep
from benchmarks.timing import header, row
from mlx_rep import Cell, Document, Result
from mlx_rep.reading.recognise import dialects
from mlx_rep.result.elements import table
from tests.reading.pdfs import merged, page_of, source_of, write

COLUMNS, FEW, MANY = 30, 16, 160


def merging(rows: int, is_shifted: bool) -> Callable[[], object]:
    """A ruled table in small type. A model that shifts its columns has it rebuilt."""
    cells = [Cell(str(1000 + 37 * y + x), y, x) for y in range(rows) for x in range(COLUMNS)]
    words = [write(10 + 3 * c.row, c.text, 14 + 16 * c.column, size=2.5) for c in cells]
    bottom = 686.5 - 4.2 * rows
    rules = [f"10 {686.5 - 4.2 * y} 480 0.1 re f\n" for y in range(rows + 1)]
    rules += [f"{10 + 16 * x} {bottom} 0.1 {686.5 - bottom} re f\n" for x in range(COLUMNS + 1)]
    source = source_of(page_of(*words, *rules))
    shift = (Cell(c.text, c.row, (c.column + c.row * is_shifted) % COLUMNS) for c in cells)
    return partial(merged, source, table(shift, box=(0, 0, 1, 1)))


def ragged(rows: int) -> Callable[[], object]:
    """One row as wide as the table is long."""
    text = "|a" * 20 * rows + "|\n" + "|b|\n" * 20 * rows
    return lambda: Document([Result(elements=dialects.parse(text))]).markdown


def prose(rows: int) -> Callable[[], object]:
    """A page in tiny type, with 125 words in each line."""
    line = " ".join(["the", "boat", "came", "in", "late"] * 25)
    data = page_of(*(write(10 + 2 * row, line, 10, size=2) for row in range(rows)))
    return partial(mlx_rep.read, data, effort="fast")


def seconds(work: Callable[[], object]) -> float:
    work()  # The page's ink is mapped once, whatever its table.
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


if __name__ == "__main__":
    header("Seconds", ["Table", f"{FEW} rows", f"{MANY} rows", "Ratio"])
    ways = {
        "Stands": partial(merging, is_shifted=False),
        "Rebuilt": partial(merging, is_shifted=True),
        "Ragged, with 20 times the rows": ragged,
        "Prose, with 125 words a row": prose,
    }
    for name, make in ways.items():
        few, many = seconds(make(FEW)), seconds(make(MANY))
        row(name, f"{few:.2f}", f"{many:.2f}", f"{many / few:.1f}")
