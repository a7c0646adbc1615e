"""A table's cells, from the places of its words and from its rules.

Where those can't tell whether two words share a cell, the model's own table is asked.
"""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.layout.drawn_rows import cells_as_drawn
from mlx_rep.reading.layout.region import PlacedCell
from mlx_rep.reading.page import Page
from mlx_rep.reading.page.lines import (
    around,
    gap_between,
    in_reading_order,
    lines_of,
    rows_of_words,
    text_of,
)
from mlx_rep.reading.page.spelling import BROKEN
from mlx_rep.reading.text import comparable
from mlx_rep.result.elements import Box, Cell, Element, table, table_size

# Gaps, in the type's height.
_A_SPACE = 0.45
_A_WIDE_SPACE = 0.8
_A_WIDE_SPACE_IN_INK = 1.25  # The OCR engine's boxes are tighter than a font's.
_WIDEST_IN_A_CELL = 4.0
_WIDEST_LEADING = 0.9
_A_ROW = 12  # Cells, at most, that are looked back on.
_RULED_COLUMNS = 0.7  # Where this share of the columns are ruled, the others may be no columns.
_FIGURE = re.compile(r"[^\w\s]{0,3}\d[\d.,\s]*[^\w\s]{0,3}")
_CURRENCY = re.compile(r"[$€£¥]")


class _Span(NamedTuple):
    start: float
    end: float

    def overlaps(self, other: _Span) -> bool:
        return self.start < other.end and other.start < self.end


@dataclass(eq=False)
class _Block:
    """The words of one cell, so far. `last` is its lowest line."""

    words: list[Word]
    last: list[Word]

    @property
    def box(self) -> Box:
        return around(self.words)


class _Row(NamedTuple):
    """One line of each cell. A row that `is_new` has a figure under a figure.

    One that `is_a_lone_text` has nothing else, and is not in the first column.
    """

    segments: list[list[Word]]
    is_new: bool
    is_a_lone_text: bool


class _Advice:
    """Which words the model put side by side in a cell, and which lines the PDF draws as one."""

    def __init__(self, cells: Iterable[Cell], drawn: dict[Word, int]) -> None:
        self._drawn = drawn
        texts = [[_key(word) for word in cell.text.split()] for cell in cells]
        self._words = {word for text in texts for word in text}
        self._pairs = {pair for text in texts for pair in pairwise(text)}

    def joins(self, first: Word, second: Word) -> bool | None:
        """None if the model didn't write them both."""
        pair = _key(first.text), _key(second.text)
        if pair in self._pairs or "".join(pair) in self._words:
            return True
        return False if self._words.issuperset(pair) else None

    def draws_as_one(self, first: Word, second: Word) -> bool | None:
        """None if the PDF's order doesn't show it."""
        if first not in self._drawn or second not in self._drawn:
            return None
        return self._drawn[first] == self._drawn[second]


def grid_of(words: Sequence[Word], page: Page, models: Sequence[Cell] = ()) -> list[PlacedCell]:
    """The cells that have text. `models` are those of the model's reading of the same table."""
    advice = _Advice(models, _as_drawn(words, page))
    rows = [_segments(row, page, advice) for row in rows_of_words(w for w in words if not w.turns)]
    blocks = _stacked(rows, page, advice)
    turned = lines_of([word for word in words if word.turns], page.aspect)
    blocks += [_Block(list(line.words), list(line.words)) for line in turned]
    extents = _extents(blocks, page)
    whole = around(words)
    across = [_Span(box.left, box.right) for box in extents]
    down = [_Span(box.top, box.bottom) for box in extents]
    row_spans = _tracks(down, across)
    column_spans = _tracks(across, down)

    def is_ruled(left: _Span, right: _Span) -> bool:
        return page.ink.has_upright_rule(whole._replace(left=left.end, right=right.start), 0.5)

    column_spans = _without_half_columns(column_spans, across, down, is_ruled)
    places: dict[tuple[int, int], tuple[range, range, list[Word]]] = {}
    for block, x, y in zip(blocks, across, down):
        rows_taken = _taken(y, row_spans)
        columns_taken = _taken(x, column_spans)
        place = places.setdefault(
            (rows_taken[0], columns_taken[0]), (rows_taken, columns_taken, [])
        )
        place[2].extend(block.words)
    cells = []
    occupied = set(places)
    for (row, column), (rows_taken, columns_taken, held) in sorted(places.items()):
        covered = {(y, x) for y in rows_taken for x in columns_taken} - {(row, column)}
        spans = (1, 1) if covered & occupied else (len(rows_taken), len(columns_taken))
        occupied |= covered if spans != (1, 1) else set()
        ordered = in_reading_order(held)
        cells.append(PlacedCell(Cell(text_of(ordered), row, column, *spans), ordered))
    return cells


