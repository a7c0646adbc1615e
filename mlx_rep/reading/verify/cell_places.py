"""Finding a model's cells among a table's words, and whether their places bear the table out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice, pairwise
from operator import attrgetter
from statistics import median

from rapidfuzz import fuzz

from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.layout.grid import may_share_a_cell, phrases_of, places_of
from mlx_rep.reading.page import SLACK, Page
from mlx_rep.reading.page.lines import around, in_reading_order
from mlx_rep.reading.verify.alignment import form_of, letters_of, maths_in
from mlx_rep.reading.verify.verdict import MISREAD
from mlx_rep.result.elements import Box, Cell, table_size

_Band = tuple[float, float]  # Where a row or a column begins and ends.


class CellPlaces:
    """Holds the phrases of each of a model's cells, and the bands of its rows and columns."""

    def __init__(self, cells: Sequence[Cell], words: Sequence[Word], page: Page) -> None:
        self._cells = cells
        self._page = page
        self._phrases = phrases_of(words, page)
        self._boxes = list(map(around, self._phrases))
        self._free: dict[str, dict[int, None]] = defaultdict(dict)  # Phrases in order, by text.
        for index, phrase in enumerate(self._phrases):
            self._free[_key("".join(word.text for word in phrase))][index] = None
        self._own: list[list[int]] = [[] for _ in cells]
        self._at_place = {place: n for n, cell in enumerate(cells) for place in places_of(cell)}
        self._is_intruded = False
        self._find_cells()
        rows, columns = table_size(cells)
        self._rows = self._bands(rows, "row", around(words))
        self._columns = self._bands(columns, "column", around(words))
        self._place_the_rest()

    def words_of(self, index: int) -> list[Word]:
        return in_reading_order(word for at in self._own[index] for word in self._phrases[at])

    def area_of(self, index: int) -> Box:
        """Where a cell stands, with room for a sign beside its words."""
        cell = self._cells[index]
        top, bottom = self._rows[cell.row]
        left, right = self._columns[cell.column]
        box = self._box_of(index) or Box(left, top, right, bottom)
        return box.grown(min(box.height, 4 * SLACK), 0)

    def bear_out_the_table(self) -> bool:
        """Whether each cell's words are together in its row and column, with none left over."""
        if self._is_intruded or not _are_in_order(self._rows):
            return False
        if not (_are_in_order(self._columns) or _are_in_order(self._columns[::-1])):
            return False
        return all(map(self._is_in_its_place, range(len(self._cells))))

    def _find_cells(self) -> None:
        """Give each cell the first free phrases that spell it, in its column if there are such."""
        last_in_column: dict[int, Box] = {}
        _, columns = table_size(self._cells)
        for index, cell in enumerate(self._cells):
            rest = _key(cell.text)
            own: dict[int, str] = {}
            while rest and (
                found := self._next_phrase(
                    rest, list(own), last_in_column.get(cell.column), columns
                )
            ):
                own[found[0]] = found[1]
                rest = rest[len(found[1]) :]
            if own and not rest:
                for at, key in own.items():
                    del self._free[key][at]
                self._own[index] = list(own)
                last_in_column[cell.column] = Box.around(self._boxes[at] for at in own)

    def _next_phrase(
        self, rest: str, own: list[int], above: Box | None, most: int
    ) -> tuple[int, str] | None:
        """The free phrase, with its text, with which a cell's remaining letters begin."""
        starts = (rest[:length] for length in range(len(rest), 0, -1))
        found = [(at, key) for key in starts for at in islice(self._free.get(key, ()), most + 1)]
        found = [(at, key) for at, key in found if at not in own]
        if own:
            last = self._boxes[own[-1]]
            return min(found, key=lambda pair: self._boxes[pair[0]].gap_to(last), default=None)
        in_column = [
            pair for pair in found if above and self._boxes[pair[0]].shares_a_column(above)
        ]
        return min(in_column or found, default=None)

    def _box_of(self, index: int) -> Box | None:
        return Box.around(self._boxes[at] for at in self._own[index]) if self._own[index] else None

    def _bands(self, count: int, axis: str, whole: Box) -> list[_Band]:
        """The middle of each row or column. One with no cell found lies between its neighbours."""
        sides = attrgetter("top", "bottom") if axis == "row" else attrgetter("left", "right")
        found = defaultdict(list)
        for index, cell in enumerate(self._cells):
            if getattr(cell, f"{axis}_span") == 1 and (box := self._box_of(index)):
                found[getattr(cell, axis)].append(sides(box))
        known = {
            at: (median(a for a, _ in own), median(b for _, b in own)) for at, own in found.items()
        }
        start, end = sides(whole)
        step = (end - start) / max(count, 1)
        edges = [(-1, (start - step, start)), *sorted(known.items()), (count, (end, end + step))]
        for (first, before), (last, after) in pairwise(edges):
            width = (after[0] - before[1]) / max(last - first - 1, 1)
            width = width if first >= 0 and last < count else max(width, step)
            origin = after[0] - width * (last - first - 1) if first < 0 else before[1]
            for n, at in enumerate(range(first + 1, last)):
                known[at] = origin + n * width, origin + (n + 1) * width
        return [known[at] for at in range(count)]

    def _place_the_rest(self) -> None:
        """A phrase that spells no cell goes to the one that it was misread as, or is in."""
        is_open = [not own for own in self._own]
        for key, at in [(key, at) for key, own in self._free.items() for at in own]:
            box = self._boxes[at]
            column = _nearest(self._columns, box.left, box.right)
            row = _nearest(self._rows, box.top, box.bottom)
            near = [self._at_place.get((r, column)) for r in (row, row - 1, row + 1)]
            misread = (n for n in near if n is not None and is_open[n] and self._has(n, key))
            following = self._at_place.get((row, column + 1))
            is_its_sign = following is not None and form_of(self._cells[following].text).startswith(
                key
            )
            index = following if is_its_sign and not letters_of(key) else next(misread, near[0])
            if index is None or (letters_of(key) and not is_open[index]):
                self._is_intruded = True
            else:
                self._own[index].append(at)

    def _has(self, index: int, key: str) -> bool:
        return fuzz.partial_ratio(key, _key(self._cells[index].text)) >= MISREAD

    def _is_ruled_as_a_span(self, cell: Cell, box: Box) -> bool:
        """Whether an empty cell shares its frame, in a row that a rule parts from it elsewhere."""
        ink = self._page.ink
        for row in (cell.row - 1, cell.row + cell.row_span):
            other = self._at_place.get((row, cell.column))
            frame = other is not None and not self._cells[other].text and ink.frame_around(box)
            if frame and frame.top < sum(self._rows[row]) / 2 < frame.bottom:
                strips = (frame._replace(left=left, right=right) for left, right in self._columns)
                return any(ink.has_level_rule(strip.grown(SLACK, -SLACK)) for strip in strips)
        return False

    def _is_in_its_place(self, index: int) -> bool:
        cell = self._cells[index]
        box = self._box_of(index)
        if not box:
            is_drawn = self._page.has_other_ink_for(cell.text, self.area_of(index))
            return not letters_of(cell.text) or is_drawn
        phrases = [self._phrases[at] for at in sorted(self._own[index])]
        is_together = all(may_share_a_cell(a, b, self._page) for a, b in pairwise(phrases))
        if self._is_ruled_as_a_span(cell, box):
            return False
        row = _nearest(self._rows, box.top, box.bottom, cell.row, cell.row_span)
        column = _nearest(self._columns, box.left, box.right, cell.column, cell.column_span)
        return (is_together or bool(maths_in(cell.text))) and (row, column) == (
            cell.row,
            cell.column,
        )


def _key(text: str) -> str:
    return letters_of(text) or form_of(text)


def _are_in_order(bands: list[_Band]) -> bool:
    return all(a[0] < sum(b) / 2 and sum(a) / 2 < b[0] + SLACK / 4 for a, b in pairwise(bands))


def _nearest(bands: list[_Band], start: float, end: float, first: int = 0, count: int = 0) -> int:
    """The band that a span lies in. If it touches one of `count` from `first`, then that first."""

    def gap(at: int) -> float:
        return max(bands[at][0] - end, start - bands[at][1])

    own = range(first, first + count)
    if own and min(bands[at][0] for at in own) < end and start < max(bands[at][1] for at in own):
        return first
    nearest = min(range(len(bands)), key=gap)
    return first if nearest in own else nearest
