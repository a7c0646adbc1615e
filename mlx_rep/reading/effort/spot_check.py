"""Whether a font's glyphs show what it calls them, by having the OCR engine read one of each."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate
from typing import NamedTuple

import cv2
import numpy as np
import regex
from cachetools import LRUCache
from rapidfuzz.distance import Hamming, Levenshtein

from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.source import PageSource, ocr
from mlx_rep.reading.source.lines import Line

_WORDS_IN_A_STRIP = 8
# A wrong name among these changes no word and no number, or is one that the engine can't tell.
_UNCHECKED = regex.compile(r"[\p{P}\p{No}\p{Lm}\p{M}\p{Sk}|\ufffdÆæŒœ](?<![%#&@!½¼¾])")
_LOOK_ALIKE = str.maketrans("1i|!0\u00d7\u2212\u2013\u2014\u03bf", "llllox---o")


class _Shape(NamedTuple):
    """A glyph, wherever it is drawn: its font, its name, and its ink's size in the type's."""

    font: str
    name: str
    width: float
    height: float


class SpotCheck:
    """Remembers the glyphs that it has confirmed, so a document pays for each font once."""

    def __init__(self) -> None:
        self._confirmed: LRUCache[_Shape, bool] = LRUCache(100_000)

    def misnamed(self, source: PageSource) -> set[Word]:
        """The words with a glyph that was read as another, in a word and again in its line."""
        page = np.asarray(source.picture)
        shapes = {word: _shapes(word, source) for word in source.words if not word.turns}
        doubted = set()
        chosen = self._covering(shapes)
        for start in range(0, len(chosen), _WORDS_IN_A_STRIP):
            doubted |= self._check(chosen[start : start + _WORDS_IN_A_STRIP], shapes, page)
        wrong: set[_Shape] = set()
        for line in reversed(source.lines):
            for word in line.words:
                if own := {
                    s for s in doubted.intersection(shapes.get(word, ())) if self._is_open(s)
                }:
                    wrong |= own & self._check(_with_neighbours(word, line), shapes, page)
                    doubted -= own
        wrong = set(filter(self._is_open, wrong))
        return {word for word, own in shapes.items() if not wrong.isdisjoint(own)}

    def _is_open(self, shape: _Shape | None) -> bool:
        return shape is not None and shape not in self._confirmed

    def _covering(self, shapes: dict[Word, list[_Shape | None]]) -> list[Word]:
        """Few words that have all the open glyphs between them."""
        wanted = {word: set(filter(self._is_open, own)) for word, own in shapes.items()}
        covered: set[_Shape | None] = set()
        chosen = []
        for word in sorted(wanted, key=lambda word: -len(wanted[word])):
            if not covered.issuperset(wanted[word]):
                covered |= wanted[word]
                chosen.append(word)
        return chosen

    def _check(
        self, words: Sequence[Word], shapes: dict[Word, list[_Shape | None]], page: np.ndarray
    ) -> set[_Shape]:
        """Read some words side by side. Returns the glyphs that were taken for others."""
        pieces = [_cut_out(word, page) for word in words]
        letters = ocr.read_line(np.concatenate(pieces, axis=1))
        ends = list(accumulate(piece.shape[1] for piece in pieces))
        contradicted = set()
        for word, piece, end in zip(words, pieces, ends):
            span = end - piece.shape[1], end
            own = [one for one in letters if span[0] <= one.place * ends[-1] < span[1]]
            for index, agrees in _compared(word.text, [one for one in own if one.text != " "]):
                if shape := shapes[word][index]:
                    if agrees:
                        self._confirmed[shape] = True
                    else:
                        contradicted.add(shape)
        return contradicted


def _shapes(word: Word, source: PageSource) -> list[_Shape | None]:
    """For each character, its glyph, if the engine could tell it from others."""
    inks = word.inks if len(word.inks) == len(word.text) else [word.box] * len(word.text)
    down = 100 / (word.box.height or 1)
    across = down * source.aspect
    return [
        _Shape(font.name, name, round(ink.width * across), round(ink.height * down))
        if _can_be_checked(name)
        else None
        for name, font, ink in zip(word.text, word.fonts, inks)
    ]


@cache
def _can_be_checked(character: str) -> bool:
    return character in ocr.alphabet() and not _UNCHECKED.match(character)


def _with_neighbours(word: Word, line: Line) -> Sequence[Word]:
    at = line.words.index(word)
    return line.words[max(at - 1, 0) : at + 2]


def _cut_out(word: Word, page: np.ndarray) -> np.ndarray:
    """A word as the engine likes it: dark on light, and with some paper around it."""
    height, width, _ = page.shape
    left, top, right, bottom = (
        max(round(side), 0) for side in np.multiply(word.box, (width, height) * 2)
    )
    part = page[top : bottom + 1, left : right + 1]
    part = part if part.size else page[:1, :1]
    rim = np.concatenate([part[0], part[-1]])
    part = 255 - part if np.median(rim) < part.mean() - 10 else part
    inner = ocr.LINE_HEIGHT - 8
    sized = cv2.resize(part, (min(max(inner * part.shape[1] // len(part), 1), 2000), inner))
    paper = np.percentile(sized.reshape(-1, 3), 80, axis=0).tolist()
    return cv2.copyMakeBorder(sized, 4, 4, 8, 8, cv2.BORDER_CONSTANT, value=paper)


def _compared(named: str, letters: list[ocr.Letter]) -> Iterator[tuple[int, bool]]:
    """The index of each character that the engine confirms, or is sure to be another."""
    ours = "".join(map(_folded, named))
    theirs = "".join(_folded(letter.text) for letter in letters)
    # Where each name is off by one, "23" for "12" must not pass for a slip beside a right "2".
    steps = (Hamming if len(ours) == len(theirs) else Levenshtein).opcodes(ours, theirs)
    is_lost = Levenshtein.normalized_similarity(ours, theirs) < 0.4 and len(ours) > 3
    # A ligature that is named as one letter has a neighbour that nothing accounts for.
    short = {s.src_start - 1 for s in steps if s.tag == "insert" and theirs[s.dest_start].isalpha()}
    for tag, start, end, first, _ in steps:
        for index in range(start, end):
            is_sure = tag == "replace" and letters[first + index - start].chance > ocr.SURE
            if tag == "equal" and not is_lost and index not in short:
                yield index, True
            elif is_sure or is_lost or index in short:
                yield index, False


def _folded(character: str) -> str:
    """One character for all that differ only in case, in an accent, or not at all."""
    return unicodedata.normalize("NFKD", character)[0].lower()[0].translate(_LOOK_ALIKE)
