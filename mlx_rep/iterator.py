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
from mlx_rep.engine.guarded import GuardedAnswer
from mlx_rep.engine.loop import run_alone
from mlx_rep.engine.request import Request
from mlx_rep.engine.sequence import Sequence
from mlx_rep.inputs.prompts import Images, Prompt, as_sources, images_in, to_messages
from mlx_rep.inputs.videos import load_video
from mlx_rep.models.encoding import encode
from mlx_rep.models.lazy import LazyModel
from mlx_rep.models.preparing import ModelInput, from_arrays
from mlx_rep.models.runner import Runner
from mlx_rep.models.token_classes import configured_end_ids
from mlx_rep.processors.chain import Chain
from mlx_rep.processors.window import Mask, PenaltyWindow, Tokens, as_mask
from mlx_rep.reading.fields import checked
from mlx_rep.result import Chunk, Result
from mlx_rep.sampling.sampler import Sampler
from mlx_rep.settings import FIELDS, MEMORY, Settings, group, resolve
from mlx_rep.vlm import VLM


class TokenIterator:
    """Yields the ids that `VLM.generate` would give, without the end token.

    An id comes once it is final, so none is ever taken back. `prompt_mask` flags the
    `prompt_tokens` that penalties leave alone. `result` is None until the end.
    """

    media_token_ids: frozenset[int]
    prompt_tokens: list[int]
    prompt_mask: list[bool]
    result: Result | None

    def __init__(
        self,
        vlm_or_name: VLM | str | os.PathLike[str],
        prompt: Prompt,
        images: Images = (),
        settings: Settings | None = None,
        *,
        logits_processors: Processors | None = None,
        sampler: SampleFunction | None = None,
        predicted: str | None = None,
        videos: Images = (),
        **fields: Any,
    ) -> None:
        settings = resolve(settings, fields)
        messages = to_messages(prompt, images, settings, map(load_video, as_sources(videos)))
        model = LazyModel.of(vlm_or_name).get()
        request = Request(model, settings, logits_processors, sampler, predicted).alone()
        answer = GuardedAnswer(request, messages)
        chunks = checked(answer.chunks(), images_in(messages), settings)
        self._start(answer.source, answer, self._final_tokens(answer, chunks))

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
        processor was given with `prompt` for these tokens. By default it is greedy. With no
        tokenizer there is no text, and so no guard.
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
        answer = Answer(sequence, runner, drafter, settings.max_tokens)
        self._start(source, answer, self._bare_tokens(answer))
        return self

    def _start(self, source: ModelInput, answer: Answer, tokens: Iterator[int]) -> None:
        self.media_token_ids = source.media_ids
        self.prompt_tokens = list(source.tokens)
        self.prompt_mask = answer.sequence.prompt_mask
        self.result = None
        self._tokens = tokens

    @property
    def finish_reason(self) -> str | None:
        """None until the end, and then "stop", "length" or "loop"."""
        return self.result.finish_reason if self.result else None

    def __iter__(self) -> TokenIterator:
        return self

    def __next__(self) -> int:
        return next(self._tokens)

    def _final_tokens(self, answer: GuardedAnswer, chunks: Iterator[Chunk]) -> Iterator[int]:
        given = 0
        for chunk in chunks:
            final = (
                len(chunk.result.tokens) if chunk.result else answer.guard.stream.tokens_released
            )
            yield from answer.sequence.tokens[given:final]
            given = final
            self.result = chunk.result

    def _bare_tokens(self, answer: Answer) -> Iterator[int]:
        sequence = answer.sequence
        for _ in run_alone(answer):
            if sequence.finish_reason != "stop":
                yield sequence.tokens[-1]
        self.result = Result(
            tokens=sequence.tokens,
            finish_reason=sequence.finish_reason,
            prompt_tokens=len(sequence.prompt),
            generation_tokens=len(sequence.tokens),
            passes=answer.runner.passes,
        )


def _with_mask_of(prompt: PenaltyWindow | None, tokens: list[int], flags: list[bool]) -> Any:
    if prompt is None or prompt.mask is None or prompt.tokens.tolist() != tokens:
        return flags
    return (prompt.mask | mx.array(flags)).tolist()
