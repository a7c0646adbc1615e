"""Work in other processes, since PDFium isn't thread-safe and a bad file can crash it.

loky starts them without running the main script again, so a script needs no `__main__` guard.
"""

from __future__ import annotations

import os
import pickle
import signal
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import lru_cache
from itertools import islice
from queue import Empty, LifoQueue
from typing import Any, TypeVar

import loky

Job = TypeVar("Job")
Value = TypeVar("Value")

_IDLE_SECONDS = 20  # After which a process ends. Its executor starts another when it is needed.
_ONE_THREAD = dict.fromkeys(["OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"], "1")
# Each has one process and one job at a time, so a crash has one culprit.
_spare_executors: LifoQueue[Any] = LifoQueue()


def in_processes(
    work: Callable[[Job], Value], jobs: Iterable[Job], count: int
) -> Iterator[tuple[int, Value | None]]:
    """Yield each job's place and value as they come, and None for one that ended its process.

    Each of `count` processes has its own copy of `work` for all of its jobs.
    """
    shared = uuid.uuid4(), os.getcwd(), pickle.dumps(work)  # noqa: PTH109
    waiting = enumerate(jobs)
    running: dict[Future[Any], tuple[int, Any]] = {}

    def start(executor: Any, place: int, job: Job) -> None:
        running[executor.submit(_do, shared, job)] = place, executor

    try:
        for place, job in islice(waiting, count):
            start(_an_executor(), place, job)
        while running:
            future = wait(running, return_when=FIRST_COMPLETED).done.pop()
            place, executor = running.pop(future)
            try:
                value, messages = future.result()
            except loky.BrokenProcessPool:
                value, messages = None, []
                executor = _an_executor()
            if following := next(waiting, None):
                start(executor, *following)
            else:
                executor.submit(_forget)
                _spare_executors.put(executor)
            for message in messages:
                warnings.warn(message, stacklevel=2)
            yield place, value
    finally:
        for _, executor in running.values():
            executor.shutdown(wait=False, kill_workers=True)


def _an_executor() -> Any:
    try:
        executor = _spare_executors.get_nowait()
        executor.submit(_forget).result()  # Its process may have been killed since.
        return executor
    except (Empty, loky.BrokenProcessPool):
        return loky.ProcessPoolExecutor(
            max_workers=1, timeout=_IDLE_SECONDS, initializer=_leave_ctrl_c, env=_ONE_THREAD
        )


def _leave_ctrl_c() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _do(shared: tuple[uuid.UUID, str, bytes], job: object) -> tuple[object, list[str]]:
    """Return a job's value and its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        value = _work(*shared)(job)
    return value, [str(warning.message) for warning in caught]


@lru_cache(maxsize=1)
def _work(run: uuid.UUID, folder: str, pickled: bytes) -> Callable[[object], object]:
    os.chdir(folder)
    return pickle.loads(pickled)


def _forget() -> None:
    """Drop the last run's work, and with it any file that it has open."""
    _work.cache_clear()
