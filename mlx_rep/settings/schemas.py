"""JSON schemas, as a kind of setting, and in words for a prompt."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from llguidance import JsonCompiler, LLMatcher

from mlx_rep.settings.kinds import JsonObject


class Schema(JsonObject):
    def __str__(self) -> str:
        return "a JSON schema, as a dict, its text or a Pydantic model"

    def check(self, name: str, value: Any) -> str:
        is_pydantic = hasattr(value, "model_json_schema")
        text = super().check(name, value.model_json_schema() if is_pydantic else value)
        try:
            if error := LLMatcher.validate_grammar(compiled(text)):
                raise ValueError(error)
        except ValueError as error:
            raise ValueError(f"{name} can't be compiled: {str(error).splitlines()[0]}") from None
        return text


def compiled(schema: str) -> str:
    """With fixed white space, in which a model could otherwise loop for ever."""
    return JsonCompiler(separators=(", ", ": "), whitespace_pattern="").compile(schema)


@lru_cache(16)
def choices_in(schema: str) -> frozenset[str]:
    """The strings that any field of the schema may choose from."""

    def found(node: Any) -> Iterator[str]:
        if isinstance(node, dict):
            yield from (v for v in _listed(node.get("enum")) if isinstance(v, str))
        for child in node.values() if isinstance(node, dict) else _listed(node):
            yield from found(child)

    return frozenset(found(json.loads(schema)))


def described(schema: str) -> str:
    """The schema's fields and their descriptions, for the prompt.

    Types and choices are left to the grammar: shown a list of them, a small model takes the first.
    """
    root = json.loads(schema)
    lines = list(_field_lines(root, root, ()))
    own = _resolved(root, root).get("description")
    head = "Answer in JSON with these fields:" if lines else "Answer in JSON."
    return "\n".join([*([str(own)] if own else []), head, *lines])


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _resolved(node: Any, root: dict[str, Any]) -> dict[str, Any]:
    """With what a local `$ref` points at."""
    if not isinstance(node, dict):
        return {}
    target: Any = root if str(node.get("$ref")).startswith("#") else {}
    for step in str(node.get("$ref", "")).split("/")[1:]:
        target = target.get(step, {}) if isinstance(target, dict) else {}
    return (target if isinstance(target, dict) else {}) | node


def _options(node: dict[str, Any]) -> list[Any]:
    return [option for key in ("anyOf", "oneOf", "allOf") for option in _listed(node.get(key))]


def _field_lines(node: Any, root: dict[str, Any], above: tuple[Any, ...]) -> Iterator[str]:
    """A line for each field, with those inside it indented below. `above` ends a cycle."""
    if not isinstance(node, dict) or any(node is other for other in above):
        return
    own = _resolved(node, root)
    for name, field in own.get("properties", {}).items():
        note = _resolved(field, root).get("description")
        yield f"- {name}: {note}" if note else f"- {name}"
        yield from (f"  {line}" for line in _field_lines(field, root, (*above, node)))
    for inner in (own.get("items"), *_options(own)):
        yield from _field_lines(inner, root, (*above, node))
