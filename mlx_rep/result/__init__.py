"""What a generation gives back."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any

from mlx_rep.result.display import Drawable
from mlx_rep.result.elements import Element
from mlx_rep.result.trace import Trace


@dataclass(frozen=True)
class Doubt:
    """Something about an answer that couldn't be settled, and that a person should look at.

    `kind` is "loop", "repeat", "length", "field" or "changed", and from `read` also "unread",
    "partial", "columns", "unsure", "faint", "dropped", "text-layer", "misread", "unchecked",
    "unplaced" or "markup". `text[start:end]` is the place.
    `box`, where it is known, is the left, top, right and bottom on the page as it was
    given, in fractions of its width and height.
    """

    kind: str
    message: str
    start: int
    end: int
    box: tuple[float, float, float, float] | None = None


@dataclass(frozen=True, kw_only=True)
class Result(Drawable):
    """One answer. In Jupyter it draws itself; with `trace=True`, token by token.

    `finish_reason` is "stop" (an end token or a stop string), "length" or "loop". It is None only
    when there is an `error`, which says what: an input of `generate_each` failed, or Ctrl-C came.
    """

    text: str = ""
    tokens: list[int] = field(default_factory=list, repr=False)
    finish_reason: str | None = None
    rewinds: int = 0
    prompt_tokens: int = 0
    cached_tokens: int = field(default=0, compare=False)
    generation_tokens: int = 0
    discarded_tokens: int = 0
    passes: int = field(default=0, compare=False)
    prompt_seconds: float = field(default=0.0, compare=False)
    generation_seconds: float = field(default=0.0, compare=False)
    peak_memory: float = field(default=0.0, compare=False)
    source: str | None = None
    page: int | None = None
    error: str | None = None
    doubts: list[Doubt] = field(default_factory=list, hash=False)
    reasoning: str = field(default="", repr=False)
    answer_start: int = field(default=0, repr=False)
    # Only `read` gives these five.
    markdown: str | None = field(default=None, repr=False)
    elements: list[Element] | None = field(default=None, repr=False, hash=False)
    page_size: tuple[float, float] | None = field(default=None, repr=False)
    read_by: str | None = field(default=None, repr=False)
    rotation: int = field(default=0, repr=False)
    trace: Trace | None = field(default=None, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """Every field and both rates, as values that `json` can write."""
        fields = {
            **vars(self),
            "answer": self.answer,
            "prompt_tps": self.prompt_tps,
            "generation_tps": self.generation_tps,
        }
        fields["doubts"] = [asdict(doubt) for doubt in self.doubts]
        fields["elements"] = self.elements and [asdict(element) for element in self.elements]
        if self.trace:
            parts = {name: getattr(self.trace, name) for name in ("prompt", "tokens", "discards")}
            fields["trace"] = {name: list(map(asdict, part)) for name, part in parts.items()}
        return fields

    @property
    def answer(self) -> str:
        """The text after the model's `reasoning`, which is all of it if the model didn't think."""
        return self.text[self.answer_start :]

    @property
    def prompt_tps(self) -> float:
        return _rate(self.prompt_tokens - self.cached_tokens, self.prompt_seconds)

    @property
    def generation_tps(self) -> float:
        """Tokens a second after the first, discarded ones included."""
        return _rate(self.generation_tokens + self.discarded_tokens - 1, self.generation_seconds)


def _rate(tokens: int, seconds: float) -> float:
    return max(tokens, 0) / seconds if seconds else 0.0


@dataclass(frozen=True)
class Chunk:
    """A piece of a streamed answer. The last one, which may have no text, has the `result`.

    `reasoning` and `answer` are what it adds to those two parts of the result.
    """

    text: str
    result: Result | None = None
    reasoning: str = ""
    answer: str = ""


class Comparison(dict[str, Result], Drawable):
    """Results by name. In Jupyter they stand side by side, with their differences marked."""
