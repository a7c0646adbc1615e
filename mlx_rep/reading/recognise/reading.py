"""A page's reading on its way through the checks: its elements, and notes of what was done."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

from mlx_rep.inputs.text_layer import Word
from mlx_rep.result.elements import Box, Element


class TokenScore(NamedTuple):
    """The log-probability of a token of text, and where it ends in the model's answer."""

    end: int
    logprob: float


class Question(NamedTuple):
    """The boxes of some words on a page, and two `readings` of them."""

    boxes: Sequence[Box]
    readings: tuple[str, str]


class Event(Enum):
    """What a stage did with some text, or found that it couldn't settle."""

    DROPPED_REFUSAL = auto()
    DROPPED_DUPLICATE = auto()
    DROPPED_ROWS = auto()
    DROPPED_INVENTION = auto()
    CORRECTED = auto()
    DISPUTED = auto()
    UNNAMED_GLYPHS = auto()
    UNPROVEN_LAYER = auto()
    SUSPECT_FONT = auto()
    NOT_ASKED = auto()
    UNSETTLED = auto()
    MISREAD = auto()
    UNCONFIRMED = auto()
    PUT_BACK = auto()


class Note(NamedTuple):
    """An event at an element. `read` is the model's text there, and `printed` the layer's."""

    event: Event
    element: Element
    read: str = ""
    printed: str = ""
    stands: str = ""  # On a scan: the one of the two that was kept.


@dataclass(frozen=True)
class PageReading:
    """Boxes are on the upright page, and spans are in `answer`, which is what the model wrote.

    The stages only keep `notes`, of which the doubts are made. `settled` has the boxes of the words
    that the reading holds, or will be given. The model was `asked` about those words, or with
    None about the whole page.
    """

    elements: tuple[Element, ...] = ()
    notes: tuple[Note, ...] = ()
    answer: str = ""
    scores: tuple[TokenScore, ...] = ()
    settled: tuple[Box, ...] = ()
    asked: frozenset[Word] | None = None

    def with_elements(self, elements: Iterable[Element]) -> PageReading:
        return replace(self, elements=tuple(elements))

    def with_notes(self, *notes: Note) -> PageReading:
        return replace(self, notes=(*self.notes, *notes))

    def logprobs(self, element: Element) -> list[float]:
        """Of the tokens of an element's text, if it is as the model first wrote it."""
        scores = self.scores if element.origin == "model" else ()
        return [score.logprob for score in scores if element.start < score.end <= element.end]
