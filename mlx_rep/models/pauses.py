"""Places in long work, such as reading a prompt, at which a server lets other answers go on."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_SECONDS_BETWEEN_PAUSES = 0.2
_FEWEST_TOKENS = 64  # A narrower pass takes nearly as long.

_other_work: ContextVar[Callable[[], None] | None] = ContextVar("other_work", default=None)


@contextmanager
def filled_by(work: Callable[[], None] | None) -> Iterator[None]:
    """Have `work` called at each pause in this thread."""
    token = _other_work.set(work)
    try:
        yield
    finally:
        _other_work.reset(token)


def pause() -> None:
    """Do the other work, if there is any. It makes no pauses of its own."""
    if work := _other_work.get():
        with filled_by(None):
            work()


class Pace:
    """Sizes the chunks of a prompt by the time that the last one took, while other work waits."""

    def __init__(self) -> None:
        self._tokens = _FEWEST_TOKENS

    @contextmanager
    def chunk(self, wanted: int) -> Iterator[int]:
        """Yield how many tokens to feed. They must have been computed when the block ends."""
        count = min(wanted, self._tokens) if _other_work.get() else wanted
        began = time.perf_counter()
        yield count
        in_time = count * _SECONDS_BETWEEN_PAUSES / (time.perf_counter() - began)
        self._tokens = max(int(in_time), _FEWEST_TOKENS)
