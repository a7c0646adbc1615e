"""The one decode loop."""

from __future__ import annotations

from collections.abc import Generator, Iterator

from mlx_rep.engine.answer import Answer
from mlx_rep.engine.sequence import Decision
from mlx_rep.models import backend
from mlx_rep.models.batch import Batch


class BatchError(Exception):
    """A pass that several answers shared has failed, perhaps through no fault of this one."""


class Engine:
    def __init__(self) -> None:
        self.running: list[Answer] = []
        self._batch = Batch()

    def add(self, answer: Answer) -> None:
        """Prefill it, so that the next step can decode it."""
        with answer.isolated():
            answer.catch_up()
        self.running += [answer] * answer.is_running

    def step(self) -> Iterator[Answer]:
        """One pass for every running answer. Yields an answer each time that it takes a token."""
        shared = self._pass_together()
        for answer in self.running:
            with answer.isolated():
                for taken in shared[answer] if answer in shared else _pass_alone(answer):
                    answer.review(taken)
                    yield answer
        self.running = [answer for answer in self.running if answer.is_running]
        self._batch.filter([answer.runner for answer in self.running])

    def _pass_together(self) -> dict[Answer, Iterator[Decision]]:
        """Feed, as one batch, the answers that have nothing better to do alone."""
        batch, crowd = self._batch, len(self.running)
        rows = {a.runner: a for a in self.running if a.would_share(crowd, a.runner in batch.rows)}
        rows = rows if len(rows) > 1 else {}
        try:
            batch.filter(rows)
            for answer in rows.values():
                answer.catch_up()
            batch.extend([runner for runner in rows if runner not in batch.rows])
            sequences = {rows[runner]: rows[runner].sequence for runner in batch.rows}
            if not sequences:
                return {}
            logits = batch.feed([s.next.token for s in sequences.values() if s.next])
        except Exception as error:
            for answer in self.running:
                answer.error = BatchError(error)
            self._batch = Batch()
            return {answer: iter(()) for answer in self.running}
        shared: dict[Answer, Iterator[Decision]] = {answer: iter(()) for answer in sequences}
        for row, (answer, sequence) in enumerate(sequences.items()):
            with answer.isolated():
                shared[answer] = sequence.accept(logits[row : row + 1], [])
        return shared


def _pass_alone(answer: Answer) -> Iterator[Decision]:
    answer.catch_up()
    sequence = answer.sequence
    if not sequence.next:
        return iter(())
    if answer.room <= 0:
        return iter([sequence.accept_last()])
    draft = answer.draft()
    return sequence.accept(answer.runner.feed(sequence.next.token, draft), draft)


def run_alone(answer: Answer) -> Generator[None, None, None]:
    """Yields after each token, and raises the answer's error."""
    engine = Engine()
    with backend.wired_limit(answer.runner.model):
        engine.add(answer)
        while engine.running:
            for _ in engine.step():
                yield
    if answer.error:
        raise answer.error
