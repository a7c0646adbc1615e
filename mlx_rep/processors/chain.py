"""Putting processors together."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeAlias

import mlx.core as mx

from mlx_rep.processors.protocol import LogitProcessor, Processor, is_ours, resume
from mlx_rep.processors.window import PenaltyWindow

if TYPE_CHECKING:
    from typing import Self

Hook: TypeAlias = Callable[[mx.array, mx.array], mx.array]


class Chain(Processor):
    """Several processors as one, in order. A plain `(tokens, logits)` function may be one."""

    def __init__(self, *processors: LogitProcessor | Hook) -> None:
        self.processors = [_as_processor(processor) for processor in processors]

    def process(self, logits: mx.array) -> mx.array:
        for processor in self.processors:
            logits = processor.process(logits)
        return logits

    def did_sample(self, token: int | mx.array, is_masked: bool | mx.array | None = None) -> None:
        for processor in self.processors:
            processor.did_sample(token, is_masked)

    def clone(self) -> Self:
        twin = super().clone()
        twin.processors = [processor.clone() for processor in self.processors]
        return twin

    def restore(self, window: PenaltyWindow) -> None:
        for processor in self.processors:
            resume(processor, window)

    @property
    def can_run_ahead(self) -> bool:
        """Whether it may be given guessed tokens: no part is a caller's, or reads them."""
        return all(
            isinstance(p, Processor)
            and is_ours(p)
            and not p.reads_tokens
            and (not isinstance(p, Chain) or p.can_run_ahead)
            for p in self.processors
        )

    def stages(self) -> Iterator[tuple[str, LogitProcessor]]:
        """The processors, nested ones included, each with a name to show."""
        for processor in self.processors:
            if isinstance(processor, Chain) and type(processor).process is Chain.process:
                yield from processor.stages()
            else:
                named = processor.function if isinstance(processor, _Function) else processor
                yield getattr(named, "__name__", type(named).__name__), processor


class OwnMask(Chain):
    """Shields a processor from the caller's mask, leaving it its own ids and maybe the prompt."""

    def __init__(self, processor: LogitProcessor, mask_prompt: bool) -> None:
        super().__init__(processor)
        self._mask_prompt = mask_prompt

    def did_sample(self, token: int | mx.array, is_masked: bool | mx.array | None = None) -> None:
        super().did_sample(token)

    def restore(self, window: PenaltyWindow) -> None:
        mask = mx.arange(len(window)) < window.prompt_length if self._mask_prompt else None
        super().restore(window.with_mask(mask))


class _Function(Processor):
    """Calls a function as mlx-vlm would: with the whole history, and logits of shape (1, V)."""

    reads_tokens = True

    def __init__(self, function: Hook) -> None:
        self.function = function
        self._tokens = mx.array([], mx.int32)

    def did_sample(self, token: int | mx.array, is_masked: bool | mx.array | None = None) -> None:
        self._tokens = mx.concatenate([self._tokens, mx.array(token).astype(mx.int32).reshape(1)])

    def clone(self) -> Self:
        twin = super().clone()
        if hasattr(self.function, "clone"):
            twin.function = self.function.clone()
        return twin

    def restore(self, window: PenaltyWindow) -> None:
        self._tokens = window.tokens

    def _process(self, logits: mx.array) -> mx.array:
        return self.function(self._tokens[:], logits[None])  # New handles: it may assign to them.


def is_all_ours(processor: LogitProcessor) -> bool:
    """Whether neither it nor any processor in it is of a caller's own class."""
    parts = processor.processors if isinstance(processor, Chain) else []
    return is_ours(processor) and all(map(is_all_ours, parts))


def _as_processor(candidate: LogitProcessor | Hook) -> LogitProcessor:
    if not isinstance(candidate, type):
        if isinstance(candidate, LogitProcessor):
            return candidate
        if callable(candidate):
            return _Function(candidate)
    raise TypeError(
        f"{candidate!r} is neither a LogitProcessor (an object with prompt, process, did_sample "
        "and clone) nor a (tokens, logits) function"
    )
