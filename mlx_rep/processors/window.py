"""The one rule for history: a penalty sees the last N tokens of `prompt ++ generated`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import mlx.core as mx

from mlx_rep.processors.token_set import TokenSet
from mlx_rep.settings.kinds import Integer

Tokens: TypeAlias = Sequence[int] | mx.array
Mask: TypeAlias = Sequence[bool] | mx.array

EMPTY = -(2**31)  # Fills the slots that history hasn't reached. It is no token's id.


def as_row(values: Any, name: str, dtype: mx.Dtype = mx.int32) -> mx.array:
    """A list or array of shape (T,) or (1, T), as a (T,) array."""
    if not isinstance(values, mx.array):
        try:
            values = mx.array(list(values) if isinstance(values, range) else values)
        except (TypeError, ValueError, RuntimeError):
            raise ValueError(f"{name} must be a list or array of integers: {values!r}") from None
    if values.ndim == 2 and values.shape[0] == 1:
        values = values.squeeze(0)
    if values.ndim != 1:
        raise ValueError(f"{name} must have shape (T,) or (1, T), not {values.shape}")
    if dtype == mx.int32 and values.size and not mx.issubdtype(values.dtype, mx.integer):
        raise ValueError(f"{name} must hold integers, not {values.dtype}")
    return values.astype(dtype)


def as_mask(mask: Mask, length: int) -> mx.array:
    flags = as_row(mask, "mask", mx.bool_)
    if flags.size != length:
        raise ValueError(f"mask must have one flag for each of {length} tokens, not {flags.size}")
    return flags


class PenaltyWindow:
    """A prompt and what was generated after it, as one history.

    Both parts are required, so that leaving the prompt out is never an accident. `mask` has one
    flag for each token of the two together.
    """

    def __init__(self, prompt: Tokens, generated: Tokens, mask: Mask | None = None) -> None:
        head = as_row(prompt, "prompt")
        tail = as_row(generated, "generated")
        self.prompt_length = head.size
        self.tokens = mx.concatenate([head, tail]) if tail.size else head
        self.mask = None if mask is None else as_mask(mask, len(self))

    def __len__(self) -> int:
        return self.tokens.size

    def recent(self, n: int, skip_masked: bool = False) -> list[int]:
        """The last `n` tokens, or the last `n` unmasked ones, oldest first."""
        if not (n := min(Integer(0).check("n", n), len(self))):
            return []
        tokens: Any = self.slots(n, TokenSet(), skip_masked)[0].tolist()
        return [token for token in tokens if token != EMPTY]

    def slots(self, n: int, masked_ids: TokenSet, skip_masked: bool) -> tuple[mx.array, mx.array]:
        """`recent` without reading anything back: exactly `n` tokens and their mask."""
        tokens = self.tokens
        mask = self.mask
        skipping = skip_masked and len(self) and (mask is not None or masked_ids)
        if not skipping:
            tokens = _last(tokens, n, EMPTY)
            mask = None if mask is None else _last(mask, n, False)
        mask = masked_ids.extend_mask(mask, tokens)
        if mask is not None and skipping:
            # The k-th unmasked token is where the running count first reaches k.
            count = mx.cumsum((~mask).astype(mx.int32))
            ranks = count[-1:] + mx.arange(1 - n, 1)
            tokens = mx.where(ranks > 0, tokens[mx.searchsorted(count, ranks)], EMPTY)
            mask = None
        return tokens, mx.zeros(n, mx.bool_) if mask is None else mask

    def with_mask(self, mask: mx.array | None) -> PenaltyWindow:
        return PenaltyWindow(
            self.tokens[: self.prompt_length], self.tokens[self.prompt_length :], mask
        )


def _last(values: mx.array, n: int, fill: int) -> mx.array:
    return (
        values[-n:]
        if values.size >= n
        else mx.pad(values, (n - values.size, 0), constant_values=fill)
    )
