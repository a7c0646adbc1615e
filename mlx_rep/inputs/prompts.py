"""Every form of prompt, as messages whose images stand exactly where they belong."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from PIL import Image

from mlx_rep.inputs.images import load_image
from mlx_rep.inputs.sources import Source
from mlx_rep.inputs.videos import Video
from mlx_rep.settings import Settings, were_set

MARKER = "<__media__>"

Prompt: TypeAlias = str | Sequence[Source] | Sequence[Mapping[str, Any]]
Images: TypeAlias = Source | Iterable[Source] | None
_Part: TypeAlias = str | Image.Image | None  # None is a place for one of `images`.


@dataclass(frozen=True)
class Message:
    """`details` are more keys for the template, such as `tool_calls`. The first has any `tools`."""

    role: str
    parts: list[str | Image.Image | Video]
    details: Mapping[str, Any] = field(default_factory=dict)
    tools: Sequence[Mapping[str, Any]] = ()


def images_in(messages: Iterable[Message]) -> list[Image.Image]:
    return [part for message in messages for part in message.parts if isinstance(part, Image.Image)]


def videos_in(messages: Iterable[Message]) -> list[Video]:
    return [part for message in messages for part in message.parts if isinstance(part, Video)]


def as_sources(images: Images) -> Iterable[Source]:
    if images is None:
        return ()
    is_one = isinstance(images, (str, bytes, bytearray, memoryview, os.PathLike, Image.Image))
    return [images] if is_one or hasattr(images, "read") else images  # type: ignore[list-item, return-value]


def to_messages(
    prompt: Prompt, images: Images, settings: Settings, videos: Iterable[Video] = ()
) -> list[Message]:
    """Markers take the `images` in order, and then the `videos`."""
    turns = _turns(prompt)
    sources = [*as_sources(images), *videos]
    places = sum(part is None for _, parts in turns for part in parts)
    if places and places != len(sources):
        raise ValueError(f"the prompt has {places} image marker(s) but {len(sources)} image(s)")
    if sources and not places:
        asking = [parts for role, parts in turns if role == "user"]
        if not asking:
            raise ValueError("the images need a user message to go in")
        at = 0 if settings.image_position == "before" else len(asking[-1])
        asking[-1][at:at] = [None] * len(sources)
    elif places and were_set(settings, "image_position"):
        warnings.warn("image_position has no effect: the prompt places its images", stacklevel=2)

    loaded = (one if isinstance(one, Video) else load_image(one) for one in sources)
    messages = [Message(role, [next(loaded) if p is None else p for p in ps]) for role, ps in turns]
    for message in messages:
        if message.role != "user" and (images_in([message]) or videos_in([message])):
            raise ValueError(
                f"models drop an image in a {message.role} message: give it to the user"
            )
    if settings.system is not None:
        if messages[0].role == "system":
            raise ValueError("system is set, and the prompt has a system message too: keep one")
        messages.insert(0, Message("system", [settings.system]))
    return messages


def _turns(prompt: Any) -> list[tuple[str, list[_Part]]]:
    items = [prompt] if isinstance(prompt, (str, Mapping)) else prompt
    if not isinstance(items, (list, tuple)) or not items:
        raise ValueError(f"prompt must be a string, or a list of parts or messages, not {prompt!r}")
    if not any(isinstance(item, Mapping) and "role" in item for item in items):
        return [("user", _parts(items))]
    for item in items:
        if not isinstance(item, Mapping) or set(item) != {"role", "content"}:
            raise ValueError(f"a message must have a role, a content and nothing else: {item!r}")
        if item["role"] not in ("system", "user", "assistant"):
            raise ValueError(f"a role must be system, user or assistant, not {item['role']!r}")
    return [(item["role"], _parts(item["content"])) for item in items]


def _parts(content: Any) -> list[_Part]:
    if isinstance(content, (list, tuple)):
        return [part for item in content for part in _parts(item)]
    if isinstance(content, str):
        first, *rest = content.split(MARKER)
        parts = [first, *(part for text in rest for part in (None, text))]
        return [part for part in parts if part != ""]
    if not isinstance(content, Mapping):
        return [load_image(content)]
    if content.get("type") in ("text", "input_text") and isinstance(content.get("text"), str):
        return _parts(content["text"])
    if content.get("type") in ("image", "image_url", "input_image"):
        source = next(
            (content[k] for k in ("image_url", "image", "url", "path") if k in content), None
        )
        source = source.get("url") if isinstance(source, Mapping) else source
        return [None if source is None else load_image(source)]
    raise ValueError(f"a part of a prompt must be text or an image, not {content!r}")
