"""A prompt's embeddings: the dear part, made once and kept for rewinds, comparisons and chat."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import mlx.core as mx

from mlx_rep.models import backend, cpu, families
from mlx_rep.models.preparing import ModelInput
from mlx_rep.models.tiles import with_tiled_tower


class Tail(NamedTuple):
    ids: mx.array  # One for each embedding.
    embeddings: mx.array
    arguments: dict[str, Any]


@dataclass
class Encoded:
    """`features` is what the model made of `source`: `inputs_embeds`, and often more.

    `notes` is what it wrote on itself meanwhile.
    """

    source: ModelInput
    features: dict[str, Any]
    notes: families.Notes
    is_continuation: bool = False  # Whether it starts with the very features of the turn before.

    @property
    def length(self) -> int:
        """More than the number of tokens, where one token stands for a whole image."""
        return self.features["inputs_embeds"].shape[1]

    def tail(self, model: Any, count: int) -> Tail:
        """What the language model takes for the last `count` positions."""
        arguments = self._arguments()
        tokens = self.source.tokens
        ids = mx.array([(tokens[:1] * count + tokens)[-count:]], mx.int32)
        embeddings = arguments.pop("inputs_embeds")[:, -count:]
        types = arguments.get("mm_token_type_ids")
        if types is not None and not any(self.source.media[-count:]):
            # Gemma 4 would refuse to go on from a cache, for the sake of images that are in it.
            arguments["mm_token_type_ids"] = mx.zeros_like(types)
        backend.mark_image_prefill(model.language_model, ids, arguments)
        return Tail(ids, embeddings, arguments)

    def _arguments(self) -> dict[str, Any]:
        inputs = {
            k: v
            for k, v in self.source.arrays.items()
            if k not in ("pixel_values", "attention_mask")
        }
        explicit = {
            k: inputs[k] for k in ("position_ids", "rope_deltas") if inputs.get(k) is not None
        }
        return inputs | self.features | explicit


def encode(model: Any, source: ModelInput, **more: Any) -> Encoded:
    arrays = source.arrays | more
    pixels = arrays.pop("pixel_values", None)
    mask = arrays.pop("attention_mask", None)
    if getattr(model, "uses_prompt_cache_for_embeddings", False):
        arrays["prompt_cache"] = backend.make_prompt_cache(model.language_model)
    families.clear_notes(model)
    ids = mx.array([source.tokens], mx.int32)
    with cpu.tuned():
        output = with_tiled_tower(model).get_input_embeddings(ids, pixels, mask=mask, **arrays)
    features = {name: value for name, value in output.to_dict().items() if value is not None}
    mx.eval(features)
    return Encoded(source, features, families.read_notes(model))


def common_length(a: Sequence[int], b: Sequence[int]) -> int:
    return next((n for n, (x, y) in enumerate(zip(a, b)) if x != y), min(len(a), len(b)))
