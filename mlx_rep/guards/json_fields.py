"""The fields of a JSON answer, with their places in its text."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

_PIECE = re.compile(r'"(?:[^"\\]|\\.)*"?|[{}\[\],:]|[^\s{}\[\],:"]+', re.DOTALL)


class Field(NamedTuple):
    """A string, number, flag or null. `name` is its path, such as `people[0].age`."""

    name: str
    start: int
    end: int


def fields_in(text: str) -> Iterator[Field]:
    """Yield a JSON text's fields in order. An empty list or object counts as one too."""
    path: list[str | int | None] = []  # A key, an index, or None while a key is awaited.
    before = ""
    for piece in _PIECE.finditer(text):
        mark = piece[0]
        if mark in ("{", "["):
            path.append(None if mark == "{" else 0)
        elif mark in ("}", "]"):
            del path[-1:]
            if before in ("{", "["):
                yield Field(_name(path), piece.start() - 1, piece.end())
        elif mark == "," and path:
            path[-1] = path[-1] + 1 if isinstance(path[-1], int) else None
        elif path and path[-1] is None:
            path[-1] = json.loads(mark) if len(mark) > 1 and mark.endswith('"') else mark
        elif mark != ":":
            yield Field(_name(path), *piece.span())
        before = mark


def _name(path: list[str | int | None]) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).removeprefix(".") or "the answer"
