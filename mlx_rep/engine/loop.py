"""The one decode loop."""

from __future__ import annotations

from collections.abc import Generator, Iterator

from mlx_rep.engine.answer import Answer
from mlx_rep.engine.sequence import Decision
from mlx_rep.models import backend


class Engine:
    def __init__(self) -> None:
        self.running: list[Answer] = []

    def step(self) -> Iterator[Answer]:
        """One pass for every running answer. Yields an answer each time that it takes a token."""
        for answer in self.running:
            with answer.isolated():
                answer.catch_up()
                for taken in _pass_alone(answer) if answer.is_running else ():
                    answer.review(taken)
                    yield answer
        self.running = [answer for answer in self.running if answer.is_running]


def _pass_alone(answer: Answer) -> Iterator[Decision]:
    sequence = answer.sequence
    assert sequence.next
    if answer.room <= 0:
        return iter([sequence.accept_last()])
    draft = answer.draft()
    return sequence.accept(answer.runner.feed(sequence.next.token, draft), draft)


def run_alone(answer: Answer) -> Generator[None, None, None]:
    """Yields after each token, and raises the answer's error."""
    engine = Engine()
    engine.running.append(answer)
    with backend.wired_limit(answer.runner.model):
        while engine.running:
            for _ in engine.step():
                yield
    if answer.error:
        raise answer.error
