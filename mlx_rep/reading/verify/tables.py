"""A model's table stands, unless the places of its words contradict it. Then it is rebuilt."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from rapidfuzz import fuzz

from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.layout.grid import grid_of, places_of, table_of
from mlx_rep.reading.layout.region import PlacedCell, Region
from mlx_rep.reading.page import SLACK, Page
from mlx_rep.reading.page.lines import around, text_of
from mlx_rep.reading.recognise.reading import Event
from mlx_rep.reading.recognise.words import styles_of
from mlx_rep.reading.verify.alignment import letters_of, maths_in
from mlx_rep.reading.verify.assignment import Claim
from mlx_rep.reading.verify.cell_places import CellPlaces
from mlx_rep.reading.verify.rewriting import Rewriter
from mlx_rep.reading.verify.verdict import MISREAD
from mlx_rep.result.elements import Box, Cell, Element, table, table_size


def merged_table(old: Element, words: list[Word], rewriter: Rewriter) -> Element:
    """Return the table that stands, with the verdict in each of its cells."""
    page = rewriter.page
    box = around(words)
    fields = vars(old) | {"origin": "text-layer", "box": old.box if _fits(old.box, box) else box}
    places = CellPlaces(old.cells, words, page) if old.cells else None
    if places and places.bear_out_the_table():
        cells = [
            _merged_cell(cell, places.words_of(index), places.area_of(index), old, rewriter)
            for index, cell in enumerate(old.cells)
        ]
        return table(cells, **fields)
    grid = grid_of(words, page, old.cells)
    pairs, unpaired = _paired(grid, old.cells)
    printed = {letters_of(word.text) for word in words} - {""}
    pieces = (piece for cell in unpaired if not maths_in(cell.text) for piece in cell.text.split())
    drawn = " ".join(piece for piece in pieces if letters_of(piece) not in printed)
    if drawn and page.has_other_ink_for(drawn, Box.around([box, old.box or box])):
        # Rebuilding loses what only the model can read, so the table that loses less stands.
        read = letters_of(old.text)
        skipped = text_of([word for word in words if letters_of(word.text) not in read])
        rewriter.note(Event.DISPUTED, old, drawn, skipped or text_of(words))
        if len(skipped) <= len(drawn):
            return old
    header_rows = max((c.row + c.row_span for c in old.cells if c.is_header), default=0)
    cells = []
    for (cell, own), text in pairs:
        area = around(own).grown(4 * SLACK, 0) if own else box
        cell = replace(cell, text=text, is_header=cell.row < header_rows)
        cells.append(_merged_cell(cell, own, area, old, rewriter))
    return table_of(cells, **fields)


def without_loose_cells(claims: list[Claim], region: Region, page: Page) -> list[Claim]:
    """The claims, without the texts of a model that read a table's cells and missed the table.

    They all stay if the model found more there: a table, a list, or texts that run from cell to
    cell in the PDF's own order.
    """
    cell_of = {word: index for index, placed in enumerate(region.cells) for word in placed.words}
    inside = [claim for claim in claims if not cell_of.keys().isdisjoint(claim.words)]
    crossing = [claim for claim in inside if len({cell_of.get(word) for word in claim.words}) > 1]
    place = {word: index for index, word in enumerate(page.words)}
    running = sum(len(c.words) for c in crossing if _are_in_a_run([place[w] for w in c.words]))
    are_texts = all(claim.element.kind in ("text", "section_header") for claim in inside)
    are_within = all(word in cell_of for claim in crossing for word in claim.words)
    if not (are_texts and are_within) or 3 * running > len(cell_of):
        return claims
    letters = letters_of(region.text)

    def is_a_copy(claim: Claim) -> bool:
        is_there = claim.element.box and claim.element.box.gap_to(around(region.words)) < 0
        text = letters_of(claim.element.text)
        return bool(is_there and text and not claim.words) and text in letters

    return [claim for claim in claims if claim not in inside and not is_a_copy(claim)]


def _are_in_a_run(places: list[int]) -> bool:
    return max(places) - min(places) < len(places)


def _merged_cell(
    cell: Cell, words: list[Word], area: Box, old: Element, rewriter: Rewriter
) -> Cell:
    text = rewriter.rewrite(cell.text, words, area, old)
    return replace(cell, text=text, styles=styles_of(text, words, rewriter.page))


def _fits(box: Box | None, words: Box) -> bool:
    if not box:
        return False
    return Box.around([box, words]).height < box.height + 0.01 and words.width < box.width + 0.02


def _paired(
    grid: list[PlacedCell], models: Sequence[Cell]
) -> tuple[list[tuple[PlacedCell, str]], list[Cell]]:
    """Each cell of the grid with the model's text for it, and the model's cells that are left.

    In a grid of the same shape, the model also knows spans that no rule shows, maths, and ticks.
    """
    left = {(cell.row, cell.column): cell for cell in models if cell.text}
    by_letters = defaultdict(list)
    for place, cell in reversed(left.items()):
        by_letters[letters_of(cell.text)].append(place)
    is_same_shape = table_size(placed.cell for placed in grid) == table_size(models)
    taken = {place for placed in grid for place in places_of(placed.cell)}
    pairs = []
    for cell, words in grid:
        letters = letters_of(cell.text)
        there = left.get((cell.row, cell.column)) if is_same_shape else None
        if there and (
            maths_in(there.text) or fuzz.ratio(letters_of(there.text), letters) >= MISREAD
        ):
            if not (places_of(there) - places_of(cell)) & taken:
                taken |= places_of(there)
                cell = max(cell, there, key=lambda one: len(places_of(one)))
        else:
            same = by_letters[letters] if letters else []
            while same and same[-1] not in left:
                same.pop()
            there = left[same[-1]] if same else None
        if there:
            del left[there.row, there.column]
        pairs.append((PlacedCell(cell, words), there.text if there else ""))
    for place, cell in list(left.items()) if is_same_shape else ():
        if not letters_of(cell.text) and not places_of(cell) & taken:
            pairs.append((PlacedCell(left.pop(place), []), cell.text))
    return pairs, list(left.values())
