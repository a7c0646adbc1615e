"""The tokens that are still in the running."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import mlx.core as mx

from mlx_rep.processors.token_set import TokenSet
from mlx_rep.sampling import rows


@mx.compile
def _remove_below(logits: mx.array, scores: mx.array, cut: mx.array) -> mx.array:
    return mx.where(scores >= cut, logits, -mx.inf)


@dataclass
class Candidates:
    """Float32 logits of shape (B, n), where -inf means removed. Steps make new ones.

    `ids` gives each column's token. It is None while the columns are still the whole vocabulary.
    """

    logits: mx.array
    ids: mx.array | None = None
    best_is_zero: bool = False

    @property
    def width(self) -> int:
        return self.logits.shape[-1]

    @cached_property
    def gaps(self) -> mx.array:
        """Logits relative to each row's best."""
        return (
            self.logits if self.best_is_zero else self.logits - self.logits.max(-1, keepdims=True)
        )

    @cached_property
    def weights(self) -> mx.array:
        """Probabilities relative to each row's best."""
        return rows.exp(self.gaps)

    def probabilities(self) -> mx.array:
        return self.weights / rows.total(self.weights)

    def logprobs(self) -> mx.array:
        return self.gaps - mx.log(rows.total(self.weights))

    def keep(self, scores: mx.array, cut: mx.array, best_stays: bool = True) -> Candidates:
        """Only those whose score is at least `cut`."""
        return Candidates(_remove_below(self.gaps, scores, cut), self.ids, best_stays)

    def narrow(self, columns: mx.array) -> Candidates:
        return Candidates(mx.take_along_axis(self.logits, columns, -1), self.tokens(columns))

    def tokens(self, columns: mx.array) -> mx.array:
        return columns if self.ids is None else mx.take_along_axis(self.ids, columns, -1)

    def among(self, tokens: TokenSet) -> mx.array:
        return tokens.mask(self.width) if self.ids is None else tokens.contains(self.ids)
