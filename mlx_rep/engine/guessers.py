"""Ways to guess the next token. Each is a function of the latest tokens, so going back is free."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import NamedTuple, Protocol

from mlx_rep.models.token_classes import TokenClasses

# Lengths of context, each with the share of its guesses that is expected to be right.
_ORDERS = {256: 0.95, 64: 0.9, 16: 0.85, 8: 0.7, 4: 0.55, 3: 0.45, 2: 0.3, 1: 0.12}
# The same for a match with an expected text, whose length is in bytes.
_MATCHED_BYTES = {40: 0.9, 16: 0.8, 8: 0.6, 4: 0.3}
_A_LONG_MATCH = 16  # Bytes. One of this length shows where in the text the answer is.
_NEARBY = 200  # Bytes before that place, from which the next match is looked for first.
_MARKUP = re.compile(rb"<[^<>\s]{0,40}>")
_OPEN_MARKUP = re.compile(rb"<[^<>\s]{0,40}\Z")
_NUMBER = re.compile(rb"([0-9]{1,12})")


class Guess(NamedTuple):
    """`prior` is the chance that it is right, before any record of its kind."""

    token: int
    evidence: Hashable  # Guesses with equal evidence share a record of how often they were right.
    prior: float


class Guesser(Protocol):
    """Guesses the token that follows these, if it can."""

    def guess(self, tokens: list[int]) -> Guess | None: ...


class Continuations:
    """Guesses what came last time after the longest known context, at a constant cost."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._after: dict[int, tuple[int, int]] = {}  # A context's hash: its token, and its streak.

    def learn(self, tokens: list[int], at: int) -> None:
        """Index the token at `at`. Its streak is -1 if the same context last led elsewhere."""
        token = tokens[at]
        for order in _ORDERS:
            if order <= at:
                context = hash(tuple(tokens[at - order : at]))
                before, streak = self._after.get(context, (token, -1))
                self._after[context] = token, min(streak + 1, 3) if before == token else -1

    def guess(self, tokens: list[int]) -> Guess | None:
        best = None
        for order, prior in reversed(_ORDERS.items()):
            found = self._after.get(hash(tuple(tokens[-order:]))) if order <= len(tokens) else None
            if not found:  # Where a context is new, so are longer ones.
                break
            token, streak = found
            odds = prior / (1 - prior) * 2.0**streak
            best = Guess(token, (self._name, order, streak), odds / (1 + odds))
        return best


class Speller:
    """Turns tokens into bytes and back, for the guessers that work on text."""

    def __init__(self, classes: TokenClasses) -> None:
        self._classes = classes
        self.first_token: Callable[[bytes], int | None] = lru_cache(4096)(self._first_token)

    def tail(self, tokens: list[int], count: int) -> bytes:
        """Return the bytes of the last `count` tokens."""
        return b"".join(map(self._classes.vocabulary.__getitem__, tokens[-count:]))

    def _first_token(self, text: bytes) -> int | None:
        # After a line break, so that no tokenizer adds a space of its own.
        spell = self._classes.vocabulary
        for lead in ("", "\n"):
            ids = self._classes.encode(lead + text.decode(errors="ignore"))
            for token in ids[: 1 + 2 * len(lead)]:
                if spell[token] and text.startswith(spell[token]):
                    return token
        return None


class ExpectedText:
    """Follows a text that has no markup, and other line breaks and order than the answer's.

    It matches the answer's end with white space and markup left out, so it finds its place again a
    word or two after any miss.
    """

    def __init__(self, text: str, speller: Speller) -> None:
        self._speller = speller
        lines = (" ".join(line.split()) for line in text.splitlines())
        self._text = "\n".join(lines).encode(errors="ignore")
        self._places = [found.end() for found in re.finditer(rb"\S", self._text)]
        self._dense = b"".join(self._text.split())
        self._near = 0  # Where the last long match was, to choose between equal short ones.

    def guess(self, tokens: list[int]) -> Guess | None:
        if _OPEN_MARKUP.search(tail := self._speller.tail(tokens, 48)):
            return None
        plain = _MARKUP.sub(b" ", tail)
        dense = b"".join(plain.split())
        for length, prior in _MATCHED_BYTES.items():
            ending = dense[-length:]
            at = self._dense.find(ending, max(self._near - length - _NEARBY, 0))
            if at < 0:
                at = self._dense.find(ending)
            if at < 0 or len(ending) < length:
                continue
            if length >= _A_LONG_MATCH:
                self._near = at + length
            place = self._places[at + length - 1]
            ahead = self._text[place : place + 24]
            is_spaced = plain[-1:].isspace()
            words = b" ".join(ahead.split())
            needs_a_space = ahead[:1].isspace() and not is_spaced
            token = self._speller.first_token(b" " + words if needs_a_space else words)
            gap = ahead[:1] if ahead[:1].isspace() else b""
            evidence = "text", length, gap, tail[-1:] if is_spaced or tail[-1:] == b"." else b""
            return None if token is None else Guess(token, evidence, prior)
        return None


class Markup:
    """Follows a markup's own rules. `ahead` gives what must come after a text, as far as it can."""

    def __init__(self, ahead: Callable[[str], str], speller: Speller) -> None:
        self._ahead = ahead
        self._speller = speller

    def guess(self, tokens: list[int]) -> Guess | None:
        ahead = self._ahead(self._speller.tail(tokens, 40).decode(errors="ignore"))
        token = self._speller.first_token(ahead.encode()) if ahead else None
        return None if token is None else Guess(token, ("markup", ahead), 0.95)


class Counting:
    """Guesses that each number takes the same step again, where rows differ only in numbers."""

    def __init__(self, speller: Speller) -> None:
        self._speller = speller

    def guess(self, tokens: list[int]) -> Guess | None:
        *parts, rest = _NUMBER.split(self._speller.tail(tokens, 128))
        # A number at the very end may be whole, or may go on.
        readings = [(parts, rest)] if rest else [(parts[:-2], b"".join(parts[-2:])), (parts, b"")]
        for whole, begun in readings:
            gaps = whole[0::2]
            numbers = whole[1::2]
            for row in range(1, min(len(numbers) // 3, 12) + 1):
                if gaps[-row:] != gaps[-2 * row : -row]:
                    continue
                a, b, c = (int(numbers[-row * back]) for back in (3, 2, 1))
                following = gaps[-row] + str(2 * c - b).zfill(_width(numbers[-row])).encode()
                if c - b == b - a and following.startswith(begun) and following != begun:
                    token = self._speller.first_token(following[len(begun) :][:24])
                    return None if token is None else Guess(token, ("count", c != b), 0.8)
        return None


def _width(digits: bytes) -> int:
    return len(digits) if digits.startswith(b"0") else 1
