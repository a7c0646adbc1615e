"""Hooks for other people's mlx-vlm and mlx-lm loops."""

from __future__ import annotations

import copy
import inspect
import traceback
import warnings
from collections.abc import Sequence
from itertools import islice
from typing import Any

import mlx.core as mx
import numpy as np
from cachetools import LRUCache

from mlx_rep.engine.assembly import build_processors, build_sampler
from mlx_rep.models.token_classes import TokenClasses
from mlx_rep.processors.chain import Chain, Hook
from mlx_rep.processors.protocol import LogitProcessor, resume
from mlx_rep.processors.window import PenaltyWindow, Tokens, as_row
from mlx_rep.settings import (
    MEMORY,
    PROMPT,
    SAMPLING,
    SPEED,
    Settings,
    active_guards,
    asks_for_a_penalty,
    group,
    resolve,
    were_set,
)


def hooks(
    model: Any,
    processor: Any,
    settings: Settings | None = None,
    *,
    prompt: Tokens | None = None,
    logits_processors: Sequence[LogitProcessor | Hook] | None = None,
    **fields: Any,
) -> dict[str, Any]:
    """Keyword arguments that give mlx-vlm's or mlx-lm's own loop these settings.

    ```python
    generate(model, processor, prompt, images, **hooks(model, processor, repetition_penalty=1.2))
    ```

    Hooks have no loop guard, and since they spare digits and markup they can loop where mlx-vlm's
    own penalty would stop. `mlx_rep.compat` has the guard.

    There is a `sampler` among them only if you set a sampling field. `prompt`, the whole prompt's
    token ids, is needed after a prompt-cache hit, and by settings that ask where the prompt ends.
    Your `logits_processors` replace the default penalty.
    """
    settings = resolve(settings, fields)
    speedups = [n for n in were_set(settings, *group(SPEED)) if getattr(settings, n) != "off"]
    ours = were_set(settings, *group(PROMPT), "json_schema", "eos_tokens")
    if refused := active_guards(settings) + ours + speedups:
        origin = f" (see preset {settings.preset!r})" if settings.preset else ""
        raise ValueError(
            f"hooks cannot honour {', '.join(refused)}{origin}. "
            "Import generate from mlx_rep.compat, or use VLM(model, processor).generate, "
            "which wraps the model that you have loaded"
        )
    if prompt is None and (settings.min_tokens or not settings.penalize_prompt):
        name = "min_tokens" if settings.min_tokens else "penalize_prompt=False"
        raise ValueError(f"{name} needs to know where the prompt ends: pass prompt=, its token ids")

    classes = TokenClasses(model, processor)
    if logits_processors is None and not asks_for_a_penalty(
        settings
    ):  # With no guard, there is no loop to wait for.
        settings = settings.replace(repetition_penalty=settings.repetition_penalty)
    stages = build_processors(settings, classes, logits_processors)
    hook = _Hook(Chain(*stages), prompt, mask_prompt=not settings.penalize_prompt)
    arguments: dict[str, Any] = {"logits_processors": [hook]}
    if were_set(settings, *group(SAMPLING)):
        if settings.seed is not None and not were_set(settings, "temperature"):
            warnings.warn("seed gives hooks their own sampler: set temperature too", stacklevel=2)
        arguments["sampler"] = build_sampler(settings, classes)
    # Both libraries have these under the same names.
    arguments |= {n: getattr(settings, n) for n in were_set(settings, "max_tokens", *group(MEMORY))}
    if settings.kv_bits:
        arguments["quantized_kv_start"] = 0
    return arguments


def as_logits_processor(processor: LogitProcessor | Hook, *, prompt: Tokens | None = None) -> _Hook:
    """Wrap a processor as the `(tokens, logits) -> logits` function that both libraries take.

    The result depends on `tokens` alone, so the function may be shared between rows and prompts.
    Without `prompt` (token ids), the processor is given all of `tokens` as its prompt.
    """
    return _Hook(Chain(processor).clone(), prompt)


class _Hook:
    def __init__(self, chain: Chain, prompt: Tokens | None, mask_prompt: bool = False) -> None:
        if isinstance(prompt, str):
            raise ValueError("prompt must be the token ids that the model is given, not text")
        self._chain = chain
        self._mask_prompt = mask_prompt
        self._prompt = None if prompt is None else np.array(as_row(prompt, "prompt"))
        stages = (stage for _, stage in chain.stages())
        self._finds_the_prompt = any(getattr(s, "needs_the_prompts_end", False) for s in stages)
        self._prompt_lengths: LRUCache[int, int] = LRUCache(4096)  # By a history's hash.

    def __call__(self, tokens: Tokens, logits: mx.array) -> mx.array:
        if _is_speculating():
            warnings.warn(
                "with a draft_model, mlx-vlm calls no logits processor after the first token; "
                "mlx_rep.compat has drafts that do",
                stacklevel=2,
            )
        chain = self._chain.clone()
        resume(chain, self._history(as_row(tokens, "tokens")))
        return chain.process(logits)

    def clone(self) -> _Hook:
        return copy.copy(self)

    def _history(self, tokens: mx.array) -> PenaltyWindow:
        if self._prompt is None:
            length = self._length_of_the_prompt(tokens) if self._finds_the_prompt else tokens.size
            return PenaltyWindow(tokens[:length], tokens[length:])
        generated = tokens[_overlap(self._prompt, np.array(tokens)) :]
        length = self._prompt.size
        mask = mx.arange(length + generated.size) < length if self._mask_prompt else None
        return PenaltyWindow(mx.array(self._prompt), generated, mask)

    def _length_of_the_prompt(self, tokens: mx.array) -> int:
        """A history that is an earlier one and one token more has its prompt. Any other is one."""
        history = np.array(tokens)
        length = self._prompt_lengths.get(hash(history[:-1].tobytes()), history.size)
        self._prompt_lengths[hash(history.tobytes())] = length
        return length


def _is_speculating() -> bool:
    """mlx-vlm tells a hook nothing, but its loop is among the hook's callers."""
    frames = (frame for frame, _ in islice(traceback.walk_stack(inspect.currentframe()), 6))
    loops = (f for f in frames if f.f_globals.get("__name__", "").startswith("mlx_vlm."))
    return any(frame.f_locals.get("draft_model") is not None for frame in loops)


def _overlap(prompt: np.ndarray, tokens: np.ndarray) -> int:
    """The length of the longest end of `prompt` that `tokens` begins with."""
    if not (most := min(prompt.size, tokens.size)):
        return 0
    if np.array_equal(prompt[-most:], tokens[:most]):
        return most
    possible = (tokens[:most] == prompt[-1]) & (prompt[::-1][:most] == tokens[0])
    for length in np.flatnonzero(possible)[::-1] + 1:
        if np.array_equal(prompt[-length:], tokens[:length]):
            return int(length)
    warnings.warn("the tokens don't overlap prompt=, so all count as generated", stacklevel=2)
    return 0
