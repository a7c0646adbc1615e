"""Why each token was chosen: plain data."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Alternative:
    """A token's probability as the model gave it, and after the processors."""

    id: int
    text: str
    before: float
    after: float


@dataclass(frozen=True)
class TracedToken(Alternative):
    """A kept token. The `text` of all of them, joined, is the result's text."""

    alternatives: list[Alternative]  # The model's five most likely tokens.
    masked: str | None  # The class that exempts it from penalties.
    changed_by: str | None  # The processor that displaced the model's favourite.


@dataclass(frozen=True)
class Discard:
    """Text that a guard removed after `position` kept tokens. A rewind, unless it ended the run."""

    position: int
    text: str
    cause: str
    rewound: bool


@dataclass(frozen=True)
class PromptSpan:
    """Text of the prompt, or a run of `media_tokens` tokens that stand for an image."""

    text: str
    media_tokens: int = 0


@dataclass(frozen=True)
class Trace:
    prompt: list[PromptSpan]
    tokens: list[TracedToken]
    discards: list[Discard]
    thumbnails: list[Any] = field(default_factory=list, repr=False)
