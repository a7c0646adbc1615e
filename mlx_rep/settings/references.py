"""The `$ref`s of a JSON schema: where they lead, how deep, and how to move them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, TypeAlias
from urllib.parse import unquote

Node: TypeAlias = dict[str, Any]


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def nodes_in(value: Any) -> Iterator[tuple[Node, int]]:
    """Yield each object in a JSON value, with the count of objects around it."""
    waiting = [(value, 0)]
    while waiting:
        value, depth = waiting.pop()
        if isinstance(value, dict):
            yield value, depth
            waiting += [(child, depth + 1) for child in reversed(value.values())]
        waiting += [(child, depth) for child in reversed(listed(value))]


def target_of(node: Node, root: Node) -> Node | None:
    """What a node's local `$ref` points at."""
    reference = str(node.get("$ref"))
    if reference != "#" and not reference.startswith("#/"):
        return None
    target: Any = root
    for step in unquote(reference).split("/")[1:]:
        children = target if isinstance(target, dict) else dict(enumerate(listed(target)))
        key = step.replace("~1", "/").replace("~0", "~")
        target = children.get(int(key) if isinstance(target, list) and key.isdecimal() else key)
    return target if isinstance(target, dict) else None


def deepest_descent(root: Node) -> int:
    """The most levels that a compiler could go down, if it follows each reference once."""
    nodes = list(nodes_in(root))
    # Under an `$id`, the same words may name another place.
    has_scopes = any(isinstance(node.get("$id"), str) for node, _ in nodes[1:])
    depths: dict[object, int] = {}
    for node, depth in nodes:
        if "$ref" in node:
            name = id(node) if has_scopes else str(node["$ref"])
            depths[name] = max(depths.get(name, 1), depth - 1)
    return sum(depths.values()) + max(depth for _, depth in nodes)


def least_sizes(root: Node) -> dict[int, float]:
    """By each node's `id`, about how many values its smallest instance has."""
    nodes = [node for node, _ in nodes_in(root)][::-1]
    sizes = dict.fromkeys(map(id, nodes), math.inf)

    def size_of(node: Any) -> float:
        return sizes.get(id(node), 0)

    def least(node: Node) -> float:
        fields = node.get("properties")
        fields = fields if isinstance(fields, dict) else {}
        parts = [fields.get(str(name)) for name in listed(node.get("required"))]
        parts += [target_of(node, root), *listed(node.get("allOf"))]
        if node.get("minItems"):
            parts.append(node.get("items"))
        options = listed(node.get("anyOf")) + listed(node.get("oneOf"))
        return 1 + sum(map(size_of, parts)) + min(map(size_of, options), default=0)

    has_changed = True
    while has_changed:
        has_changed = False
        for node in nodes:  # Children come first, so only references take another round.
            if (size := least(node)) < size_of(node):
                sizes[id(node)] = size
                has_changed = True
    return sizes


def moved(value: Any, place: str) -> Any:
    """A copy of a schema, with its local references right for standing at `place` in another."""
    if isinstance(value, list):
        return [moved(item, place) for item in value]
    if not isinstance(value, dict):
        return value
    copy = {key: moved(child, place) for key, child in value.items()}
    reference = copy.get("$ref")
    if isinstance(reference, str) and reference.partition("/")[0] == "#":
        copy["$ref"] = place + reference[1:]
    return copy
