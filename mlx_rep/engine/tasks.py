"""Many inputs through the engine, several at a time."""

from __future__ import annotations

import warnings
from collections import deque
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeAlias, TypeVar

from mlx_rep.engine.answer import Answer
from mlx_rep.engine.loop import BatchError, Engine
from mlx_rep.models import backend, memory
from mlx_rep.result import Result

Key = TypeVar("Key", bound=Hashable)
Input = TypeVar("Input")
Value = TypeVar("Value")
# Yields each answer that it needs, and is resumed once that has ended well.
Task: TypeAlias = Generator[Answer, None, Value]


@dataclass
class _Job(Generic[Key]):
    """A task under way. `start` makes it anew, if it has to be tried again.

    `answer` is its next one, while that waits for its prompt to be read.
    """

    key: Key
    start: Callable[[], Task[Result]]
    task: Task[Result]
    answer: Answer | None = None


class Scheduler(Generic[Key]):
    """Keeps up to `rows` tasks going in one engine, and fewer where memory is short.

    Tasks may be added and cancelled between any two steps.
    """

    def __init__(self, rows: int) -> None:
        self._most_rows = rows
        self._engine = Engine()
        self._waiting: deque[_Job[Key]] = deque()
        self._running: dict[Answer, _Job[Key]] = {}
        self._has_told_of_memory = False

    @property
    def is_finished(self) -> bool:
        return not self._waiting and not self._running

    @property
    def has_a_free_row(self) -> bool:
        """Whether a task that is added now would be the next to start."""
        return not self._waiting and len(self._running) < self._most_rows

    @property
    def tokens_held(self) -> int:
        """In the running answers, with their prompts."""
        return sum(len(a.sequence.prompt) + len(a.sequence.tokens) for a in self._running)

    def add(self, key: Key, start: Callable[[], Task[Result]]) -> None:
        """Queue a task. Its result will come from `step`, under this key."""
        self._waiting.append(_Job(key, start, start()))

    def cancel(self, key: Key) -> None:
        """Drop a task, whether it is waiting or running, and free its row."""
        self._waiting = deque(job for job in self._waiting if job.key != key)
        for answer in [answer for answer, job in self._running.items() if job.key == key]:
            self._running.pop(answer).task.close()
            self._engine.remove(answer)

    def step(self) -> list[tuple[Key, Result]]:
        """Start one waiting task, or else make one pass. Returns the tasks that have ended.

        A task that fails ends with a result that has an `error`.
        """
        if not self.may_start_one():
            return self.make_a_pass()
        job = self._waiting.popleft()
        if not job.answer:
            return self._advance(job, None, len(self._running) + 1)
        self._engine.add(job.answer)
        self._running[job.answer] = job
        return []

    def may_start_one(self) -> bool:
        return bool(self._waiting) and self._has_room()

    def make_a_pass(self) -> list[tuple[Key, Result]]:
        """Take the running tasks a pass further. Returns those that have ended."""
        deque(self._engine.step(), maxlen=0)
        rows = len(self._running)
        ended = []
        for answer in [answer for answer in self._running if not answer.is_running]:
            ended += self._advance(self._running.pop(answer), answer.error, rows)
        return ended

    def _has_room(self) -> bool:
        """Whether another task may start, by the limit of rows and by the free memory."""
        if not self._running:
            return True
        if len(self._running) >= self._most_rows:
            return False
        needed = memory.needed_for_a_row([answer.cache_size() for answer in self._running])
        free = memory.free_bytes()
        if needed > free and not self._has_told_of_memory:
            self._has_told_of_memory = True
            warnings.warn(
                f"the batch is held at {len(self._running)} of {self._most_rows} rows: another "
                f"needs {needed / 1e9:.1f} GB, and {max(free, 0) / 1e9:.1f} GB are free",
                stacklevel=2,
            )
        return needed <= free

    def _advance(
        self, job: _Job[Key], error: Exception | None, rows: int
    ) -> list[tuple[Key, Result]]:
        """Run a task on to its next answer or its end. `rows` were running, this one included."""
        try:
            answer = job.task.throw(error) if error else next(job.task)
        except StopIteration as end:
            return [(job.key, end.value)]
        except Exception as failure:
            if rows > 1 and (isinstance(failure, BatchError) or memory.is_device_error(failure)):
                self._retry_with_fewer(job, rows, failure)
                return []
            return [(job.key, Result(error=str(failure) or type(failure).__name__))]
        job.answer = answer
        self._waiting.appendleft(job)
        return []

    def _retry_with_fewer(self, job: _Job[Key], rows: int, failure: Exception) -> None:
        """Halve the batch, and queue the job to be done again from its start."""
        if rows // 2 < self._most_rows:
            self._most_rows = rows // 2
            cause = str(failure) or "out of memory"
            message = f"going on with a batch_size of {self._most_rows}: {cause}"
            warnings.warn(message, stacklevel=2)
        self._waiting.appendleft(_Job(job.key, job.start, job.start()))


def run_each(
    network: object,
    start: Callable[[Input], Task[Result]],
    inputs: Iterable[Input],
    rows: int,
    on_step: Callable[[int], object] = lambda _: None,
) -> Iterator[tuple[int, Input, Result]]:
    """Run a task for each input. Yields the input's number, itself and its result, as they end.

    After each step, `on_step` is given the count of tokens that the running answers hold.
    """
    scheduler = Scheduler[int](rows)
    numbered = enumerate(inputs)
    begun: dict[int, Input] = {}
    with backend.wired_limit(network):
        while True:
            if scheduler.has_a_free_row and (entry := next(numbered, None)):
                number, given = entry
                begun[number] = given
                scheduler.add(number, partial(start, given))
            if scheduler.is_finished:
                return
            for number, result in scheduler.step():
                yield number, begun.pop(number), result
            on_step(scheduler.tokens_held)
