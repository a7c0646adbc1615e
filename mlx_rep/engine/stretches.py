"""The stretches of whole words in a text, and the tokens that go on with one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import regex

from mlx_rep.inputs.text_layer import UNSPACED
from mlx_rep.models.vocabulary import Vocabulary

BARRIER = "\0"  # No stretch crosses one.
_WORD = regex.compile(
    rf"(?V1)(?:[[\w]--[{UNSPACED}]]|(?<=\d)[.,](?=\d))+|[^ {BARRIER}]"
)  # A number such as 1,280.50 is one, and so is any other sign.
_BETWEEN_BARRIERS = regex.compile(f"[^{BARRIER}]+")
_SPACES = regex.compile(rb"\s+")


class _Spellings(NamedTuple):
    """A vocabulary's tokens by their bytes, with each run of white space as one space."""

    tokens: dict[bytes, list[int]]
    beginnings: frozenset[bytes]
    longest: int


@lru_cache(4)
def _spellings(vocabulary: Vocabulary, any_case: bool) -> _Spellings:
    tokens = defaultdict(list)
    for token, data in vocabulary.ordinary():
        tokens[_SPACES.sub(b" ", data.lower() if any_case else data)].append(token)
    beginnings = frozenset(data[:n] for data in tokens for n in range(1, len(data) + 1))
    return _Spellings(dict(tokens), beginnings, max(map(len, tokens)))


class Stretches:
    """Holds a text with single spaces. A quotation is given as the bytes that have been `said`.

    Any white space stands for any other. With `any_case`, so does an ASCII letter for its capital.
    With `only_whole`, a stretch is all that lies between two barriers.
    """

    def __init__(
        self, text: str, vocabulary: Vocabulary, any_case: bool = False, only_whole: bool = False
    ) -> None:
        self._most_spaces = max(map(len, regex.findall(r"\s+", text)), default=1)
        self._any_case = any_case
        self._spellings = _spellings(vocabulary, any_case)
        text = " ".join(text.split())
        self._text = text.encode(errors="replace")
        self._text = self._text.lower() if any_case else self._text
        self._bytes = np.frombuffer(self._text + BARRIER.encode(), np.uint8)
        is_a_characters_start = (self._bytes & 0xC0) != 0x80
        offsets = np.flatnonzero(is_a_characters_start)
        words = (_BETWEEN_BARRIERS if only_whole else _WORD).finditer(text)
        spans = offsets[np.array([word.span() for word in words], int).reshape(-1, 2)]
        self._starts = spans[:, 0]
        self._is_an_end = np.zeros(len(self._bytes), bool)
        self._is_an_end[spans[:, 1]] = True
        self._places = lru_cache(1024)(self._find_places)
        self._tokens = lru_cache(1024)(self._find_tokens)
        self._tokens(b"")

    def __bool__(self) -> bool:
        return bool(len(self._starts))

    def has_begun(self, said: bytes) -> bool:
        """Whether some stretch begins so."""
        return bool(len(self._places(self._normal(said))))

    def is_whole(self, said: bytes) -> bool:
        """Whether it is a stretch that ends where a word does."""
        quote = self._normal(said).rstrip()
        return bool(quote) and bool(self._is_an_end[self._places(quote)].any())

    def tokens_after(self, said: bytes) -> list[int]:
        """The tokens with which it is still the beginning of a stretch."""
        quote = self._normal(said)
        spaces = len(said) - len(said.rstrip())
        is_at_a_gap = spaces or not said
        plain, spaced = self._tokens(quote)
        return plain + spaced if is_at_a_gap and spaces < self._most_spaces else plain

    def _normal(self, said: bytes) -> bytes:
        return _SPACES.sub(b" ", said.lower() if self._any_case else said).lstrip()

    def _find_places(self, quote: bytes) -> np.ndarray:
        """Where the text goes on, after each stretch that begins so."""
        if not quote:
            return self._starts
        known = len(quote) - 1 if len(quote) < 64 else 0  # Python's recursion has a limit.
        places = self._places(quote[:known])
        for byte in quote[known:]:
            places = places[self._bytes[places] == byte] + 1
        return places

    def _find_tokens(self, quote: bytes) -> tuple[list[int], list[int]]:
        """Those that go on with the text, and those that would after one more space."""
        longest = self._spellings.longest
        ahead = {self._text[at : at + longest] for at in self._places(quote).tolist()}
        is_at_a_gap = quote[-1:] in (b"", b" ")
        spaced = self._tokens_that_begin(b" " + text for text in ahead if is_at_a_gap)
        return self._tokens_that_begin(ahead), spaced

    def _tokens_that_begin(self, texts: Iterable[bytes]) -> list[int]:
        tokens, beginnings, _ = self._spellings
        found = set()
        for text in texts:
            for length in range(1, len(text) + 1):
                if text[:length] not in beginnings or not text[length - 1]:
                    break
                found.add(text[:length])
        return [token for data in found for token in tokens.get(data, ())]
