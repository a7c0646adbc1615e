"""Many inputs through the engine, several at a time."""

from __future__ import annotations

import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeAlias, TypeVar

from mlx_rep.engine.answer import Answer
from mlx_rep.engine.loop import BatchError, Engine
from mlx_rep.models import backend
from mlx_rep.models.batch import has_room_for_a_row, is_out_of_memory
from mlx_rep.result import Result

Input = TypeVar("Input")
Value = TypeVar("Value")
# Yields each answer that it needs, and is resumed once that has ended well.
Task: TypeAlias = Generator[Answer, None, Value]


@dataclass
class _Row(Generic[Input]):
    number: int
    given: Input
    task: Task[Result]


class Scheduler(Generic[Input]):
    """Keeps up to `rows` tasks going, and fewer once memory has run out."""

    def __init__(self, network: object, start: Callable[[Input], Task[Result]], rows: int) -> None:
        self._network, self._start, self._most = network, start, rows
        self._engine = Engine()
        self._rows: dict[Answer, _Row[Input]] = {}
        self._again: deque[tuple[int, Input]] = deque()

    def run(self, inputs: Iterable[Input]) -> Iterator[tuple[int, Input, Result]]:
        """Each input's number, itself and its result, as they finish. A failure is a result too."""
        fresh = enumerate(inputs)
        with backend.wired_limit(self._network):
            while True:
                while self._has_room() and (
                    entry := self._again.popleft() if self._again else next(fresh, None)
                ):
                    yield from self._advance(_Row(*entry, self._start(entry[1])))
                if not self._rows:
                    return
                deque(self._engine.step(), maxlen=0)
                crowd = len(self._rows)
                for answer in [answer for answer in self._rows if not answer.is_running]:
                    yield from self._advance(self._rows.pop(answer), answer.error, crowd)

    def _has_room(self) -> bool:
        return not self._rows or (len(self._rows) < self._most and has_room_for_a_row())

    def _advance(
        self, row: _Row[Input], error: Exception | None = None, crowd: int = 1
    ) -> Iterator[tuple[int, Input, Result]]:
        try:
            self._rows[answer := row.task.throw(error) if error else next(row.task)] = row
            self._engine.add(answer)
        except StopIteration as end:
            yield row.number, row.given, end.value
        except Exception as failure:
            crowd = max(crowd, len(self._rows) + 1)
            if crowd > 1 and (isinstance(failure, BatchError) or is_out_of_memory(failure)):
                self._retry_with_fewer(row, crowd, failure)
            else:
                yield row.number, row.given, Result(error=str(failure) or type(failure).__name__)

    def _retry_with_fewer(self, row: _Row[Input], crowd: int, failure: Exception) -> None:
        if crowd // 2 < self._most:
            self._most = crowd // 2
            cause = str(failure) or "out of memory"
            warnings.warn(f"going on with a batch_size of {self._most}: {cause}", stacklevel=2)
        self._again.append((row.number, row.given))


def in_order(numbered: Iterable[tuple[int, Value]]) -> Iterator[Value]:
    """Values that are numbered from 0, each as soon as those before it have come."""
    early: dict[int, Value] = {}
    wanted = 0
    for number, value in numbered:
        early[number] = value
        while wanted in early:
            yield early.pop(wanted)
            wanted += 1
