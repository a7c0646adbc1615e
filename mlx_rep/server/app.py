"""The routes."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import StreamingResponse
from starlette.exceptions import HTTPException

from mlx_rep.result import Result
from mlx_rep.server.access import Access
from mlx_rep.server.bodies import hung_up, pieces_of
from mlx_rep.server.errors import HUNG_UP, ApiError
from mlx_rep.server.replies import Reply, event
from mlx_rep.server.requests import Question, parse
from mlx_rep.server.tickets import Event, Ticket
from mlx_rep.server.uploads import Uploads
from mlx_rep.server.worker import Worker
from mlx_rep.settings import Settings

_RETRY_AFTER = 5  # Seconds.
_LONGEST_SILENCE = 2  # Seconds, in a stream.
_LONGEST_WAIT_FOR_A_REFUSAL = 10  # Seconds. Then a stream begins, and an error is its event.


def make_app(
    worker: Worker,
    uploads: Uploads,
    name: str,
    defaults: Settings,
    access: Access,
    log: Callable[[str], None],
) -> FastAPI:
    """Build the routes, which hand each request to `worker`. `name` is the model's."""

    async def check_sender(request: Request) -> None:
        access.check_sender(request.headers)

    async def check_key(request: Request) -> None:
        access.check_key(request.headers)

    app = FastAPI(dependencies=[Depends(check_sender)], openapi_url=None)
    if access.origins:
        app.add_middleware(
            CORSMiddleware, allow_origins=access.origins, allow_methods=["*"], allow_headers=["*"]
        )
    model = {"id": name, "object": "model", "created": int(time.time()), "owned_by": "mlx-rep"}

    @app.exception_handler(ApiError)
    async def refuse(request: Request, error: ApiError) -> Response:
        log(f"{error.status} {error.body()['error']['type']}")  # Its message may quote the request.
        headers = {"Retry-After": str(_RETRY_AFTER)} if error.status in (429, 503) else None
        detail = {"detail": str(error)}  # Where Docling's clients look.
        return _json(error.body() | detail, error.status, headers)

    @app.exception_handler(HTTPException)
    async def no_such_route(request: Request, error: HTTPException) -> Response:
        return await refuse(request, ApiError(error.status_code, str(error.detail)))

    @app.get("/health")
    async def health() -> Response:
        return _json({"status": "ok", "requests": worker.load})

    @app.get("/v1/models", dependencies=[Depends(check_key)])
    async def models() -> Response:
        return _json({"object": "list", "data": [model]})

    @app.get("/v1/models/{wanted:path}", dependencies=[Depends(check_key)])
    async def one_model(wanted: str) -> Response:
        if wanted != name:
            raise ApiError(404, f"model: this server has only {name}", "model")
        return _json(model)

    @app.post("/v1/chat/completions", dependencies=[Depends(check_key)])
    async def complete(request: Request) -> Response:
        worker.check_room()
        body = b"".join([piece async for piece in pieces_of(request)])
        question = await asyncio.to_thread(parse, body, defaults)
        return await _Exchange(worker, question, name, log).respond(request)

    @app.post("/v1/convert/file", dependencies=[Depends(check_key)])
    async def convert(request: Request) -> Response:
        return await served(request, await uploads.convert(request))

    @app.post("/v1/extract", dependencies=[Depends(check_key)])
    async def extract(request: Request) -> Response:
        return await served(request, await uploads.extract(request))

    async def served(request: Request, reply: dict[str, Any]) -> Response:
        log(f"200 {request.url.path}: {len(reply['doubts'])} doubts")
        return await asyncio.to_thread(_json, reply)

    return app


def _json(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(json.dumps(value), status, headers, "application/json")


class _Exchange:
    """One request, from its place in the worker to the last byte of its reply."""

    def __init__(
        self, worker: Worker, question: Question, name: str, log: Callable[[str], None]
    ) -> None:
        self._worker = worker
        self._log = log
        self._loop = asyncio.get_running_loop()
        self._events = asyncio.Queue[Event]()
        self._ticket = Ticket(question, self._receive)
        self._reply = Reply(name, self._ticket)
        self._began = time.perf_counter()

    async def respond(self, request: Request) -> Response:
        """Queue the request, and return its whole reply, or a stream once it has begun."""
        self._worker.add(self._ticket)
        self._watcher = asyncio.create_task(self._watch(request))
        streams = self._ticket.question.body.stream
        first = await self._next_event(_LONGEST_WAIT_FOR_A_REFUSAL if streams else None)
        if isinstance(first, ApiError):
            raise first
        if isinstance(first, Result):
            self._log_result(first)
            return _json(self._reply.whole(first))
        return StreamingResponse(self._stream(), media_type="text/event-stream")

    async def _next_event(self, seconds: float | None) -> Event:
        """The next event, or an empty piece of text if none comes in time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                return await self._events.get()
        return ""

    def _receive(self, item: Event) -> None:
        """Pass an event from the worker's thread to this request's queue."""
        with suppress(RuntimeError):  # The loop has closed, since the server is stopping.
            self._loop.call_soon_threadsafe(self._events.put_nowait, item)

    async def _watch(self, request: Request) -> None:
        """Free the request's row when its connection ends."""
        await hung_up(request)
        self._worker.cancel(self._ticket)
        self._events.put_nowait(ApiError(HUNG_UP, "the client hung up"))

    async def _stream(self) -> AsyncIterator[str]:
        item: Event = ""
        try:
            yield self._reply.first_chunk()
            while isinstance(item := await self._next_event(_LONGEST_SILENCE), str):
                # A comment keeps a client from timing out.
                yield (item and self._reply.text_chunks(item)) or ": working\n\n"
        finally:
            self._worker.cancel(self._ticket)
            if isinstance(item, Result):
                self._log_result(item)
            else:
                self._log(f"{getattr(item, 'status', HUNG_UP)} {self._reply.id} ended early")
        yield event(item.body()) if isinstance(item, ApiError) else self._reply.last_chunks(item)

    def _log_result(self, result: Result) -> None:
        self._log(
            f"200 {self._reply.id} {result.finish_reason}: {result.prompt_tokens} prompt tokens, "
            f"{result.generation_tokens} answer tokens, {result.generation_tps:.1f} tokens/s, "
            f"{time.perf_counter() - self._began:.1f} s, {result.rewinds} rewinds, "
            f"{len(result.doubts)} doubts"
        )
