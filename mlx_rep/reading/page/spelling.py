"""Whether a hyphen at a line's end belongs to its word."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache, cached_property
from string import punctuation

import regex
from spellchecker import SpellChecker

BROKEN = regex.compile(r"\w\p{M}*[-\u2010]\Z")  # A word that a line's end may have broken.
_COMMON = 1e-6  # Of all words in print.
_MOSTLY_ENGLISH = 0.7  # The share of a text's words that the English list has.
_WORD = regex.compile(r"\w+(?:-\w+)*")
_ADDRESS = regex.compile(r"://|\bwww\.|\w@")  # Broken only at its own hyphens.
_CONJUNCTIONS = {"and", "or", "und", "oder", "bzw.", "och", "og", "eller"}  # "Pre- and post-war".


class Spelling:
    """Joins the halves of broken words, by the words that a page or a document has whole."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._words = set(_WORD.findall(" ".join(texts).casefold()))

    def joint(self, first: str, second: str) -> str:
        """What stands between two halves, which come without their hyphen: it, or nothing."""
        known = self.known_joint(first, second)
        if known is not None:
            return known
        if second in _CONJUNCTIONS:
            return "- "
        is_a_chain = first[-1].isdigit() or not second[0].isalpha() or "-" in first
        is_a_name = second[0].isupper() and not first.isupper()
        # As in "X-ray" and "FTP-server".
        is_no_syllable = len(_bare(first)) == 1 or (first.isupper() and not second.isupper())
        if is_a_chain or is_a_name or is_no_syllable or _ADDRESS.search(first):
            return "-"
        return "-" if self._is_a_compound(_bare(first), second) else ""

    def known_joint(self, before: str, after: str) -> str | None:
        """The same between two texts, if the word that they share is known in just one way."""
        head = regex.search(r"(?r)[\w-]*\Z", before)[0]
        tail = regex.match(r"[\w-]*", after)[0]
        ways = [joint for joint in ("", "-") if f"{head}{joint}{tail}".casefold() in self._words]
        return ways[0] if len(ways) == 1 else None

    def is_open(self, first: str, second: str, sentence: Spelling) -> bool:
        """Whether the word may well be written both ways, as "second-hand" is.

        In a `sentence` whose language the list lacks, any may be.
        """
        halves = _bare(first), _bare(second)
        if not second[0].islower() or self.known_joint(first, second) is not None:
            return False
        are_words = all(len(half) > 2 and is_common(half) for half in halves)
        is_rare = is_a_word("".join(halves)) and not is_common("".join(halves))
        return (are_words and is_rare) or not sentence.is_english

    def _is_a_compound(self, head: str, second: str) -> bool:
        """Whether its halves are words, and together no word that anybody writes."""
        tail = regex.match(r"\p{L}*", second)[0].lower()
        if len(head) < 3 or not _is_no_syllable(head) or is_a_word(head + tail):
            return False
        if "-" not in second[:-1] and not _is_no_syllable(tail):
            return False
        # In another language, a short syllable may be an English word by chance.
        return min(len(head), len(tail)) > 3 or self.is_english

    @cached_property
    def is_english(self) -> bool:
        plain = [word for word in self._words if word.isalpha()]
        return sum(map(is_a_word, plain)) >= _MOSTLY_ENGLISH * len(plain)


def is_a_word(text: str) -> bool:
    """Whether the list of English words has it."""
    return _bare(text) in _english()


def is_common(word: str) -> bool:
    return _english().word_usage_frequency(_bare(word)) > _COMMON


def _is_no_syllable(half: str) -> bool:
    """The list has most short syllables as rare words."""
    return is_a_word(half) if len(half) > 4 else is_common(half)


def _bare(text: str) -> str:
    return text.strip(punctuation + "“”\u2010\u2018\u2019").lower()


@cache
def _english() -> SpellChecker:
    return SpellChecker("en")