def table_of(cells: Iterable[Cell], /, **fields: Any) -> Element:
    """A table of these cells, with an empty one in each place that none covers."""
    cells = list(cells)
    rows, columns = table_size(cells)
    taken = {place for cell in cells for place in places_of(cell)}
    empty = (Cell("", r, c) for r in range(rows) for c in range(columns) if (r, c) not in taken)
    return table([*cells, *empty], **fields)


def places_of(cell: Cell) -> set[tuple[int, int]]:
    rows = range(cell.row, cell.row + cell.row_span)
    return {(r, c) for r in rows for c in range(cell.column, cell.column + cell.column_span)}


def phrases_of(words: Iterable[Word], page: Page) -> list[list[Word]]:
    """The runs of words that no cell's edge can part, row by row."""
    phrases: list[list[Word]] = []
    for row in rows_of_words(words):
        phrases.append(row[:1])
        for before, word in pairwise(row):
            if gap_between(before, word, page.aspect) >= _A_SPACE or _is_ruled(before, word, page):
                phrases.append([])
            phrases[-1].append(word)
    return [in_reading_order(phrase) for phrase in phrases]


def may_share_a_cell(first: list[Word], second: list[Word], page: Page) -> bool:
    """Whether the page allows one phrase to follow another in a cell."""
    one = around(first)
    two = around(second)
    if first[0].turns or second[0].turns:
        return True
    if one.shares_a_row(two):
        is_rightward = first[-1].box.left <= second[0].box.left
        before, after = (first, second[0]) if is_rightward else (second[:1], first[-1])
        return _share_a_cell(before, after, page, is_said=True)
    is_near = 0 < two.centre[1] - one.centre[1] < 3 * two.height
    are_figures = _is_a_figure(first) and _is_a_figure(second) and second[0].text[0] not in "(["
    return is_near and not are_figures and not _has_a_rule_between(one, two, page)


def _as_drawn(words: Sequence[Word], page: Page) -> dict[Word, int]:
    """A scan's words are in no order but that of their places."""
    return cells_as_drawn(page.lines_among([word for word in words if not word.is_ocr]))


def _key(text: str) -> str:
    return comparable(text) or text


def _is_a_figure(words: Sequence[Word]) -> bool:
    return bool(_FIGURE.fullmatch(" ".join(word.text for word in words).lstrip("$€£¥ ")))


def _segments(row: list[Word], page: Page, advice: _Advice) -> list[list[Word]]:
    """A row of words, cut where one cell ends and the next begins."""
    segments = [[row[0]]]
    for before, word in pairwise(row):
        is_said = advice.joins(before, word) or advice.joins(word, before)
        if _share_a_cell(segments[-1], word, page, bool(is_said)):
            segments[-1].append(word)
        else:
            segments.append([word])
    return segments


def _is_ruled(before: Word, word: Word, page: Page) -> bool:
    between = around([before, word])._replace(left=before.box.right, right=word.box.left)
    return between.width > 0 and page.ink.has_upright_rule(between)


def _has_a_rule_between(above: Box, below: Box, page: Page) -> bool:
    # Wider than both, so that an underline is no rule.
    between = Box.around([above, below])._replace(top=above.centre[1], bottom=below.centre[1])
    return page.ink.has_level_rule(between.grown(0.002, 0))


