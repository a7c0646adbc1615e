"""A chat completion request, as messages and `Settings`."""

from __future__ import annotations

import base64
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from PIL import Image

from mlx_rep.inputs.images import finish, open_image, reading
from mlx_rep.inputs.prompts import Message
from mlx_rep.server.errors import ApiError
from mlx_rep.settings import FIELDS, Settings, check

MOST_PICTURES = 16
MOST_PIXELS = 50_000_000  # In all the pictures of a request.

# OpenAI's and vLLM's names for our settings.
_ALIASES = {
    "max_completion_tokens": "max_tokens",
    "stop_token_ids": "eos_tokens",
    "bad_words": "ban_strings",
    "guided_json": "json_schema",
}
_WITHOUT_EFFECT = {"model", "user", "metadata", "safety_identifier", "prompt_cache_key"}
# Fields that can be honoured at these values alone, where they ask for nothing.
_ONLY_AT: dict[str, list[Any]] = {
    "n": [1], "best_of": [1], "logprobs": [False], "top_logprobs": [0], "store": [False],
    "tools": [[]], "tool_choice": ["none", "auto"], "parallel_tool_calls": [True, False],
    "modalities": [["text"]], "service_tier": ["auto", "default"], "echo": [False],
    "ignore_eos": [False], "include_stop_str_in_output": [False], "add_generation_prompt": [True],
    "continue_final_message": [False], "use_beam_search": [False], "length_penalty": [1],
    "spaces_between_special_tokens": [False], "trace": [False],
}  # fmt: skip
# These decide how much of the machine is used, so they are for whoever starts the server.
_THE_SERVERS_OWN = {"batch_size", "processor_kwargs", "resize_shape"}
_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
_DATA_URL = re.compile(r"data:[^,]*;base64,", re.IGNORECASE)


@dataclass(frozen=True)
class Question:
    """A request that has been checked. Its pictures stay packed while it waits."""

    turns: list[tuple[str, list[str | bytes]]]
    settings: Settings
    predicted: str | None
    streams: bool
    streams_usage: bool

    def messages(self) -> list[Message]:
        """Open the pictures, and return the turns as the engine takes them."""
        pictures = _unpacked([p for _, parts in self.turns for p in parts if isinstance(p, bytes)])
        messages = [
            Message(role, [part if isinstance(part, str) else next(pictures) for part in parts])
            for role, parts in self.turns
        ]
        if self.settings.system is not None and messages[0].role != "system":
            messages.insert(0, Message("system", [self.settings.system]))
        return messages


def parse(data: bytes | bytearray, defaults: Settings) -> Question:
    """Check a request's body, or raise a 400 that names the field at fault."""
    try:
        body = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ApiError(400, f"the body is not JSON: {error}") from error
    _require(isinstance(body, dict), None, "the body must be a JSON object")
    body = {name: value for name, value in body.items() if value is not None}
    turns = _turns(body.pop("messages", None))
    streams = body.pop("stream", False)
    _require(isinstance(streams, bool), "stream", "stream must be true or false")
    options = body.pop("stream_options", {})
    is_known = isinstance(options, dict) and set(filter(options.get, options)) <= {"include_usage"}
    _require(is_known, "stream_options", "stream_options takes only include_usage")
    predicted = _predicted(body.pop("prediction")) if "prediction" in body else None
    has_two = "system" in body and turns[0][0] == "system"
    _require(not has_two, "system", "system is set, and there is a system message too: keep one")
    _require(
        "image_position" not in body,
        "image_position",
        "image_position can't be honoured: the messages place the pictures",
    )
    settings = _settings(body, defaults)
    return Question(turns, settings, predicted, streams, bool(options.get("include_usage")))


def _require(condition: object, param: str | None, message: str) -> None:
    if not condition:
        raise ApiError(400, message, param)


def _settings(body: dict[str, Any], defaults: Settings) -> Settings:
    """Return the defaults, overridden by the request's fields. Each must be one that we honour."""
    fields: dict[str, Any] = {}
    for given, value in body.items():
        if given in _WITHOUT_EFFECT or value in _ONLY_AT.get(given, ()):
            continue
        for name, translated in _translated(given, value).items():
            is_ours = name in (*FIELDS, "preset") and name not in (*_THE_SERVERS_OWN, *_ONLY_AT)
            _require(is_ours, given, f"{given} can't be honoured by this server")
            try:
                checked = translated if name == "preset" else check(name, translated)
            except ValueError as error:
                raise ApiError(400, f"{given}: {error}", given) from error
            _require(
                fields.setdefault(name, checked) == checked, given, f"{given} sets {name} twice"
            )
    try:
        return defaults.replace(**fields)
    except ValueError as error:
        raise ApiError(400, str(error)) from error


