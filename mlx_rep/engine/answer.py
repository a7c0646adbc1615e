"""An answer in progress, below the text: a sequence and the runner that it decodes on."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from mlx_rep.engine.sequence import Decision, Sequence
from mlx_rep.models.runner import Runner


class Answer:
    def __init__(self, sequence: Sequence, runner: Runner, limit: int) -> None:
        self.sequence, self.runner, self.limit = sequence, runner, limit
        self.error: Exception | None = None

    @property
    def is_running(self) -> bool:
        return not self.sequence.finish_reason and not self.error

    @property
    def room(self) -> int:
        """How many more tokens may be decided after `sequence.next`."""
        return self.limit - len(self.sequence.tokens) - 1

    def catch_up(self) -> None:
        """Bring the cache to the tokens that are kept: at the start, and after any going back."""
        sequence = self.sequence
        if sequence.next:
            self.runner.go_back(len(sequence.tokens))
            return
        sequence.restore()
        if self.room < 0:
            self.reach_limit()
        else:
            sequence.start(self.runner.seek(sequence.tokens))

    def draft(self) -> list[int]:
        return []

    def review(self, taken: Decision) -> None:
        """Called after each token that the sequence takes."""
        if self.is_running and self.room < 0:
            self.reach_limit()

    def reach_limit(self) -> None:
        self.sequence.finish_reason = "length"

    @contextmanager
    def isolated(self) -> Iterator[None]:
        """An exception ends this answer, and no other."""
        try:
            yield
        except Exception as error:
            self.error = error
