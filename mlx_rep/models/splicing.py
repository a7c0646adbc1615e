"""A later turn's embeddings, joined from pieces so that old images aren't encoded again."""

from __future__ import annotations

from typing import Any, NamedTuple

import mlx.core as mx

from mlx_rep.models import families
from mlx_rep.models.encoding import Encoded, common_length, encode
from mlx_rep.models.preparing import ModelInput

_STACK = "deepstack_visual_embeds"
_PER_TOKEN = ("inputs_embeds", "visual_pos_masks", "per_layer_inputs")
_SPLICEABLE = {*_PER_TOKEN, "position_ids", "rope_deltas", _STACK}


class _Piece(NamedTuple):
    encoded: Encoded
    span: slice


def extend(
    model: Any, old: Encoded, whole: ModelInput, last_turn: ModelInput | None
) -> Encoded | None:
    """Encode `whole`, which continues `old`. `last_turn` is given alone if it has images.

    The result is the start of `old`, a bridge of plain text, and the end of `last_turn`. It is None
    if the model's features can't be cut and joined.
    """
    kept = common_length(old.source.tokens, whole.tokens)
    rest = whole.tokens[kept:]
    shared = common_length(rest[::-1], last_turn.tokens[::-1]) if last_turn else 0
    skipped = len(last_turn.tokens) - shared if last_turn else 0
    bridge = rest[: len(rest) - shared]
    cut = old.source.media[kept:] + whole.media[kept : kept + len(bridge)]
    if any(cut + (last_turn.media[:skipped] if last_turn else [])) or not can_splice(old):
        return None

    pieces = [_Piece(old, slice(0, old.length - len(old.source.tokens) + kept))]
    if bridge:
        text = encode(model, ModelInput(bridge, {}, frozenset(), []))
        pieces.append(_Piece(text, slice(0, len(bridge))))
    if last_turn:
        pieces.append(_Piece(last := encode(model, last_turn), slice(skipped, last.length)))
    if not all(can_splice(piece.encoded) for piece in pieces):
        return None

    names = {name for piece in pieces for name in piece.encoded.features}
    features: dict[str, Any] = {name: _join(name, pieces) for name in _PER_TOKEN if name in names}
    if "position_ids" in names:
        features |= _join_positions(pieces)
    if _STACK in names:
        features[_STACK] = _join_stacks(pieces)
    notes = [note for piece in pieces for note in piece.encoded.notes]
    blank = [note._replace(value=None) for note in notes]
    lasting = [n for n in notes if n.value is not None and not families.are_positions(n)]
    return Encoded(whole, features, blank + lasting, is_continuation=True)


def can_splice(encoded: Encoded) -> bool:
    """Positions that only the model holds can't be shifted."""
    hidden = any(map(families.are_positions, encoded.notes))
    names = encoded.features.keys()
    return names <= _SPLICEABLE and ("position_ids" in names or not hidden)


def _join(name: str, pieces: list[_Piece]) -> mx.array:
    """Along the tokens. A piece with no image lacks some features, which are zero there."""
    like = next(p.encoded.features[name] for p in pieces if name in p.encoded.features)
    parts = []
    for encoded, span in pieces:
        zeros = mx.zeros((like.shape[0], encoded.length, *like.shape[2:]), like.dtype)
        parts.append(encoded.features.get(name, zeros)[:, span])
    return mx.concatenate(parts, 1)


def _join_stacks(pieces: list[_Piece]) -> Any:
    """Granite has DeepStack features for every token, and Qwen for image tokens alone."""
    holders = [piece.encoded for piece in pieces if _STACK in piece.encoded.features]
    stacks = [encoded.features[_STACK] for encoded in holders]
    if isinstance(stacks[0], mx.array) and stacks[0].shape[1] == holders[0].length:
        return _join(_STACK, pieces)
    return [mx.concatenate(list(layer)) for layer in zip(*stacks)]


def _join_positions(pieces: list[_Piece]) -> dict[str, mx.array]:
    """Under mRoPE an image takes fewer positions than tokens; `rope_deltas` is the shortfall."""
    parts = []
    length = 0
    delta = mx.zeros((1, 1), mx.int32)
    for piece, span in pieces:
        positions = piece.features.get("position_ids", mx.arange(piece.length)[None])
        parts.append(positions[..., span] - span.start + length + delta)
        length = length + span.stop - span.start
        delta = delta + piece.features.get("rope_deltas", 0)
    axes = max((part.shape[:-1] for part in parts), key=len)
    parts = [mx.broadcast_to(part, (*axes, part.shape[-1])) for part in parts]
    return {"position_ids": mx.concatenate(parts, -1), "rope_deltas": delta}
