"""`TokenIterator`"""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import partial
from typing import Any

import mlx.core as mx

from mlx_rep.engine.answer import Answer
from mlx_rep.engine.assembly import Processors, SampleFunction
from mlx_rep.engine.drafter import Drafter
from mlx_rep.engine.loop import run_alone
from mlx_rep.engine.request import Request
from mlx_rep.engine.sequence import Sequence
from mlx_rep.inputs.prompts import Images, Prompt, to_messages
from mlx_rep.models.encoding import encode
from mlx_rep.models.model import Model
from mlx_rep.models.preparing import ModelInput, from_arrays
from mlx_rep.models.runner import Runner
from mlx_rep.models.token_classes import configured_end_ids
from mlx_rep.processors.chain import Chain
from mlx_rep.processors.window import Mask, PenaltyWindow, Tokens, as_mask
from mlx_rep.sampling.sampler import Sampler
from mlx_rep.settings import FIELDS, MEMORY, Settings, active_guards, group, resolve
from mlx_rep.vlm import VLM, load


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
        settings = resolve(settings, fields)
        if guards := active_guards(settings):
            raise ValueError(f"TokenIterator has no text for {', '.join(guards)}: use VLM.generate")
        messages = to_messages(prompt, images, settings)
        vlm = vlm_or_name if isinstance(vlm_or_name, VLM) else load(vlm_or_name)
        model = Model(vlm.model, vlm.processor)
        request = Request(model, settings, logits_processors, sampler).alone()
        source = model.prepare(messages, settings)
        sequence = request.sequence(source, can_rewind=False)
        parts = sequence, request.runner(source), request.drafter(source)
        self._start(source, Answer(*parts, settings.max_tokens))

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

        `mask` flags prompt positions to exempt, besides the media found and any mask that a
        processor was given with `prompt` for these tokens. By default it is greedy.
        """
        fields = {name: inputs.pop(name) for name in [*group(MEMORY), "draft"] if name in inputs}
        if stray := sorted(inputs.keys() & {*FIELDS, "preset", "settings"}):
            raise ValueError(
                f"from_inputs takes logits_processors and a sampler, not {', '.join(stray)}"
            )
        source = from_arrays(model, input_ids, inputs)
        flags: Any = source.media
        if mask is not None:
            flags = (as_mask(mask, len(flags)) | mx.array(flags)).tolist()
        for _, stage in Chain(*logits_processors or ()).stages():
            flags = _with_mask_of(getattr(stage, "last_prompt", None), source.tokens, flags)
        settings = Settings(max_tokens=max_tokens, **fields)
        processors = logits_processors or ()
        end = frozenset(configured_end_ids(model))
        sequence = Sequence(
            source.tokens, flags, processors, sampler or Sampler(0), source.media_ids, end
        )
        runner = Runner(model, settings, partial(encode, model, source))
        drafter = Drafter(source) if settings.draft == "auto" else None
        self = cls.__new__(cls)
        self._start(source, Answer(sequence, runner, drafter, settings.max_tokens))
        return self

    def _start(self, source: ModelInput, answer: Answer) -> None:
        self.media_token_ids = source.media_ids
        self.finish_reason = None
        self.prompt_tokens = list(source.tokens)
        self.prompt_mask = answer.sequence.prompt_mask
        self._answer = answer
        self._tokens = _tokens(answer)

    def __iter__(self) -> TokenIterator:
        return self

    def __next__(self) -> int:
        if (token := next(self._tokens, None)) is None:
            self.finish_reason = self._answer.sequence.finish_reason
            raise StopIteration
        return token


def _with_mask_of(prompt: PenaltyWindow | None, tokens: list[int], flags: list[bool]) -> Any:
    if prompt is None or prompt.mask is None or prompt.tokens.tolist() != tokens:
        return flags
    return (prompt.mask | mx.array(flags)).tolist()


def _tokens(answer: Answer) -> Iterator[int]:
    for _ in run_alone(answer):
        if answer.sequence.finish_reason != "stop":
            yield answer.sequence.tokens[-1]
