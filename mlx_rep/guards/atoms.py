"""A growing text as words, numbers and boxes, with what stands between them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import regex

from mlx_rep.guards.views import LOOK_BEHIND

_SIGN = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{So}]"  # Each is a word by itself.
WORD = rf"(?V1){_SIGN}|[[\p{{L}}\p{{M}}]--{_SIGN}]{{1,400}}"
_VALUE = r"-?[0-9]{1,6}(?:\.[0-9]{1,9})?"
_ATOM = regex.compile(
    rf"""(?V1)
      (?<=[\[(>]\s?) (?P<box> {_VALUE} (?: (?:[,\s]+|\),\s?\() {_VALUE} ){{3}} ) (?=\s?[\])<])
    | (?P<number> \d{{1,400}} )
    | (?<=<|</|<\||\\) (?P<markup> [A-Za-z_]{{1,40}} )
    | (?P<sign> {_SIGN} )
    | (?P<word> [[\p{{L}}\p{{M}}]--{_SIGN}]{{1,400}} )""",
    regex.VERBOSE,
)
_OPEN_BOX = regex.compile(r"(?r)[\[(>](?:[-0-9\s.,]|\),\s?\(?){0,72}\Z")
VALUES = regex.compile(_VALUE)


class Atom(NamedTuple):
    """A word, sign, number, box or tag's name, and where it starts in the whole text."""

    kind: str  # The name of a group in `_ATOM`.
    text: str
    start: int
    before: str  # The text that leads up to it.
    gap: str  # The end of that, since the atom before.


class Splitter:
    """Holds the end of a growing text, in which an atom may not be complete yet."""

    def __init__(self) -> None:
        self._text = ""  # The end of the text, from `_offset` on.
        self._offset = 0
        self._done = 0

    def add(self, piece: str) -> Iterator[Atom]:
        """The atoms that this piece completes."""
        text = self._text + piece
        open_box = _OPEN_BOX.search(text, self._done)
        settled = open_box.start() + 1 if open_box else len(text) - 1
        for found in _ATOM.finditer(text, self._done):
            start, end = found.span()
            if end > settled:
                settled = start
                break
            before = text[max(start - LOOK_BEHIND, 0) : start]
            gap = text[self._done : start]
            yield Atom(str(found.lastgroup), found[0], self._offset + start, before, gap)
            self._done = end
        forgotten = max(settled - LOOK_BEHIND, 0)
        self._text = text[forgotten:]
        self._done = max(self._done - forgotten, 0)
        self._offset += forgotten
