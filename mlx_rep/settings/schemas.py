"""JSON schemas, as a kind of setting, and in words for a prompt."""

from __future__ import annotations

import json
from functools import lru_cache
from typing import Any

from llguidance import JsonCompiler, LLMatcher

from mlx_rep.settings.kinds import JsonObject
from mlx_rep.settings.references import Node, deepest_descent, listed, nodes_in, target_of

_LONGEST = 250_000  # Characters.
_DEEPEST = 1000  # Levels. llguidance overflows its stack at about twice as many.
_DEEPEST_INDENT = 10


class Schema(JsonObject):
    def __str__(self) -> str:
        return "a JSON schema, as a dict, its text or a Pydantic model"

    def check(self, name: str, value: Any) -> str:
        is_pydantic = hasattr(value, "model_json_schema")
        text = super().check(name, value.model_json_schema() if is_pydantic else value)
        if len(text) > _LONGEST:
            raise ValueError(f"{name} may have {_LONGEST:,} characters, not {len(text):,}")
        if deepest_descent(json.loads(text)) > _DEEPEST:
            raise ValueError(f"{name} may nest {_DEEPEST:,} levels, with all its $refs in a row")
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
    nodes = (node for node, _ in nodes_in(json.loads(schema)))
    return frozenset(v for node in nodes for v in listed(node.get("enum")) if isinstance(v, str))


def described(schema: str) -> str:
    """The schema's fields and their descriptions, for the prompt.

    Types and choices are left to the grammar: shown a list of them, a small model takes the first.
    """
    root = json.loads(schema)
    lines = _field_lines(root)
    own = _description(root, root)
    head = "Answer in JSON with these fields:" if lines else "Answer in JSON."
    return "\n".join([*([own] if own else []), head, *lines])


def _description(node: Any, root: Node) -> str:
    if not isinstance(node, dict):
        return ""
    return str(((target_of(node, root) or {}) | node).get("description") or "")


def _field_lines(root: Node) -> list[str]:
    """A line for each field, with those inside it indented below. A definition is told once."""
    lines = []
    seen = set()
    waiting: list[tuple[str | None, Any, int]] = [(None, root, 0)]
    while waiting:
        name, node, depth = waiting.pop()
        if name is not None:
            note = _description(node, root)
            indent = "  " * min(depth - 1, _DEEPEST_INDENT)
            lines.append(f"{indent}- {name}: {note}" if note else f"{indent}- {name}")
        if not isinstance(node, dict) or id(node) in seen:
            continue
        seen.add(id(node))
        options = [one for key in ("anyOf", "oneOf", "allOf") for one in listed(node.get(key))]
        inner = [target_of(node, root), node.get("items"), *options]
        waiting += [(None, child, depth) for child in reversed(inner)]
        fields = node.get("properties", {})
        waiting += [(key, fields[key], depth + 1) for key in reversed(fields)]
    return lines
