"""Places in long work, such as reading a prompt, at which a server lets other answers go on."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_TOKENS_BETWEEN_PAUSES = 64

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


def tokens_at_once(wanted: int) -> int:
    """How many of a prompt's tokens to feed in a pass."""
    return min(wanted, _TOKENS_BETWEEN_PAUSES) if _other_work.get() else wanted
