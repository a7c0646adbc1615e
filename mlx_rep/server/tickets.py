"""A request's place in the worker: what the worker's thread and the HTTP thread share of it."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeAlias

from mlx_rep.engine.guarded import GuardedAnswer
from mlx_rep.engine.logprobs import Scored
from mlx_rep.engine.tasks import Task
from mlx_rep.guards.thinking import Thinking
from mlx_rep.result import Result
from mlx_rep.server.errors import ApiError
from mlx_rep.server.requests import Question
from mlx_rep.server.tools import CallReader

# A piece of text, or else the end. The first piece is empty, and says that the request is sound.
Event: TypeAlias = str | Result | ApiError


class Ticket:
    """Only the worker writes to it. `send` is called in the worker's thread, and never waits."""

    def __init__(self, question: Question, send: Callable[[Event], None]) -> None:
        self.question = question
        self.send = send
        self.seed = secrets.randbits(31)
        self.warnings: list[str] = []
        self.thinking = Thinking({})
        self.calls = CallReader(question.body)
        self.scored: list[Scored] = []  # The tokens of the text that has been released.
        self.stop_string = ""
        self.fault: ApiError | None = None
        self.sent = ""
        self._released = ""  # By the present answer, which is a second try if memory ran out.

    def begin(self, answer: GuardedAnswer) -> None:
        self.thinking = answer.guard.thinking
        self._released = ""
        if self.question.body.stream:
            self.send("")

    def pass_on(self, answer: GuardedAnswer, is_whole: bool = False) -> None:
        """Send a stream the text that its answer has released.

        Streamed text is never taken back, so a second try sends only what goes beyond the first.
        """
        if not (is_whole or self.question.body.stream):
            return
        stream = answer.guard.stream
        self._released += stream.release(everything=True) if is_whole else answer.release()
        count = len(answer.guard.transcript) if is_whole else stream.tokens_released
        fresh = answer.scored[len(self.scored) : count]
        self.scored += [token._replace(end=min(token.end, stream.released)) for token in fresh]
        self.stop_string = answer.guard.stop_string
        has_more = len(self._released) > len(self.sent) and self._released.startswith(self.sent)
        if has_more and self.question.body.stream:
            self.send(self._released[len(self.sent) :])
            self.sent = self._released


class Job(Future[Result]):
    """A task of a document's, which runs in the worker's thread beside the chats."""

    def __init__(self, start: Callable[[], Task[Result]]) -> None:
        super().__init__()
        self.start = start
        self.add_done_callback(
            lambda _: vars(self).update(start=lambda: iter(()))
        )  # Frees its page.
