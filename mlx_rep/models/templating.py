"""Messages to the model's prompt text, or an error if the template would lose part of them."""

from __future__ import annotations

import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any

from jinja2 import TemplateError

from mlx_rep.inputs.prompts import MARKER, Message, images_in, videos_in
from mlx_rep.inputs.videos import Video
from mlx_rep.models import backend
from mlx_rep.settings import Settings
from mlx_rep.settings.schemas import described

_LABEL = "Q0Q"
_A_VIDEO = "Q0VIDEO0Q"


def render(model: Any, processor: Any, messages: list[Message], settings: Settings) -> str:
    """Videos are for a model whose own processor takes them."""
    videos = videos_in(messages)
    if text := _already_templated(model, processor, messages):
        return text
    messages = _with_one_system_message(model, processor, list(map(_with_video_labels, messages)))
    messages = [_at_own_markers(model, processor, message) for message in messages]
    if settings.json_schema and settings.schema_in_prompt:
        messages = with_note(messages, described(settings.json_schema))
    _check_nothing_is_lost(model, processor, messages)
    thinks = settings.enable_thinking
    options = {} if thinks is None else {"enable_thinking": thinks}
    text = _apply(model, processor, messages, **options)
    if options and text == _apply(model, processor, messages, enable_thinking=not thinks):
        warnings.warn("enable_thinking can't matter: the template has no such choice", stacklevel=2)
    if messages[-1].role == "tool":
        text += _missing_opening(model, processor, text, **options)
    return text.replace(_A_VIDEO, _video_marker(model, processor, videos[0])) if videos else text


def _with_video_labels(message: Message) -> Message:
    """mlx-vlm would move every video to the front, so each goes through the template as text."""
    parts = [_A_VIDEO if isinstance(part, Video) else part for part in message.parts]
    return replace(message, parts=[*parts])


def _video_marker(model: Any, processor: Any, video: Video) -> str:
    """What the template writes for a video."""
    asked = [Message("user", [_LABEL])]
    head, _, tail = _apply(model, processor, asked).partition(_LABEL)
    shown = _apply(model, processor, asked, video=[str(video.path)])
    return shown.removeprefix(head).removesuffix(tail).replace(_LABEL, "")


def _with_one_system_message(model: Any, processor: Any, messages: list[Message]) -> list[Message]:
    """Join all system messages at the start, if the template takes none that comes later."""
    if all(message.role != "system" for message in messages[1:]):
        return messages
    with suppress(ValueError):
        _check_nothing_is_lost(model, processor, messages)
        return messages
    texts = ["".join(map(str, m.parts)) for m in messages if m.role == "system"]
    others = [replace(m, tools=()) for m in messages if m.role != "system"]
    return [Message("system", ["\n\n".join(texts)], tools=messages[0].tools), *others]


def _missing_opening(model: Any, processor: Any, text: str, **options: Any) -> str:
    """The start of the model's turn, if a prompt ends with one of its turns closed.

    Gemma 4's template does that after a tool's result, if the call came with words.
    """
    asked = [Message("user", ["Hi"])]

    def unopened(messages: list[Message]) -> str:
        return _apply(model, processor, messages, add_generation_prompt=False, **options)

    closing = unopened([*asked, Message("assistant", [_LABEL])]).partition(_LABEL)[2]
    if not closing.strip() or not text.endswith(closing):
        return ""
    return _apply(model, processor, asked, **options).removeprefix(unopened(asked))


def marks_images(model: Any, processor: Any, messages: list[Message]) -> bool:
    """False where the template leaves images to the processor, or drops them."""
    messages = _with_one_system_message(model, processor, list(map(_with_video_labels, messages)))
    wordy = [replace(m, parts=[p for p in m.parts if isinstance(p, str)]) for m in messages]
    return _apply(model, processor, messages) != _apply(model, processor, wordy)


def first_turns_start(model: Any, processor: Any) -> str:
    """What the template writes before the first words of a user."""
    return _apply(model, processor, [Message("user", [_LABEL])]).partition(_LABEL)[0]


def own_marker(processor: Any) -> str:
    return str(getattr(processor, "image_token", None) or "<image>")


