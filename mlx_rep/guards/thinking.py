"""Where a model's thinking ends, and its answer begins."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import NamedTuple

_KNOWN_MARKS = {"<think>": "</think>", "<|channel>thought": "<channel|>", "◁think▷": "◁/think▷"}
_TAG = re.compile(r"</([\w:]*(?:think|thought|reason)\w*)>|\[/(THINK)\]")


def without_a_forming(mark: str, text: str) -> str:
    """An unfinished text, without any end of it that may yet become this mark."""
    forming = next(n for n in reversed(range(len(mark))) if text.endswith(mark[:n]))
    return text[: len(text) - forming]


class Parts(NamedTuple):
    """A text's reasoning, without its marks, and where its answer starts."""

    reasoning: str
    answer_start: int


@dataclass(frozen=True)
class Thinking:
    """A model's closing mark for each opening one, and the one that its prompt left `open`.

    Thinking opens at the prompt's end or the text's start. A mark elsewhere is part of the answer.
    """

    marks: dict[str, str]
    open: str | None = None
    is_in_template: bool = False

    @classmethod
    def of(cls, template: str, prompt_end: str) -> Thinking:
        marks = dict(_KNOWN_MARKS)
        marks |= {found[0].replace("/", "", 1): found[0] for found in _TAG.finditer(template)}
        left_open = (marks[mark] for mark in marks if prompt_end.rstrip().endswith(mark))
        return cls(marks, next(left_open, None), any(mark in template for mark in marks.values()))

    def opened(self, text: str) -> tuple[int, str] | None:
        """Where the thinking starts and the mark that will close it, if the text has any."""
        if self.open:
            return 0, self.open
        start = _after_space(text, 0)
        for opening, closing in self.marks.items():
            if text.startswith(opening, start):
                return start + len(opening), closing
        return None

    def end(self, text: str) -> int | None:
        """The place after the closing mark: 0 with no thinking, and None while it goes on."""
        if not (opened := self.opened(text)):
            return 0
        start, closing = opened
        at = text.find(closing, start)
        return None if at < 0 else at + len(closing)

    def may_open(self, text: str) -> bool:
        """Whether the text is too short to tell if it begins with thinking."""
        begun = text[_after_space(text, 0) :]
        return not self.opened(text) and any(mark.startswith(begun) for mark in self.marks)

    def parts(self, text: str, is_whole: bool = True) -> Parts:
        """Split a text. Unless it `is_whole`, what may yet become a mark is in neither part."""
        if not (opened := self.opened(text)):
            return Parts("", len(text) if not is_whole and self.may_open(text) else 0)
        start, closing = opened
        if end := self.end(text):
            return Parts(text[start : end - len(closing)].strip(), _after_space(text, end))
        sure = text if is_whole else without_a_forming(closing, text)
        return Parts(sure[start:].strip(), len(text))


class Splitter:
    """Sorts the pieces of a stream into reasoning and answer."""

    def __init__(self, thinking: Thinking) -> None:
        self._thinking = thinking
        self._text = ""
        self._reasoned = 0
        self._answered = 0

    def add(self, piece: str, is_last: bool = False) -> tuple[str, str]:
        """Return the reasoning and the answer that this piece adds."""
        if self._answered:
            return "", piece
        self._text += piece
        reasoning, start = self._thinking.parts(self._text, is_last)
        fresh = reasoning[self._reasoned :]
        self._reasoned += len(fresh)
        self._answered = len(self._text) - start
        return fresh, self._text[start:]


def _after_space(text: str, start: int) -> int:
    found = re.compile(r"\S").search(text, start)
    return found.start() if found else len(text)
