"""A table's cells, from the places of its words and from its rules.

Where those can't tell whether two words share a cell, the model's own table is asked.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.source import Source
from mlx_rep.reading.source.lines import in_reading_order, rows_of_words, text_of
from mlx_rep.reading.text import comparable
from mlx_rep.result.elements import Box, Cell

# Gaps, in the type's height.
_A_SPACE = 0.45
_A_WIDE_SPACE = 0.8
_WIDEST_IN_A_CELL = 4.0
_WIDEST_LEADING = 0.9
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
        return _around(self.words)


class _Advice:
    """Which words the model wrote, and which of them it put side by side in a cell."""

    def __init__(self, cells: Iterable[Cell]) -> None:
        texts = [[_key(word) for word in cell.text.split()] for cell in cells]
        self._words = {word for text in texts for word in text}
        self._pairs = {pair for text in texts for pair in pairwise(text)}

    def joins(self, first: Word, second: Word) -> bool | None:
        """None if the model didn't write them both."""
        pair = _key(first.text), _key(second.text)
        if pair in self._pairs or "".join(pair) in self._words:
            return True
        return False if self._words.issuperset(pair) else None


def cells_of(words: Sequence[Word], source: Source, models: Sequence[Cell] = ()) -> list[Cell]:
    """The cells that have text. `models` are those of the model's reading of the same table."""
    advice = _Advice(models)
    rows = [_segments(row, source, advice) for row in rows_of_words(words)]
    blocks = _stacked(rows, source, advice)
    extents = [_extent(block, blocks, source) for block in blocks]
    across = [_Span(box.left, box.right) for box in extents]
    down = [_Span(box.top, box.bottom) for box in extents]
    row_spans = _tracks(down, across)
    column_spans = _tracks(across, down)

    def is_ruled(left: _Span, right: _Span) -> bool:
        whole = _around(words)
        return source.ink.has_upright_rule(whole._replace(left=left.end, right=right.start), 0.5)

    column_spans = _without_half_columns(column_spans, across, down, is_ruled)
    known = " ".join(cell.text for cell in models)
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
    for (row, column), (rows_taken, columns_taken, own) in sorted(places.items()):
        covered = {(y, x) for y in rows_taken for x in columns_taken} - {(row, column)}
        spans = (1, 1) if covered & occupied else (len(rows_taken), len(columns_taken))
        occupied |= covered if spans != (1, 1) else set()
        cells.append(Cell(text_of(in_reading_order(own), known), row, column, *spans))
    return cells


def _key(text: str) -> str:
    return comparable(text) or text


def _around(words: Iterable[Word]) -> Box:
    return Box.around(word.box for word in words)


def _is_a_figure(words: Sequence[Word]) -> bool:
    return bool(_FIGURE.fullmatch(" ".join(word.text for word in words).lstrip("$€£¥ ")))


def _segments(row: list[Word], source: Source, advice: _Advice) -> list[list[Word]]:
    """A row of words, cut where one cell ends and the next begins."""
    segments = [[row[0]]]
    for before, word in pairwise(row):
        if _share_a_cell(before, word, source, advice):
            segments[-1].append(word)
        else:
            segments.append([word])
    return segments


def _share_a_cell(before: Word, word: Word, source: Source, advice: _Advice) -> bool:
    both = _around([before, word])
    gap = (word.box.left - before.box.right) * source.aspect / (both.height or 1)
    between = both._replace(left=before.box.right, right=word.box.left)
    if gap > 0 and source.ink.has_upright_rule(between):
        return False
    if _CURRENCY.fullmatch(before.text) and _is_a_figure([word]):
        return True
    if gap < _A_SPACE:
        return True
    said = advice.joins(before, word) or advice.joins(word, before)
    if _is_a_figure([before]) and _is_a_figure([word]):
        return bool(said) and gap < _A_WIDE_SPACE
    return gap < (_WIDEST_IN_A_CELL if said else _A_WIDE_SPACE)


def _stacked(rows: list[list[list[Word]]], source: Source, advice: _Advice) -> list[_Block]:
    """Segments joined to those above them, where a cell has several lines."""
    blocks: list[_Block] = []
    recent: list[_Block] = []
    for segments in rows:
        aboves = [_just_above(segment, recent, source) for segment in segments]
        # A figure under a figure begins a new row, whatever the model merged.
        is_a_new_row = any(
            above and _is_a_figure(above.last) and _is_a_figure(segment)
            for above, segment in zip(aboves, segments)
        )
        for above, segment in zip(aboves, segments):
            is_its_own = above and aboves.count(above) == 1
            if above and is_its_own and _goes_on(above, segment, is_a_new_row, source, advice):
                above.words = above.words + segment
                above.last = segment
            else:
                blocks.append(_Block(segment, segment))
                recent.append(blocks[-1])
        lowest = _around(segments[0])
        recent = [b for b in recent if b.last[0].box.bottom > lowest.top - 2 * lowest.height]
    return blocks


def _just_above(segment: list[Word], blocks: list[_Block], source: Source) -> _Block | None:
    """The one block that ends just above a segment, with no rule between them."""
    box = _around(segment)
    found = []
    for block in blocks:
        last = _around(block.last)
        if last.shares_a_column(box) and box.top - last.bottom < _WIDEST_LEADING * box.height:
            found.append(block)
    if len(found) != 1:
        return None
    last = _around(found[0].last)
    # Wider than both, so that an underline is no rule.
    between = Box.around([last, box])._replace(top=last.centre[1], bottom=box.centre[1])
    return None if source.ink.has_level_rule(between.grown(0.002, 0)) else found[0]


def _goes_on(
    above: _Block, segment: list[Word], is_a_new_row: bool, source: Source, advice: _Advice
) -> bool:
    said = advice.joins(in_reading_order(above.last)[-1], in_reading_order(segment)[0])
    runs_on = above.last[-1].is_broken or segment[0].text[0].islower() or segment[0].text[0] == "("
    if is_a_new_row:
        return bool(said) and runs_on and not _is_a_figure(segment)
    if said:
        return True
    frame = source.ink.frame_around(_around(above.words + segment))
    if said is None:
        is_snug = frame is not None and frame.height < 6 * _around(segment).height
        return runs_on or is_snug
    return runs_on and frame is not None and frame.width < 3 * above.box.width


def _extent(block: _Block, blocks: list[_Block], source: Source) -> Box:
    """Its ruled frame, if it has that to itself, and otherwise the middle of its words."""
    box = block.box
    trim = min(word.box.height for word in block.words) / 4
    frame = source.ink.frame_around(box)
    if frame and not any(frame.holds(other.last[0].box) for other in blocks if other is not block):
        return frame.grown(-trim / 2, -trim)
    return box.grown(0, -trim)


def _tracks(spans: list[_Span], crosswise: list[_Span]) -> list[_Span]:
    """The rows or the columns. A block that lies across two neighbours defines none."""

    def lies_across(index: int) -> bool:
        met = [n for n, span in enumerate(spans) if n != index and span.overlaps(spans[index])]
        met.sort(key=lambda n: crosswise[n].start)
        return any(
            crosswise[a].overlaps(crosswise[b]) and not spans[a].overlaps(spans[b])
            for a, b in pairwise(met)
        )

    tracks: list[_Span] = []
    plain = [span for index, span in enumerate(spans) if not lies_across(index)]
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
    met = [index for index, track in enumerate(tracks) if track.overlaps(span)]
    met = met or [min(range(len(tracks)), key=lambda n: abs(tracks[n].start - span.start))]
    return range(met[0], met[-1] + 1)
