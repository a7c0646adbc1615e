"""The one thread that owns the model, and steps the engine for every request."""

from __future__ import annotations

import copy
import queue
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import InvalidStateError, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlx.core as mx

from mlx_rep.engine.guarded import GuardedAnswer
from mlx_rep.engine.request import Request
from mlx_rep.engine.tasks import Scheduler, Task
from mlx_rep.inputs.prompts import Message
from mlx_rep.models import backend, memory, pauses
from mlx_rep.models.model import Model
from mlx_rep.models.preparing import ModelInput, from_messages
from mlx_rep.result import Result
from mlx_rep.server import tools
from mlx_rep.server.errors import ApiError
from mlx_rep.server.messages import Unpacker
from mlx_rep.server.requests import Question
from mlx_rep.server.tickets import Job, Ticket
from mlx_rep.settings import Settings

_BETWEEN_PASSES = 0.05  # Seconds that a new request may work while others are running.


class Worker:
    """Holds the requests that are waiting or running. `run` is for one thread, the rest for any."""

    def __init__(self, model: Model, defaults: Settings, longest_queue: int) -> None:
        self._model = model
        request = Request(model, defaults)
        GuardedAnswer(request, [Message("user", ["Hi"])])  # A fault in the defaults raises now.
        with suppress(ValueError):  # The first schema reads the whole vocabulary, in one go.
            with_a_schema = Request(model, Settings(json_schema={"type": "null"}))
            GuardedAnswer(with_a_schema, [Message("user", ["Hi"])])
        self._tool_parser = tools.parser_of(model)
        self._helper = ThreadPoolExecutor(1)
        self._helpers_processor = copy.deepcopy(model.processor)  # A tokenizer is for one thread.
        self._rows = request.rows()
        self._scheduler = Scheduler[Ticket | Job](self._rows)
        self._answers: dict[Ticket, GuardedAnswer] = {}
        self._last_pass = 0.0
        self._capacity = self._rows + longest_queue
        self._changes = queue.SimpleQueue[tuple[Ticket | Job, bool] | None]()
        self._lock = threading.Lock()
        self._tickets: set[Ticket] = set()
        self._uploads = 0
        self._jobs: set[Job] = set()
        self._rows_for_jobs = threading.Semaphore(max(self._rows // 2, 1))  # The rest are chats'.
        self._is_stopped = False

    @property
    def load(self) -> int:
        """The requests that are running or waiting."""
        return len(self._tickets) + self._uploads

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

    @contextmanager
    def place_for_an_upload(self) -> Iterator[None]:
        """Count a document among the requests, if there is room."""
        with self._lock:
            self.check_room()
            self._uploads += 1
        try:
            yield
        finally:
            with self._lock:
                self._uploads -= 1

    def submit(self, start: Callable[[], Task[Result]], is_wanted: Callable[[], bool]) -> Job:
        """Queue a task of a document's, once a row is free for one. Cancelling the job drops it."""
        job = Job(start)
        while not self._rows_for_jobs.acquire(timeout=_BETWEEN_PASSES):
            if not is_wanted():
                job.cancel()
                return job
        with self._lock:
            self._jobs.add(job)
        job.add_done_callback(self._drop)
        self._changes.put((job, True))
        if self._is_stopped:
            job.cancel()
        return job

    def _drop(self, job: Any) -> None:
        with self._lock:
            self._jobs.discard(job)
        self._rows_for_jobs.release()
        self._changes.put((job, False))

    def stop(self) -> None:
        """Answer every open request with a 503, and make `run` return."""
        with self._lock:
            self._is_stopped = True
            tickets = self._tickets
            self._tickets = set()
            jobs = list(self._jobs)
        for job in jobs:
            job.cancel()
        for ticket in tickets:
            ticket.send(ApiError(503, "the server is stopping"))
        self._changes.put(None)

    def run(self) -> None:
        """Step the engine for whatever requests there are, until `stop`."""
        with backend.wired_limit(self._model.network), self._helper:
            while not self._is_stopped:
                self._work_until_idle()

    def _work_until_idle(self) -> None:
        """Wait for a request, and work until none is left.

        Each spell has a new scheduler, so a shortage of memory doesn't narrow it for good.
        """
        scheduler = self._scheduler = Scheduler[Ticket | Job](self._rows)
        change = self._changes.get()
        while not self._is_stopped:
            if change:
                ticket, is_wanted = change
                if not is_wanted:
                    scheduler.cancel(ticket)
                elif isinstance(ticket, Job):
                    scheduler.add(ticket, ticket.start)
                else:
                    scheduler.add(ticket, partial(self._task, ticket))
            change = None if self._changes.empty() else self._changes.get()
            if change:
                continue
            if scheduler.is_finished:
                return
            keeps_others_waiting = self._answers and scheduler.may_start_one()
            with pauses.filled_by(self._meanwhile if keeps_others_waiting else None):
                ended = scheduler.step()
            self._deliver(ended)

    def _meanwhile(self) -> None:
        """Take the running answers a pass further, while a new one is made ready."""
        if time.perf_counter() - self._last_pass > _BETWEEN_PASSES:
            self._deliver(self._scheduler.make_a_pass())
            self._last_pass = time.perf_counter()

    def _deliver(self, ended: list[tuple[Ticket | Job, Result]]) -> None:
        for ticket, answer in self._answers.items():
            if not answer.error:
                ticket.pass_on(answer)
        for key, result in ended:
            if isinstance(key, Ticket):
                self._finish(key, result)
            else:
                with suppress(InvalidStateError):  # It has just been cancelled.
                    key.set_result(result)

    def _task(self, ticket: Ticket) -> Task[Result]:
        """Answer one request. A failure that is the request's own is noted as its `fault`."""
        with TemporaryDirectory() as folder:
            try:
                answer = self._answer(ticket, Path(folder))
            except (ValueError, TypeError, RecursionError) as error:
                ticket.fault = ticket.question.refusal(error)
                raise
            self._answers[ticket] = answer
            ticket.begin(answer)
            try:
                yield answer
            except ValueError as error:
                if not memory.is_device_error(error):
                    ticket.fault = ticket.question.refusal(error)
                raise
            finally:
                del self._answers[ticket]
        result = answer.result()
        ticket.pass_on(answer, is_whole=True)
        return result

    def _answer(self, ticket: Ticket, folder: Path) -> GuardedAnswer:
        """Prepare a request's answer, and note the warnings that its settings give."""
        question = ticket.question
        body = question.body
        with warnings.catch_warnings(record=True) as raised:
            warnings.simplefilter("always", UserWarning)
            preparing = self._helper.submit(self._prepared, question, folder)
            while not wait([preparing], _BETWEEN_PASSES / 10).done:
                pauses.pause()
            messages, source = preparing.result()
            settings = question.settings
            if settings.temperature and settings.seed is None:
                settings = settings.replace(seed=ticket.seed)  # So that a second try says the same.
            if source.room is not None and source.room < settings.max_tokens:
                settings = settings.replace(max_tokens=source.room)
            if self._tool_parser and tools.offered(body) and not tools.must_call(body):
                settings = _open_to_calls(settings)
                ticket.calls = tools.CallReader(body, self._tool_parser)
            request = Request(self._model, settings, predicted=question.predicted)
            answer = GuardedAnswer(request, messages, source)
        answer.sequence.favourites_to_rank = body.top_logprobs if body.logprobs else None
        ticket.warnings = list(dict.fromkeys(str(warning.message) for warning in raised))
        return answer

    def _prepared(self, question: Question, folder: Path) -> tuple[list[Message], ModelInput]:
        """Open and tokenise a prompt. That can make no pauses, so it is the helper thread's."""
        settings = question.settings
        messages = Unpacker(settings, folder).messages(question.body.messages)
        messages = tools.told(messages, question.body, bool(self._tool_parser))
        media = self._model.token_classes.media
        network = self._model.network
        source = from_messages(network, self._helpers_processor, messages, settings, media)
        mx.eval(source.arrays)  # Another thread couldn't finish this one's lazy arrays.
        return messages, source

    def _finish(self, ticket: Ticket, result: Result) -> None:
        """Send a request its result or its error, unless its client has gone."""
        if not self._forget(ticket):
            return
        if result.error:
            ticket.send(ticket.fault or ApiError(500, result.error))
        elif ticket.question.body.stream and ticket.sent != result.text:
            ticket.send(ApiError(500, "the answer had to be begun again, and came out otherwise"))
        else:
            ticket.send(result)

    def _forget(self, ticket: Ticket) -> bool:
        """Drop a ticket, and return whether it was still open."""
        with self._lock:
            was_there = ticket in self._tickets
            self._tickets.discard(ticket)
        return was_there


def _open_to_calls(settings: Settings) -> Settings:
    """Return settings under which the model can write a tool call, and it is seen."""
    if settings.json_schema:
        raise ValueError("json_schema would let no tool be called: set tool_choice to none")
    if settings.skip_special_tokens:
        warnings.warn("skip_special_tokens would hide a tool call, so it is off", stacklevel=2)
    return settings.replace(skip_special_tokens=False)
