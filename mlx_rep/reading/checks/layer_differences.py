"""Compares a reading with the PDF's text layer, and changes nothing."""

from __future__ import annotations

import unicodedata
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, groupby
from typing import NamedTuple

import regex
from rapidfuzz.distance import Levenshtein

from mlx_rep.guards.atoms import WORD
from mlx_rep.reading.page import Page
from mlx_rep.reading.source import Source
from mlx_rep.reading.source.lines import text_of
from mlx_rep.reading.text import quoted
from mlx_rep.result import Doubt

_WORD = regex.compile(rf"(?V1)\d+(?:[.,]\d+)*|{WORD}")
_AGREEMENT = 0.6  # With fewer of the reading's words than this, a layer is taken for junk.
_STRETCH = 6  # Words that must be missing in a row.
_PHRASE = 3  # Words that must match in a row, to fix a place.
_AROUND = 3  # Words on either side, by which a number is paired with another.


class _Word(NamedTuple):
    text: str
    start: int
    end: int


def report_layer_differences(page: Page, source: Source) -> Page:
    """Adds a doubt for each stretch that the reading lacks, and each number that differs."""
    texts = [f"{element.marker} {element.text}" for element in page.elements]
    starts = [0, *accumulate(len(text) + 1 for text in texts)]
    for doubt in _differences("\n".join(texts), text_of(source.words)):
        index = bisect_right(starts, doubt.start) - 1
        element = page.elements[index]
        if doubt.start == doubt.end:
            element = replace(element, start=element.end, box=None)
        else:
            word = texts[index][doubt.start - starts[index] : doubt.end - starts[index]]
            copies = texts[index][: doubt.start - starts[index]].count(word)
            element = page.narrowed(element, word, copies)
        page = page.with_doubt(doubt.kind, doubt.message, element)
    return page


def _differences(text: str, layer: str) -> list[Doubt]:
    read = _words(text)
    printed = _words(layer)
    ours = Counter(word.text for word in read)
    theirs = Counter(word.text for word in printed)
    if not read or (ours & theirs).total() < _AGREEMENT * len(read):
        return []
    lacking = theirs - ours
    surplus = ours - theirs
    return [*_stretches(read, printed, lacking, layer), *_numbers(read, printed, lacking, surplus)]


def _words(text: str) -> list[_Word]:
    found = _WORD.finditer(text)
    return [_Word(unicodedata.normalize("NFKC", w[0]).casefold(), *w.span()) for w in found]


def _stretches(
    read: list[_Word], printed: list[_Word], lacking: Counter[str], layer: str
) -> Iterator[Doubt]:
    """Runs of the layer's words that are in no phrase of the reading, and that it is short of."""
    ends = dict(zip(_phrases(read), (word.end for word in read[_PHRASE - 1 :])))
    places: list[int | None] = [None] * len(printed)
    for at, phrase in enumerate(_phrases(printed)):
        if phrase in ends:
            places[at : at + _PHRASE] = [ends[phrase]] * _PHRASE
    unspaced = "".join(word.text for word in read)
    place = 0
    for is_missing, run in groupby(zip(places, printed), key=lambda pair: pair[0] is None):
        found, words = zip(*run)
        if not is_missing:
            place = found[-1]
        elif sum(w.text in lacking for w in words) >= max(_STRETCH, 0.7 * len(words)) and (
            "".join(word.text for word in words) not in unspaced
        ):
            missing = quoted(layer[words[0].start : words[-1].end], 120)
            message = f"the text layer has {len(words)} words that the reading lacks: {missing}"
            yield Doubt("text-layer", message, place, place)


def _phrases(words: list[_Word]) -> Iterator[tuple[str, ...]]:
    return zip(*([word.text for word in words[skip:]] for skip in range(_PHRASE)))


def _numbers(
    read: list[_Word], printed: list[_Word], lacking: Counter[str], surplus: Counter[str]
) -> Iterator[Doubt]:
    """Pairs each number that only the layer has with one in like surroundings in the reading."""
    candidates: dict[tuple[int, str], list[int]] = {}
    for at in _numbers_among(read, surplus):
        for neighbour in _neighbours(read, at):
            candidates.setdefault(neighbour, []).append(at)
    pairs = []
    for at in _numbers_among(printed, lacking):
        votes = Counter(n for near in _neighbours(printed, at) for n in candidates.get(near, ()))
        for other, agreed in votes.most_common(3):
            edits = Levenshtein.distance(printed[at].text, read[other].text)
            if agreed >= _AROUND or (agreed >= 2 and edits == 1):
                pairs.append((-agreed, edits, other, printed[at].text))
    lacking = lacking.copy()
    surplus = surplus.copy()
    doubted = set[int]()
    for *_, at, true in sorted(pairs):
        word = read[at]
        if lacking[true] and surplus[word.text] and at not in doubted:
            lacking[true] = lacking[true] - 1
            surplus[word.text] = surplus[word.text] - 1
            doubted.add(at)
            message = f"the reading has {word.text} where the text layer has {true}"
            yield Doubt("text-layer", message, word.start, word.end)


def _numbers_among(words: list[_Word], wanted: Counter[str]) -> list[int]:
    return [at for at, word in enumerate(words) if word.text in wanted and word.text[0].isdigit()]


def _neighbours(words: list[_Word], at: int) -> list[tuple[int, str]]:
    near = range(max(at - _AROUND, 0), min(at + _AROUND + 1, len(words)))
    return [(other - at, words[other].text) for other in near if other != at]
