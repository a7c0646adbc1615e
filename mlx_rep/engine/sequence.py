"""One answer's tokens, and all the state that decides the next one."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import mlx.core as mx

from mlx_rep.engine.assembly import Processors, SampleFunction
from mlx_rep.engine.logprobs import Ranking
from mlx_rep.engine.tracing import Observation, observe
from mlx_rep.processors.chain import Chain
from mlx_rep.processors.protocol import LogitProcessor, resume
from mlx_rep.processors.token_set import TokenSet
from mlx_rep.processors.window import PenaltyWindow
from mlx_rep.sampling import rows
from mlx_rep.sampling.sampler import Sampler


@dataclass
class Decision:
    """A token that is queued on the device. `read` waits for it."""

    token: mx.array
    best_logit: mx.array
    position: int
    observation: Observation | None
    logits: mx.array  # After the processors.
    logprob: mx.array | None  # The token's, if the sequence is scored.
    ranking: Ranking | None = None
    state: tuple[Chain, Any] | None = None  # What it left, if later decisions were built on that.
    is_read: bool = False

    @property
    def logprobs(self) -> mx.array:
        return _normalised(self.logits)[0]

    def read(self) -> int:
        """Wait for the token and return it. Raises if the logits allowed none, or overflowed."""
        best = float(self.best_logit)
        self.is_read = True
        if best == -math.inf:
            raise ValueError(
                f"every token is banned at position {self.position}: at least one must be allowed"
            )
        if not math.isfinite(best):
            raise ValueError(
                f"the logits hold {'NaN' if math.isnan(best) else 'infinity'} at position "
                f"{self.position}: the model overflowed (try dtype float32), or a logits "
                "processor is at fault"
            )
        return int(self.token)


class Sequence:
    """Holds an answer's tokens, processors, sampler and bans.

    It runs one decision ahead: `next` is queued before the token before it is taken. That keeps the
    device busy, and it gives processors and the sampler one order of calls, however many tokens a
    pass has. `next` is None at the start and after going back.
    """

    def __init__(
        self,
        prompt: list[int],
        prompt_mask: list[bool],
        processors: Processors,
        sampler: SampleFunction,
        exempt: frozenset[int],
        end: frozenset[int],
        trace: bool = False,
    ) -> None:
        self.prompt = prompt
        self.prompt_mask = prompt_mask
        self.end = end
        self.tokens: list[int] = []
        self.next: Decision | None = None
        self.is_scored = False
        self.favourites_to_rank: int | None = None
        self.finish_reason: str | None = None
        self._chain = Chain(Chain(), *processors)  # The first holds those that come and go.
        self._sampler = sampler
        self._exempt = TokenSet(exempt)
        self._trace = trace
        self._bans: dict[int, list[int]] = {}
        self._forced: dict[int, int] = {}

    def restore(self) -> None:
        """Bring the processors to the tokens that are kept."""
        mask = self.prompt_mask + [token in self._exempt.ids for token in self.tokens]
        resume(self._chain, PenaltyWindow(self.prompt, self.tokens, mask))

    def add_processors(self, processors: Processors) -> None:
        """Put processors before the others, from the next `restore` on."""
        passing, *others = self._chain.processors
        self._chain = Chain(passing, *processors, *others)

    def set_passing(self, processors: Processors) -> None:
        """Use these first, from the next `restore` on, in place of the last that were set."""
        self._chain = Chain(Chain(*processors), *self._chain.processors[1:])

    @property
    def processors(self) -> list[LogitProcessor]:
        return self._chain.processors

    def start(self, logits: mx.array) -> None:
        """Queue `next`, from the logits that follow the tokens that are kept."""
        self.next = self._decide(logits, len(self.tokens))
        _queue([self.next])

    def accept(self, logits: mx.array, draft: list[int]) -> Iterator[Decision]:
        """Take `next`, and then each token of the draft that is decided just as it was guessed.

        `logits` has a row after `next` and one after each guess. Our own processors can be set
        back, so all rows are queued at once. A caller's never see a row that isn't reached.
        """
        at_once = bool(draft) and self._chain.can_run_ahead and type(self._sampler) is Sampler
        decisions = self._decide_rows(logits, draft, keep_states=at_once)
        queued = list(decisions) if at_once else list(islice(decisions, 1))
        _queue(queued)
        return self._take_agreed(chain(queued, decisions), draft)

    def impose(self, tokens: list[int], logits: mx.array) -> Iterator[Decision]:
        """Take these tokens in place of the model's own. `logits` has a row after each."""
        assert self.next
        before = self.next.logits
        certain = mx.array(0.0)
        for row, token in enumerate(tokens):
            position = len(self.tokens)
            array = mx.array([token], self.next.token.dtype)
            seen = observe([("", before)], array) if self._trace else None
            self.next = Decision(array, certain, position, seen, before, certain)
            self._notice(array)
            before = logits[row : row + 1]
            following = self.next
            if row == len(tokens) - 1:
                following = self._decide(before, position + 1)
                _queue([following])
            yield self._take(following)
            if self.finish_reason or not self.next:
                return

    def accept_last(self) -> Decision:
        """Take `next`, and decide nothing after it."""
        assert self.next
        self._notice(self.next.token)
        return self._take(None)

    def go_back(self, keep: int, ban: Iterable[int] = ()) -> None:
        """Keep `keep` tokens, and ban these ids from coming next. Bans at a position add up."""
        self._bans = {at: banned for at, banned in self._bans.items() if at <= keep}
        self._bans.setdefault(keep, []).extend(ban)
        del self.tokens[keep:]
        self.next = None
        self.finish_reason = None

    def force(self, tokens: list[int]) -> None:
        """Make these the next tokens, whatever the processors say. It follows a `go_back`."""
        self._forced = dict(enumerate(tokens, len(self.tokens)))

    def _take_agreed(self, decisions: Iterator[Decision], draft: list[int]) -> Iterator[Decision]:
        for decision, guess in zip(decisions, [*draft, None]):
            if decision.state and isinstance(self._sampler, Sampler):
                self._chain, random_state = decision.state
                self._sampler.random.setstate(random_state)
            yield self._take(decision)
            if self.finish_reason or not self.next or guess is None or decision.read() != guess:
                return

    def _take(self, following: Decision | None) -> Decision:
        """Add `next` to the tokens, or end if it is an end token, and make `following` next."""
        assert self.next
        taken = self.next
        self.next = following
        if (token := taken.read()) in self.end:
            self.finish_reason = "stop"
        else:
            self.tokens.append(token)
        return taken

    def _decide_rows(
        self, logits: mx.array, draft: list[int], keep_states: bool
    ) -> Iterator[Decision]:
        assert self.next
        first = self.next
        dtype = self.next.token.dtype
        for row, before in enumerate([first.token, *(mx.array([t], dtype) for t in draft)]):
            self._notice(before)
            decision = self._decide(logits[row : row + 1], first.position + 1 + row)
            if keep_states and isinstance(self._sampler, Sampler):
                decision.state = self._chain.clone(), self._sampler.random.getstate()
            yield decision

    def _notice(self, token: mx.array) -> None:
        self._chain.did_sample(token, self._exempt.contains(token))

    def _decide(self, logits: mx.array, position: int) -> Decision:
        """Run the processors and the sampler on one row of logits, without reading the device."""
        # In bfloat16 a small penalty would round away.
        stages = [("", logits.astype(mx.float32))]
        for name, processor in self._chain.stages():
            stages.append((name, processor.process(stages[-1][1])))
        if banned := self._bans.get(position):
            ban = mx.put_along_axis(stages[-1][1], mx.array([banned]), mx.array(-mx.inf), -1)
            stages.append(("rewind", ban))
        if position in self._forced:
            is_forced = mx.arange(logits.size)[None] == self._forced[position]
            stages.append(("end of thinking", mx.where(is_forced, 0.0, -mx.inf)))
        final = stages[-1][1]
        if isinstance(self._sampler, Sampler):
            token = self._sampler(final)
        else:  # Samplers written for mlx-vlm and mlx-lm expect log-probabilities.
            token = mx.array(self._sampler(_normalised(final))).reshape(1)
        observation = observe(stages, token) if self._trace else None
        logprob = final[0, token] - rows.rough_logsumexp(final) if self.is_scored else None
        count = self.favourites_to_rank
        ranking = None if count is None else Ranking.of(stages[0][1], token, count)
        return Decision(token, final.max(), position, observation, final, logprob, ranking)


def _normalised(logits: mx.array) -> mx.array:
    return logits - mx.logsumexp(logits, -1, keepdims=True)


def _queue(decisions: list[Decision]) -> None:
    """Queue decisions as one piece of work, so that only the first read has to wait."""
    mx.async_eval([(d.token, d.best_logit, d.observation, d.logprob, d.ranking) for d in decisions])