def _translated(name: str, value: Any) -> dict[str, Any]:
    """A field of the request as fields of `Settings`."""
    if name == "response_format":
        return {"json_schema": _schema(value)}
    if (
        name == "chat_template_kwargs"
        and isinstance(value, dict)
        and value.keys() <= {"enable_thinking"}
    ):
        return value
    if name == "top_k" and value == -1:  # vLLM's way to turn it off.
        return {"top_k": 0}
    return {_ALIASES.get(name, name): value}


def _schema(response_format: Any) -> Any:
    match response_format:
        case {"type": "text"}:
            return None
        case {"type": "json_object"}:
            return {"type": "object"}
        case {"type": "json_schema", "json_schema": {"schema": dict() as schema}}:
            return schema
    message = "response_format must be text, json_object, or json_schema with a schema"
    raise ApiError(400, message, "response_format")


def _predicted(prediction: Any) -> str:
    has_content = isinstance(prediction, dict) and prediction.get("type") == "content"
    _require(has_content, "prediction", "prediction must have the type content")
    parts = _parts(prediction.get("content"), "prediction")
    _require(all(isinstance(part, str) for part in parts), "prediction", "a prediction is text")
    return "".join(map(str, parts))


def _turns(messages: Any) -> list[tuple[str, list[str | bytes]]]:
    _require(
        isinstance(messages, list) and messages, "messages", "messages must be a list of messages"
    )
    turns = []
    for number, message in enumerate(messages):
        where = f"messages[{number}]"
        role = _ROLES.get(str(message.get("role"))) if isinstance(message, dict) else None
        _require(role, where, f"{where} must have the role system, user or assistant")
        # A client may send one of our own replies back, with its empty fields.
        others = sorted(k for k, v in message.items() if v and k not in ("role", "content"))
        _require(
            not others, where, f"{where}.{''.join(others[:1])} can't be honoured by this server"
        )
        parts = _parts(message.get("content"), where)
        has_pictures = any(isinstance(part, bytes) for part in parts)
        _require(
            role == "user" or not has_pictures, where, "only a user's message can hold a picture"
        )
        turns.append((str(role), parts))
    count = sum(isinstance(part, bytes) for _, parts in turns for part in parts)
    _require(count <= MOST_PICTURES, "messages", f"a request may hold {MOST_PICTURES} pictures")
    return turns


def _parts(content: Any, where: str) -> list[str | bytes]:
    if isinstance(content, str):
        return [content] if content else []
    _require(isinstance(content, list), where, f"{where} must have a text or a list as its content")
    return [found for part in content if (found := _part(part, where)) != ""]


def _part(part: Any, where: str) -> str | bytes:
    match part:
        case {"type": "text", "text": str() as text}:
            return text
        case {"type": "image_url", "image_url": {"detail": "low"}}:
            raise ApiError(400, "detail 'low' can't be honoured: set max_image_size", where)
        case {"type": "image_url", "image_url": {"url": str() as url} | (str() as url)}:
            return _picture_bytes(url, where)
    raise ApiError(400, f"each part of {where} must be text or an image_url", where)


def _picture_bytes(url: str, where: str) -> bytes:
    """Decode a data: URL. Nothing is ever opened or fetched for a client."""
    header = _DATA_URL.match(url)
    if not header:
        raise ApiError(
            400, "a picture must be a base64 data: URL; no path or address is read", where
        )
    try:
        return base64.b64decode(url[header.end() :])
    except ValueError as error:
        raise ApiError(400, f"a picture in {where} is not base64: {error}", where) from error


def _unpacked(files: list[bytes]) -> Iterator[Image.Image]:
    """Open a request's pictures in turn, within one limit of pixels for them all."""
    pixels = 0
    for number, data in enumerate(files, 1):
        with reading(f"picture {number}"):
            image = open_image(io.BytesIO(data), most_pixels=MOST_PIXELS - pixels)
            pixels += image.width * image.height
            finished = finish(image)
        yield finished
