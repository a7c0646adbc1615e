"""Evidence that an answer's prose has begun to say the same things again.

Rows, code, verse, numbers and copies of the prompt are honestly alike, and are no evidence.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import regex

from mlx_rep.guards.atoms import WORD

_A_PHRASE = 7  # Different words in a row.
_A_LONG_SENTENCE = 15  # Words. Items of a list are often alike, so only a whole, long one counts.
_A_PARAGRAPH = 100  # Characters. A shorter line may be verse or a row.
_WORDS = regex.compile(rf"(?V1)\d+|[\p{{Han}}\p{{Hiragana}}\p{{Katakana}}]{{2}}|{WORD}")
_ENDS_A_SENTENCE = regex.compile(r"[\n\p{STerm}]")
_ITEM = regex.compile(r"\s*(?:[-*+•]|\(?\w{1,3}[.)])\s")
_NOT_PROSE = regex.compile(r"\A {4}|[|\t{}<>=\\]")
_FENCE = "```"


class Restating:
    """Watches a growing text a sentence at a time. `prompt` gives the text that it may copy."""

    def __init__(self, prompt: Callable[[], str]) -> None:
        self._prompt = prompt
        self._start_over()

    def _start_over(self) -> None:
        self._has_evidence = False
        self._is_in_code = False
        self._seen = 0
        self._line_start = 0
        self._words_read = 0  # Of the last line.
        self._said: set[tuple[str, ...]] = set()

    def needs_a_penalty(self, text: str) -> bool:
        """Whether there has been evidence, and the text is now in prose or in a list."""
        if len(text) < self._seen:
            self._start_over()
        is_due = _ENDS_A_SENTENCE.search(text, self._seen)
        self._seen = len(text)
        while is_due and (end := text.find("\n", self._line_start)) >= 0:
            self._read(text[self._line_start : end], is_whole=True)
            self._line_start = end + 1
            self._words_read = 0
        if is_due:
            self._read(text[self._line_start :], is_whole=False)
        return self._has_evidence and self._is_prose(text[self._line_start :])

    def _is_prose(self, line: str) -> bool:
        is_indented_item = _ITEM.match(line) and not _NOT_PROSE.search(line.lstrip())
        return not self._is_in_code and bool(is_indented_item or not _NOT_PROSE.search(line))

    def _read(self, line: str, is_whole: bool) -> None:
        if is_whole and line.lstrip().startswith(_FENCE):
            self._is_in_code = not self._is_in_code
        if self._has_evidence or len(line) < _A_PARAGRAPH or not self._is_prose(line):
            return
        if marker := _ITEM.match(line):
            sentences = _ENDS_A_SENTENCE.split(line[marker.end() :]) if is_whole else []
            for words in map(_words, sentences):
                if len(words) >= _A_LONG_SENTENCE:
                    self._note(words)
            return
        words = _words(line)
        for end in range(max(self._words_read + 1, _A_PHRASE), len(words) + 1):
            phrase = words[end - _A_PHRASE : end]
            if len(set(phrase)) == _A_PHRASE:
                self._note(phrase)
        self._words_read = len(words)

    def _note(self, words: tuple[str, ...]) -> None:
        if words in self._said and not any(map(str.isdigit, words)):
            self._has_evidence |= "".join(words) not in self._letters_of_the_prompt
        self._said.add(words)

    @cached_property
    def _letters_of_the_prompt(self) -> str:
        return "".join(_words(self._prompt()))


def _words(text: str) -> tuple[str, ...]:
    return tuple(_WORDS.findall(text.casefold()))
