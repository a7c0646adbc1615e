"""An mlx-vlm model with its processor, and what we know of the two."""

from __future__ import annotations

from typing import Any

from mlx_rep.inputs.prompts import Message
from mlx_rep.models import backend, blas
from mlx_rep.models.prefixes import PrefixCache
from mlx_rep.models.preparing import ModelInput, from_messages
from mlx_rep.models.token_classes import TokenClasses
from mlx_rep.settings import Settings


class Model:
    def __init__(self, network: Any, processor: Any, prefixes: PrefixCache | None = None) -> None:
        if not hasattr(network, "language_model") or not hasattr(network, "get_input_embeddings"):
            raise TypeError(f"VLM takes a model loaded by mlx-vlm, not a {type(network).__name__}")
        if backend.is_diffusion_model(network):
            raise ValueError(
                "a diffusion model doesn't generate token by token, so it can't be used"
            )
        blas.warn_if_missed()
        self.network = network
        self.processor = processor
        self.token_classes = TokenClasses(network, processor)
        self.prefixes = prefixes
        if prefixes is not None:
            prefixes.use_with(network, processor)

    def prepare(self, messages: list[Message], settings: Settings) -> ModelInput:
        return from_messages(
            self.network, self.processor, messages, settings, self.token_classes.media
        )
