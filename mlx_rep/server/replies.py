"""Replies in OpenAI's shapes, whole or as a stream."""

from __future__ import annotations

import json
import time
import uuid
from dataclasses import asdict
from typing import Any

from mlx_rep.engine.logprobs import Choice, Scored
from mlx_rep.guards.thinking import Splitter
from mlx_rep.result import Result
from mlx_rep.server.tickets import Ticket
from mlx_rep.server.tools import Sorted

_LEAST_LOGPROB = -9999.0  # OpenAI's, since JSON has no infinity.


class Reply:
    """Holds what all the pieces of one reply have in common, and how far its stream has come."""

    def __init__(self, model: str, ticket: Ticket) -> None:
        self.id = f"chatcmpl-{uuid.uuid4().hex[:24]}"
        self._head = {"id": self.id, "created": int(time.time()), "model": model}
        self._ticket = ticket
        self._splitter: Splitter | None = None
        self._length = 0  # Of the text so far, with its thinking.
        self._answer = ""
        self._content_sent = 0
        self._tokens_sent = 0

    def whole(self, result: Result) -> dict[str, Any]:
        parts = self._sorted(result)
        content = parts.content if parts.content or not parts.calls else None
        message: dict[str, Any] = {"role": "assistant", "content": content}
        if result.reasoning:
            message["reasoning_content"] = result.reasoning
        if parts.calls:
            message["tool_calls"] = parts.calls
        logprobs = self._logprobs(result.answer_start, len(result.text))
        choice = {"index": 0, "message": message, "logprobs": logprobs}
        return self._head | {
            "object": "chat.completion",
            "choices": [choice | self._ending(result, parts)],
            "usage": _usage(result),
        }

    def first_chunk(self) -> str:
        return self._chunk({"role": "assistant", "content": ""})

    def text_chunks(self, piece: str, is_last: bool = False) -> str:
        """The events for more of the text. What may be a tool call waits for the end."""
        self._splitter = self._splitter or Splitter(self._ticket.thinking)
        reasoning, answer = self._splitter.add(piece, is_last)
        self._length += len(piece)
        self._answer += answer
        events = self._chunk({"reasoning_content": reasoning}) if reasoning else ""
        words = self._ticket.calls.sure_words(self._answer)
        return events + self._content_chunk(words, len(words))

    def last_chunks(self, result: Result) -> str:
        events = self.text_chunks("", is_last=True)
        parts = self._sorted(result)
        events += self._content_chunk(parts.content, len(result.answer))
        for index, call in enumerate(parts.calls):
            events += self._chunk({"tool_calls": [{"index": index, **call}]})
        rest = self._logprobs(result.answer_start, len(result.text))
        events += self._chunk({}, logprobs=rest, **self._ending(result, parts))
        if self._ticket.question.body.stream_options.include_usage:
            tail = {"object": "chat.completion.chunk", "choices": [], "usage": _usage(result)}
            events += event(self._head | tail)
        return events + "data: [DONE]\n\n"

    def _sorted(self, result: Result) -> Sorted:
        keeps_stop = self._ticket.question.body.include_stop_str_in_output
        return self._ticket.calls.sorted(result.answer + self._ticket.stop_string * keeps_stop)

    def _content_chunk(self, content: str, covered: int) -> str:
        """The event for what is new in the content, which covers so much of the answer."""
        if not (fresh := content[self._content_sent :]):
            return ""
        self._content_sent = len(content)
        start = self._length - len(self._answer)
        return self._chunk({"content": fresh}, logprobs=self._logprobs(start, start + covered))

    def _logprobs(self, start: int, end: int) -> dict[str, Any] | None:
        """Those of the tokens that end in this span of the text, and that haven't been sent."""
        if not self._ticket.question.body.logprobs:
            return None
        fresh = [token for token in self._ticket.scored[self._tokens_sent :] if token.end <= end]
        self._tokens_sent += len(fresh)
        return {"content": [_scored(token) for token in fresh if token.end > start or not start]}

    def _chunk(self, delta: dict[str, Any], **more: Any) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": None, **more}
        return event(self._head | {"object": "chat.completion.chunk", "choices": [choice]})

    def _ending(self, result: Result, parts: Sorted) -> dict[str, Any]:
        """The keys that say how a choice ended. Clients know no "loop", so it is "length"."""
        reason = "tool_calls" if parts.calls else "stop"
        return {
            "finish_reason": reason if result.finish_reason == "stop" else "length",
            "doubts": [asdict(doubt) for doubt in result.doubts],
            "warnings": [*self._ticket.question.warnings, *self._ticket.warnings, *parts.warnings],
        }


def event(value: object) -> str:
    return f"data: {json.dumps(value)}\n\n"


def _scored(token: Scored) -> dict[str, Any]:
    return _choice(token.taken) | {"top_logprobs": list(map(_choice, token.favourites))}


def _choice(choice: Choice) -> dict[str, Any]:
    return {
        "token": choice.spelling.decode(errors="backslashreplace"),
        "bytes": list(choice.spelling),
        "logprob": max(choice.logprob, _LEAST_LOGPROB),
    }


def _usage(result: Result) -> dict[str, Any]:
    return {
        "prompt_tokens": result.prompt_tokens,
        "completion_tokens": result.generation_tokens,
        "total_tokens": result.prompt_tokens + result.generation_tokens,
        "prompt_tokens_details": {"cached_tokens": result.cached_tokens},
    }
