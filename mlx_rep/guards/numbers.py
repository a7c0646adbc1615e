"""Which numbers could have been foreseen."""

from __future__ import annotations

from collections import deque

from mlx_rep.guards.atoms import VALUES

_LONGEST_ROW = 16  # Numbers.
_WRAPS = {0, 12, 24, 28, 29, 30, 31, 60}  # Of clocks and calendars.
_MEMORY = 0.9  # What a row length's record keeps of its weight at each number.
_JITTER = 12  # In the model's own units, by which a looping box's corners wander.


class Counters:
    """Takes numbers as rows, of whichever length has lately foretold the most.

    Only that one length is asked, since among small numbers some length always fits by chance.
    """

    def __init__(self) -> None:
        self._recent: deque[str] = deque(["0"] * 2 * _LONGEST_ROW, 2 * _LONGEST_ROW)
        self._records = [0.0] * _LONGEST_ROW
        self._box = [0.0] * 4

    def foresee(self, digits: str) -> bool:
        """Take in a number, and return whether the earlier ones foretold it."""
        recent = self._recent
        records = self._records
        rows = range(1, _LONGEST_ROW + 1)
        hits = [_follows(recent[-2 * row], recent[-row], digits) for row in rows]
        self._records = [_MEMORY * record + hit for record, hit in zip(records, hits)]
        recent.append(digits)
        return hits[records.index(max(records))]

    def is_place(self, four_numbers: str) -> bool:
        """Whether they are the corners of a box, or nearly the last four."""
        last = self._box
        self._box = [float(value) for value in VALUES.findall(four_numbers)]
        left, top, right, bottom = self._box
        jitters = all(abs(a - b) <= min(_JITTER, abs(a) / 4) for a, b in zip(last, self._box))
        return jitters or (left < right and top < bottom)


def _follows(first: str, second: str, third: str) -> bool:
    """Whether a column counts on, starts again, or only grows longer."""
    a = int(first)
    b = int(second)
    c = int(third)
    grows = third.startswith(second) or third.endswith(second)
    return grows or c - b == 1 or abs((c - b) - (b - a)) in _WRAPS or (c <= 1 and b >= 6)
