"""The model's own log-probabilities of a token and of its favourites, before any processor."""

from __future__ import annotations

from typing import Any, NamedTuple

import mlx.core as mx

from mlx_rep.models.vocabulary import Vocabulary
from mlx_rep.sampling import rows


class Choice(NamedTuple):
    spelling: bytes
    logprob: float


class Scored(NamedTuple):
    """A token that was taken, the likeliest ones at its place, and where it ends in the text."""

    taken: Choice
    favourites: list[Choice]
    end: int


class Ranking(NamedTuple):
    """The sampled token and then the favourites, with their log-probabilities, on the device."""

    ids: mx.array
    logprobs: mx.array

    @classmethod
    def of(cls, logits: mx.array, token: mx.array, count: int) -> Ranking:
        favourites = [rows.largest(logits, min(count, logits.size))[0]] if count else []
        ids = mx.concatenate([token, *favourites])
        return cls(ids, logits[0, ids] - mx.logsumexp(logits))

    def read(self, vocabulary: Vocabulary, end: int) -> Scored:
        columns: list[Any] = [self.ids.tolist(), self.logprobs.tolist()]
        taken, *others = (Choice(vocabulary[token], value) for token, value in zip(*columns))
        return Scored(taken, sorted(others, key=lambda other: -other.logprob), end)
