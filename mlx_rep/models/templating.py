"""Messages to the model's prompt text, or an error if the template would lose part of them."""

from __future__ import annotations

from typing import Any

from jinja2 import TemplateError

from mlx_rep.inputs.prompts import MARKER, Message, images_in
from mlx_rep.models import backend


def render(model: Any, processor: Any, messages: list[Message]) -> str:
    _check_nothing_is_lost(model, processor, messages)
    return _apply(model, processor, messages)


def marks_images(model: Any, processor: Any, messages: list[Message]) -> bool:
    """False where the template leaves images to the processor, or drops them."""
    wordy = [Message(m.role, [p for p in m.parts if isinstance(p, str)]) for m in messages]
    return _apply(model, processor, messages) != _apply(model, processor, wordy)


def own_marker(processor: Any) -> str:
    return str(getattr(processor, "image_token", None) or "<image>")


def _apply(model: Any, processor: Any, messages: list[Message]) -> str:
    # Typed parts inside a role message are the one form whose order mlx-vlm keeps for every model.
    def content(message: Message) -> str | list[dict[str, str]]:
        if not images_in([message]):
            return "".join(map(str, message.parts))
        return [
            {"type": "text", "text": part} if isinstance(part, str) else {"type": "image"}
            for part in message.parts
        ]

    turns = [{"role": message.role, "content": content(message)} for message in messages]
    try:
        count = len(images_in(messages))
        text = backend.apply_chat_template(processor, model.config, turns, num_images=count)
    except TemplateError as error:
        raise ValueError(f"the model's chat template refused the prompt: {error}") from error
    return text if isinstance(text, str) else text["content"]


def _check_nothing_is_lost(model: Any, processor: Any, messages: list[Message]) -> None:
    texts = [part for message in messages for part in message.parts if isinstance(part, str)]
    own = own_marker(processor)
    if images_in(messages) and any(own in text for text in texts):
        raise ValueError(f"the prompt has the model's own marker {own}: place images with {MARKER}")

    # Templates may trim or escape text, so the checks use labels in its place.
    labelled = [
        Message(m.role, [f"Q{i}Q{j}Q" if isinstance(p, str) else p for j, p in enumerate(m.parts)])
        for i, m in enumerate(messages)
    ]
    text = _apply(model, processor, labelled)
    for message in labelled:
        if any(isinstance(part, str) and part not in text for part in message.parts):
            raise ValueError(f"this model's template would drop a {message.role} message")
    hoisted = [Message(m.role, sorted(m.parts, key=lambda p: isinstance(p, str))) for m in labelled]
    if hoisted != labelled and _apply(model, processor, hoisted) == text:
        raise ValueError("this model has a fixed place for images: put them before the text")
