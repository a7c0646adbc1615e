"""What a caller asks for, and the sequence that it makes."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

from mlx_rep.engine.assembly import (
    Processors,
    SampleFunction,
    build_processors,
    build_sampler,
    end_ids,
    exempt_ids,
)
from mlx_rep.engine.drafter import Drafter
from mlx_rep.engine.grammar import Grammar
from mlx_rep.engine.guessers import ExpectedText, Speller
from mlx_rep.engine.sequence import Sequence
from mlx_rep.engine.verbatim import Verbatim
from mlx_rep.inputs.prompts import Message, images_in
from mlx_rep.models import families
from mlx_rep.models.encoding import encode
from mlx_rep.models.model import Model
from mlx_rep.models.prefixes import Prefix
from mlx_rep.models.preparing import ModelInput
from mlx_rep.models.runner import Runner
from mlx_rep.processors.chain import is_all_ours
from mlx_rep.processors.protocol import LogitProcessor
from mlx_rep.settings import SAMPLING, Settings, group, set_directly, were_set
from mlx_rep.settings.kinds import Text

ROWS = 8


@dataclass(frozen=True)
class Request:
    """A model with the settings and the caller's code for one answer, or for several alike."""

    model: Model
    settings: Settings
    processors: Processors | None = None
    sampler: SampleFunction | None = None
    predicted: str | None = None
    is_for_a_batch: bool = False

    def __post_init__(self) -> None:
        if self.settings.on_loop == "off" and "loop_horizon" in set_directly(self.settings):
            warnings.warn("loop_horizon can't matter with on_loop off", stacklevel=2)
        if self.predicted is not None:
            Text().check("predicted", self.predicted)
            if not self.drafts:
                why = (
                    "with draft off"
                    if self.settings.draft == "off"
                    else "as this model can't draft"
                )
                warnings.warn(f"predicted can't matter {why}", stacklevel=2)

    @property
    def drafts(self) -> bool:
        """Whether the settings and the model allow several tokens in a pass."""
        return self.settings.draft != "off" and families.is_exact_in_drafts(self.model.network)

    def afresh(self) -> Request:
        """Return the request for one of several answers. In a batch its processors are clones."""
        if self.processors is None or not self.is_for_a_batch:
            return self
        clones = [p.clone() if hasattr(p, "clone") else p for p in self.processors]
        return replace(self, processors=clones)

    def rows(self, default: int = ROWS) -> int:
        """How many answers to run at a time."""
        settings = self.settings
        obstacle = ""
        if not families.can_batch(self.model.network):
            obstacle = "this model's rows aren't known to be exact in a batch"
        elif settings.kv_bits or settings.max_kv_size:
            obstacle = "kv_bits and max_kv_size need a cache for each answer"
        elif self.sampler or not all(hasattr(p, "clone") for p in self.processors or ()):
            obstacle = "your sampler, or a processor with no clone(), would be shared by the rows"
        if obstacle and (settings.batch_size or 1) > 1:
            warnings.warn(f"batch_size can't be honoured: {obstacle}", stacklevel=2)
        # A caller may read its own processor's state afterwards, so that is cloned only on request.
        if any(isinstance(p, LogitProcessor) and not is_all_ours(p) for p in self.processors or ()):
            default = 1
        return 1 if obstacle else settings.batch_size or default

    def alone(self) -> Request:
        """Return the request for a single answer, with a warning if `batch_size` is set."""
        if (self.settings.batch_size or 1) > 1:
            warnings.warn("batch_size can't matter with one input", stacklevel=2)
        return self

    def drafter(self, source: ModelInput) -> Drafter | None:
        if not self.drafts:
            return None
        classes = self.model.token_classes
        drafter = Drafter(source, classes, self.predicted)
        if self._verbatim:
            drafter.add(ExpectedText(self._verbatim.text, Speller(classes)))
        return drafter

    @property
    def _verbatim(self) -> Verbatim | None:
        return next((p for p in self.processors or () if isinstance(p, Verbatim)), None)

    def sequence(self, source: ModelInput) -> Sequence:
        """Build an empty sequence for this prompt, with its processors, sampler and mask."""
        settings = self.settings
        classes = self.model.token_classes
        if self.sampler and (clash := were_set(settings, *group(SAMPLING))):
            raise ValueError(f"sampler= replaces {', '.join(clash)}: give one or the other")
        processors = build_processors(settings, classes, self.processors)
        end = end_ids(settings, classes)
        if settings.json_schema:
            processors = [p for p in processors if p is not self._verbatim]
            processors.append(Grammar(settings.json_schema, classes, end, self._verbatim))
        sampler = self.sampler or build_sampler(settings, classes)
        spare_media = "media" in settings.exempt
        exempt = frozenset().union(*exempt_ids(settings, classes).values())
        mask = [
            not settings.penalize_prompt or token in exempt or (is_media and spare_media)
            for token, is_media in zip(source.tokens, source.media)
        ]
        return Sequence(source.tokens, mask, processors, sampler, exempt, end, settings.trace)

    def runner(
        self, source: ModelInput, messages: Iterable[Message] = (), earlier: Prefix | None = None
    ) -> Runner:
        """Build a runner for this prompt, which goes on from `earlier` or a cached prefix."""
        network = self.model.network
        prefixes = self.model.prefixes
        keep = None
        if prefixes is not None and prefixes.size:
            earlier = earlier or prefixes.find(source)
            keep = prefixes.add
        encoder = partial(encode, network, source)
        if earlier:
            encoder = partial(earlier.continued, network, source, partial(self._later, [*messages]))
        return Runner(network, self.settings, encoder, earlier, keep)

    def _later(self, messages: list[Message], pictures: int) -> ModelInput | None:
        """Prepare the turns that follow so many pictures. None if those end inside a message."""
        for at, message in enumerate(messages):
            if images_in([message]) and len(images_in(messages[:at])) == pictures:
                return self.model.prepare(messages[at:], self.settings)
        return None
