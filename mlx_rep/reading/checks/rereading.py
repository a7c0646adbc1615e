"""What a check may ask of a model."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from mlx_rep.engine.tasks import Task
from mlx_rep.reading.checks.refusals import is_a_refusal
from mlx_rep.result.elements import Box, Element

SURE = -0.25  # A second look counts if its tokens' mean log-probability is above this.


class Look(NamedTuple):
    """What a model read in a box, and the mean log-probability of its tokens.

    There are no elements if it looped, or didn't come to an end. `repeats` says that a long passage
    comes twice, which is more often invented than true.
    """

    elements: tuple[Element, ...] = ()
    confidence: float = -99.0
    repeats: bool = False

    @property
    def text(self) -> str:
        return " ".join(element.text for element in self.elements).strip()

    @property
    def is_sure(self) -> bool:
        is_a_reading = bool(self.text) and not is_a_refusal(self.text)
        return is_a_reading and self.confidence > SURE and not self.repeats


class Rereader(Protocol):
    """A model that can look again at a part of the page."""

    @property
    def can_point(self) -> bool:
        """Whether it can be pointed at a box in the picture that it already has, which is cheap."""

    def point(self, box: Box) -> Task[Look]:
        """The box as plain text."""

    def crop(self, box: Box, kind: str = "text") -> Task[Look]:
        """The box as a picture of its own, which holds an element of that kind."""
