"""A request's body, within the limit, and the end of its connection."""

from __future__ import annotations

from collections.abc import AsyncGenerator

from fastapi import Request
from starlette.requests import ClientDisconnect

from mlx_rep.server.errors import HUNG_UP, ApiError

LARGEST_BODY = 32 * 2**20


async def pieces_of(request: Request) -> AsyncGenerator[bytes, None]:
    """Yield a request's body, and stop as soon as it is over the limit."""
    size = 0
    try:
        async for piece in request.stream():
            size += len(piece)
            if size > LARGEST_BODY:
                raise ApiError(413, f"the body is over the limit of {LARGEST_BODY:,} bytes")
            yield piece
    except ClientDisconnect:
        raise ApiError(HUNG_UP, "the client hung up") from None


async def hung_up(request: Request) -> None:
    """Wait for the connection to end. That is told once: after the reply, or as the client goes."""
    while (await request.receive())["type"] != "http.disconnect":
        pass