def _share_a_cell(phrase: list[Word], word: Word, page: Page, is_said: bool) -> bool:
    """`is_said` means that the model put the two side by side in a cell."""
    before = phrase[-1]
    gap = gap_between(before, word, page.aspect)
    if _is_ruled(before, word, page):
        return False
    # A sign may stand far before its amount, unless it has just closed another.
    if _CURRENCY.fullmatch(before.text) and _is_a_figure([word]) and not _is_a_figure(phrase[-2:]):
        return True
    if gap < _A_SPACE:
        return True
    if _is_a_figure([before]) and _is_a_figure([word]):
        return is_said and gap < _A_WIDE_SPACE
    widest_space = _A_WIDE_SPACE_IN_INK if word.is_ocr else _A_WIDE_SPACE
    return gap < (_WIDEST_IN_A_CELL if is_said else widest_space)


def _stacked(rows: list[list[list[Word]]], page: Page, advice: _Advice) -> list[_Block]:
    """Segments joined to those above them, where a cell has several lines."""
    blocks: list[_Block] = []
    recent: list[_Block] = []
    for segments in rows:
        aboves = [_just_above(segment, recent, page) for segment in segments]
        # A figure under a figure begins a new row, whatever the model merged.
        is_a_new_row = any(
            above and _is_a_figure(above.last) and _is_a_figure(segment)
            for above, segment in zip(aboves, segments)
        )
        first = around(segments[0])
        is_indented = any(
            b.box.right < first.left and b.box.top < first.top for b in blocks[-_A_ROW:]
        )
        row = _Row(
            segments,
            is_a_new_row,
            len(segments) == 1 and is_indented and not _is_a_figure(segments[0]),
        )
        for above, segment in zip(aboves, segments):
            is_its_own = above and aboves.count(above) == 1
            if above and is_its_own and _goes_on(above, segment, row, page, advice):
                above.words = above.words + segment
                above.last = segment
            else:
                blocks.append(_Block(segment, segment))
                recent.append(blocks[-1])
        lowest = around(segments[0])
        recent = [b for b in recent if b.last[0].box.bottom > lowest.top - 2 * lowest.height]
    return blocks


def _just_above(segment: list[Word], blocks: list[_Block], page: Page) -> _Block | None:
    """The one block that ends just above a segment, with no rule between them."""
    box = around(segment)
    found = []
    for block in blocks:
        last = around(block.last)
        if last.shares_a_column(box) and box.top - last.bottom < _WIDEST_LEADING * box.height:
            found.append(block)
    if len(found) != 1:
        return None
    return None if _has_a_rule_between(around(found[0].last), box, page) else found[0]


def _goes_on(above: _Block, segment: list[Word], row: _Row, page: Page, advice: _Advice) -> bool:
    said = advice.joins(in_reading_order(above.last)[-1], in_reading_order(segment)[0])
    start = segment[0].text[0]
    runs_on = bool(BROKEN.search(above.last[-1].text)) or start.islower() or start == "("
    if row.is_new:
        return bool(said) and runs_on and not _is_a_figure(segment)
    drawn = advice.draws_as_one(above.last[-1], segment[0])
    if said or (said is None and drawn):
        return True
    frame = page.ink.frame_around(around(above.words + segment))
    if said is None:
        framed = sum(frame.holds(around(other)) for other in row.segments) if frame else 0
        is_snug = frame is not None and frame.height < 6 * around(segment).height and framed == 1
        if row.is_a_lone_text and drawn is None:
            return True
        return (runs_on and drawn is None and not _are_keywords(above.words, segment)) or is_snug
    return runs_on and frame is not None and frame.width < 3 * above.box.width


def _are_keywords(above: list[Word], below: list[Word]) -> bool:
    """Whether both are lone words with no capital, as in a column of options, and so no phrase."""
    first = above[0].text
    return len(above) == len(below) == 1 and first[0].islower() and not BROKEN.search(first)


