"""How a page's lines stand to each other: which is above which, and where each could have ended."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from statistics import median

from mlx_rep.reading.layout.text_lines import runs_on
from mlx_rep.reading.page import Page
from mlx_rep.reading.page.lines import Line, in_rows
from mlx_rep.reading.text import LARGER
from mlx_rep.result.elements import Box

# From one line to the next, in the type's height.
_WIDEST_PITCH = 2.4  # In double spacing.
_NARROWEST_PITCH = 1.08
_NEARBY = 4  # Lines above and below one, which show where its margins are.


class Columns:
    """Holds `lines` from the top down, and for each the one next `above` it in its column."""

    def __init__(self, lines: Sequence[Line], page: Page) -> None:
        rows = in_rows(lines)
        self.lines = [line for row in rows for line in row]
        self.above: dict[Line, Line] = {}
        self._page = page
        self._limits = {a: b.box.left for row in rows for a, b in pairwise(row)}
        recent: list[Line] = []
        for row in rows:
            recent = [other for other in recent if self.pitch(other, row[0]) < 2 * _WIDEST_PITCH]
            for line in row:
                over = (other for other in reversed(recent) if other.box.shares_a_column(line.box))
                other = next((other for other in over if self.pitch(other, line) > 0.5), None)
                if other and self.pitch(other, line) < _WIDEST_PITCH:
                    self.above[line] = other
                recent.append(line)

    def pitch(self, above: Line, line: Line) -> float:
        """From one line to another, in the height that the body's font has at their size."""
        body = self._page.body
        size = max(above.type.size, line.type.size)
        return (line.baseline - above.baseline) * body.size / (size * body.upright.height or 1)

    @cached_property
    def usual_pitch(self) -> float:
        """Between the lines of one sentence."""
        pitches = [
            self.pitch(above, line) for line, above in self.above.items() if runs_on(above, line)
        ]
        return max(median(pitches or [0]), _NARROWEST_PITCH)

    def em(self, line: Line) -> float:
        """The height of a line's type, as a share of the page's width."""
        return line.type.box.height / self._page.aspect

    def are_centred(self, one: Line, other: Line) -> bool:
        return abs(one.box.centre[0] - other.box.centre[0]) < self.em(one) / 4

    def end_flush(self, one: Line, other: Line) -> bool:
        return abs(one.box.right - other.box.right) < self.em(one) / 8

    def is_full(self, line: Line, following: Line) -> bool:
        """Whether the next line's first word wouldn't have fitted, so that nobody broke the line.

        The longest line of an address ends at no margin. So some sentence must run on nearby, or
        the line must reach what stands beside it.
        """
        nearby = self._nearby(line, following)
        column = Box.around(other.box for other in nearby)
        needed = following.words[0].box.width + 2 * self.em(line)
        is_flush = abs(line.box.left - following.box.left) < self.em(line) / 2
        is_aligned = self.are_centred(line, following) or self.end_flush(line, following)
        is_ragged_left = is_aligned and not is_flush
        spare = column.width - line.box.width if is_ragged_left else column.right - line.box.right
        if spare > needed:
            return False
        limit = min(self._limits.get(line, 1), self._right_margin)
        is_wide = line.box.width > 8 * self.em(line)
        reaches_it = line.box.right + needed > limit and is_wide and not is_ragged_left
        return reaches_it or any(runs_on(*pair) for pair in pairwise(nearby)) or len(line.words) > 9

    @cached_property
    def _right_margin(self) -> float:
        """As far from the edge as the left one is, unless some line goes further."""
        text = Box.around(line.box for line in self.lines)
        return max(text.right, 1 - text.left)

    @cached_property
    def _below(self) -> dict[Line, Line]:
        """For each line that has just one under it in like type, that one."""
        counts = Counter(self.above.values())
        pairs = ((above, line) for line, above in self.above.items() if counts[above] == 1)
        return {a: b for a, b in pairs if 1 / LARGER < a.type.size / (b.type.size or 1) < LARGER}

    def _nearby(self, line: Line, following: Line) -> list[Line]:
        nearby = [line, following]
        for _ in range(_NEARBY):
            above = self.above.get(nearby[0])
            if above and self._below.get(above) is nearby[0]:
                nearby.insert(0, above)
            if below := self._below.get(nearby[-1]):
                nearby.append(below)
        return nearby
