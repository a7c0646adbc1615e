"""Processors that act on repeated sequences, not on single tokens."""

import math
from collections.abc import Iterable, Sequence

import mlx.core as mx

from mlx_rep.processors.ring import RingProcessor
from mlx_rep.processors.token_set import TokenSet
from mlx_rep.processors.window import EMPTY
from mlx_rep.settings import check
from mlx_rep.settings.kinds import Ids, Integer

_LARGEST = 1e38


def _targets(tokens: mx.array, mask: mx.array, width: int) -> tuple[mx.array, mx.array]:
    """An index into the logits for each slot, and whether the slot may change that logit.

    Shapes are fixed, so masked, empty and out-of-range slots can't be left out. They get index 0.
    """
    ids = tokens.astype(mx.uint32)  # A negative id wraps round to a huge one.
    live = (ids < width) & ~mask
    return ids * live, live


def _pasts(tokens: mx.array, length: int) -> mx.array:
    """Row j holds the `length` tokens before slot j, nearest first; row N, those before the end."""
    backwards = mx.pad(tokens[::-1], (0, length), constant_values=EMPTY)
    return mx.as_strided(backwards, (tokens.size + 1, length), (1, 1))[::-1]


def _first(flags: mx.array) -> mx.array:
    """The index of the first true flag on the last axis, or the axis's length."""
    length = flags.shape[-1]
    countdown = mx.arange(length, 0, -1).astype(mx.uint8 if length < 256 else mx.int32)
    return length - (flags * countdown).max(-1).astype(mx.int32)


def _repeat_lengths(tokens: mx.array, limit: int) -> mx.array:
    """For each slot, how long a repeat its token would extend if it came next, up to `limit`."""
    if not (limit := min(limit, tokens.size)):
        return mx.zeros_like(tokens)
    pasts = _pasts(tokens, limit)
    return _first(pasts[:-1] != pasts[-1])


class DRY(RingProcessor):
    """Don't Repeat Yourself: penalise a token by the length of the repeat that it would extend.

    A token that would extend a repeat of L >= `allowed_length` tokens loses
    `multiplier * base ** (L - allowed_length)`. No repeat reaches back across one of `breakers`,
    each a list of ids. Masked tokens match like any other, but are not penalised.
    https://github.com/oobabooga/text-generation-webui/pull/5677
    """

    def __init__(
        self,
        multiplier: float = 0.8,
        base: float = 1.75,
        allowed_length: int = 2,
        context_size: int = 1024,
        *,
        breakers: Iterable[Sequence[int]] = (),
        masked_token_ids: Iterable[int] = (),
    ) -> None:
        self._multiplier = check("dry_multiplier", multiplier)
        self._base = check("dry_base", base)
        self._allowed = check("dry_allowed_length", allowed_length)
        sequences = [Ids().check("each of breakers", breaker) for breaker in breakers]
        if not all(sequences):
            raise ValueError("each of breakers must have at least one id, not []")
        self._short_breakers = TokenSet(ids[0] for ids in sequences if len(ids) == 1)
        self._long_breakers = [mx.array(ids[::-1]) for ids in sequences if len(ids) > 1]
        # The penalty stops growing where float32 ends, so longer repeats needn't be told apart.
        growth = math.log(_LARGEST / max(self._multiplier, 1), self._base) if self._base > 1 else 0
        self._longest = self._allowed + max(int(growth), 0)
        super().__init__(Integer(1).check("context_size", context_size), masked_token_ids, False)

    def _process(self, logits: mx.array) -> mx.array:
        tokens = self._tokens
        is_breaker = breaks = self._short_breakers.contains(tokens)
        for breaker in self._long_breakers:
            breaks = breaks | (_pasts(tokens, breaker.size)[1:] == breaker).all(-1)
        lengths = mx.minimum(_repeat_lengths(tokens, self._longest), _first(breaks[::-1]))

        ids, live = _targets(self._tokens, self._mask, logits.size)
        penalty = self._multiplier * mx.power(self._base, lengths - self._allowed)
        penalty = mx.where(live & (lengths >= self._allowed) & ~is_breaker, penalty, 0)
        lowered = mx.maximum(
            mx.take_along_axis(logits, ids, 0) - penalty, mx.finfo(logits.dtype).min
        )
        # The minimum keeps a ban in place, and gives each id the penalty of its longest repeat.
        return logits.at[ids].minimum(lowered.astype(logits.dtype))


class NoRepeatNGram(RingProcessor):
    """Ban a token that would complete an n-gram lying wholly in the window, unless it is masked."""

    def __init__(
        self, size: int, context_size: int, *, masked_token_ids: Iterable[int] = ()
    ) -> None:
        self._prefix = Integer(1).check("size", size) - 1
        super().__init__(Integer(1).check("context_size", context_size), masked_token_ids, False)

    def _process(self, logits: mx.array) -> mx.array:
        ids, live = _targets(self._tokens, self._mask, logits.size)
        banned = live & (_repeat_lengths(self._tokens, self._prefix) == self._prefix)
        return logits.at[ids].minimum(mx.where(banned, -mx.inf, mx.inf).astype(logits.dtype))
