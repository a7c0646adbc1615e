"""The one decode loop."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from functools import partial
from statistics import median_high
from typing import Any

import mlx.core as mx

from mlx_rep.engine.answer import Answer, Opinion
from mlx_rep.engine.sequence import Decision
from mlx_rep.models import backend
from mlx_rep.models.batch import Batch
from mlx_rep.models.memory import is_device_error
from mlx_rep.models.runner import Runner

_LONGEST_SHARED_DRAFT = 3  # Guesses. Every row of a batch pays for the longest draft.


class BatchError(Exception):
    """A pass that several answers shared has failed, perhaps through no fault of this one."""


class Engine:
    """Holds the running answers, and takes each a pass further at every step."""

    def __init__(self) -> None:
        self.running: list[Answer] = []
        self._batch = Batch()

    def add(self, answer: Answer) -> None:
        """Prefill it, so that the next step can decode it."""
        with answer.isolated():
            answer.catch_up()
        if is_device_error(answer.error):
            self._fail_all(answer.error)
        if answer.is_running:
            self.running.append(answer)

    def remove(self, answer: Answer) -> None:
        """Stop decoding an answer that hasn't ended."""
        self.running = [other for other in self.running if other is not answer]
        self._drop_ended_rows()

    def step(self) -> Iterator[Answer]:
        """One pass for every running answer. Yields an answer each time that it takes a token."""
        for answer in self.running:
            if answer.proposal:
                yield from self._review(answer, partial(self._judge_proposal, answer))
        shared = self._pass_together()
        for answer in self.running:
            if answer in shared:
                yield from self._review(answer, partial(iter, shared[answer]))
            else:
                yield from self._review(answer, partial(_pass_alone, answer))
        self.running = [answer for answer in self.running if answer.is_running]
        self._drop_ended_rows()

    def _review(self, answer: Answer, decide: Callable[[], Iterator[Decision]]) -> Iterator[Answer]:
        """Have an answer look at each token that it takes, until it has a proposal to make."""
        if not answer.is_running:
            return
        with answer.isolated():
            for taken in decide():
                answer.review(taken)
                yield answer
                if answer.proposal:
                    break
        self._spread_device_error(answer)

    def _judge_proposal(self, answer: Answer) -> Iterator[Decision]:
        """Feed the proposed tokens in one pass, and take as many as the proposal accepts.

        If none is taken, the model's own `next` still stands.
        """
        proposal = answer.proposal
        sequence = answer.sequence
        runner = answer.runner
        assert proposal and sequence.next
        answer.proposal = None
        answer.catch_up()
        tokens = proposal.tokens[: answer.room]
        if len(tokens) < 2 or not runner.takes(len(tokens)):
            return iter(())
        if not (self._batch.is_plain and runner.guesses_in_a_batch):
            self._batch.filter([row for row in self._batch.rows if row is not runner])
        if runner in self._batch.rows:
            logits = self._batch.feed_one(runner, tokens)
        else:
            logits = runner.feed(mx.array(tokens[:1]), tokens[1:])
        opinions = _opinions(sequence.next.logits, tokens[:1]) + _opinions(logits[:-1], tokens[1:])
        return sequence.impose(tokens[: proposal.count_accepted(opinions)], logits)

    def _pass_together(self) -> dict[Answer, Iterator[Decision]]:
        """Feed, as one batch, the answers that have nothing better to do alone."""
        batch = self._batch
        rows = self._rows_that_share()
        try:
            batch.filter(rows)
            for answer in rows.values():
                answer.catch_up()
            batch.extend([runner for runner in rows if runner not in batch.rows])
            if not (answers := [rows[runner] for runner in batch.rows]):
                return {}
            drafts = _shared_drafts(answers)
            logits = batch.feed([a.sequence.next.token for a in answers if a.sequence.next], drafts)
        except Exception as error:
            self._fail_all(error)
            return {}
        shared: dict[Answer, Iterator[Decision]] = {}
        for row, (answer, draft) in enumerate(zip(answers, drafts)):
            if answer.is_running:
                with answer.isolated():
                    shared[answer] = answer.sequence.accept(logits[row], draft)
            self._spread_device_error(answer)
        return shared

    def _rows_that_share(self) -> dict[Runner, Answer]:
        """Choose the answers for the batch: two or more of one model, or none."""
        count = len(self.running)
        willing = [
            answer
            for answer in self.running
            if answer.is_running and answer.would_share(count, answer.runner in self._batch.rows)
        ]
        rows = {a.runner: a for a in willing if a.runner.model is willing[0].runner.model}
        return rows if len(rows) > 1 else {}

    def _drop_ended_rows(self) -> None:
        try:
            self._batch.filter([answer.runner for answer in self.running])
        except Exception as error:
            self._fail_all(error)

    def _spread_device_error(self, answer: Answer) -> None:
        """Fail every running answer if this one met an error of the device.

        The device reports late, to whichever row is read next, so no cache can be trusted.
        """
        if len(self.running) > 1 and is_device_error(answer.error):
            self._fail_all(answer.error)

    def _fail_all(self, cause: Exception | None) -> None:
        """End every running answer with a `BatchError`, which the scheduler may retry."""
        for answer in self.running:
            answer.error = BatchError(cause)
        self._batch = Batch()


def _shared_drafts(answers: list[Answer]) -> list[list[int]]:
    """Return a draft for each row of a batch.

    Every row pays for the longest draft, so none is longer than half of the rows can use.
    """
    drafts: list[list[int]] = [[] for _ in answers]
    for answer, draft in zip(answers, drafts):
        with answer.isolated():
            draft += answer.draft(_LONGEST_SHARED_DRAFT, in_a_batch=True)
    width = median_high(map(len, drafts))
    return [draft[:width] for draft in drafts]


def _pass_alone(answer: Answer) -> Iterator[Decision]:
    """Run one pass for an answer outside the batch, and return the tokens that it takes."""
    answer.catch_up()
    sequence = answer.sequence
    if not sequence.next:
        return iter(())
    if answer.room <= 0:
        return iter([sequence.accept_last()])
    draft = answer.draft(answer.longest_draft())
    return sequence.accept(answer.runner.feed(sequence.next.token, draft), draft)


def _opinions(logits: mx.array, tokens: list[int]) -> list[Opinion]:
    """Return the model's opinion of each token, from the row of logits before it."""
    favourites = logits.argmax(-1)
    rows = mx.arange(len(tokens))
    gaps = (logits[rows, favourites] - logits[rows, mx.array(tokens)]).astype(mx.float32)
    mx.eval(favourites, gaps)
    columns: list[Any] = [favourites.tolist(), gaps.tolist()]
    return list(map(Opinion, tokens, *columns))


def run_alone(answer: Answer) -> Generator[None, None, None]:
    """Decode one answer, yielding after each token, and raise its error if it has one."""
    engine = Engine()
    with backend.wired_limit(answer.runner.model):
        engine.add(answer)
        while engine.running:
            for _ in engine.step():
                yield
    if answer.error:
        raise answer.error
