"""A page between parsing and export: what each check takes, and gives back."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

from mlx_rep.result import Doubt
from mlx_rep.result.elements import Box, Element


class TokenScore(NamedTuple):
    """The log-probability of a token of text, and where it ends in the model's answer."""

    end: int
    logprob: float


@dataclass(frozen=True)
class Page:
    """Boxes are on the upright page, and spans are in `answer`, which is what the model wrote.

    `settled` has the boxes of the PDF's words that the elements hold. `is_confirmed` says that the
    elements hold all of those words, and that the page has no other writing.
    """

    elements: tuple[Element, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    answer: str = ""
    scores: tuple[TokenScore, ...] = ()
    settled: tuple[Box, ...] = ()
    is_confirmed: bool = False

    def with_elements(self, elements: Iterable[Element]) -> Page:
        return replace(self, elements=tuple(elements))

    def with_doubt(self, kind: str, message: str, about: Element) -> Page:
        """With one more doubt, at the place of an element."""
        doubt = Doubt(kind, message, about.start, about.end, about.box)
        return replace(self, doubts=(*self.doubts, doubt))

    def narrowed(self, element: Element, words: str, copies_before: int = 0) -> Element:
        """The element with the span of some of its words, if the answer has them as they are."""
        at = element.start - 1
        for _ in range(copies_before + 1):
            at = self.answer.find(words, at + 1, element.end)
            if at < 0:
                return element
        return replace(element, start=at, end=at + len(words))

    def logprobs(self, element: Element) -> list[float]:
        """Of the tokens of an element's text."""
        return [score.logprob for score in self.scores if element.start < score.end <= element.end]

    def confidence(self, element: Element) -> float | None:
        """The mean of `logprobs`, if the model wrote the element."""
        logprobs = self.logprobs(element)
        return fmean(logprobs) if logprobs else None
