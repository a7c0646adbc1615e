"""An answer as text: each token goes through the guard, and the end is a `Result`."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing

import mlx.core as mx

from mlx_rep.engine.answer import Answer
from mlx_rep.engine.assembly import exempt_ids, penalties_after_a_loop
from mlx_rep.engine.grammar import Grammar
from mlx_rep.engine.loop import run_alone
from mlx_rep.engine.request import Request
from mlx_rep.engine.schema_guard import SchemaGuard, named_by_field
from mlx_rep.engine.sequence import Decision
from mlx_rep.engine.tracing import Tracer
from mlx_rep.guards.guard import BANNED, LOOP, Cut, Guard
from mlx_rep.inputs.prompts import Images, Message, Prompt, to_messages
from mlx_rep.models.preparing import ModelInput
from mlx_rep.models.runner import Runner
from mlx_rep.result import Chunk, Doubt, Result

INTERRUPTED = "interrupted"
_LONGEST_PROOF_DRAFT = 63  # Guesses. Inside a repeat nearly all are right.
_A_LONG_REPEAT = 300  # Characters. At the token limit, a JSON answer gives up one that is longer.

Waiting = Callable[[int], None]  # Told how many tokens of a repeat are being held back.


class GuardedAnswer(Answer):
    """Holds the guard, the trace, the times and, if the sequence is scored, `token_logprobs`."""

    def __init__(
        self,
        request: Request,
        messages: list[Message],
        source: ModelInput | None = None,
        runner: Runner | None = None,
    ) -> None:
        settings = request.settings
        classes = request.model.token_classes
        source = source or request.model.prepare(messages, settings)
        self.source = source
        sequence = request.sequence(source)
        runner = runner or request.runner(source, messages)
        super().__init__(sequence, runner, request.drafter(source), settings.max_tokens)
        self.guard = Guard(settings, source.room)
        self._request = request
        self._settings = settings
        self._messages = messages
        self._vocabulary = classes.vocabulary
        self._skipped = classes.skippable if settings.skip_special_tokens else frozenset()
        self.token_logprobs: list[float] = []
        grammar = next((p for p in sequence.processors if isinstance(p, Grammar)), None)
        self._schema_guard = grammar and SchemaGuard(grammar, settings)
        self._gave_up_a_repeat = False
        if self._schema_guard and settings.field_confidence:
            sequence.is_scored = True
        exempt = exempt_ids(settings, classes)
        self._tracer = Tracer(self._vocabulary, exempt) if settings.trace else None
        self._rewinds = 0
        self._sampled = 0
        self._started = 0.0
        self.first_token_at = 0.0

    def catch_up(self) -> None:
        self._started = self._started or time.perf_counter()
        super().catch_up()
        if not self.first_token_at:  # Now, since in a batch other prompts may come before its turn.
            mx.eval(self.sequence.next and self.sequence.next.token)
            self.first_token_at = time.perf_counter()

    def inspect(self, taken: Decision) -> None:
        """Pass the token to the schema, the trace and the guard, and do what they ask."""
        self._sampled += 1
        if self._schema_guard and not self._schema_guard.closer.admit(self.sequence.tokens[-1]):
            self._close_in_time(self._schema_guard, taken.position)
            return
        if taken.logprob is not None:
            self.token_logprobs[taken.position :] = [float(taken.logprob)]
        if self._tracer and taken.observation:
            self._tracer.record(taken.observation)
        token = self.sequence.tokens[-1]
        spell = self._vocabulary
        spelling = spell[token] if self.guard.transcript else spell.first(token)
        if cut := self.guard.push(b"" if token in self._skipped else spelling):
            self.apply(cut)
        # A proof may look past the limit, for as long as that costs no more than reaching it could.
        limit = self._settings.max_tokens
        looks_on = not self._schema_guard and self.guard.is_proving and self.runner.passes < limit
        self.limit = limit + self._settings.loop_horizon if looks_on else limit

    def _close_in_time(self, schema_guard: SchemaGuard, position: int) -> None:
        """Take back a token with which the JSON couldn't end within the limit.

        A repeat that there was no time to prove is left, which makes room for the next fields.
        """
        repeat = self.guard.suspicion
        length = len(self.guard.transcript.text)
        is_long = repeat and (repeat.has_run_long or length - repeat.start > _A_LONG_REPEAT)
        if repeat and is_long and self.guard.may_leave_a_loop:
            self._gave_up_a_repeat = True
            self.apply(self.guard.escape(repeat))
            return
        self.go_back(position)
        if schema_guard.closer.is_finished:
            self.sequence.finish_reason = "length"
            schema_guard.overruled_at = position
        else:
            schema_guard.steer_to_the_end(position)

    def go_back(self, keep: int, ban: Iterable[int] = ()) -> None:
        super().go_back(keep, ban)
        if self._schema_guard:
            self._schema_guard.go_back(keep)

    def reach_limit(self) -> None:
        """End at the limit. Whole JSON has simply stopped, unless a number might go on."""
        is_whole = self._schema_guard and self._schema_guard.closer.is_finished
        if is_whole and not self.guard.transcript.text[-1:].isdigit():
            self.sequence.finish_reason = "stop"
        else:
            super().reach_limit()

    def would_share(self, rows: int, is_sharing: bool) -> bool:
        return not self.guard.is_proving and super().would_share(rows, is_sharing)

    def longest_draft(self) -> int:
        return _LONGEST_PROOF_DRAFT if self.guard.suspicion else super().longest_draft()

    def apply(self, cut: Cut) -> None:
        """Do what the guard decided: end the answer, or go back and steer away from the cause."""
        if self._tracer:
            self._tracer.cut(cut)
        if cut.finish_reason:
            self.sequence.finish_reason = cut.finish_reason
            return
        if cut.cause in (LOOP, BANNED):
            self._rewinds += 1
        if cut.way_out and self._schema_guard:
            self.go_back(cut.tokens)
            self._schema_guard.grammar.leave(cut.tokens, cut.way_out.depth)
            return
        fillers = self._vocabulary.made_of(cut.filler) if cut.filler else ()
        self.go_back(cut.tokens, [self.sequence.tokens[cut.tokens], *fillers])
        if cut.cause == LOOP and not cut.filler:
            request = self._request
            classes = request.model.token_classes
            self.sequence.add_processors(
                penalties_after_a_loop(request.settings, classes, request.processors)
            )

    def result(self) -> Result:
        """Return the answer as it stands, with its counts, times and doubts."""
        now = time.perf_counter()
        transcript = self.guard.transcript
        tracer = self._tracer
        first = self.first_token_at or now
        if len(transcript) > self._settings.max_tokens:
            if self.sequence.finish_reason == "stop":  # The repeat ended, so it was honest.
                self.guard.suspicion = None
            self.apply(self.guard.cut_at_limit())
        doubts = self._doubts()
        was_overruled = self._schema_guard and self._schema_guard.overruled_at is not None
        if (was_overruled or self._gave_up_a_repeat) and self.sequence.finish_reason == "stop":
            self.sequence.finish_reason = "length"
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
            doubts=doubts,
            trace=tracer.finish(transcript, self.source, self._messages) if tracer else None,
        )

    def _doubts(self) -> list[Doubt]:
        reason = self.sequence.finish_reason
        transcript = self.guard.transcript
        if not self._schema_guard or not reason:
            return self.guard.doubts(reason)
        if reason == "length" and self._schema_guard.overruled_at is None:
            self._schema_guard.overruled_at = len(transcript)
        loops = [named_by_field(doubt, transcript.text) for doubt in self.guard.doubts("stop")]
        return [*loops, *self._schema_guard.doubts(transcript, self.token_logprobs)]

    def chunks(self, waiting: Waiting | None = None) -> Generator[Chunk, None, None]:
        """Decode the answer alone, and yield its text as the guard releases it.

        Ctrl-C still gives the last chunk, with the text so far, and is raised after it.
        """
        try:
            with closing(run_alone(self)) as steps:
                for _ in steps:
                    if text := self.guard.stream.release():
                        yield Chunk(text)
                    elif waiting and self.guard.suspicion:
                        waiting(self.guard.stream.tokens_held)
        except KeyboardInterrupt:
            yield self._last_chunk()
            raise
        yield self._last_chunk()

    def _last_chunk(self) -> Chunk:
        result = self.result()
        return Chunk(self.guard.stream.release(everything=True), result)


def ask(request: Request, prompt: Prompt, images: Images) -> GuardedAnswer:
    """Return an answer to a prompt about some images, which has not been run yet."""
    return GuardedAnswer(request, to_messages(prompt, images, request.settings))


def drain(chunks: Iterator[Chunk]) -> Result:
    """Read a stream to its end, and return its result."""
    (result,) = [chunk.result for chunk in chunks if chunk.result]
    return result
