"""The one thread that owns the model, and steps the engine for every request."""

from __future__ import annotations

import queue
import secrets
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias

from mlx_rep.engine.guarded import GuardedAnswer
from mlx_rep.engine.request import Request
from mlx_rep.engine.tasks import Scheduler, Task
from mlx_rep.guards.thinking import Thinking
from mlx_rep.inputs.prompts import Message
from mlx_rep.models import backend, memory
from mlx_rep.models.model import Model
from mlx_rep.result import Result
from mlx_rep.server.errors import ApiError
from mlx_rep.server.requests import Question
from mlx_rep.settings import Settings

# A piece of text, or else the end. The first piece is empty, and says that the request is sound.
Event: TypeAlias = str | Result | ApiError


@dataclass(eq=False)
class Ticket:
    """A request's place in the worker. `send` is called in the worker's thread, and never waits."""

    question: Question
    send: Callable[[Event], None]
    warnings: list[str] = field(default_factory=list)
    seed: int = field(default_factory=lambda: secrets.randbits(31))
    answer: GuardedAnswer | None = None
    thinking: Thinking = field(default_factory=lambda: Thinking({}))
    fault: ApiError | None = None
    sent: str = ""
    released: str = ""  # By the present answer, which is a second try if memory ran out.


class Worker:
    """Holds the requests that are waiting or running. `run` is for one thread, the rest for any."""

    def __init__(self, model: Model, defaults: Settings, longest_queue: int) -> None:
        self._model = model
        request = Request(model, defaults)
        GuardedAnswer(request, [Message("user", ["Hi"])])  # A fault in the defaults raises now.
        self._rows = request.rows()
        self._capacity = self._rows + longest_queue
        self._changes = queue.SimpleQueue[tuple[Ticket, bool] | None]()
        self._lock = threading.Lock()
        self._tickets: set[Ticket] = set()
        self._is_stopped = False

    @property
    def load(self) -> int:
        """The requests that are running or waiting."""
        return len(self._tickets)

    def check_room(self) -> None:
        """Raise a 429 if the queue is full, or a 503 if the server is stopping."""
        if self._is_stopped:
            raise ApiError(503, "the server is stopping")
        if self.load >= self._capacity:
            raise ApiError(429, f"the server has {self.load} requests, and its queue is full")

    def add(self, ticket: Ticket) -> None:
        """Queue a request, if there is room."""
        with self._lock:
            self.check_room()
            self._tickets.add(ticket)
        self._changes.put((ticket, True))

    def cancel(self, ticket: Ticket) -> None:
        """Free a request's row. One that has ended is left alone."""
        if self._forget(ticket):
            self._changes.put((ticket, False))

    def stop(self) -> None:
        """Answer every open request with a 503, and make `run` return."""
        with self._lock:
            self._is_stopped = True
            tickets = self._tickets
            self._tickets = set()
        for ticket in tickets:
            ticket.send(ApiError(503, "the server is stopping"))
        self._changes.put(None)

    def run(self) -> None:
        """Step the engine for whatever requests there are, until `stop`."""
        with backend.wired_limit(self._model.network):
            while not self._is_stopped:
                self._work_until_idle()

    def _work_until_idle(self) -> None:
        """Wait for a request, and work until none is left.

        Each spell has a new scheduler, so a shortage of memory doesn't narrow it for good.
        """
        scheduler = Scheduler[Ticket](self._rows)
        streaming: set[Ticket] = set()
        change = self._changes.get()
        while not self._is_stopped:
            if change:
                ticket, is_wanted = change
                if is_wanted:
                    scheduler.add(ticket, partial(self._task, ticket, streaming))
                else:
                    scheduler.cancel(ticket)
            change = None if self._changes.empty() else self._changes.get()
            if change:
                continue
            if scheduler.is_finished:
                return
            ended = scheduler.step()
            for ticket in list(streaming):
                if ticket.answer and not ticket.answer.error:
                    _pass_on(ticket, ticket.answer.release())
            for ticket, result in ended:
                self._finish(ticket, result)

    def _task(self, ticket: Ticket, streaming: set[Ticket]) -> Task[Result]:
        """Answer one request. A failure that is the request's own is noted as its `fault`."""
        try:
            answer = self._answer(ticket)
        except (ValueError, TypeError) as error:
            ticket.fault = ApiError(400, str(error))
            raise
        ticket.answer = answer
        ticket.thinking = answer.guard.thinking
        ticket.released = ""
        if ticket.question.streams:
            streaming.add(ticket)
            ticket.send("")
        try:
            yield answer
        except Exception as error:
            is_the_requests = isinstance(error, ValueError) and not memory.is_device_error(error)
            ticket.fault = ApiError(400, str(error)) if is_the_requests else None
            raise
        finally:
            streaming.discard(ticket)
            ticket.answer = None
        result = answer.result()
        if ticket.question.streams:
            _pass_on(ticket, answer.guard.stream.release(everything=True))
        return result

    def _answer(self, ticket: Ticket) -> GuardedAnswer:
        """Prepare a request's answer, and note the warnings that its settings give."""
        question = ticket.question
        settings = ticket.question.settings
        if settings.temperature and settings.seed is None:
            settings = settings.replace(seed=ticket.seed)  # So that a second try says the same.
        with warnings.catch_warnings(record=True) as raised:
            warnings.simplefilter("always", UserWarning)
            messages = question.messages()
            source = self._model.prepare(messages, settings)
            if source.room is not None and source.room < settings.max_tokens:
                settings = settings.replace(max_tokens=source.room)
            request = Request(self._model, settings, predicted=question.predicted)
            answer = GuardedAnswer(request, messages, source)
        ticket.warnings = list(dict.fromkeys(str(warning.message) for warning in raised))
        return answer

    def _finish(self, ticket: Ticket, result: Result) -> None:
        """Send a request its result or its error, unless its client has gone."""
        if not self._forget(ticket):
            return
        if result.error:
            ticket.send(ticket.fault or ApiError(500, result.error))
        elif ticket.question.streams and ticket.sent != result.text:
            ticket.send(ApiError(500, "the answer had to be begun again, and came out otherwise"))
        else:
            ticket.send(result)

    def _forget(self, ticket: Ticket) -> bool:
        """Drop a ticket, and return whether it was still open."""
        with self._lock:
            was_there = ticket in self._tickets
            self._tickets.discard(ticket)
        return was_there


def _pass_on(ticket: Ticket, text: str) -> None:
    """Send newly released text to a stream.

    Streamed text is never taken back, so a second try sends only what goes beyond the first.
    """
    ticket.released += text
    if len(ticket.released) > len(ticket.sent) and ticket.released.startswith(ticket.sent):
        ticket.send(ticket.released[len(ticket.sent) :])
        ticket.sent = ticket.released