def _extents(blocks: list[_Block], page: Page) -> list[Box]:
    """Each block's ruled frame, if it has that to itself, and otherwise the middle of its words."""
    boxes = [block.box for block in blocks]
    xs, ys = np.array([box.centre for box in boxes]).T
    is_alone: dict[Box, bool] = {}
    extents = []
    for block, box in zip(blocks, boxes):
        trim = min(word.box.height for word in block.words) / 4
        frame = page.ink.frame_around(box)
        if frame and frame not in is_alone:
            inside = (frame.left < xs) & (xs < frame.right) & (frame.top < ys) & (ys < frame.bottom)
            is_alone[frame] = inside.sum() == 1
        is_framed = frame and is_alone[frame]
        extents.append(
            frame.grown(-trim / 2, -trim) if frame and is_framed else box.grown(0, -trim)
        )
    return extents


def _tracks(spans: list[_Span], crosswise: list[_Span]) -> list[_Span]:
    """The rows or the columns. A block that lies across two neighbours defines none."""
    # A block that reaches over the gap between two neighbours lies across them.
    gaps = set()
    band: list[_Span] = []
    reach = 0.0
    for cross, span in [*sorted(zip(crosswise, spans)), (_Span(2, 2), _Span(2, 2))]:
        if cross.start >= reach:
            gaps |= {(a.end, b.start) for a, b in pairwise(sorted(band)) if a.end <= b.start}
            band = []
        reach = min(reach, cross.end) if band else cross.end
        band.append(span)
    starts = sorted(start for start, _ in gaps)
    # For each gap, the earliest end of it and of those that begin later.
    ends = list(accumulate((end for _, end in sorted(gaps, reverse=True)), min))[::-1]

    def lies_across(span: _Span) -> bool:
        first = bisect_right(starts, span.start)
        return first < len(ends) and ends[first] < span.end

    tracks: list[_Span] = []
    plain = [span for span in spans if not lies_across(span)]
    for span in sorted(plain or spans):
        if tracks and tracks[-1].overlaps(span):
            tracks[-1] = _Span(tracks[-1].start, max(tracks[-1].end, span.end))
        else:
            tracks.append(span)
    return tracks


def _without_half_columns(
    columns: list[_Span],
    across: list[_Span],
    down: list[_Span],
    is_ruled: Callable[[_Span, _Span], bool],
) -> list[_Span]:
    """A heading on the left is one column with its figures, as are figures and their notes."""

    def heights(column: _Span, other: _Span) -> list[_Span]:
        return [y for x, y in zip(across, down) if x.overlaps(column) and not x.overlaps(other)]

    ruled = [is_ruled(left, right) for left, right in pairwise(columns)]
    goes_by_rules = sum(ruled) >= max(_RULED_COLUMNS * len(ruled), 3)
    joined = columns[:1]
    for column, has_a_rule in zip(columns[1:], ruled):
        left = heights(joined[-1], column)
        right = heights(column, joined[-1])
        are_stacked = not left or not right or max(left).end < min(right).start
        are_stacked = are_stacked or max(right).end < min(left).start
        is_a_heading = min(len(left), len(right)) <= 2
        is_spanned = sum(x.overlaps(joined[-1]) and x.overlaps(column) for x in across) > 1
        is_one_cell = goes_by_rules and (is_spanned or is_a_heading)
        if not has_a_rule and ((are_stacked and is_a_heading) or is_one_cell):
            joined[-1] = _Span(joined[-1].start, column.end)
        else:
            joined.append(column)
    return joined


def _taken(span: _Span, tracks: list[_Span]) -> range:
    """The tracks that a span lies in, or else the nearest."""
    first = bisect_right(tracks, span.start, key=lambda track: track.end)
    end = bisect_left(tracks, span.end, key=lambda track: track.start)
    if first < end:
        return range(first, end)
    beside = (index for index in (first - 1, first) if 0 <= index < len(tracks))
    nearest = min(beside, key=lambda index: abs(tracks[index].start - span.start))
    return range(nearest, nearest + 1)
