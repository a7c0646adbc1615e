"""How a model takes video: through its own processor, or as frames with their times."""

from __future__ import annotations

import re
from dataclasses import replace
from datetime import timedelta
from typing import Any

from PIL import Image

from mlx_rep.inputs.prompts import Message
from mlx_rep.inputs.videos import Video
from mlx_rep.models import backend
from mlx_rep.models.vocabulary import tokenizer_of
from mlx_rep.settings import Settings

_STAMP = re.compile(r"\s*(?:<[\d.]+ seconds>|(?:Frame from )?\d+:\d\d:?)\s*")
_LONGEST_STAMP = 16  # Tokens.


def takes_video(processor: Any) -> bool:
    return backend.processor_handles_video(processor) or bool(_frame_sampling(processor))


def require_video(model: Any, processor: Any) -> None:
    if not takes_video(processor):
        raise ValueError(f"this model ({model.config.model_type}) takes no video")


def frames_of(video: Video, processor: Any, settings: Settings) -> list[str | Image.Image]:
    """A video as SmolVLM2 was taught it: each frame after its time."""
    own = _frame_sampling(processor)
    fps = settings.fps or own["fps"]
    sampling = {"fps": fps, "max_frames": own["max_frames"], "min_frames": 1, "frame_factor": 1}
    frames, facts = backend.load_video(str(video.path), **sampling)
    length = timedelta(seconds=int(facts.duration))
    parts: list[str | Image.Image] = [
        f"You are provided the following series of {len(frames)} frames from a {length} "
        "[H:MM:SS] video.\n"
    ]
    for index, frame in zip(facts.frames_indices, frames):
        minutes, seconds = divmod(int(index / facts.fps), 60)
        parts.append(f"\nFrame from {minutes:02}:{seconds:02}:")
        parts.append(Image.fromarray(frame.transpose(1, 2, 0)))
    return [*parts, "\n\n"]


def as_frames(message: Message, processor: Any, settings: Settings) -> Message:
    parts: list[str | Image.Image | Video] = []
    for part in message.parts:
        parts += frames_of(part, processor, settings) if isinstance(part, Video) else [part]
    return replace(message, parts=parts)


def sized_for_frames(processor: Any, settings: Settings) -> Settings:
    """Frames are seen whole and small, where a picture would be cut into tiles."""
    side = _frame_sampling(processor)["video_size"]["longest_edge"]
    return settings.replace(max_image_size=settings.max_image_size or side, fps=None)


def with_stamps(tokens: list[int], media: list[bool], processor: Any) -> list[bool]:
    """Return the flags of a prompt's media, with those of each frame's time set too."""
    decode = tokenizer_of(processor).decode
    flags = list(media)
    for end in (at for at in range(1, len(media)) if media[at] and not media[at - 1]):
        starts = range(max(end - _LONGEST_STAMP, 0), end)
        plain = (start for start in starts if not any(media[start:end]))
        start = next((at for at in plain if _STAMP.fullmatch(decode(tokens[at:end]))), end)
        flags[start:end] = [True] * (end - start)
    return flags


def _frame_sampling(processor: Any) -> dict[str, Any]:
    """What a processor of pictures alone says about video, if it was made for that too."""
    return getattr(getattr(processor, "image_processor", None), "video_sampling", None) or {}
