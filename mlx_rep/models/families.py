"""Where families differ in ways that mlx-vlm doesn't declare. Tiny models test each fact."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import mlx.core as mx

from mlx_rep.models import backend

# Some families keep one prompt's positions on the model, where the next prompt overwrites them.
_POSITION_NOTES = ("_position_ids", "_rope_deltas", "_prompt_ids")
_NOTES = (*_POSITION_NOTES, "_deepstack_target_layers")
# Several tokens in a pass give other logits than one at a time.
_INEXACT = {"gemma3n", "falcon_ocr", "falcon_perception", "florence2"}
# Rows of a batch get the logits that they would get alone. A model's caches can't tell that, since
# it also depends on how its attention takes each row's offset.
_BATCHING = {
    "idefics3",
    "smolvlm",
    "granite_docling",
    "granite4_vision",
    "llava_bunny",
    "qwen2_vl",
    "qwen2_5_vl",
    "qwen3_vl",
    "qwen3_vl_moe",
    "qwen3_5",
    "qwen3_5_moe",
    "glm_ocr",
    "paddleocr_vl",
    "dots_ocr",
    "mistral3",
    "deepseekocr",
    "gemma3",
    "gemma4",
    "gemma4_unified",
    "lfm2_vl",
}


class Note(NamedTuple):
    holder: Any
    name: str
    value: Any


Notes = list[Note]


def family_of(model: Any) -> str:
    """The package of mlx-vlm's that runs it. Checkpoints give one family several `model_type`s."""
    modules = (own.__module__.split(".") for own in type(model).__mro__)
    return next((path[2] for path in modules if path[:2] == ["mlx_vlm", "models"]), "")


def read_notes(model: Any) -> Notes:
    """What the model holds that belongs to one answer."""
    holders = model.language_model, getattr(model.language_model, "model", None)
    return [Note(h, name, getattr(h, name)) for h in holders for name in _NOTES if hasattr(h, name)]


def write_notes(notes: Notes) -> None:
    for note in notes:
        setattr(note.holder, note.name, note.value)


def clear_notes(model: Any) -> None:
    write_notes([note._replace(value=None) for note in read_notes(model)])


def stack_notes(rows: list[Notes]) -> Notes:
    """For a batch. Once a prompt is read, all that matters of its positions is one offset."""

    def stacked(notes: tuple[Note, ...]) -> Note:
        if notes[0].name == "_rope_deltas" and notes[0].value is not None:
            return notes[0]._replace(value=mx.concatenate([n.value.reshape(1, 1) for n in notes]))
        return notes[0]._replace(value=None) if are_positions(notes[0]) else notes[0]

    return [stacked(notes) for notes in zip(*rows)]


def can_batch(model: Any) -> bool:
    """Whether each row of a batch gets the logits that it would get alone."""
    text = getattr(model.config, "text_config", None)
    return family_of(model) in _BATCHING and getattr(text, "model_type", None) != "mistral4"


def rows_may_end_unevenly(model: Any) -> bool:
    """Whether the rows of a batch may end in different columns, as guesses make them.

    Qwen3-VL with experts cuts its mask to the longest row, which is then narrower than the cache.
    """
    return family_of(model) != "qwen3_vl_moe"


def longest_row(model: Any) -> float:
    """The positions that a row of a batch may have.

    Ministral scales all rows by the first one's position, which matters beyond its first context.
    """
    text: Any = getattr(model.config, "text_config", None)
    if getattr(text, "model_type", None) != "ministral3":
        return math.inf
    return text.rope_parameters["original_max_position_embeddings"]


def are_positions(note: Note) -> bool:
    return note.name in _POSITION_NOTES


def holds_every_token(layer: Any, after: int = 0) -> bool:
    """Whether a layer of the cache can be trimmed exactly, `after` more tokens."""
    if parts := getattr(layer, "caches", None):
        return all(holds_every_token(part, after) for part in parts)
    if not hasattr(layer, "is_trimmable") or not layer.is_trimmable():
        return False
    if hasattr(layer, "dash_state") or not backend.holds_every_token(layer):
        return False
    window = window_of(layer)
    return window is None or layer.offset + after < window


def is_exact_in_drafts(model: Any) -> bool:
    return family_of(model) not in _INEXACT


def takes_many_tokens(model: Any, cache: list[Any], count: int) -> bool:
    """Whether `count` tokens in a pass get the logits that they would get one at a time."""
    if not is_exact_in_drafts(model):
        return False
    # A sliding window has a mask to match. A cache that merely overwrites old tokens has none.
    overwriting = (
        layer
        for layer in cache
        if hasattr(layer, "prefill_length") or hasattr(layer, "dash_state") or _keeps_start(layer)
    )
    return all(holds_every_token(layer, count) for layer in overwriting)


def _keeps_start(layer: Any) -> bool:
    """As the cache of `max_kv_size` does."""
    return bool(getattr(layer, "keep", 0))


def window_of(layer: Any) -> int | None:
    """The offset from which a layer overwrites old tokens."""
    if getattr(layer, "prefill_length", None) is not None:  # Unlimited-OCR's ring.
        return layer.prefill_length + layer.window_size
    return getattr(layer, "max_size", None) or getattr(layer, "chunk_size", None)
