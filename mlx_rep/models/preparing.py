"""Messages to the arrays that a model takes."""

from __future__ import annotations

import hashlib
import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from mlx.utils import tree_flatten
from PIL import Image

from mlx_rep.inputs.images import shrink
from mlx_rep.inputs.prompts import Message, images_in, videos_in
from mlx_rep.inputs.videos import Video
from mlx_rep.models import backend, sizing, templating, video
from mlx_rep.models.token_classes import config_of, named_media_ids, text_setting
from mlx_rep.processors.window import Tokens, as_row
from mlx_rep.settings import Settings

_SHORTEST_FILLER = 64


@dataclass
class ModelInput:
    """A prompt before the model has seen it. `media` flags the positions that stand for images."""

    tokens: list[int]
    arrays: dict[str, Any]
    media_ids: frozenset[int]
    media: list[bool] = field(repr=False)
    room: int | None = None  # The tokens that the model's context has left, if it is known.
    pictures: tuple[bytes, ...] | None = None  # A digest of each, as it was sized, if known.


def from_arrays(
    model: Any, input_ids: Tokens, arrays: dict[str, Any], known: frozenset[int] = frozenset()
) -> ModelInput:
    ids = as_row(input_ids, "input_ids")[None]
    arrays = dict(arrays)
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
    videos = videos_in(messages)
    if videos:
        video.require_video(model, processor)
    if videos and not backend.processor_handles_video(processor):
        frames = [video.as_frames(message, processor, settings) for message in messages]
        sized = video.sized_for_frames(processor, settings)
        return with_stamps(from_messages(model, processor, frames, sized, known), processor)
    text = templating.render(model, processor, messages, settings)
    images = images_in(messages)
    unmarked = bool(images) and not templating.marks_images(model, processor, messages)
    dropped = (
        f"this model ({model.config.model_type}) would drop the images: it has no place for them"
    )
    try:
        prepared = from_text(model, processor, text, images, settings, known, videos)
    except ValueError as error:
        raise ValueError(f"{dropped} ({error})" if unmarked else str(error)) from error
    if images and prepared.arrays.keys() <= {"attention_mask", "token_type_ids"}:
        raise ValueError(dropped)
    if unmarked and not any(prepared.media):
        wordy = from_text(model, processor, text, [], Settings(), known)
        if len(prepared.tokens) <= len(wordy.tokens):
            raise ValueError(dropped)
    media = [part for message in messages for part in message.parts if not isinstance(part, str)]
    return replace(prepared, pictures=tuple(_digest(part, settings) for part in media))


def with_stamps(source: ModelInput, processor: Any) -> ModelInput:
    """Count the times that stand before a video's frames as media too."""
    return replace(source, media=video.with_stamps(source.tokens, source.media, processor))


def _digest(part: Image.Image | Video, settings: Settings) -> bytes:
    """Of a picture's or a video's content, and of the settings that size it."""
    sizes = settings.max_image_size, settings.resize_shape, settings.processor_kwargs
    if isinstance(part, Image.Image):
        return hashlib.sha256(repr((part.size, sizes)).encode() + part.tobytes()).digest()
    with part.path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest() + repr((settings.fps, sizes)).encode()


def from_text(
    model: Any,
    processor: Any,
    text: str,
    images: list[Image.Image],
    settings: Settings,
    known: frozenset[int],
    videos: Sequence[Video] = (),
) -> ModelInput:
    """`text` is already in the model's template. `videos` are for its own processor."""
    clips: dict[str, Any] = {"videos": [str(one.path) for one in videos]} if videos else {}
    if videos and settings.fps:
        clips["fps"] = settings.fps
    elif settings.fps:
        warnings.warn("fps can't matter without a video", stacklevel=2)
    if videos and settings.resize_shape:
        warnings.warn("resize_shape doesn't size this model's video", stacklevel=2)
    size = settings.max_image_size
    prepare = partial(
        backend.prepare_inputs,
        sizing.capped(processor, size) if size else processor,
        images=[sizing.workable(shrink(i, size) if size else i) for i in images] or None,
        prompts=text,
        image_token_index=getattr(model.config, "image_token_index", None),
        add_special_tokens=backend.should_add_special_tokens(model.config.model_type, processor),
        resize_shape=settings.resize_shape,
        **clips,
    )
    options = json.loads(settings.processor_kwargs or "{}")
    arrays = prepare(**options)
    if options and _are_equal(arrays, prepare()):
        warnings.warn(f"processor_kwargs {options} changed nothing for this input", stacklevel=2)
    if size:
        sizing.warn_if_unbounded(arrays, len(images), size)
    source = from_arrays(model, arrays.pop("input_ids"), arrays, known)
    if videos and not any(source.media):
        raise ValueError("the prompt has no place for the video, so the model would not see it")
    return with_stamps(source, processor) if videos else source


def _are_equal(first: Any, second: Any) -> bool:
    pairs: Any = zip_longest(
        tree_flatten(dict(first)), tree_flatten(dict(second)), fillvalue=("", None)
    )
    return all(np.array_equal(a, b) for (_, a), (_, b) in pairs)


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
            start = at
            at = at + len(list(run))
            if token == 0 and at - start >= _SHORTEST_FILLER:
                spans.append((start, at))
    return spans
