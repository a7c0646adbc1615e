"""Where a text's words stand in its box, going by the ink alone."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate, pairwise

import regex

from mlx_rep.inputs.text_layer import UNSPACED
from mlx_rep.reading.page import SLACK
from mlx_rep.reading.page.ink import Ink
from mlx_rep.reading.text import is_right_to_left
from mlx_rep.result.elements import Box, PlacedWord

_WORD = regex.compile(rf"[^\s{UNSPACED}]+|\S")
_NEAR = 2.5  # Letters, by which a word's end may be from where its length puts it.


def placed_by_ink(text: str, box: Box, ink: Ink) -> Iterator[PlacedWord]:
    """Lay the words along the box's stretches of ink, each in step with its length."""
    words = _WORD.findall(text)
    is_mirrored = is_right_to_left(text)
    lines = ink.lines_in(box.grown(SLACK, SLACK / 2))
    stretches = [one for line in lines for one in ink.words_of(line)[:: -1 if is_mirrored else 1]]
    stretches = stretches or [box]
    gaps = [0.0, *accumulate(stretch.width for stretch in stretches)]
    if len(words) == len(stretches):
        yield from map(PlacedWord, words, stretches)
        return
    done = 0.0
    letters_left = sum(map(len, words))
    for word in words:
        letter = (gaps[-1] - done) / letters_left
        end = done + letter * len(word)
        nearest = min(
            (gap for gap in gaps if gap > done), key=lambda gap: abs(gap - end), default=end
        )
        is_at_a_gap = abs(nearest - end) < _NEAR * letter and len(word) > 1 and nearest < gaps[-1]
        end = nearest if is_at_a_gap else end
        yield PlacedWord(word, _part(stretches, gaps, done, end, is_mirrored))
        done = end
        letters_left -= len(word)


def _part(
    stretches: list[Box], gaps: list[float], start: float, end: float, is_mirrored: bool
) -> Box:
    """The ink between two distances along the stretches, on the line that has its middle."""
    middle = stretches[min(max(bisect_left(gaps, (start + end) / 2) - 1, 0), len(stretches) - 1)]
    parts = []
    for stretch, (first, last) in zip(stretches, pairwise(gaps)):
        near, far = max(start, first) - first, min(end, last) - first
        if near < far and stretch.shares_a_row(middle):
            sides = (
                (stretch.right - far, stretch.right - near)
                if is_mirrored
                else (stretch.left + near, stretch.left + far)
            )
            parts.append(stretch._replace(left=sides[0], right=sides[1]))
    return Box.around(parts or [middle])
