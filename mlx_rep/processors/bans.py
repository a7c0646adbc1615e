"""Processors that act on fixed ids. An id outside the logits is ignored."""

from collections.abc import Iterable, Mapping
from functools import cache, partial

import mlx.core as mx

from mlx_rep.processors.protocol import Processor
from mlx_rep.processors.window import PenaltyWindow
from mlx_rep.settings import check
from mlx_rep.settings.kinds import Ids


def _dense(values: Mapping[int, float], default: float, width: int) -> mx.array:
    """One value for each id below `width`."""
    row = [values.get(token, default) for token in range(width)]
    if max(row) == -mx.inf:
        raise ValueError(f"all {width} tokens are banned: at least one must be allowed")
    return mx.array(row, mx.float32)


class LogitBias(Processor):
    """Add a number to the logit of each given id. A bias of -inf is a ban."""

    def __init__(self, biases: Mapping[int, float]) -> None:
        self._biases = cache(partial(_dense, dict(check("logit_bias", biases)), 0.0))

    def _process(self, logits: mx.array) -> mx.array:
        return mx.minimum(logits + self._biases(logits.size), mx.finfo(logits.dtype).max)


class BanTokens(Processor):
    """Set the logits of the given ids to -inf."""

    def __init__(self, ids: Iterable[int]) -> None:
        banned = dict.fromkeys(Ids().check("ids", ids), -mx.inf)
        self._ceilings = cache(partial(_dense, banned, mx.inf))

    def _process(self, logits: mx.array) -> mx.array:
        return mx.minimum(logits, self._ceilings(logits.size))


class MinTokens(BanTokens):
    """Ban the end tokens until `count` tokens have been generated."""

    def __init__(self, count: int, end_ids: Iterable[int]) -> None:
        super().__init__(end_ids)
        self._count = count
        self._generated = 0

    def did_sample(self, token: int | mx.array, is_masked: bool | mx.array | None = None) -> None:
        self._generated += 1

    def restore(self, window: PenaltyWindow) -> None:
        self._generated = len(window) - window.prompt_length

    def _process(self, logits: mx.array) -> mx.array:
        return super()._process(logits) if self._generated < self._count else logits
