"""Kinds of value. Each describes itself, and checks and normalises what it is given."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any


class Kind:
    def check(self, name: str, value: Any) -> Any:
        """Return `value` in its normal form, or raise an error that says what is allowed."""
        try:
            return self.convert(value)
        except json.JSONDecodeError as error:
            raise ValueError(f"{name} must be {self}, but {_json_fault(error)}") from None
        except RecursionError:
            raise ValueError(f"{name} is nested too deeply") from None
        except (TypeError, ValueError, OverflowError):
            raise ValueError(f"{name} must be {self}, not {value!r}") from None

    def convert(self, value: Any) -> Any:
        raise NotImplementedError


def _json_fault(error: json.JSONDecodeError) -> str:
    """Say where a text stops being JSON, and why. Python before 3.13 names no trailing comma."""
    before = error.doc[: error.pos].rstrip()
    if before.endswith(",") and error.doc[error.pos : error.pos + 1] in ("}", "]"):
        error = json.JSONDecodeError("Illegal trailing comma", error.doc, len(before) - 1)
    return f"it is not JSON at line {error.lineno}, column {error.colno}: {error.msg}"


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


@dataclass(frozen=True)
class Integer(Kind):
    low: float = -math.inf

    def __str__(self) -> str:
        return "an integer" + (f" of at least {self.low}" if self.low > -math.inf else "")

    def convert(self, value: Any) -> int:
        _require(isinstance(value, Integral) and not isinstance(value, bool))
        _require(value >= self.low)
        return int(value)


@dataclass(frozen=True)
class Number(Kind):
    low: float = -math.inf
    high: float = math.inf
    open_low: bool = False

    def __str__(self) -> str:
        if self.high < math.inf:
            return f"a number in {'(' if self.open_low else '['}{self.low}, {self.high}]"
        if self.low > -math.inf:
            return f"a number {'above' if self.open_low else 'of at least'} {self.low}"
        return "a finite number"

    def convert(self, value: Any) -> float:
        _require(isinstance(value, Real) and not isinstance(value, bool))
        _require(math.isfinite(value) and self.low <= value <= self.high)
        _require(value > self.low or not self.open_low)
        return float(value)


@dataclass(frozen=True)
class Choice(Kind):
    options: tuple[Any, ...]

    def __str__(self) -> str:
        return "one of " + ", ".join(map(str, self.options))

    def convert(self, value: Any) -> Any:
        return self.options[self.options.index(value)]


class Switch(Kind):
    def __str__(self) -> str:
        return "True or False"

    def convert(self, value: Any) -> bool:
        _require(isinstance(value, bool))
        return bool(value)


class Text(Kind):
    def __str__(self) -> str:
        return "a string"

    def convert(self, value: Any) -> str:
        _require(isinstance(value, str))
        return str(value)


@dataclass(frozen=True)
class Subset(Kind):
    options: tuple[str, ...]

    def __str__(self) -> str:
        return f"none, or a comma list of {', '.join(self.options)}"

    def convert(self, value: Any) -> tuple[str, ...]:
        names = {n.strip() for n in value.split(",")} if isinstance(value, str) else set(value)
        _require(names == {"none"} or names <= set(self.options))
        return tuple(option for option in self.options if option in names)


class Strings(Kind):
    def __str__(self) -> str:
        return "a list of non-empty strings"

    def convert(self, value: Any) -> tuple[str, ...]:
        items = (value,) if isinstance(value, str) else tuple(value)
        _require(all(isinstance(item, str) and item for item in items))
        return items


class Ids(Kind):
    def __str__(self) -> str:
        return "a list of token ids"

    def convert(self, value: Any) -> tuple[int, ...]:
        items = tuple(value.tolist() if hasattr(value, "tolist") else value)
        return tuple(item if type(item) is int else Integer().convert(item) for item in items)


class Tokens(Kind):
    def __str__(self) -> str:
        return "a list of token ids and non-empty strings"

    def convert(self, value: Any) -> tuple[int | str, ...]:
        items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        return tuple(i if isinstance(i, str) and i else Integer().convert(i) for i in items)


class Biases(Kind):
    def __str__(self) -> str:
        return 'a map from token ids to finite numbers or -inf, such as {"42": -5}'

    def convert(self, value: Any) -> tuple[tuple[int, float], ...]:
        value = json.loads(value) if isinstance(value, str) else value
        _require(isinstance(value, (Mapping, tuple)))
        biases = {
            int(token) if isinstance(token, str) else Integer().convert(token): (
                bias if bias == -math.inf else Number().convert(bias)
            )
            for token, bias in dict(value).items()
        }
        return tuple(sorted(biases.items()))


class Shape(Kind):
    def __str__(self) -> str:
        return "one or two positive integers"

    def convert(self, value: Any) -> tuple[int, int]:
        sides = [Integer(1).convert(v) for v in (value if isinstance(value, Iterable) else [value])]
        _require(len(sides) in (1, 2))
        return sides[0], sides[-1]


class JsonObject(Kind):
    """Kept as its text, which can be hashed and stored."""

    def __str__(self) -> str:
        return "a dict, or a JSON object as text"

    def convert(self, value: Any) -> str:
        value = json.loads(value) if isinstance(value, str) else value
        _require(isinstance(value, Mapping))
        return json.dumps(dict(value))
