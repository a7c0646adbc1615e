"""Whether a hyphen at a line's end belongs to its word, by a list of English words."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from string import punctuation
from typing import NamedTuple

import regex
from spellchecker import SpellChecker

from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.source import PageSource
from mlx_rep.reading.source.lines import is_broken

_COMMON = 1e-6  # Of all words in print. A compound that is so common is written as one word.
_BY_CHANCE = 2  # Lines of a page, at most, that end at a word's own hyphen.
_LETTERS = regex.compile(r"\p{L}*")


def compounds_in(words: Sequence[Word]) -> str:
    """The broken words that most likely keep their hyphen, spelled with it."""
    compounds = [pair for pair in _breaks(words) if pair.has_whole_halves and not pair.is_one_word]
    if compounds and not _is_english(words):  # A short syllable may be an English word by chance.
        compounds = [pair for pair in compounds if min(len(pair.head), len(pair.tail)) > 3]
    return " ".join(pair.first + pair.second for pair in compounds)


def has_an_open_hyphen(words: Sequence[Word], source: PageSource) -> bool:
    """Whether a broken word may be a compound, and its page has it nowhere else.

    In a language that the list lacks, any may be, unless the page plainly hyphenates.
    """
    breaks = [pair for pair in _breaks(words) if pair.second[0].islower()]
    if not breaks:
        return False
    if _is_english(words):
        breaks = [b for b in breaks if b.has_whole_halves and not _is_common(b.head + b.tail)]
    elif len(_breaks(source.words)) > _BY_CHANCE:
        return False
    text = source.text.lower()
    return any(b.head + b.tail not in text and f"{b.head}-{b.tail}" not in text for b in breaks)


class _Break(NamedTuple):
    """The two parts of a word at a line's end. The `first` ends with its hyphen."""

    first: str
    second: str

    @property
    def head(self) -> str:
        return _bare(self.first)

    @property
    def tail(self) -> str:
        return _LETTERS.match(self.second)[0].lower()

    @property
    def is_one_word(self) -> bool:
        return is_a_word(self.head + self.tail)

    @property
    def has_whole_halves(self) -> bool:
        """Whether each half may be a word. Two letters are mostly a syllable, as "in" or "re"."""
        if self.is_one_word:
            return all(len(half) > 2 and _is_common(half) for half in (self.head, self.tail))
        is_in_a_chain = "-" in self.second[:-1]
        has_a_whole_head = len(self.head) > 2 and _is_no_syllable(self.head)
        return has_a_whole_head and (is_in_a_chain or _is_no_syllable(self.tail))


def _is_no_syllable(half: str) -> bool:
    """The list has most short syllables as rare words."""
    return is_a_word(half) if len(half) > 4 else _is_common(half)


def _breaks(words: Sequence[Word]) -> list[_Break]:
    return [_Break(a.text, b.text) for a, b in pairwise(words) if is_broken(a, b)]


def _is_english(words: Sequence[Word]) -> bool:
    plain = [word.text for word in words if _bare(word.text).isalpha()]
    return sum(map(is_a_word, plain)) >= 0.7 * len(plain)


def _is_common(word: str) -> bool:
    return _english().word_usage_frequency(word) > _COMMON


def _bare(text: str) -> str:
    return text.strip(punctuation + "“”\u2010\u2018\u2019").lower()


def is_a_word(text: str) -> bool:
    return _bare(text) in _english()


@cache
def _english() -> SpellChecker:
    return SpellChecker("en")
