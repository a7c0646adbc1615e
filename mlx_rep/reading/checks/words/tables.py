"""A model's table, with each of the PDF's words in the cell where it stands on the page."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from mlx_rep.reading.checks.words.alignment import key, merged, similarity
from mlx_rep.reading.checks.words.claims import Claim
from mlx_rep.reading.checks.words.trust import Trust
from mlx_rep.reading.source import Source
from mlx_rep.reading.source.grid import cells_of
from mlx_rep.reading.text import comparable
from mlx_rep.result.elements import MATHS, Box, Cell, Element, table, table_size

_STRAY_INK = 0.04  # Of a table's letters. With more that the layer lacks, it can't be rebuilt.
_NEARLY = 70  # Of 100: how alike a misread cell is to its words.


def rebuilt_table(claim: Claim, trust: Trust, source: Source) -> Element:
    """Rebuild a table from its words' places. The model's spans stay where they fit."""
    old = claim.element
    trusted = [word for word in claim.words if trust.trusts(word)]
    box = Box.around(word.box for word in claim.words)
    missing = source.letters_without_words(old.box or box)
    letters = sum(len(word.text) for word in trusted)
    written = comparable(" ".join(word.text for word in trusted))
    models_own = [cell for cell in old.cells if cell.text and comparable(cell.text) not in written]
    if missing > _STRAY_INK * letters and models_own:
        return _with_near_misses_mended(claim, trust)
    cells = cells_of(trusted, source, old.cells)
    if table_size(cells) == table_size(old.cells):
        cells = _with_the_models_marks(cells, old.cells)
    header_rows = max((c.row + c.row_span for c in old.cells if c.is_header), default=0)
    cells = [replace(cell, is_header=cell.row < header_rows) for cell in cells]
    fields = {"origin": "text-layer", "box": old.box if old.box and _fits(old.box, box) else box}
    return table(filled(cells), **old | fields)


def filled(cells: Sequence[Cell]) -> list[Cell]:
    """Return the cells, with an empty one in each place that none covers."""
    rows, columns = table_size(cells)
    taken = {place for cell in cells for place in _places(cell)}
    empty = (Cell("", r, c) for r in range(rows) for c in range(columns) if (r, c) not in taken)
    return [*cells, *empty]


def _fits(box: Box, words: Box) -> bool:
    return Box.around([box, words]).height < box.height + 0.01 and words.width < box.width + 0.02


def _places(cell: Cell) -> set[tuple[int, int]]:
    rows = range(cell.row, cell.row + cell.row_span)
    return {(r, c) for r in rows for c in range(cell.column, cell.column + cell.column_span)}


def _with_the_models_marks(cells: list[Cell], models: Sequence[Cell]) -> list[Cell]:
    """In a grid of the same shape, the model knows spans that no rule shows, maths, and ticks."""
    cells = list(cells)
    for theirs in models:
        met = [cell for cell in cells if _places(cell) & _places(theirs)]
        if not met and theirs.text and not comparable(theirs.text):
            cells.append(theirs)
        if len(met) != 1 or not theirs.text:
            continue
        (ours,) = met
        if MATHS.search(theirs.text):
            cells[cells.index(ours)] = replace(ours, text=theirs.text)
        elif (
            _places(ours) < _places(theirs)
            and similarity(key(ours.text), key(theirs.text)) > _NEARLY
        ):
            cells[cells.index(ours)] = replace(theirs, text=ours.text)
    return cells


def _with_near_misses_mended(claim: Claim, trust: Trust) -> Element:
    """The model's own table, where each word that is nearly an unused word becomes it."""
    unused = [word for word in claim.words if word not in claim.matched and trust.trusts(word)]
    known = {key(word.text) for word in claim.words}

    def mended(piece: str) -> str:
        near = max(unused, key=lambda word: similarity(key(piece), key(word.text)), default=None)
        if key(piece) in known or not near or similarity(key(piece), key(near.text)) < _NEARLY:
            return piece
        unused.remove(near)
        return merged(piece, [near], trust.trusts)

    cells = [replace(c, text=" ".join(map(mended, c.text.split()))) for c in claim.element.cells]
    claim.words = [word for word in claim.words if word not in unused]
    return table(cells, **claim.element)
