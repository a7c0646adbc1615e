"""What a run is asked to do."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mlx_rep.inputs.documents import PageRanges
from mlx_rep.inputs.passwords import Passwords
from mlx_rep.inputs.prompts import Prompt
from mlx_rep.models.origin import Origin
from mlx_rep.reading.options import Options
from mlx_rep.runs.identity import Identity, identify
from mlx_rep.settings import Settings
from mlx_rep.settings.kinds import Integer

if TYPE_CHECKING:
    from mlx_rep.engine.assembly import Processors, SampleFunction


@dataclass(frozen=True)
class RunConfig:
    """A run as it is asked for. Without `dpi`, pages get the model's own size."""

    prompt: Prompt | None
    settings: Settings
    ranges: PageRanges
    dpi: int | None
    reading: Options | None = None
    processors: Processors | None = None
    sampler: SampleFunction | None = None
    predicted: str | None = None  # For every page: the drafter finds its place in it.
    second_model: Origin | None = None
    passwords: Passwords | None = None
    workers: int | None = None

    def __post_init__(self) -> None:
        for name in ("dpi", "workers"):
            if (value := getattr(self, name)) is not None:
                Integer(1).check(name, value)
        if self.reading and not self.needs_a_model:
            others = {"prompt": self.prompt is not None, "second_model": self.second_model}
            self.reading.require_no_model(self.settings, **others)

    @property
    def needs_a_model(self) -> bool:
        return not self.reading or self.reading.effort != "fast"

    def identity(self, origin: Origin) -> Identity:
        """Describe all in this run that decides a result, for the `run` of its lines."""
        more: dict[str, Any] = {}
        if self.reading:
            more = {"task": "read", **vars(self.reading)}
            more["text_layer"] = self.reading.text_layer or (
                "use" if self.reading.check_page else None
            )
            more["second_model"] = self.second_model and self.second_model.name
        own = [*(self.processors or ()), *filter(None, [self.sampler])]
        more["callers_code"] = [getattr(f, "__name__", type(f).__name__) for f in own]
        origin = origin if self.needs_a_model else Origin("")
        return identify(origin, self.prompt, self.dpi, self.settings, **more)
