"""A prompt's embeddings: the dear part, made once and kept for rewinds, comparisons and chat."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import mlx.core as mx

from mlx_rep.vlm import backend
from mlx_rep.vlm.preparing import ModelInput

_PER_TOKEN = ("inputs_embeds", "visual_pos_masks")
_SPLICEABLE = {*_PER_TOKEN, "position_ids", "rope_deltas", "deepstack_visual_embeds"}


@dataclass
class Encoded:
    """`features` is what the model made of `source`: `inputs_embeds`, and often more."""

    source: ModelInput
    features: dict[str, Any]

    @property
    def length(self) -> int:
        """More than the number of tokens, where one token stands for a whole image."""
        return self.features["inputs_embeds"].shape[1]

    def prefill_arguments(self) -> dict[str, Any]:
        given = {
            k: v
            for k, v in self.source.arrays.items()
            if k not in ("pixel_values", "attention_mask")
        }
        explicit = {
            k: given[k] for k in ("position_ids", "rope_deltas") if given.get(k) is not None
        }
        return given | self.features | explicit


def encode(model: Any, source: ModelInput, **more: Any) -> Encoded:
    arrays = source.arrays | more
    pixels, mask = arrays.pop("pixel_values", None), arrays.pop("attention_mask", None)
    if getattr(model, "uses_prompt_cache_for_embeddings", False):
        arrays["prompt_cache"] = backend.make_prompt_cache(model.language_model)
    output = model.get_input_embeddings(
        mx.array([source.tokens], mx.int32), pixels, mask=mask, **arrays
    )
    features = {name: value for name, value in output.to_dict().items() if value is not None}
    mx.eval(features)
    return Encoded(source, features)


def common_length(a: Sequence[int], b: Sequence[int]) -> int:
    return next((n for n, (x, y) in enumerate(zip(a, b)) if x != y), min(len(a), len(b)))


def extend(model: Any, old: Encoded, whole: ModelInput, news: ModelInput | None) -> Encoded | None:
    """Encode `whole`, which continues `old`, without encoding its old images again.

    `news` is the last turn alone, if that has images. The result is the start of `old`, a bridge of
    plain text, and the end of `news`. It is None if the model's features can't be cut and joined.
    """
    kept = common_length(old.source.tokens, whole.tokens)
    rest = whole.tokens[kept:]
    shared = common_length(rest[::-1], news.tokens[::-1]) if news else 0
    skipped, bridge = len(news.tokens) - shared if news else 0, rest[: len(rest) - shared]
    cut = old.source.media[kept:] + whole.media[kept : kept + len(bridge)]
    if any(cut + (news.media[:skipped] if news else [])) or not old.features.keys() <= _SPLICEABLE:
        return None

    pieces = [(old, slice(0, old.length - len(old.source.tokens) + kept))]
    if bridge:
        pieces.append(
            (encode(model, ModelInput(bridge, {}, frozenset(), [])), slice(0, len(bridge)))
        )
    if news:
        pieces.append((last := encode(model, news), slice(skipped, last.length)))
    names = {name for piece, _ in pieces for name in piece.features}
    if not names <= _SPLICEABLE:
        return None

    features: dict[str, Any] = {name: _join(name, pieces) for name in _PER_TOKEN if name in names}
    if "position_ids" in names:
        features |= _join_positions(pieces)
    if stacks := [
        p.features["deepstack_visual_embeds"]
        for p, _ in pieces
        if "deepstack_visual_embeds" in p.features
    ]:
        features["deepstack_visual_embeds"] = [
            mx.concatenate(list(layer)) for layer in zip(*stacks)
        ]
    return Encoded(whole, features)


def _join(name: str, pieces: list[tuple[Encoded, slice]]) -> mx.array:
    """Only `visual_pos_masks` is ever absent, from a piece with no image."""
    parts = [p.features.get(name, mx.zeros((1, p.length), mx.bool_))[:, span] for p, span in pieces]
    return mx.concatenate(parts, 1)


def _join_positions(pieces: list[tuple[Encoded, slice]]) -> dict[str, mx.array]:
    """Under mRoPE an image takes fewer positions than tokens; `rope_deltas` is the shortfall."""
    parts, length, delta = [], 0, mx.zeros((1, 1), mx.int32)
    for piece, span in pieces:
        positions = piece.features.get("position_ids", mx.arange(piece.length)[None])
        parts.append(positions[..., span] - span.start + length + delta)
        length, delta = (
            length + span.stop - span.start,
            delta + piece.features.get("rope_deltas", 0),
        )
    axes = max((part.shape[:-1] for part in parts), key=len)
    parts = [mx.broadcast_to(part, (*axes, part.shape[-1])) for part in parts]
    return {"position_ids": mx.concatenate(parts, -1), "rope_deltas": delta}
