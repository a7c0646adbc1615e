"""A chat completion request, as `Settings` and all else that the worker needs of it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from mlx_rep.server import tools
from mlx_rep.server.errors import ApiError, require
from mlx_rep.server.fields import LONGEST_PREDICTION, Body, OwnSettings, ResponseFormat
from mlx_rep.server.messages import check_messages
from mlx_rep.settings import Settings, check

_MOST_VALUES = 1_000_000  # In a body. Each takes far more memory than its text.
_MOST_NAMED = 20  # Unknown fields, in a warning.
# OpenAI's and vLLM's names for our settings.
_ALIASES = {
    "max_completion_tokens": "max_tokens",
    "stop_token_ids": "eos_tokens",
    "bad_words": "ban_strings",
    "guided_json": "json_schema",
}
_HINTS = {
    "model", "user", "metadata", "store", "service_tier", "safety_identifier", "priority",
    "prompt_cache_key", "prompt_cache_retention",
}  # fmt: skip
# Fields that would change the answer, and the values at which they ask for nothing.
_NOT_HONOURED: dict[str, list[Any]] = {
    "n": [1], "best_of": [1], "modalities": [["text"]], "audio": [], "functions": [[]],
    "function_call": ["none", "auto"], "web_search_options": [], "echo": [False],
    "ignore_eos": [False], "add_generation_prompt": [True], "continue_final_message": [False],
    "use_beam_search": [False], "length_penalty": [1], "spaces_between_special_tokens": [False],
    "guided_regex": [], "guided_choice": [], "guided_grammar": [], "structured_outputs": [{}],
    "grammar": [""], "allowed_token_ids": [], "prompt_logprobs": [], "truncate_prompt_tokens": [],
    "chat_template": [], "documents": [[]], "mm_processor_kwargs": [{}], "logits_processors": [[]],
    "trace": [False], "image_position": [],
    # These decide how much of the machine is used, so they are for whoever starts the server.
    "batch_size": [], "processor_kwargs": [], "resize_shape": [],
}  # fmt: skip
_THINKING_BUDGETS = {"minimal": 256, "low": 1024, "medium": 4096}


@dataclass(frozen=True)
class Question:
    """A request that has been checked. `given_as` has the field that set each setting."""

    body: Body
    settings: Settings
    given_as: dict[str, str]
    predicted: str | None
    warnings: list[str]

    def refusal(self, error: Exception) -> ApiError:
        return _refusal(error, self.given_as)


def parse(data: bytes | bytearray, defaults: Settings) -> Question:
    """Check a request's body, or raise a 4xx that names the field at fault."""
    body = _validated(data)
    for name, value in (body.model_extra or {}).items():
        is_fine = name not in _NOT_HONOURED or value in _NOT_HONOURED[name]
        require(is_fine, name, "it can't be honoured by this server")
    require(body.logprobs or not body.top_logprobs, "top_logprobs", "it needs logprobs")
    check_messages(body)
    fields, given_as = _settings(body)
    try:
        settings = defaults.replace(**fields)
    except ValueError as error:
        raise _refusal(error, given_as) from error
    unknown = [name[:80] for name in _unknown_fields(body)][:_MOST_NAMED]
    warnings = [f"{name} is not known to this server, and had no effect" for name in unknown]
    return Question(body, settings, given_as, _predicted(body), warnings)


def _validated(data: bytes | bytearray) -> Body:
    if sum(map(data.count, b",[{")) > _MOST_VALUES:
        raise ApiError(413, f"the body has more than {_MOST_VALUES:,} commas and brackets")
    try:
        given = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ApiError(400, f"the body is not JSON: {error}") from error
    if not isinstance(given, dict):
        raise ApiError(400, "the body must be a JSON object")
    try:
        return Body.model_validate({k: v for k, v in given.items() if v is not None})
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        first, *rest = fault["loc"] or ["body"]
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in rest)
        place = f"{first}{''.join(steps)}"[:200]
        message = fault["msg"].removeprefix("Value error, ")
        raise ApiError(400, f"{place}: {message}", str(first)) from None


def _refusal(error: Exception, given_as: dict[str, str]) -> ApiError:
    """A 400 for the first field that an error speaks of, or else for the messages."""
    words = (word.strip(",:.()") for word in str(error).split())
    field = next((given_as[word] for word in words if word in given_as), "messages")
    return ApiError(400, f"{field}: {error}"[:1000], field)


def _settings(body: Body) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the settings that a request sets, and the field that sets each."""
    fields: dict[str, Any] = {}
    given_as: dict[str, str] = {}
    for field, name, value in _assignments(body):
        if value is None and field != "response_format":
            continue
        try:
            checked = value if name == "preset" else check(name, value)
        except ValueError as error:
            raise _refusal(error, {name: field}) from error
        require(fields.setdefault(name, checked) == checked, field, f"{name} is set twice")
        given_as[name] = field
    if effort := body.reasoning_effort:
        fields.setdefault("enable_thinking", effort != "none")
        fields.setdefault("thinking_budget", _THINKING_BUDGETS.get(effort))
    if tools.must_call(body):
        for name in ("json_schema", "stop", "min_tokens"):
            field = given_as.get(name, name)
            require(not fields.get(name), field, "it could break the call that tool_choice needs")
        fields |= {"json_schema": tools.schema_of_a_call(body), "stop": (), "min_tokens": 0}
        given_as["json_schema"] = "tools"
    return fields, {"max_tokens": "max_tokens"} | given_as


def _assignments(body: Body) -> Iterator[tuple[str, str, Any]]:
    """Yield each field of a request that stands for a setting, that setting, and its value."""
    for field in (*OwnSettings.model_fields, *_ALIASES):
        yield field, _ALIASES.get(field, field), getattr(body, field)
    yield "chat_template_kwargs", "enable_thinking", body.chat_template_kwargs.enable_thinking
    yield "vllm_xargs", "no_repeat_ngram_size", body.vllm_xargs.no_repeat_ngram_size
    if body.response_format:
        yield "response_format", "json_schema", _schema(body.response_format)


def _schema(wanted: ResponseFormat) -> dict[str, Any] | None:
    if wanted.type != "json_schema":
        return {"type": "object"} if wanted.type == "json_object" else None
    require(wanted.json_schema, "response_format", "it has no json_schema")
    assert wanted.json_schema
    return wanted.json_schema.value


def _predicted(body: Body) -> str | None:
    if not body.prediction:
        return None
    parts = [part.value for part in body.prediction.content]
    require(all(isinstance(part, str) for part in parts), "prediction", "it must be text")
    text = "".join(map(str, parts))
    limit = LONGEST_PREDICTION
    require(len(text) <= limit, "prediction", f"it may have {limit:,} characters")
    return text


def _unknown_fields(body: Body) -> Iterator[str]:
    known = _HINTS | _NOT_HONOURED.keys()
    yield from (name for name in body.model_extra or () if name not in known)
    for holder in ("stream_options", "chat_template_kwargs", "vllm_xargs"):
        yield from (f"{holder}.{name}" for name in getattr(body, holder).model_extra)
    filled = (k for turn in body.messages for k, v in (turn.model_extra or {}).items() if v)
    yield from (f"messages[].{name}" for name in dict.fromkeys(filled))
