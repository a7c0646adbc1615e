"""Telling a loop from honest repetition."""

from __future__ import annotations

import re
from dataclasses import dataclass

from mlx_rep.guards.views import LOOK_BEHIND, Differences, WithoutCoordinates

LONGEST_PERIOD = 8192
_PIECES = re.compile(r"([0-9]{1,12})|[^0-9]+")
_BOUNDARIES = [re.compile(r"(?<=\n)"), re.compile(r"(?<=[.!?])(?=\s)|(?<=[.!?]\s)|(?<=[。।])")]


@dataclass(frozen=True)
class Loop:
    """`start` is where the second copy begins and `period` is a copy's length, in characters."""

    start: int
    period: int


def find_loop(text: str) -> Loop | None:
    """The loop that `text` is in at its end, if any.

    Finds exact cycles, cycles that differ only in coordinates, and counting.
    """
    if not isinstance(text, str):
        raise TypeError(f"text must be a string, not {type(text).__name__}")
    loop = LoopWatch(text).look()[0]
    return loop and aligned(loop, text)


def patience(period: int, has_looped: bool) -> int:
    """How many characters a repeat may run for.

    Honest repetition ends and a loop doesn't, so short units get many copies and long ones few:
    a dot leader of 400 characters passes, as do ten table rows of up to 140. A text that has
    looped before gets less benefit of the doubt.
    """
    return max(4 * period, min(360 + 24 * period, 500 if has_looped else 1400))


def aligned(loop: Loop, text: str) -> Loop:
    """Move the start on to a near line or sentence break.

    What precedes a cycle often ends just as the cycle does, which makes it seem to start early.
    """
    for boundary in _BOUNDARIES:
        if found := boundary.search(text, loop.start, loop.start + loop.period // 2):
            return Loop(found.start(), loop.period)
    return loop


class LoopWatch:
    """`find_loop` for a growing text, at a cost that doesn't grow with it."""

    def __init__(self, text: str = "", has_looped: bool = False) -> None:
        self._has_looped = has_looped
        self.plain = WithoutCoordinates()
        self._views = [self.plain, Differences()]
        self._recent = ""
        self._digits = ""  # A number that may not be complete yet.
        self.add(text)

    def add(self, text: str) -> None:
        """Take in the next piece of the text."""
        text = self._digits + text
        self._digits = ""
        for piece in _PIECES.finditer(text):
            if piece[1] and piece.end() == len(text):
                self._digits = piece[1]
                return
            for view in self._views:
                if piece[1]:
                    view.add_number(piece[1], self._recent)
                else:
                    view.add_words(piece[0])
            self._recent = (self._recent + piece[0])[-LOOK_BEHIND:]

    def look(self) -> tuple[Loop | None, int]:
        """The loop at the end, if any, and the earliest place where one could yet start."""
        forming = self.plain.places[-1]
        end = forming + len(self._digits)
        loops = []
        for view in self._views:
            for first, second in view.repeats(LONGEST_PERIOD):
                forming = min(forming, second)
                if second > first and end - first >= patience(second - first, self._has_looped):
                    loops.append(Loop(second, second - first))
                    break
        return (loops[0] if loops else None), forming
