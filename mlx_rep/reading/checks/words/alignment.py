"""Lining up a model's text with the PDF's words."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

import regex
from rapidfuzz import fuzz

from mlx_rep.inputs.text_layer import UNSPACED, Word
from mlx_rep.reading.source.lines import text_of
from mlx_rep.reading.text import comparable, letter_count
from mlx_rep.result.elements import MATHS

_PIECE = regex.compile(rf"(?:{MATHS.pattern}|[^\s{UNSPACED}])+|\S")
_COMMAND = regex.compile(r"\\[a-zA-Z]+")
_MERELY_RAISED = regex.compile(r"\$[\^_]\{?[\d,\s]+\}?\$")


class Step(NamedTuple):
    """A stretch of the model's text, and the words that stand against it. Either may be empty."""

    is_equal: bool
    pieces: list[regex.Match[str]]
    words: list[Word]

    @property
    def text(self) -> str:
        return (
            self.pieces[0].string[self.pieces[0].start() : self.pieces[-1].end()]
            if self.pieces
            else ""
        )

    @property
    def has_maths(self) -> bool:
        """Raised digits don't count, since the words have those too."""
        return bool(MATHS.search(_MERELY_RAISED.sub("", self.text)))

    @property
    def similarity(self) -> float:
        ours = "".join(key(piece[0]) for piece in self.pieces)
        return similarity(ours, "".join(key(word.text) for word in self.words))


@lru_cache(2**14)
def key(text: str) -> str:
    """What two words are compared by."""
    return comparable(_COMMAND.sub("", text) if "$" in text else text) or text


def keys_of(text: str) -> list[str]:
    return [key(piece) for piece in _PIECE.findall(text)]


def similarity(first: str, second: str) -> float:
    """From 0 to 100."""
    return fuzz.ratio(first, second)


def align(text: str, words: Sequence[Word]) -> Iterator[Step]:
    pieces = list(_PIECE.finditer(text))
    ours = [key(piece[0]) for piece in pieces]
    matcher = SequenceMatcher(None, ours, [key(word.text) for word in words], autojunk=False)
    for action, start, end, first, last in matcher.get_opcodes():
        yield Step(action == "equal", pieces[start:end], list(words[first:last]))


def merged(
    text: str, words: Sequence[Word], trusts: Callable[[Word], bool], other_ink: int = 0
) -> str:
    """The words, with the model's own text for maths and for the words that aren't trusted.

    What the model alone has stays if `other_ink`, the letters with no word, accounts for it.
    """
    steps = [part for step in align(text, words) for part in _word_by_word(step)]
    runs: list[str | list[Word]] = []
    for step in steps:
        surplus = letter_count(step.text) - sum(letter_count(word.text) for word in step.words)
        is_in_the_ink = (
            other_ink > 0 and surplus > 3 * bool(step.words) and other_ink >= surplus / 2
        )
        if step.pieces and (step.has_maths or is_in_the_ink or not all(map(trusts, step.words))):
            runs.append(step.text)
        elif trusted := [word for word in step.words if trusts(word)]:
            if runs and isinstance(runs[-1], list):
                runs[-1] += trusted
            else:
                runs.append(trusted)
    result = ""
    for run in runs:
        piece = run if isinstance(run, str) else text_of(run, known=text)
        is_unspaced = regex.fullmatch(f"[{UNSPACED}]{{2}}", result[-1:] + piece[:1])
        result += piece if is_unspaced or not result else " " + piece
    return result


def _word_by_word(step: Step) -> list[Step]:
    if not step.is_equal:
        return [step]
    return [Step(True, [piece], [word]) for piece, word in zip(step.pieces, step.words)]
