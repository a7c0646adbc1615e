"""An answer as text: each token goes through the guard, and the end is a `Result`."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import cached_property, partial

import mlx.core as mx

from mlx_rep.engine.answer import Answer
from mlx_rep.engine.assembly import (
    exempt_ids,
    penalties_after_a_loop,
    penalty_on_words,
    waits_for_evidence,
)
from mlx_rep.engine.grammar import Grammar
from mlx_rep.engine.logprobs import Scored
from mlx_rep.engine.loop import run_alone
from mlx_rep.engine.request import Request
from mlx_rep.engine.schema_guard import SchemaGuard, named_by_field
from mlx_rep.engine.sequence import Decision
from mlx_rep.engine.thinker import budget_of, thinking_of
from mlx_rep.engine.tracing import Tracer
from mlx_rep.guards.detectors import Suspicion
from mlx_rep.guards.guard import BANNED, LOOP, Cut, Guard
from mlx_rep.guards.restating import Restating
from mlx_rep.guards.thinking import Splitter
from mlx_rep.inputs.prompts import Images, Message, Prompt, to_messages
from mlx_rep.inputs.videos import Video
from mlx_rep.models.preparing import ModelInput
from mlx_rep.models.runner import Runner
from mlx_rep.models.vocabulary import Vocabulary
from mlx_rep.processors.protocol import LogitProcessor
from mlx_rep.result import Chunk, Doubt, Result

INTERRUPTED = "interrupted"
_LONGEST_PROOF_DRAFT = 63  # Guesses. Inside a repeat nearly all are right.
_LONGEST_MARK = 32  # Characters of a closing mark, with the token that it begins in.
_A_LONG_REPEAT = (
    300  # Characters. At the token limit, JSON or thinking gives up one that is longer.
)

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
        thinking = thinking_of(request.model, source, settings)
        self.guard = Guard(settings, source.room, thinking)
        self._request = request
        self._settings = settings
        self._messages = messages
        self._vocabulary = classes.vocabulary
        marks = "".join([*thinking.marks, *thinking.marks.values()]).encode()
        skippable = classes.skippable if settings.skip_special_tokens else ()
        self._skipped = {token for token in skippable if self._vocabulary[token] not in marks}
        self.token_logprobs: list[float] = []
        self.scored: list[Scored] = []  # If the sequence ranks its tokens.
        grammar = next((p for p in sequence.processors if isinstance(p, Grammar)), None)
        self._schema_guard = grammar and SchemaGuard(grammar, settings)
        self._gave_up_a_repeat = False
        if grammar and settings.field_confidence:
            sequence.is_scored = True
        # A schema waits for thinking that the prompt opens, or that the model is asked for.
        self._waiting_grammar = grammar if thinking.open or settings.enable_thinking else None
        if self._waiting_grammar:
            self._waiting_grammar.start = self._schema_guard = None
        self._thinking_budget = budget_of(settings)
        exempt = exempt_ids(settings, classes)
        self._tracer = Tracer(self._vocabulary, exempt) if settings.trace else None
        is_watched = waits_for_evidence(settings, request.processors) and not grammar
        prompt_text = partial(_text_of, source.tokens, self._vocabulary)
        self._restating = Restating(prompt_text) if is_watched else None
        self._penalises_words = False
        self._rewinds = 0
        self._sampled = 0
        self._started = 0.0
        self.first_token_at = 0.0
        self._follow_thinking()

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
        cut = self.guard.push(b"" if token in self._skipped else spelling)
        if taken.ranking:
            end = len(self.guard.transcript.text)
            self.scored[taken.position :] = [taken.ranking.read(spell, end)]
        if cut:
            self.apply(cut)
        self._follow_thinking()
        if self._restating and self.is_running:
            self._follow_restating(self._restating)
        # A proof may look past the limit, for as long as that costs no more than reaching it could.
        limit = self._settings.max_tokens
        looks_on = not self._schema_guard and self.guard.is_proving and self.runner.passes < limit
        self.limit = limit + self._settings.loop_horizon if looks_on else limit

    def review(self, taken: Decision) -> None:
        super().review(taken)
        if self._waiting_grammar and self.sequence.finish_reason == "stop":
            self._follow_thinking(has_ended=True)

    def _follow_restating(self, restating: Restating) -> None:
        """Start or suspend the penalty on words. The next token is then decided again."""
        is_needed = restating.needs_a_penalty(self.guard.transcript.text)
        if is_needed != self._penalises_words:
            self._penalises_words = is_needed
            self.sequence.set_passing([self._penalty_on_words] if is_needed else [])
            self.go_back(len(self.sequence.tokens))

    @cached_property
    def _penalty_on_words(self) -> LogitProcessor:
        return penalty_on_words(self._settings, self._request.model.token_classes)

    def _follow_thinking(self, has_ended: bool = False) -> None:
        """Close thinking that has spent its budget, and start the schema once there is none."""
        guard = self.guard
        transcript = guard.transcript
        end = guard.thinking_end
        if end is None:
            repeat = self._long_repeat()
            # At the token limit, a proof that has run out of passes would leave no answer.
            is_stuck = repeat and self.runner.passes >= self._settings.max_tokens - 1
            if has_ended or is_stuck or len(transcript) >= self._thinking_budget:
                self.apply(
                    guard.escape(repeat)
                    if repeat
                    else guard.close_thinking(len(transcript), "thinking budget")
                )
        elif not self._waiting_grammar:
            return
        elif end and transcript.text[end:].strip():  # The mark's last token runs on into the JSON.
            mark = transcript.text.rindex(self._closing_mark(), 0, end)
            self.apply(guard.close_thinking(transcript.token_at(mark), "end of thinking"))
        elif end or has_ended or not guard.thinking.may_open(transcript.text):
            self._start_schema(self._waiting_grammar, len(transcript) if end else 0)

    def _start_schema(self, grammar: Grammar, position: int) -> None:
        """Have the JSON begin after this many tokens."""
        cut = self.guard.take_back(position, "not JSON")
        if self._tracer:
            self._tracer.cut(cut)
        self.go_back(position)
        self._waiting_grammar = None
        self._schema_guard = SchemaGuard(grammar, self._settings, position)

    def _closing_mark(self) -> str:
        opened = self.guard.thinking.opened(self.guard.transcript.text)
        assert opened
        return opened[1]

    def _long_repeat(self) -> Suspicion | None:
        """The repeat at the text's end, if it is worth giving up where room has run out."""
        repeat = self.guard.suspicion
        length = len(self.guard.transcript.text)
        is_long = repeat and (repeat.has_run_long or length - repeat.start > _A_LONG_REPEAT)
        return repeat if is_long else None

    def _close_in_time(self, schema_guard: SchemaGuard, position: int) -> None:
        """Take back a token with which the JSON couldn't end within the limit.

        A repeat that there was no time to prove is left, which makes room for the next fields.
        """
        repeat = self._long_repeat()
        if repeat and self.guard.may_leave_a_loop:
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
        if cut.closes_thinking:
            self._thinking_budget = math.inf
            self.go_back(cut.tokens)
            classes = self._request.model.token_classes
            self.sequence.force(classes.encode("\n" + self._closing_mark()))
            return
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
        reasoning, answer_start = self.guard.thinking.parts(transcript.text)
        return Result(
            text=transcript.text,
            reasoning=reasoning,
            answer_start=answer_start,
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
        text = self.guard.answer_in_place
        loops = [named_by_field(doubt, text) for doubt in self.guard.doubts("stop")]
        return [*loops, *self._schema_guard.doubts(transcript, self.token_logprobs)]

    def release(self) -> str:
        """Return new text that is safe to show. What a waiting schema may take back is not."""
        guard = self.guard
        if not self._waiting_grammar:
            return guard.stream.release()
        if guard.thinking_end is not None:
            return ""
        return guard.stream.release(keep_back=_LONGEST_MARK)

    def chunks(self, waiting: Waiting | None = None) -> Generator[Chunk, None, None]:
        """Decode the answer alone, and yield its text as the guard releases it.

        Ctrl-C still gives the last chunk, with the text so far, and is raised after it.
        """
        splitter = Splitter(self.guard.thinking)
        try:
            with closing(run_alone(self)) as steps:
                for _ in steps:
                    if text := self.release():
                        yield Chunk(text, None, *splitter.add(text))
                    elif waiting and self.guard.suspicion:
                        waiting(self.guard.stream.tokens_held)
        except KeyboardInterrupt:
            yield self._last_chunk(splitter)
            raise
        yield self._last_chunk(splitter)

    def _last_chunk(self, splitter: Splitter) -> Chunk:
        result = self.result()
        text = self.guard.stream.release(everything=True)
        return Chunk(text, result, *splitter.add(text, is_last=True))


def ask(
    request: Request, prompt: Prompt, images: Images, videos: Iterable[Video] = ()
) -> GuardedAnswer:
    """Return an answer to a prompt about some images, which has not been run yet."""
    return GuardedAnswer(request, to_messages(prompt, images, request.settings, videos))


def drain(chunks: Iterator[Chunk]) -> Result:
    """Read a stream to its end, and return its result."""
    (result,) = [chunk.result for chunk in chunks if chunk.result]
    return result


def _text_of(tokens: list[int], vocabulary: Vocabulary) -> str:
    return b"".join(map(vocabulary.__getitem__, tokens)).decode(errors="ignore")
