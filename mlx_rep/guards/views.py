"""Rewritings of a growing text, in which each kind of loop is an exact repeat."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator

COORDINATE = re.compile(
    r"""(?: <[A-Za-z_]+[\d.]*                                     # <x_29>, <y_0.25>
          | (?:box|point|coord|polygon|quad|det)\w*[|>"':=\s]*     # "bbox": [1, 2, 3, 4]
            (?:[\[(]|(?<==)")[-\d\s.,;()\[\]]*
          | <\|det\|>\w*\s*\[[-\d\s.,\[\]]*                         # <|det|>text [1, 2, 3, 4]
          | <location\s[^<>]*value="\d*                            # <location value="1"/>
          | \s[xy]\d*="[-\d.]*                                     # <point x="1" y="2">
        )\Z""",
    re.VERBOSE,
)
LOOK_BEHIND = 96


class View:
    """Bytes that stand for the text, each with its place in the text."""

    def __init__(self) -> None:
        self.data = bytearray()
        # A place for each byte, then the end. Inside a character or number, it is the one after.
        self.places = [0]

    def add_words(self, words: str) -> None:
        if words.isascii():
            self.data += words.encode()
            self.places += range(self.places[-1] + 1, self.places[-1] + len(words) + 1)
        else:
            for character in words:
                self._add(character.encode(errors="surrogatepass"), 1)

    def add_number(self, digits: str, before: str) -> None:
        """Add a whole number. `before` is the text that leads up to it."""
        raise NotImplementedError

    def _add(self, symbol: bytes, characters: int) -> None:
        self.data += symbol
        self.places += [self.places[-1] + characters] * len(symbol)

    def repeats(self, reach: int) -> Iterator[tuple[int, int]]:
        """Ever longer endings that also occur earlier, as (first copy's start, second's start).

        The two starts are at most `reach` characters apart. Each search goes on from where the last
        one stopped, so this is one pass over the recent text, made by `rfind`.
        """
        data = self.data
        places = self.places
        end = len(self.data)
        if not end:
            return
        nearest = bisect_left(places, places[-1] - reach)
        length = 0
        limit = end - 1
        while (
            at := data.rfind(data[end - length - 1 :], max(nearest - length - 1, 0), limit)
        ) >= 0:
            limit = at + length + 1
            length = length + 1
            step = 1
            while step:  # Gallop back to where the two part.
                if length + step <= limit and data.endswith(data[limit - length - step : limit]):
                    length = length + step
                    step = step * 2
                else:
                    step //= 2
            yield places[limit - length], places[end - length]
            limit -= 1


class WithoutCoordinates(View):
    """The text as it is, except that all coordinates look alike."""

    def add_number(self, digits: str, before: str) -> None:
        if COORDINATE.search(before):
            self._add(b"\xff", len(digits))
        else:
            self.add_words(digits)


class Differences(View):
    """Each number is replaced by its step from the last number in the same surroundings.

    Counting then repeats exactly, and a table of real numbers doesn't.
    """

    def __init__(self) -> None:
        super().__init__()
        self._numbers: list[tuple[tuple[str, ...], int]] = []

    def add_number(self, digits: str, before: str) -> None:
        recent = self._numbers[-16:]
        gap = re.split(r"\d", before[-8:])[-1]
        surroundings = (gap, *(recent[-1][0][:2] if recent else ()))
        value = int(digits)
        alike = [n for around, n in recent if around == surroundings]
        alike = alike or [n for around, n in recent if around[0] == gap] or [value - 1]
        self._add(b"\xff%d\xfe" % (value - alike[-1]), len(digits))
        self._numbers = [*recent, (surroundings, value)]
