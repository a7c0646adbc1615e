"""Replies in OpenAI's shapes."""

from __future__ import annotations

import json
import time
import uuid
from dataclasses import asdict
from typing import Any

from mlx_rep.result import Result


class Reply:
    """Holds what all the pieces of one reply have in common."""

    def __init__(self, model: str) -> None:
        self.id = f"chatcmpl-{uuid.uuid4().hex[:24]}"
        self._head = {"id": self.id, "created": int(time.time()), "model": model}

    def whole(self, result: Result, warnings: list[str]) -> dict[str, Any]:
        message = {"role": "assistant", "content": result.answer}
        if result.reasoning:
            message["reasoning_content"] = result.reasoning
        choice = {"index": 0, "message": message, "logprobs": None, **_ending(result, warnings)}
        return self._head | {
            "object": "chat.completion",
            "choices": [choice],
            "usage": _usage(result),
        }

    def first_chunk(self) -> str:
        return self._chunk({"role": "assistant", "content": ""})

    def text_chunks(self, reasoning: str, answer: str) -> str:
        """An event for each of the two that has any text."""
        deltas = {"reasoning_content": reasoning, "content": answer}
        return "".join(self._chunk({name: text}) for name, text in deltas.items() if text)

    def last_chunk(self, result: Result, warnings: list[str]) -> str:
        return self._chunk({}, **_ending(result, warnings))

    def usage_chunk(self, result: Result) -> str:
        tail = {"object": "chat.completion.chunk", "choices": [], "usage": _usage(result)}
        return event(self._head | tail)

    def _chunk(self, delta: dict[str, str], **ending: Any) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": None, **ending}
        return event(self._head | {"object": "chat.completion.chunk", "choices": [choice]})


def event(value: object) -> str:
    return f"data: {json.dumps(value)}\n\n"


def _ending(result: Result, warnings: list[str]) -> dict[str, Any]:
    """Return the keys that say how a choice ended.

    Clients know no third reason, so a loop that had to be cut is "length".
    """
    reason = "stop" if result.finish_reason == "stop" else "length"
    doubts = [asdict(doubt) for doubt in result.doubts]
    return {"finish_reason": reason, "doubts": doubts, "warnings": warnings}


def _usage(result: Result) -> dict[str, int]:
    return {
        "prompt_tokens": result.prompt_tokens,
        "completion_tokens": result.generation_tokens,
        "total_tokens": result.prompt_tokens + result.generation_tokens,
    }
