"""Tools: how a model is told of them, and how its calls are taken from its answer."""

from __future__ import annotations

import json
import uuid
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, NamedTuple

from mlx_rep.guards.thinking import without_a_forming
from mlx_rep.inputs.prompts import Message
from mlx_rep.models import backend, templating
from mlx_rep.models.model import Model
from mlx_rep.server.errors import ApiError, require
from mlx_rep.server.fields import Body, Function, Tool
from mlx_rep.settings import check
from mlx_rep.settings.references import moved


def must_call(body: Body) -> bool:
    return body.tool_choice not in ("none", "auto")


def offered(body: Body) -> list[Tool]:
    """The tools that `tool_choice` leaves to the model."""
    choice = body.tool_choice
    if isinstance(choice, Tool):
        return [tool for tool in body.tools if tool.function.name == choice.function.name][:1]
    return [] if choice == "none" else body.tools


def schema_of_a_call(body: Body) -> str:
    """The schema of an answer that must be a call: its arguments, and its name if that is open."""
    functions = [tool.function for tool in offered(body)]
    require(functions, "tool_choice", "it asks for a tool that is not among tools")
    try:
        schema = _arguments(functions[0]) if len(functions) == 1 else _one_of(functions)
        return check("json_schema", schema)
    except (ValueError, RecursionError) as error:
        raise ApiError(400, f"tools: their parameters: {error}", "tools") from error


def _arguments(function: Function) -> dict[str, Any]:
    schema = function.parameters or {"additionalProperties": False}
    types = schema.get("type", "object")
    if "object" not in (types if isinstance(types, list) else [types]):
        raise ValueError(f"those of {function.name} must be of the type object")
    return schema | {"type": "object"}


def _one_of(functions: list[Function]) -> dict[str, Any]:
    calls = []
    schemas = {}
    for number, function in enumerate(functions):
        place = f"#/$defs/{number}"
        schemas[str(number)] = moved(_arguments(function), place)
        fields = {"name": {"const": function.name}, "arguments": {"$ref": place}}
        shape = {"type": "object", "required": [*fields], "additionalProperties": False}
        calls.append(shape | {"properties": fields})
    return {"anyOf": calls, "$defs": schemas}


def parser_of(model: Model) -> Any:
    """mlx-vlm's parser for this model's calls, or None if its template has no tools."""
    holders = model.processor, model.token_classes.tokenizer
    names = [backend.infer_tool_parser(getattr(h, "chat_template", None)) for h in holders]
    name = getattr(model.processor, "tool_parser_type", None) or next(filter(None, names), None)
    return name and backend.load_tool_module(name)


def told(messages: list[Message], body: Body, has_a_template: bool) -> list[Message]:
    """Return the messages with the tools: for the model's own template, or else in words."""
    tools = [tool.model_dump(exclude_none=True) for tool in offered(body)]
    if has_a_template:
        messages = list(_pictures_apart(messages))
        return [replace(messages[0], tools=tools), *messages[1:]]
    messages = list(map(_in_words, messages))
    if not must_call(body):
        if tools:
            warnings.warn("tools can't matter: this model's template has none", stacklevel=2)
        return messages
    lines = [f"- {t.function.name}: {t.function.description or ''}" for t in offered(body)]
    return templating.with_note(messages, "\n".join(["Call a function:", *lines]))


def _pictures_apart(messages: list[Message]) -> Iterator[Message]:
    """Templates show only a user's pictures, so those of tools follow in a message of their own.

    It comes after all the results of a turn, since Gemma 4's template stops at any other message.
    """
    for are_results, run in groupby(messages, key=lambda message: message.role == "tool"):
        pictures: list[Any] = []
        for message in run:
            shown = [part for part in message.parts if are_results and not isinstance(part, str)]
            words = [part for part in message.parts if isinstance(part, str)]
            yield replace(message, parts=[*words]) if shown else message
            pictures += shown
        if pictures:
            yield Message("user", pictures)


def _in_words(message: Message) -> Message:
    if message.role == "tool":
        return Message("user", ["The function gave: ", *message.parts])
    functions = [call["function"] for call in message.details.get("tool_calls", ())]
    said = [f"\nI call {f['name']} with {f['arguments']}" for f in functions]
    return replace(message, parts=[*message.parts, *said], details={}) if said else message


class Sorted(NamedTuple):
    """An answer's words, its calls in OpenAI's shape, and what went wrong with any."""

    content: str
    calls: list[dict[str, Any]]
    warnings: list[str]


@dataclass(frozen=True)
class CallReader:
    """Takes the calls out of one request's answer. `parser` is None if it can have none unasked."""

    body: Body
    parser: Any = None

    def sure_words(self, begun: str) -> str:
        """The start of an unfinished answer that can be no part of a call."""
        if must_call(self.body):
            return ""
        if not self.parser:
            return begun
        mark = self.parser.tool_call_start
        return without_a_forming(mark, begun.partition(mark)[0]).rstrip()

    def sorted(self, answer: str) -> Sorted:
        if must_call(self.body):
            return Sorted("", [self._demanded(answer)], [])
        if not self.parser or self.parser.tool_call_start not in answer:
            return Sorted(answer, [], [])
        at = answer.index(self.parser.tool_call_start)
        tools = [tool.model_dump(exclude_none=True) for tool in self.body.tools]
        parsed = backend.process_tool_calls(answer[at:], self.parser, tools)
        notes = [f"a tool call could not be read: {error}" for error in parsed.errors]
        calls = [_call(**call["function"]) for call in parsed.calls]
        if not calls:
            return Sorted(answer, [], notes)
        if len(calls) > 1 and not self.body.parallel_tool_calls:
            notes.append(f"parallel_tool_calls is off, so of {len(calls)} calls the first is given")
            calls = calls[:1]
        words = filter(None, [answer[:at].rstrip(), parsed.remaining_text])
        return Sorted("\n".join(words), calls, notes)

    def _demanded(self, answer: str) -> dict[str, Any]:
        tools = offered(self.body)
        if len(tools) == 1:
            return _call(tools[0].function.name, answer.strip())
        # The grammar fixes the order of the two keys, and the space between them.
        head, _, arguments = answer.strip().partition(', "arguments": ')
        return _call(json.loads(head + "}")["name"], arguments.removesuffix("}"))


def _call(name: str, arguments: str) -> dict[str, Any]:
    # Mistral's template takes back only an id of nine letters and digits.
    function = {"name": name, "arguments": arguments}
    return {"id": uuid.uuid4().hex[:9], "type": "function", "function": function}
