"""What a line of a results file must be. Keys that aren't named here are allowed, and kept."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import BaseModel, StrictInt, StrictStr, ValidationError

from mlx_rep.result import Doubt
from mlx_rep.result.elements import Element


class _Run(BaseModel):
    settings: dict[str, Any]


class _Line(BaseModel):
    format: Literal[1]
    source: StrictStr
    sha256: StrictStr | None
    page: StrictInt | None
    text: StrictStr
    finish_reason: StrictStr | None
    rewinds: StrictInt
    prompt_tokens: StrictInt
    generation_tokens: StrictInt
    discarded_tokens: StrictInt
    error: StrictStr | None
    run: _Run
    first_run: _Run | None = None
    doubts: list[Doubt] = []
    answer_start: StrictInt = 0
    markdown: StrictStr | None = None
    elements: list[Element] = []
    page_size: tuple[float, float] | None = None
    rotation: StrictInt = 0


def fault_of(line: object) -> str | None:
    """Say what is wrong with a line, if anything is."""
    try:
        _Line.model_validate(line)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        if key == "format" and isinstance(first["input"], int) and first["input"] > 1:
            return f"has format {first['input']}, which needs a newer mlx_rep"
        if first["type"] == "missing":
            return f"is not a result: it lacks the key {key!r}"
        return f"is not a result: {f'its {key!r}' if key else 'it'} has the wrong type"
    return None
