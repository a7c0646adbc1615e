"""The layouts of tables, by tags, by rules and by gaps, and the checks that each must pass."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from mlx_rep.inputs.tags import TaggedCell
from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.layout.alignments import SAME_RULE, aligned_words, has_no_letter
from mlx_rep.reading.layout.grid import grid_of
from mlx_rep.reading.layout.paragraphs import ParagraphBuilder
from mlx_rep.reading.layout.region import PlacedCell, Region
from mlx_rep.reading.layout.text_lines import text_lines
from mlx_rep.reading.page import Page
from mlx_rep.reading.page.drawings import Grid
from mlx_rep.reading.page.lines import (
    around,
    in_reading_order,
    is_mostly,
    lines_of,
    rows_of_words,
    text_of,
)
from mlx_rep.result.elements import Box, Cell, table_size

_MOST_OF_A_GRID = 0.8
_FEWEST_ENTRIES = 5
_LONGEST_CELL = 120  # Words. A table that has longer ones only holds a page's layout together.
_PAGE_IN_CONTENTS = re.compile(r"(?:\w{1,2}-)?\d{1,4}|[ivxl]+|[A-Z]")


def tagged_tables(words: Sequence[Word], page: Page) -> Iterator[Region]:
    """The tables that the PDF's tags make, where the words' places agree with them."""
    tables: dict[int, dict[TaggedCell, list[Word]]] = defaultdict(dict)
    for word in words:
        if cell := word.tag.cell:
            tables[cell.table].setdefault(cell, []).append(word)
    for own in tables.values():
        # Rows and columns in which no text begins are only there for spacing.
        rows = sorted({cell.row for cell in own})
        columns = sorted({cell.column for cell in own})
        cells = []
        for tagged, held in own.items():
            row, down = _place(rows, tagged.row, tagged.row + tagged.row_span)
            column, across = _place(columns, tagged.column, tagged.column + tagged.column_span)
            cells.append(_cell(held, row, column, down, across, tagged.is_header))
        is_only_a_layout = max(len(placed.words) for placed in cells) > _LONGEST_CELL
        is_a_table = _has_rows_and_columns(cells) or _is_a_boxed_list(cells)
        if is_a_table and _line_up(cells) and not is_only_a_layout:
            yield _table(cells)


def ruled_tables(words: Sequence[Word], page: Page) -> Iterator[Region]:
    """The tables that grids of rules make. Unruled rows and columns that touch one are its own."""
    free = list(words)
    for grid in page.drawings.grids:
        own = [word for word in free if grid.box.holds(word.box)]
        is_free = len(own) > sum(grid.box.holds(word.box) for word in page.words) / 2
        if not is_free or _is_a_sidebar(grid, own, page):
            continue
        cells = _ruled_cells(grid, own, page)
        if not grid.has_columns and not _is_a_boxed_list(cells):
            continue
        region = _table(cells, grid.box) if cells else _checked(grid_of(own, page), grid.box)
        free = [word for word in free if not grid.box.holds(word.box)]
        for beside in aligned_words(_level_with(grid.box, free), page):
            if around(beside).gap_to(grid.box) < SAME_RULE:
                region = _checked(grid_of([*region.words, *beside], page))
                free = [word for word in free if word not in beside]
        yield region


def unruled_tables(words: Sequence[Word], page: Page) -> Iterator[Region]:
    """The tables that only gaps and level rules show. In a picture, one must pass its checks."""
    level = [word for word in words if not word.turns]
    for own in aligned_words(level, page):
        cells = _as_contents(rows_of_words(own), page) or grid_of(own, page)
        region = _checked(cells)
        is_a_chart = page.drawings.is_in_a_picture(region.box) and (
            region.fault or _fill(cells) < 0.7
        )
        if _has_rows_and_columns(cells) and not is_a_chart and not _are_labels(cells):
            yield region


def _level_with(box: Box, words: list[Word]) -> list[Word]:
    return [word for word in words if box.top < word.box.centre[1] < box.bottom and not word.turns]


def _cell(words: list[Word], *place: int) -> PlacedCell:
    ordered = in_reading_order(words)
    return PlacedCell(Cell(text_of(ordered), *place), ordered)  # type: ignore[arg-type]


def _place(starts: Sequence[float], start: float, end: float) -> tuple[int, int]:
    """The first of these rows or columns that a cell takes, and how many."""
    first = bisect_left(starts, start)
    return first, max(bisect_left(starts, end) - first, 1)


def _table(cells: list[PlacedCell], box: Box | None = None) -> Region:
    words = [word for placed in cells for word in placed.words]
    return Region("table", box or around(words), words, _with_header(cells))


def _with_header(cells: list[PlacedCell]) -> list[PlacedCell]:
    """The first row is a header if it is bolder than the last, or has words over figures."""
    rows, _ = table_size(placed.cell for placed in cells)
    top = [placed for placed in cells if not placed.cell.row]
    below = [placed for placed in cells if placed.cell.row]
    if any(placed.cell.is_header for placed in cells) or rows < 2:
        return cells
    is_bolder = all(is_mostly("bold", p.words) or has_no_letter(p.words) for p in top)
    is_bolder &= not is_mostly("bold", [word for placed in below for word in placed.words])
    figures = Counter(placed.cell.column for placed in below if has_no_letter(placed.words))
    is_named = any(
        2 * figures[p.cell.column] >= rows - 1 and not has_no_letter(p.words) for p in top
    )
    depth = max(placed.cell.row_span for placed in top) if is_bolder or is_named else 0
    return [p._replace(cell=replace(p.cell, is_header=p.cell.row < depth)) for p in cells]


def _checked(cells: list[PlacedCell], box: Box | None = None) -> Region:
    """A table that nothing but its words' places bears out, with the check that it fails."""
    region = _table(cells, box)
    if not _line_up(cells):
        region.fault = "a table whose columns don't line up"
    elif _fill(cells) < 0.4:
        region.fault = "a table whose rows are not filled alike"
    return region


