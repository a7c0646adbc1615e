"""The last N tokens and their mask, on the device."""

from __future__ import annotations

from collections.abc import Iterable

import mlx.core as mx

from mlx_rep.processors.protocol import Processor
from mlx_rep.processors.token_set import TokenSet
from mlx_rep.processors.window import EMPTY, PenaltyWindow
from mlx_rep.settings.kinds import Ids

EVERYTHING = 2**31 - 1
_LONGEST_FIXED = 4096  # A longer window starts small, and doubles as history grows.
_FLUSH_INTERVAL = 64


class RingProcessor(Processor):
    """A processor whose state is two fixed-size arrays: `_tokens` and `_mask`, oldest first.

    The slots move instead of a cursor. That is one small copy a token, and it leaves the history in
    order for the processors that match sequences.
    """

    def __init__(self, size: int, masked_token_ids: Iterable[int], skip_masked: bool) -> None:
        self._size = size
        self._skip_masked = skip_masked
        self._count = 0
        self._masked_ids = TokenSet(Ids().check("masked_token_ids", masked_token_ids))
        self._tokens = mx.array([EMPTY] * self._capacity(), mx.int32)
        self._mask = mx.array([False] * self._capacity())

    def did_sample(self, token: int | mx.array, is_masked: bool | mx.array | None = None) -> None:
        newest = _single(token, "token", mx.int32)
        masked = None if is_masked is None else _single(is_masked, "is_masked", mx.bool_)
        masked = self._masked_ids.extend_mask(masked, newest)

        self._count += 1
        if room := self._capacity() - self._tokens.size:
            self._tokens = mx.pad(self._tokens, (room, 0), constant_values=EMPTY)
            self._mask = mx.pad(self._mask, (room, 0))

        moved = mx.concatenate([self._tokens[1:], newest])
        if self._skip_masked:
            self._tokens = moved if masked is None else mx.where(masked, self._tokens, moved)
        else:
            flag = mx.array([False]) if masked is None else masked
            self._tokens = moved
            self._mask = mx.concatenate([self._mask[1:], flag])
        if self._count % _FLUSH_INTERVAL == 0:
            mx.async_eval(self._tokens, self._mask)  # Or a ring that nobody reads grows a graph.

    def restore(self, window: PenaltyWindow) -> None:
        self._count = len(window)
        self._tokens, self._mask = window.slots(
            self._capacity(), self._masked_ids, self._skip_masked
        )

    def _capacity(self) -> int:
        grown = max(256, 1 << self._count.bit_length())
        return min(grown, self._size) if self._size > _LONGEST_FIXED else self._size


def _single(value: int | mx.array, name: str, dtype: mx.Dtype) -> mx.array:
    array = value if isinstance(value, mx.array) else mx.array([value])
    if array.size != 1:
        raise ValueError(f"{name} must be a single value, not one of shape {array.shape}")
    return array.astype(dtype).reshape(1)