def with_note(messages: list[Message], note: str) -> list[Message]:
    """With this text at the end of the user's last message."""
    at = max((n for n, m in enumerate(messages) if m.role == "user"), default=len(messages) - 1)
    parts = list(messages[at].parts)
    last_text = max((n for n, part in enumerate(parts) if isinstance(part, str)), default=None)
    if last_text is None:
        parts.append(note)
    else:
        parts[last_text] = f"{parts[last_text]}\n{note}"
    return [*messages[:at], replace(messages[at], parts=parts), *messages[at + 1 :]]


def _already_templated(model: Any, processor: Any, messages: list[Message]) -> str | None:
    """A prompt that `apply_chat_template` has made is used as it is."""
    head, _, tail = _apply(model, processor, [Message("user", [_LABEL])]).partition(_LABEL)
    text = "".join(part for part in messages[-1].parts if isinstance(part, str))
    if not (tail.strip() and text.rstrip().endswith(tail.strip()) and text.startswith(head[:4])):
        return None
    if len(messages) > 1 or (images_in(messages) and own_marker(processor) not in text):
        warnings.warn("the prompt is already in the template, and is wrapped again", stacklevel=2)
        return None
    warnings.warn("the prompt is already in the template, so it is used as it is", stacklevel=2)
    return text


def _at_own_markers(model: Any, processor: Any, message: Message) -> Message:
    """Model cards write prompts with the model's own marker. Each places one image."""
    own = own_marker(processor)
    images = images_in([message])
    text = "".join(part for part in message.parts if isinstance(part, str))
    if not images or text.count(own) != len(images):
        return message
    with_image = _apply(model, processor, [Message("user", [images[0], _LABEL])])
    head = first_turns_start(model, processor)
    # Some templates put tokens around the marker, and their cards write those too.
    wrapped = with_image.partition(_LABEL)[0].removeprefix(head).strip()
    first, *rest = (text.replace(wrapped, own) if own in wrapped else text).split(own)
    if f"\n{_LABEL}" in with_image:
        rest = [part.removeprefix("\n") for part in rest]  # The template adds it.
    parts = [first, *(part for pair in zip(images, rest) for part in pair)]
    return replace(message, parts=[part for part in parts if part != ""])


def _apply(model: Any, processor: Any, messages: list[Message], **options: Any) -> str:
    # Typed parts inside a role message are the one form whose order mlx-vlm keeps for every model.
    def content(message: Message) -> str | list[dict[str, str]]:
        if not images_in([message]):
            return "".join(map(str, message.parts))
        return [
            {"type": "text", "text": part} if isinstance(part, str) else {"type": "image"}
            for part in message.parts
        ]

    turns = [{"role": m.role, "content": content(m), **m.details} for m in messages]
    if messages[0].tools:
        options["tools"] = messages[0].tools
    try:
        count = len(images_in(messages))
        text = backend.apply_chat_template(
            processor, model.config, turns, num_images=count, **options
        )
    except TemplateError as error:
        raise ValueError(f"the model's chat template refused the prompt: {error}") from error
    return text if isinstance(text, str) else text["content"]


def _check_nothing_is_lost(model: Any, processor: Any, messages: list[Message]) -> None:
    texts = [part for message in messages for part in message.parts if isinstance(part, str)]
    own = own_marker(processor)
    if images_in(messages) and any(own in text for text in texts):
        raise ValueError(
            f"the prompt has the model's own marker {own}, but not once for each image: "
            f"place images with {MARKER}"
        )

    # Templates may trim or escape text, so the checks use labels in its place.
    labelled = [
        replace(m, parts=[f"Q{i}Q{j}Q" if type(p) is str else p for j, p in enumerate(m.parts)])
        for i, m in enumerate(messages)
    ]
    text = _apply(model, processor, labelled)
    for message in labelled:
        if any(isinstance(part, str) and part not in text for part in message.parts):
            raise ValueError(f"this model's template would drop a {message.role} message")
    hoisted = [replace(m, parts=sorted(m.parts, key=lambda p: type(p) is str)) for m in labelled]
    if hoisted != labelled and _apply(model, processor, hoisted) == text:
        raise ValueError("this model has a fixed place for images: put them before the text")