def _has_rows_and_columns(cells: list[PlacedCell]) -> bool:
    filled = Counter(placed.cell.row for placed in cells)
    return len(filled) > 1 and max(filled.values()) > 1


def _is_a_boxed_list(cells: list[PlacedCell]) -> bool:
    """Whether they are a table of one column, and not some paragraphs in frames."""
    lines = sum(len(rows_of_words(placed.words)) for placed in cells)
    return len(cells) >= _FEWEST_ENTRIES and lines < 1.25 * len(cells)


def _fill(cells: list[PlacedCell]) -> float:
    """The share of a table's places that have text."""
    rows, columns = table_size(placed.cell for placed in cells)
    return sum(p.cell.row_span * p.cell.column_span for p in cells) / (rows * columns)


def _line_up(cells: list[PlacedCell]) -> bool:
    """Whether no more than a few words cross the border between one column and the next."""
    columns = defaultdict(list)
    for placed in (placed for placed in cells if placed.cell.column_span == 1):
        columns[placed.cell.column].append(around(placed.words))
    ordered = [columns[index] for index in sorted(columns)]

    def crossings(left: list[Box], right: list[Box]) -> int:
        end = max(box.right for box in left)
        start = min(box.left for box in right)
        return min(sum(box.right > start for box in left), sum(box.left < end for box in right))

    ways = ordered, ordered[::-1]  # Some scripts run from the right.
    return any(sum(crossings(*pair) for pair in pairwise(way)) <= len(cells) / 10 for way in ways)


def _are_labels(cells: list[PlacedCell]) -> bool:
    """Whether they are a form's labels and values, whose rows are unrelated."""
    labels = [p.cell for p in cells if ":" in p.cell.text and not has_no_letter(p.words)]
    return 3 * len(labels) > len(cells) and any(cell.row for cell in labels)


