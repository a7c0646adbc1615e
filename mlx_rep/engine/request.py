"""What a caller asks for, and the sequence that it makes."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from functools import partial

from mlx_rep.engine.assembly import (
    Processors,
    SampleFunction,
    build_processors,
    build_sampler,
    exempt_ids,
)
from mlx_rep.engine.drafter import Drafter
from mlx_rep.engine.sequence import Sequence
from mlx_rep.models import families
from mlx_rep.models.encoding import encode
from mlx_rep.models.model import Model
from mlx_rep.models.preparing import ModelInput
from mlx_rep.models.runner import Runner
from mlx_rep.settings import SAMPLING, Settings, group, set_directly, were_set
from mlx_rep.settings.kinds import Text


@dataclass(frozen=True)
class Request:
    model: Model
    settings: Settings
    processors: Processors | None = None
    sampler: SampleFunction | None = None
    predicted: str | None = None

    def __post_init__(self) -> None:
        if self.settings.on_loop == "off" and "loop_horizon" in set_directly(self.settings):
            warnings.warn("loop_horizon can't matter with on_loop off", stacklevel=2)
        if self.predicted is not None:
            Text().check("predicted", self.predicted)
            if self.settings.draft == "off":
                warnings.warn("predicted can't matter with draft off", stacklevel=2)

    def afresh(self) -> Request:
        """For one of several answers, so that no state passes between them."""
        if self.processors is None:
            return self
        clones = [p.clone() if hasattr(p, "clone") else p for p in self.processors]
        return replace(self, processors=clones)

    def drafter(self, source: ModelInput) -> Drafter | None:
        if self.settings.draft == "off":
            return None
        if self.predicted and not families.is_exact_in_drafts(self.model.network):
            warnings.warn("predicted can't matter: this model can't check drafts", stacklevel=2)
        return Drafter(source, self.model.classes, self.predicted)

    def sequence(self, source: ModelInput) -> Sequence:
        settings, classes = self.settings, self.model.classes
        if self.sampler and (clash := were_set(settings, *group(SAMPLING))):
            raise ValueError(f"sampler= replaces {', '.join(clash)}: give one or the other")
        processors = build_processors(settings, classes, self.processors)
        sampler = self.sampler or build_sampler(settings, classes)
        spare_media = "media" in settings.exempt
        exempt = frozenset().union(*exempt_ids(settings, classes).values())
        mask = [
            not settings.penalize_prompt or token in exempt or (is_media and spare_media)
            for token, is_media in zip(source.tokens, source.media)
        ]
        return Sequence(
            source.tokens, mask, processors, sampler, exempt, classes.end, settings.trace
        )

    def runner(self, source: ModelInput) -> Runner:
        network = self.model.network
        return Runner(network, self.settings, partial(encode, network, source))
