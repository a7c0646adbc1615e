"""Whether a hyphen at a line's end belongs to its word, by a list of English words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from string import punctuation

from spellchecker import SpellChecker

from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.source.lines import is_broken

_COMMON = 1e-6  # Of all words in print. A compound that is so common is written as one word.


def compounds_in(words: Sequence[Word]) -> str:
    """The broken words that most likely keep their hyphen, spelled with it."""
    return " ".join(f"{a}-{b}" for a, b in _open_breaks(words) if not is_a_word(a + b))


def has_an_open_hyphen(words: Sequence[Word], page: str) -> bool:
    """Whether a broken word may be a compound, and its page has it nowhere else."""
    page = page.lower()
    return any(a + b not in page and f"{a}-{b}" not in page for a, b in _open_breaks(words))


def _open_breaks(words: Sequence[Word]) -> Iterator[tuple[str, str]]:
    """In an English text, the halves of each broken word that are words, and make no common one."""
    broken = [pair for pair in pairwise(words) if is_broken(*pair)]
    if not broken or sum(is_a_word(word.text) for word in words) < 0.7 * len(words):
        return
    for first, second in broken:
        head, tail = _bare(first.text), _bare(second.text)
        are_words = all(len(half) > 2 and _is_common(half) for half in (head, tail))
        if are_words and not _is_common(head + tail):
            yield head, tail


def _is_common(word: str) -> bool:
    return _english().word_usage_frequency(word) > _COMMON


def _bare(text: str) -> str:
    return text.strip(punctuation + "“”\u2010\u2018\u2019").lower()


def is_a_word(text: str) -> bool:
    return _bare(text) in _english()


@cache
def _english() -> SpellChecker:
    return SpellChecker("en")