def _is_a_sidebar(grid: Grid, words: Sequence[Word], page: Page) -> bool:
    """Whether a grid is only the bars and tints around some prose.

    A table's rules part its prose, and its edges cut no line.
    """
    wide = [cell for cell in grid.cells if cell.width > _MOST_OF_A_GRID * grid.box.width]
    unparted = max((sum(cell.holds(word.box) for word in words) for cell in wide), default=0)
    edges = [grid.box._replace(top=y, bottom=y) for y in (grid.box.top, grid.box.bottom)]
    middles = [word.box.grown(0, -word.box.height / 4) for word in page.words]
    cuts_a_line = any(edge.gap_to(middle) < 0 for edge in edges for middle in middles)
    if unparted <= len(words) / 2 and not cuts_a_line:
        return False
    blocks = ParagraphBuilder(text_lines(words, page), page).paragraphs()
    return sum(len(block.words) for block in blocks if len(block.lines) > 2) > len(words) / 2


def _ruled_cells(grid: Grid, words: Sequence[Word], page: Page) -> list[PlacedCell]:
    """The cells that a grid's rules make, or none if the rules don't part all that is in them."""
    filled = {box: [word for word in words if box.holds(word.box)] for box in grid.cells}
    filled = {box: own for box, own in filled.items() if own}
    is_whole = sum(map(len, filled.values())) == len(words)
    if not is_whole or any(_holds_several(own, page) for own in filled.values()):
        return []
    lefts = _distinct(box.left for box in filled)
    tops = _distinct(box.top for box in filled)
    cells = []
    for box, own in filled.items():
        row, down = _place(tops, box.top - SAME_RULE, box.bottom - SAME_RULE)
        column, across = _place(lefts, box.left - SAME_RULE, box.right - SAME_RULE)
        if 1 < down <= len(rows_of_words(own)) and not _is_one_text(own):
            return []
        cells.append(_cell(own, row, column, down, across))
    return cells


def _is_one_text(words: list[Word]) -> bool:
    """Lines that each begin with a capital may be rows of their own, with their rules left out."""
    return not all(row[0].text[0].isupper() for row in rows_of_words(words))


def _distinct(sides: Iterable[float]) -> list[float]:
    ordered = sorted(sides)
    return ordered[:1] + [b for a, b in pairwise(ordered) if b - a > SAME_RULE]


def _holds_several(words: list[Word], page: Page) -> bool:
    """Whether a ruled cell has figures one under another, or several rows of texts side by side."""
    rows = rows_of_words(words)
    figures = sum(has_no_letter(row) and row[0].text[0] not in "([" for row in rows)
    texts = [[word for word in row if any(map(str.isalnum, word.text))] for row in rows]
    parted = sum(len(lines_of(row, page.aspect)) > 1 for row in texts)
    return figures > 1 or parted > len(rows) / 2


def _as_contents(rows: list[list[Word]], page: Page) -> list[PlacedCell]:
    """The cells of a table of contents, if these rows are titles with rising page numbers."""
    if len(page.lines_among(rows[0])) > 1 and not _PAGE_IN_CONTENTS.fullmatch(rows[0][-1].text):
        return []  # It has a header.
    entries: list[list[Word]] = [[]]
    for row in rows:
        entries[-1] += row
        if len(row) > 1 and _PAGE_IN_CONTENTS.fullmatch(row[-1].text):
            entries.append([])
    entries = [entry for entry in entries if entry]
    pages = [list(map(int, re.findall(r"\d+", entry[-1].text))) for entry in entries]
    has_titles = all(entry[-2].text.strip("0123456789.,%") for entry in entries if len(entry) > 1)
    numbered = list(filter(None, pages))
    is_rising = sum(after < before for before, after in pairwise(numbered)) <= len(pages) // 10
    if len(numbered) < max(5, 0.8 * len(rows)) or not (is_rising and has_titles):
        return []
    return [
        PlacedCell(Cell(text_of(own), row, column), own)
        for row, entry in enumerate(entries)
        for column, own in enumerate((entry[:-1], entry[-1:]))
        if own
    ]
