"""Whether a font's glyphs show what it calls them.

Each is held against what any Latin type has in common. Only one that doesn't fit gives cause for
the OCR engine to read it.
"""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

import cv2
import numpy as np
from cachetools import LRUCache
from rapidfuzz.distance import Hamming, Levenshtein

from mlx_rep.inputs.glyphs import Font
from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.page import Page, ocr
from mlx_rep.reading.page.lines import Line
from mlx_rep.result.elements import Box

_LOOK_ALIKE = str.maketrans("1i|!0\u03bf", "lllloo")
_CLOSED = "abdegopqABDOPQR04689"  # These enclose some paper, and no other letter or digit does.
_SHORT = "acemnorsuvwxz"
_TALL = "bdfhklgpqy"
_MIDDLING = "abdeghnopqu"  # These are about equally wide.
_OFF_SIZE = {"raised", "lowered", "struck"}  # Styles that change what is seen of a glyph.
_TALLER = 1.15  # Than the short letters, at least.
_SAME_OUTLINE = 0.08  # Of its height. Two drawings of one glyph differ by less.


class _Sample(NamedTuple):
    """One drawing of a glyph: the character at `index` of a word of a line."""

    line: Line
    word: Word
    index_: int

    @property
    def ink(self) -> Box:
        return self.word.inks[self.index_]

    @property
    def proportions(self) -> tuple[float, float]:
        """Its width and height, in the size of its type."""
        return self.ink.width / self.word.size, self.ink.height / self.word.size


class FontCheck:
    """Remembers the glyphs that it has confirmed, so a document pays for each once."""

    def __init__(self) -> None:
        self._confirmed: LRUCache[tuple[str, str, int], bool] = LRUCache(100_000)

    def wrong_fonts(self, page: Page) -> set[Font]:
        """Those with a glyph that doesn't fit its name, and that the engine reads as another."""
        wrong = set()
        for font, glyphs in _samples(page).items():
            for name, sample in _odd_ones(glyphs, page.grey):
                key = font.name, name, round(100 * sample.ink.width / (sample.ink.height or 1))
                if key in self._confirmed:
                    continue
                if _is_read_as_another(sample, page.grey):
                    wrong.add(font)
                    break
                self._confirmed[key] = True
        return wrong


def _samples(page: Page) -> dict[Font, dict[str, list[_Sample]]]:
    """By font and name, a sample of each outline that has the name of a letter or a digit."""
    found = {}
    for line in page.lines:
        for word in line.words:
            # The letters of a ligature share one box.
            is_plain = len(set(word.inks)) == len(word.text) and not (word.turns or word.is_ocr)
            glyphs = zip(word.fonts, word.text, word.inks) if is_plain and word.size else ()
            for index, (font, name, ink) in enumerate(glyphs):
                found[font, name, round(1000 * (ink.right - ink.left), 1)] = line, word, index
    samples: dict[Font, dict[str, list[_Sample]]] = defaultdict(lambda: defaultdict(list))
    for (font, name, _), place in found.items():
        if name.isalnum() and name < "\u0250" and not place[1].styles[place[2]] & _OFF_SIZE:
            samples[font][name].append(_Sample(*place))
    return samples


def _odd_ones(glyphs: dict[str, list[_Sample]], grey: np.ndarray) -> Iterator[tuple[str, _Sample]]:
    """A font's glyphs that share their name with another, or have the wrong size or holes."""
    short = [own[0].proportions[1] for name, own in glyphs.items() if name in _SHORT]
    middling = [own[0].proportions[0] for name, own in glyphs.items() if name in _MIDDLING]
    least_tall = _TALLER * median(short or [0])
    for name, own in glyphs.items():
        sample = max(own, key=lambda sample: sample.word.size)
        ratios = [other.ink.width / (other.ink.height or 1) for other in own]
        if max(ratios) - min(ratios) > _SAME_OUTLINE:
            yield name, own[ratios.index(min(ratios))]
            yield name, own[ratios.index(max(ratios))]
        width, height = sample.proportions
        faults = [
            short and name in (_SHORT if height > least_tall else _TALL),
            name in _MIDDLING and abs(width - median(middling)) > median(middling) / 3,
            not name.isascii(),
        ]
        if any(faults) or _is_closed(sample, grey) != (name in _CLOSED):
            yield name, sample


def _is_closed(sample: _Sample, grey: np.ndarray) -> bool:
    """Whether a glyph encloses some paper."""
    part = _dark_on_light(grey[sample.ink.slices(grey.shape, margin=1)])
    is_ink = part < part.min() + 0.7 * np.ptp(part)
    nesting = cv2.findContours(is_ink.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)[1]
    return nesting is not None and bool((nesting[0, :, 3] >= 0).any())


def _is_read_as_another(sample: _Sample, grey: np.ndarray) -> bool:
    """Whether the engine is sure of another character, in the word and among its neighbours."""
    line, word, index = sample
    at = line.words.index(word)
    if word.text[index] not in ocr.alphabet():
        return False
    for words in ([word], line.words[max(at - 1, 0) : at + 2]):
        box = Box.around(other.box for other in words)
        part = _dark_on_light(grey[box.slices(grey.shape, margin=2)])
        letters = ocr.read_line(cv2.cvtColor(part, cv2.COLOR_GRAY2RGB))
        before = sum(len(other.text) for other in words[: words.index(word)])
        named = "".join(other.text for other in words)
        if not _contradicts([x for x in letters if x.text != " "], named, before + index):
            return False
    return True


def _dark_on_light(part: np.ndarray) -> np.ndarray:
    if not part.size:
        return np.zeros((1, 1), np.uint8)
    rim = part[[0, -1]].mean()
    return 255 - part if rim < part.mean() - 10 else part


def _contradicts(letters: list[ocr.Letter], named: str, index: int) -> bool:
    """Whether a reading is sure of another character at an index, or is nothing like the names."""
    ours = "".join(map(_folded, named))
    theirs = "".join(_folded(letter.text) for letter in letters)
    is_sure = bool(letters) and median(letter.chance for letter in letters) > ocr.SURE
    if is_sure and len(ours) > 3 and Levenshtein.normalized_similarity(ours, theirs) < 0.4:
        return True
    # Where each name is off by one, "23" for "12" must not pass for a slip beside a right "2".
    steps = (Hamming if len(ours) == len(theirs) else Levenshtein).editops(ours, theirs)
    swaps = (step for step in steps if step.tag == "replace" and step.src_pos == index)
    return any(letters[step.dest_pos].chance > ocr.SURE for step in swaps)


def _folded(character: str) -> str:
    """One character for all that differ only in case, in an accent, or not at all."""
    return unicodedata.normalize("NFKD", character)[0].lower()[0].translate(_LOOK_ALIKE)
