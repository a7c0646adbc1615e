"""What a request says about a model's thinking: how it is marked, and how long it may be."""

from __future__ import annotations

import warnings
from typing import Any

from mlx_rep.guards.thinking import Thinking
from mlx_rep.models.model import Model
from mlx_rep.models.preparing import ModelInput
from mlx_rep.settings import Settings

_PROMPT_END = 20  # Tokens, which hold any mark that opens thinking.
_SHARE_BEFORE_JSON = 0.75  # Of `max_tokens`. The rest is kept for an answer that must be valid.


def thinking_of(model: Model, source: ModelInput, settings: Settings) -> Thinking:
    """Return how this model marks its thinking, and whether this prompt opens it."""
    classes = model.token_classes
    holders: list[Any] = [model.processor, classes.tokenizer]
    template = " ".join(str(getattr(holder, "chat_template", "")) for holder in holders)
    end = b"".join(classes.vocabulary[token] for token in source.tokens[-_PROMPT_END:])
    thinking = Thinking.of(template, end.decode(errors="replace"))
    if settings.thinking_budget is not None and not (thinking.is_in_template or thinking.open):
        warnings.warn("thinking_budget may not matter: the template has no thinking", stacklevel=2)
    return thinking


def budget_of(settings: Settings) -> float:
    """Return the count of tokens at which thinking is closed."""
    limits = [float("inf") if settings.thinking_budget is None else settings.thinking_budget]
    if settings.json_schema:
        limits.append(int(_SHARE_BEFORE_JSON * settings.max_tokens))
    return min(limits)
