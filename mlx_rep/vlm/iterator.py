"""The one decode loop."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any, NamedTuple

import mlx.core as mx

from mlx_rep._token_set import TokenSet
from mlx_rep.assembly import Processors, SampleFunction, build_processors, build_sampler, exempt_ids
from mlx_rep.inputs.prompts import Images, Prompt, to_messages
from mlx_rep.processors.chain import Chain
from mlx_rep.processors.protocol import resume
from mlx_rep.processors.window import Mask, PenaltyWindow, Tokens, as_mask
from mlx_rep.sampling.sampler import Sampler
from mlx_rep.settings import (
    FIELDS,
    MEMORY,
    SAMPLING,
    Settings,
    active_guards,
    chosen,
    group,
    resolve,
)
from mlx_rep.token_classes import configured_end_ids
from mlx_rep.vlm import backend
from mlx_rep.vlm.decoder import Decoder
from mlx_rep.vlm.encoding import encode
from mlx_rep.vlm.preparing import ModelInput, from_arrays
from mlx_rep.vlm.tracing import Observation, observe

if TYPE_CHECKING:
    from mlx_rep.vlm.model import VLM


class Options(NamedTuple):
    settings: Settings
    logits_processors: Processors | None = None
    sampler: SampleFunction | None = None


class _Step(NamedTuple):
    """Queued on the device, and not yet read."""

    token: mx.array
    best_logit: mx.array
    observation: Observation | None


class TokenIterator:
    """Yields the ids that a model generates, without the end token.

    It works below the text guards, so `stop`, `ban_strings` and `on_loop` belong to `VLM.generate`.
    `prompt_mask` flags the `prompt_tokens` that penalties leave alone. `finish_reason` is None
    until the end, and then "stop" or "length".
    """

    media_token_ids: frozenset[int]
    prompt_tokens: list[int]
    prompt_mask: list[bool]
    finish_reason: str | None

    def __init__(
        self,
        vlm_or_name: VLM | str | os.PathLike[str],
        prompt: Prompt,
        images: Images = (),
        settings: Settings | None = None,
        *,
        logits_processors: Processors | None = None,
        sampler: SampleFunction | None = None,
        **fields: Any,
    ) -> None:
        from mlx_rep.vlm.model import VLM, load

        settings = resolve(settings, fields)
        if guards := active_guards(settings):
            raise ValueError(f"TokenIterator has no text for {', '.join(guards)}: use VLM.generate")
        messages = to_messages(prompt, images, settings)
        vlm = vlm_or_name if isinstance(vlm_or_name, VLM) else load(vlm_or_name)
        self._configure(
            vlm, vlm._prepare(messages, settings), Options(settings, logits_processors, sampler)
        )

    @classmethod
    def from_inputs(
        cls,
        model: Any,
        input_ids: Tokens,
        *,
        mask: Mask | None = None,
        logits_processors: Processors = (),
        sampler: SampleFunction | None = None,
        max_tokens: int = Settings.max_tokens,
        **inputs: Any,
    ) -> TokenIterator:
        """Iterate over a bare mlx-vlm model. `inputs` is the rest of what its processor gave.

        `mask` flags prompt positions to exempt, besides the media found. By default it is greedy.
        """
        memory = {name: inputs.pop(name) for name in group(MEMORY) if name in inputs}
        if stray := sorted(inputs.keys() & {*FIELDS, "preset", "settings"}):
            raise ValueError(
                f"from_inputs takes logits_processors and a sampler, not {', '.join(stray)}"
            )
        source = from_arrays(model, input_ids, inputs)
        flags: Any = source.media
        if mask is not None:
            flags = (as_mask(mask, len(flags)) | mx.array(flags)).tolist()
        self = cls.__new__(cls)
        options = Options(Settings(max_tokens=max_tokens, **memory), logits_processors, sampler)
        self._start(
            model, source, options, flags, source.media_ids, frozenset(configured_end_ids(model))
        )
        return self

    @classmethod
    def _for(cls, vlm: VLM, source: ModelInput, options: Options) -> TokenIterator:
        self = cls.__new__(cls)
        self._configure(vlm, source, options)
        return self

    def _configure(self, vlm: VLM, source: ModelInput, options: Options) -> None:
        settings, classes = options.settings, vlm._classes
        if options.sampler and (clash := chosen(settings, *group(SAMPLING))):
            raise ValueError(f"sampler= replaces {', '.join(clash)}: give one or the other")
        processors = build_processors(settings, classes, options.logits_processors)
        options = Options(settings, processors, options.sampler or build_sampler(settings, classes))

        spare_media = "media" in settings.exempt
        exempt = frozenset().union(*exempt_ids(settings, classes).values())
        mask = [
            not settings.penalize_prompt or token in exempt or (is_media and spare_media)
            for token, is_media in zip(source.tokens, source.media)
        ]
        self._start(vlm.model, source, options, mask, exempt, classes.end)

    def _start(
        self,
        model: Any,
        source: ModelInput,
        options: Options,
        mask: list[bool],
        exempt: frozenset[int],
        end: frozenset[int],
    ) -> None:
        self.media_token_ids, self.prompt_tokens = source.media_ids, list(source.tokens)
        self.prompt_mask, self.finish_reason = mask, None
        self._model, self._settings, self._end = model, options.settings, end
        self._exempt = TokenSet(exempt)
        self._chain = Chain(*options.logits_processors or ())
        self._sampler = options.sampler or Sampler(0)
        self._decoder = decoder = Decoder(model, options.settings)
        # Callers that already have the prompt's embeddings, or a cache, replace this.
        self._prefill: Callable[[], mx.array] = lambda: decoder.prefill(encode(model, source))
        self._tokens: list[int] = []
        self._end_token: list[int] = []
        self._bans: dict[int, list[int]] = {}
        self._observation: Observation | None = None
        self._loop: Generator[int, None, None] | None = None

    def __iter__(self) -> TokenIterator:
        return self

    def __next__(self) -> int:
        self._loop = self._loop or self._run()
        return next(self._loop)

    def _run(self) -> Generator[int, None, None]:
        limit = self._settings.max_tokens
        with backend.wired_limit(self._model):
            self._remember()
            if limit:
                self._queued = self._queue(self._prefill(), 0)
            while (position := len(self._tokens)) < limit:
                step = self._queued
                self._chain.did_sample(step.token, self._exempt.contains(step.token))
                if position + 1 < limit:  # The device works on the next token while we read this.
                    self._queued = self._queue(self._decoder.feed(step.token), position + 1)
                token = _read(step, position)
                if token in self._end:
                    self._end_token, self.finish_reason = [token], "stop"
                    return
                self._tokens.append(token)
                self._observation = step.observation
                yield token
            self.finish_reason = "length"

    def _queue(self, logits: mx.array, position: int) -> _Step:
        stages = [("", logits)]
        for name, processor in self._chain._stages():
            stages.append((name, processor.process(stages[-1][1])))
        if banned := self._bans.get(position):
            ban = mx.put_along_axis(stages[-1][1], mx.array([banned]), mx.array(-mx.inf), -1)
            stages.append(("rewind", ban))
        final = stages[-1][1]
        if isinstance(self._sampler, Sampler):
            token = self._sampler(final)
        else:  # Samplers written for mlx-vlm and mlx-lm expect log-probabilities.
            token = mx.array(self._sampler(final - mx.logsumexp(final, -1, keepdims=True))).reshape(
                1
            )
        step = _Step(token, final.max(), observe(stages, token) if self._settings.trace else None)
        mx.async_eval(step)
        return step

    def _rewind(self, keep: int) -> None:
        """Go back to `keep` tokens, and ban the one that came next. Bans at a position add up."""
        self._bans = {at: banned for at, banned in self._bans.items() if at <= keep}
        self._bans.setdefault(keep, []).append(self._tokens[keep])
        del self._tokens[keep:]
        self._remember()
        self._queued = self._queue(self._decoder.rewind(self._tokens), keep)

    def _remember(self) -> None:
        mask = self.prompt_mask + [token in self._exempt.ids for token in self._tokens]
        resume(self._chain, PenaltyWindow(self.prompt_tokens, self._tokens, mask))

    def _close(self) -> None:
        if self._loop:
            self._loop.close()


def _read(step: _Step, position: int) -> int:
    best = float(step.best_logit)
    if best == -math.inf:
        raise ValueError(
            f"every token is banned at position {position}: at least one must be allowed"
        )
    if not math.isfinite(best):
        raise ValueError(
            f"the logits hold {'NaN' if math.isnan(best) else 'infinity'} at position {position}: "
            "the model overflowed (try dtype float32), or a logits processor is at fault"
        )
    return int(step.token)
