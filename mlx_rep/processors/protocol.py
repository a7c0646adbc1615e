"""What a logit processor is."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import mlx.core as mx

from mlx_rep.processors.window import Mask, PenaltyWindow, Tokens

if TYPE_CHECKING:
    from typing import Self


@runtime_checkable
class LogitProcessor(Protocol):
    """Changes logits in the light of what came before. A decode loop drives it like this:

    ```python
    processor.prompt(prompt_tokens, prompt_mask)
    while True:
        token = sampler(processor.process(model(...)))
        processor.did_sample(token, is_masked)
    ```
    """

    def prompt(self, tokens: Tokens, mask: Mask | None = None) -> None:
        """Start over from a prompt of shape (T,) or (1, T). True in `mask` exempts a position."""

    def process(self, logits: mx.array) -> mx.array:
        """Map (V,) or (1, V) logits to the same shape and dtype, changing nothing else."""

    def did_sample(self, token: int | mx.array, is_masked: bool | mx.array | None = None) -> None:
        """Record a token. Both arguments may be lazy arrays: reading them stalls the device."""

    def clone(self) -> Self:
        """A copy with independent state."""


class Processor:
    """The base of the package's own processors.

    Their state is replaced, never changed in place, so a shallow copy is a clone. They can take up
    a whole history at once, which makes a rewind or a hook call cheap.
    """

    reads_tokens = False
    needs_the_prompts_end = False
    last_prompt: PenaltyWindow | None = None

    def prompt(self, tokens: Tokens, mask: Mask | None = None) -> None:
        self.last_prompt = PenaltyWindow(tokens, (), mask)
        self.restore(self.last_prompt)

    def process(self, logits: mx.array) -> mx.array:
        if logits.shape[:-1] not in ((), (1,)) or not logits.ndim:
            raise ValueError(f"logits must have shape (V,) or (1, V), not {logits.shape}")
        return self._process(logits.flatten()).astype(logits.dtype).reshape(logits.shape)

    def did_sample(self, token: int | mx.array, is_masked: bool | mx.array | None = None) -> None:
        pass

    def clone(self) -> Self:
        return copy.copy(self)

    def restore(self, window: PenaltyWindow) -> None:
        pass

    def _process(self, logits: mx.array) -> mx.array:
        raise NotImplementedError


def is_ours(value: object) -> bool:
    """False for a caller's own class, even a subclass of ours: it may keep state of any kind."""
    return type(value).__module__.startswith("mlx_rep.")


def resume(processor: LogitProcessor, window: PenaltyWindow) -> None:
    """Put any processor in the state that it would have after this history."""
    if isinstance(processor, Processor) and is_ours(processor):
        processor.restore(window)
        return
    tokens = window.tokens
    mask = window.mask
    seam = window.prompt_length
    processor.prompt(tokens[:seam], None if mask is None else mask[:seam])
    for at in range(seam, len(window)):
        processor.did_sample(tokens[at], None if mask is None else mask[at])
