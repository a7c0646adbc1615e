"""Messages to the arrays that a model takes."""

from __future__ import annotations

import copy
import warnings
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from mlx_rep.inputs.images import shrink
from mlx_rep.inputs.prompts import Message, images_in
from mlx_rep.models import backend, templating
from mlx_rep.models.token_classes import config_of, named_media_ids, text_setting
from mlx_rep.processors.window import Tokens, as_row
from mlx_rep.settings import Settings

_SHORTEST_FILLER = 64
_SHORTEST_SIDE, _WIDEST_RATIO = 28, 190  # Common processors refuse or misread anything beyond.


@dataclass
class ModelInput:
    """A prompt before the model has seen it. `media` flags the positions that stand for images."""

    tokens: list[int]
    arrays: dict[str, Any]
    media_ids: frozenset[int]
    media: list[bool] = field(repr=False)
    room: int | None = None  # The tokens that the model's context has left, if it is known.


def from_arrays(
    model: Any, input_ids: Tokens, arrays: dict[str, Any], known: frozenset[int] = frozenset()
) -> ModelInput:
    ids, arrays = as_row(input_ids, "input_ids")[None], dict(arrays)
    pixels = arrays.get("pixel_values")
    if pixels is not None and hasattr(model, "resolve_generation_inputs"):
        del arrays["pixel_values"]
        ids, mask = model.resolve_generation_inputs(
            ids, pixels, arrays.pop("attention_mask", None), arrays
        )
        arrays |= {"pixel_values": pixels, "attention_mask": mask}

    tokens: Any = ids[0].tolist()
    if not tokens:
        raise ValueError("the prompt has no tokens")
    if (limit := _context_length(model)) and len(tokens) > limit:
        raise ValueError(
            f"the prompt has {len(tokens):,} tokens, but the model's context is {limit:,}"
        )

    width = text_setting(model, "vocab_size") or 2**31
    strays = {token for token in tokens if not 0 <= token < width}
    media_ids = known | named_media_ids(config_of(model), arrays) | strays
    media = [token in media_ids for token in tokens]
    for start, end in _filler_spans(tokens, arrays):
        media[start:end] = [True] * len(media[start:end])
    return ModelInput(tokens, arrays, media_ids, media, limit and limit - len(tokens))


def from_messages(
    model: Any, processor: Any, messages: list[Message], settings: Settings, known: frozenset[int]
) -> ModelInput:
    size = settings.max_image_size
    text = templating.render(model, processor, messages)
    images = [_workable(shrink(image, size) if size else image) for image in images_in(messages)]

    def prepare(images: list[Image.Image]) -> dict[str, Any]:
        return backend.prepare_inputs(
            _capped(processor, size) if size else processor,
            images=images or None,
            prompts=text,
            image_token_index=getattr(model.config, "image_token_index", None),
            add_special_tokens=backend.should_add_special_tokens(
                model.config.model_type, processor
            ),
        )

    unmarked = bool(images) and not templating.marks_images(model, processor, messages)
    dropped = (
        f"this model ({model.config.model_type}) would drop the images: it has no place for them"
    )
    try:
        arrays = prepare(images)
    except ValueError as error:
        raise ValueError(f"{dropped} ({error})" if unmarked else str(error)) from error
    prepared = from_arrays(model, arrays.pop("input_ids"), arrays, known)
    if images and arrays.keys() <= {"attention_mask", "token_type_ids"}:
        raise ValueError(dropped)
    if (
        unmarked
        and not any(prepared.media)
        and len(prepared.tokens) <= prepare([])["input_ids"].size
    ):
        raise ValueError(dropped)

    shape = getattr(arrays.get("pixel_values"), "shape", ())
    if size and len(shape) >= 4 and (side := max(shape[-2:])) > size:
        warnings.warn(
            f"max_image_size={size} is scaled up to this model's fixed {side} px", stacklevel=2
        )
    return prepared


def _context_length(model: Any) -> int | None:
    """As the checkpoint states it. Where it is silent, mlx-vlm's default can be far too low."""
    name = "max_position_embeddings"
    if (folder := getattr(model, "model_path", None)) and Path(folder).is_dir():
        config = backend.load_config(Path(folder))
        return (config.get("text_config") or {}).get(name) or config.get(name)
    return text_setting(model, name)


def _filler_spans(tokens: list[int], arrays: dict[str, Any]) -> list[tuple[int, int]]:
    """Where an ordinary id fills an image's place: MiniCPM states bounds, moondream repeats 0."""
    bounds = arrays.get("image_bound")
    spans = [] if bounds is None else np.array(bounds, int).reshape(-1, 2).tolist()
    if arrays.get("pixel_values") is not None:
        at = 0
        for token, run in groupby(tokens):
            start, at = at, at + len(list(run))
            if token == 0 and at - start >= _SHORTEST_FILLER:
                spans.append((start, at))
    return spans


def _workable(image: Image.Image) -> Image.Image:
    """Enlarge a speck, and widen a thin strip with white."""
    if max(image.size) < _SHORTEST_SIDE:
        image = ImageOps.scale(image, _SHORTEST_SIDE, Image.Resampling.NEAREST)
    least = max(4, -(-max(image.size) // _WIDEST_RATIO))
    if min(image.size) >= least:
        return image
    return ImageOps.pad(image, (max(image.width, least), max(image.height, least)), color="white")


def _capped(processor: Any, size: int) -> Any:
    """A copy of a tiling processor that doesn't scale images up past `size`."""
    images: Any = getattr(processor, "image_processor", None)
    limits = dict(getattr(images, "size", None) or {}) if hasattr(images, "max_image_size") else {}
    if not limits.get("longest_edge"):
        return processor
    tile = dict(images.max_image_size)["longest_edge"]  # Sides are rounded up to whole tiles.
    processor = copy.copy(processor)
    processor.image_processor = copy.copy(images)
    processor.image_processor.size = copy.copy(images.size)
    processor.image_processor.size["longest_edge"] = min(
        limits["longest_edge"], max(size // tile, 1) * tile
    )
    return processor
