"""Which way up a page is."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from mlx_rep.engine.tasks import Task
from mlx_rep.reading.page import Page

_LEGIBLE = -0.25  # The mean log-probability of a token, on a page that can be read.
_CLEARLY = 0.15  # Of `Ink.uprightness`. Upright pages of Latin script have more.

Tried = TypeVar("Tried")


class Ways(NamedTuple):
    """Quarter turns to the left, likeliest first. `spare` is tried if none is legible."""

    likely: tuple[int, ...]
    spare: tuple[int, ...] = ()


def ways_up(page: Page) -> Ways:
    """From the ink of a page that has no words."""
    if page.ink.is_sideways:
        # Some scripts are written downwards, so the page may be upright after all.
        is_left_likelier = page.turned(1).ink.uprightness > 0
        return Ways((1, 3) if is_left_likelier else (3, 1), spare=(0,))
    return Ways((2, 0) if page.ink.uprightness < -_CLEARLY else (0,))


def may_be_upside_down(page: Page, confidence: float) -> bool:
    """Whether a reading is poor, on a page whose ink doesn't show which way up it is."""
    is_open = abs(page.ink.uprightness) < _CLEARLY
    return is_open and confidence < _LEGIBLE and not page.ink.is_faint


def surest(ways: Ways, attempt: Callable[[int], Task[tuple[float, Tried]]]) -> Task[Tried]:
    """What `attempt` gave for the way that the model was surest of."""
    tried = yield from _each(ways.likely, attempt)
    if max(confidence for confidence, _ in tried) < _LEGIBLE:
        tried += yield from _each(ways.spare, attempt)
    return max(tried, key=lambda pair: pair[0])[1]


def _each(
    ways: Sequence[int], attempt: Callable[[int], Task[tuple[float, Tried]]]
) -> Task[list[tuple[float, Tried]]]:
    tried = []
    for turns in ways:
        tried.append((yield from attempt(turns)))
    return tried
