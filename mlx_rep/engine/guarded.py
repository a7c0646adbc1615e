"""An answer as text: each token goes through the guard, and the end is a `Result`."""

from __future__ import annotations

import time
from collections.abc import Generator, Iterator
from contextlib import closing

import mlx.core as mx

from mlx_rep.engine.answer import Answer
from mlx_rep.engine.assembly import exempt_ids
from mlx_rep.engine.loop import run_alone
from mlx_rep.engine.request import Request
from mlx_rep.engine.sequence import Decision
from mlx_rep.engine.tracing import Tracer
from mlx_rep.guards.guard import Cut, Guard
from mlx_rep.inputs.prompts import Images, Message, Prompt, to_messages
from mlx_rep.models.preparing import ModelInput
from mlx_rep.models.runner import Runner
from mlx_rep.result import Chunk, Result

INTERRUPTED = "interrupted"


class GuardedAnswer(Answer):
    def __init__(
        self,
        request: Request,
        messages: list[Message],
        source: ModelInput | None = None,
        runner: Runner | None = None,
    ) -> None:
        settings, classes = request.settings, request.model.classes
        self.source = source = source or request.model.prepare(messages, settings)
        sequence, runner = request.sequence(source), runner or request.runner(source)
        super().__init__(sequence, runner, request.drafter(source), settings.max_tokens)
        self.guard = Guard(settings)
        self._messages, self._spellings = messages, classes.spellings
        exempt = exempt_ids(settings, classes)
        self._tracer = Tracer(self._spellings, exempt) if settings.trace else None
        self._rewinds = self._sampled = 0
        self._started = self._first_token = 0.0

    def catch_up(self) -> None:
        self._started = self._started or time.perf_counter()
        super().catch_up()

    def inspect(self, taken: Decision) -> None:
        self._first_token = self._first_token or time.perf_counter()
        self._sampled += 1
        if self._tracer and taken.observation:
            self._tracer.record(taken.observation)
        token, spell = self.sequence.tokens[-1], self._spellings
        if cut := self.guard.push(spell[token] if self.guard.transcript else spell.first(token)):
            self._apply(cut)

    def _apply(self, cut: Cut) -> None:
        if self._tracer:
            self._tracer.cut(cut)
        if cut.finish_reason:
            self.sequence.finish_reason = cut.finish_reason
        else:
            self._rewinds += 1
            self.go_back(cut.tokens, [self.sequence.tokens[cut.tokens]])

    def result(self) -> Result:
        now, transcript, tracer = time.perf_counter(), self.guard.transcript, self._tracer
        first = self._first_token or now
        return Result(
            text=transcript.text,
            tokens=self.sequence.tokens[: len(transcript)],
            finish_reason=self.sequence.finish_reason,
            rewinds=self._rewinds,
            prompt_tokens=len(self.source.tokens),
            cached_tokens=self.runner.reused,
            generation_tokens=len(transcript),
            discarded_tokens=self._sampled - len(transcript),
            passes=self.runner.passes,
            prompt_seconds=first - (self._started or first),
            generation_seconds=now - first,
            peak_memory=mx.get_peak_memory() / 1e9,
            error=None if self.sequence.finish_reason else INTERRUPTED,
            trace=tracer.finish(transcript, self.source, self._messages) if tracer else None,
        )

    def chunks(self) -> Generator[Chunk, None, None]:
        """Ctrl-C still gives the last chunk, with the text so far, and is raised after it."""
        try:
            with closing(run_alone(self)) as steps:
                for _ in steps:
                    if text := self.guard.release():
                        yield Chunk(text)
        except KeyboardInterrupt:
            yield self._last_chunk()
            raise
        yield self._last_chunk()

    def _last_chunk(self) -> Chunk:
        result = self.result()
        return Chunk(self.guard.release(everything=True), result)


def ask(request: Request, prompt: Prompt, images: Images) -> GuardedAnswer:
    return GuardedAnswer(request, to_messages(prompt, images, request.settings))


def drain(chunks: Iterator[Chunk]) -> Result:
    (result,) = [chunk.result for chunk in chunks if chunk.result]
    return result
