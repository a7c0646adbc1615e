"""An answer as mlx-vlm's stream of results."""

from __future__ import annotations

import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import mlx.core as mx

from mlx_rep.engine.guarded import GuardedAnswer
from mlx_rep.engine.request import Request
from mlx_rep.engine.sequence import Decision
from mlx_rep.models import backend
from mlx_rep.models.preparing import ModelInput
from mlx_rep.result import Doubt

_WHOLE_ROWS = 256  # A proof holds thousands of tokens back, and each row is as wide as the logits.


@dataclass
class GenerationResult(backend.GenerationResult):
    """The last one has the answer's `doubts`."""

    doubts: list[Doubt] = field(default_factory=list)


class ScoredAnswer(GuardedAnswer):
    """Keeps the log-probabilities of each token until it is shown."""

    def __init__(self, request: Request, source: ModelInput) -> None:
        super().__init__(request, [], source)
        self.request = request
        self.last: Decision | None = None
        self._rows: dict[int, mx.array | float] = {}

    def review(self, taken: Decision) -> None:
        is_far = self.guard.stream.tokens_held > _WHOLE_ROWS
        row = float(taken.logprobs[int(taken.token)]) if is_far else taken.logprobs
        self.last = taken
        self._rows[taken.position] = row
        super().review(taken)

    def logprobs(self, position: int) -> mx.array:
        """Far into a repeat, only the token's own is known, and the rest are -inf."""
        if isinstance(row := self._rows.pop(position), mx.array):
            return row
        assert self.last
        is_taken = mx.arange(self.last.logits.size) == self.sequence.tokens[position]
        return mx.where(is_taken, row, -mx.inf)


def results_of(answer: ScoredAnswer, processor: Any) -> Iterator[GenerationResult]:
    """The text goes through mlx-vlm's own detokenizer, so that it comes in the same pieces."""
    detokenizer = backend.make_streaming_detokenizer(processor)
    transcript = answer.guard.transcript
    settings = answer.request.settings
    classes = answer.request.model.token_classes
    skipped = classes.skippable if settings.skip_special_tokens else ()
    prompt = len(answer.source.tokens)
    shown = list[int]()
    started = time.perf_counter()
    first = 0.0

    def made(text: str, logprobs: mx.array | None, **more: Any) -> GenerationResult:
        return GenerationResult(
            text=text,
            token=shown[-1] if shown else None,
            logprobs=logprobs,
            prompt_tokens=prompt,
            generation_tokens=len(shown),
            total_tokens=prompt + len(shown),
            prompt_tps=prompt / (first - started),
            generation_tps=len(shown) / (time.perf_counter() - first),
            peak_memory=mx.get_peak_memory() / 1e9,
            **more,
        )

    logprobs = None
    for chunk in answer.chunks():
        first = answer.first_token_at or time.perf_counter()
        result = chunk.result
        is_split = bool(result) and answer.guard.ends_inside_a_token
        cleared = len(transcript) - is_split if result else answer.guard.stream.tokens_released
        for position in range(len(shown), cleared):
            shown.append(answer.sequence.tokens[position])
            detokenizer.add_token(shown[-1], skip_special_token_ids=skipped)
            yield made(detokenizer.last_segment, logprobs := answer.logprobs(position))
        if result:
            detokenizer.finalize()
            rest = transcript.text[transcript.offsets[-2] :] if is_split else ""
            last = answer.last
            if last and result.finish_reason == "stop" and int(last.token) in answer.sequence.end:
                shown.append(int(last.token))
                logprobs = last.logprobs
            elif logprobs is not None and (sample := answer.request.sampler):
                sample(logprobs[None])  # mlx-vlm draws once more, which a seeded script counts on.
            for doubt in result.doubts:
                if doubt.kind == "loop":
                    warnings.warn(doubt.message, stacklevel=3)
            ending = {"finish_reason": result.finish_reason, "doubts": result.doubts}
            yield made(detokenizer.last_segment + rest, logprobs, token_ids=shown, **ending)
