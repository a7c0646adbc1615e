"""Repetition, presence and frequency penalties."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import mlx.core as mx

from mlx_rep.processors.ring import RingProcessor
from mlx_rep.processors.window import EMPTY, PenaltyWindow
from mlx_rep.result.display import Ring, as_html
from mlx_rep.settings import check
from mlx_rep.settings.kinds import Integer, Switch


@mx.compile
def _penalise(
    logits: mx.array,
    tokens: mx.array,
    mask: mx.array,
    last_id: mx.array,
    repetition: mx.array,
    presence: mx.array,
    frequency: mx.array,
) -> mx.array:
    """Every number comes in as an array, so that one set of kernels serves all settings."""
    logits = logits.astype(mx.float32)
    # Shapes are fixed, so every slot writes. Each writes its id's final logit, so all writes agree.
    ids = mx.clip(tokens, 0, last_id)
    live = ((ids == tokens) & ~mask).astype(mx.float32)
    if ids.size**2 <= logits.size // 8:  # Comparing all pairs costs less than a pass over a row.
        counts = ((ids[:, None] == ids) * live).sum(-1)
    else:
        counts = mx.take_along_axis(mx.zeros(logits.shape).at[ids].add(live), ids, 0)
    before = mx.take_along_axis(logits, ids, 0)
    scaled = mx.where(before > 0, before / repetition, before * repetition)
    after = mx.where(counts > 0, scaled - (counts * frequency + presence), before)
    return mx.put_along_axis(logits, ids, after, 0)


@cache
def _last_id(width: int) -> mx.array:
    return mx.array(width - 1)


class MaskedRepetitionContext(RingProcessor):
    """Penalise the recent tokens, except at masked positions.

    The logit of an id seen c > 0 times unmasked is multiplied by `repetition_penalty` if it is at
    most 0 and divided by it otherwise (https://arxiv.org/abs/1909.05858). It then loses
    `c * frequency_penalty + presence_penalty`.

    A position is masked by `prompt`'s mask, by `did_sample`'s flag, or by having one of
    `masked_token_ids`. With `skip_masked`, masked tokens take no slot in the window.
    """

    def __init__(
        self,
        repetition_penalty: float = 1.1,
        repetition_context_size: int = 20,
        *,
        presence_penalty: float = 0.0,
        frequency_penalty: float = 0.0,
        masked_token_ids: Iterable[int] = (),
        skip_masked: bool = False,
    ) -> None:
        self._amounts = (
            mx.array(check("repetition_penalty", repetition_penalty)),
            mx.array(check("presence_penalty", presence_penalty)),
            mx.array(check("frequency_penalty", frequency_penalty)),
        )
        size = Integer(1).check("repetition_context_size", repetition_context_size)
        super().__init__(size, masked_token_ids, Switch().check("skip_masked", skip_masked))

    def _process(self, logits: mx.array) -> mx.array:
        return _penalise(logits, self._tokens, self._mask, _last_id(logits.size), *self._amounts)

    def _repr_html_(self) -> str:
        tokens: Any = self._tokens.tolist()
        mask: Any = self._mask.tolist()
        slots = [(None if token == EMPTY else token, flag) for token, flag in zip(tokens, mask)]
        return as_html(Ring(type(self).__name__, slots, self._skip_masked))


class RepetitionContext(MaskedRepetitionContext):
    """The plain penalties: every recent token counts, whatever any mask says."""

    def __init__(
        self,
        repetition_penalty: float = 1.1,
        repetition_context_size: int = 20,
        *,
        presence_penalty: float = 0.0,
        frequency_penalty: float = 0.0,
    ) -> None:
        super().__init__(
            repetition_penalty,
            repetition_context_size,
            presence_penalty=presence_penalty,
            frequency_penalty=frequency_penalty,
        )

    def did_sample(self, token: int | mx.array, is_masked: bool | mx.array | None = None) -> None:
        super().did_sample(token)

    def restore(self, window: PenaltyWindow) -> None:
        super().restore(window.with_mask(None))
