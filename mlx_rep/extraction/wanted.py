"""What is to be extracted: a JSON schema, a Pydantic model or a short list, as a tree of fields."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

import regex

from mlx_rep.settings import check
from mlx_rep.settings.references import Node, listed, target_of

_SHORT_TYPES: dict[str, Node] = {
    "text": {"type": "string"},
    "string": {"type": "string"},
    "number": {"type": "number"},
    "integer": {"type": "integer"},
    "boolean": {"type": "boolean"},
    "date": {"type": "string", "format": "date"},
}
_DEEPEST = 8


@dataclass(frozen=True)
class Wanted:
    """A field, whose `name` is in plain words.

    Its `kind` is "text", "number", "integer", "date", "choice" or "free"; or "object", which has
    `fields`; or "array", which has an `item`.
    """

    key: str
    name: str
    kind: str
    description: str = ""
    is_required: bool = False
    pattern: str = ""
    choices: tuple[Any, ...] = ()
    fields: tuple[Wanted, ...] = ()
    item: Wanted | None = None

    @property
    def is_quoted(self) -> bool:
        return self.kind in ("text", "number", "integer", "date")


def schema_text(schema: Any) -> str:
    """A schema as JSON. A list such as "seller, date:date, total:number" stands for one."""
    if not isinstance(schema, str) or schema.lstrip().startswith("{"):
        return check("json_schema", schema)
    fields = {}
    for entry in filter(str.strip, regex.split(r"[,\n]", schema)):
        name, _, kind = (part.strip() for part in entry.partition(":"))
        if not name or name in fields or (kind or "text").lower() not in _SHORT_TYPES:
            raise ValueError(
                f"fields must be distinct names, each with an optional type "
                f"({', '.join(_SHORT_TYPES)}), as in 'seller, total:number', not {entry.strip()!r}"
            )
        fields[name] = _SHORT_TYPES[(kind or "text").lower()]
    return json.dumps({"type": "object", "properties": fields, "required": list(fields)})


def wanted_by(schema: str) -> Wanted:
    root = json.loads(schema)
    wanted = _wanted("", "", root, root, True, _DEEPEST)
    if wanted.kind != "object":
        raise ValueError("the schema for extract must be an object with properties")
    return wanted


def _wanted(key: str, name: str, node: Any, root: Node, is_required: bool, depth: int) -> Wanted:
    node, may_be_null = _resolved(node, root)
    facts: dict[str, Any] = {
        "description": str(node.get("description") or ""),
        "is_required": is_required and not may_be_null,
    }
    kind = _kind(node)
    if not depth:
        raise ValueError(f"the field {key} lies over {_DEEPEST} levels deep, or holds itself")
    if kind == "object":
        if not node.get("properties"):
            raise ValueError(f"extract needs the properties of {key or 'the schema'}: name a field")
        required = listed(node.get("required"))
        facts["fields"] = tuple(
            _wanted(
                own, f"{name} {_in_words(own)}".strip(), child, root, own in required, depth - 1
            )
            for own, child in node["properties"].items()
        )
    elif kind == "array":
        item, _ = _resolved(node.get("items"), root)
        own_name = "" if _kind(item) == "object" else name
        facts["item"] = _wanted(key, own_name, item, root, True, depth - 1)
        _check_is_flat(facts["item"])
    elif kind == "choice":
        choices = node.get("enum") or ([node["const"]] if "const" in node else [True, False])
        facts["choices"] = tuple(choice for choice in choices if choice is not None)
    return Wanted(
        key, name, kind, pattern=node.get("pattern", "") if kind == "text" else "", **facts
    )


def _check_is_flat(item: Wanted) -> None:
    """An item is a row of the page, so it has something to quote and nothing within it."""
    parts = item.fields or (item,)
    has_a_quote = item.kind == "choice" or any(part.is_quoted for part in parts)
    if not has_a_quote or any(part.kind in ("object", "array") for part in parts):
        raise ValueError(f"the items of {item.key} must be flat, and have a value to quote")


def _resolved(node: Any, root: Node) -> tuple[Node, bool]:
    """A node without its reference, as the first of its alternatives; and whether null is one."""
    node = node if isinstance(node, dict) else {}
    node = (target_of(node, root) or {}) | node
    options = [one for key in ("anyOf", "oneOf", "allOf") for one in listed(node.get(key))]
    options = [(target_of(one, root) or {}) | one for one in options if isinstance(one, dict)]
    options += [{"type": kind} for kind in listed(node.get("type"))]
    real = [option for option in options if option.get("type") != "null"]
    own = {name: value for name, value in node.items() if name != "type" or not options}
    return (real[0] if real else {}) | own, len(real) < len(options)


def _kind(node: Node) -> str:
    kind = node.get("type") or ("object" if "properties" in node else "string")
    if "enum" in node or "const" in node or kind == "boolean":
        return "choice"
    if kind != "string":
        return kind
    if node.get("x-quote") is False:
        return "free"
    return "date" if node.get("format") == "date" else "text"


def _in_words(key: str) -> str:
    """ "dueDate" and "due_date" are "due date"."""
    return " ".join(regex.split(r"[_\s]+|(?<=\p{Ll})(?=\p{Lu})", key)).strip().lower()
