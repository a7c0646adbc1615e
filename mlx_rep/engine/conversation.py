"""A conversation that keeps its cache, and never encodes a picture twice if it can help it."""

from __future__ import annotations

from collections.abc import Iterator

from mlx_rep.engine.guarded import GuardedAnswer, Waiting
from mlx_rep.engine.request import Request
from mlx_rep.inputs.prompts import Images, Message, Prompt, to_messages
from mlx_rep.models import templating
from mlx_rep.models.prefixes import Prefix
from mlx_rep.models.runner import Runner
from mlx_rep.result import Chunk


class Conversation:
    """Holds a chat's messages, and its last turn as a prefix, whatever the cache's size.

    It keeps its own copy of each image and only ever appends, so a cache can't meet other images
    than those that made it.
    """

    def __init__(self, request: Request) -> None:
        self._request = request
        self.clear()

    def clear(self) -> None:
        self._messages: list[Message] = []
        self._prefix: Prefix | None = None

    def stream(
        self, prompt: Prompt, images: Images = (), waiting: Waiting | None = None
    ) -> Iterator[Chunk]:
        """Begin a turn, and return its reply in chunks. The turn is kept once it has been read."""
        request = self._request
        history = self._messages
        settings = request.settings
        turn = to_messages(prompt, images, settings.replace(system=None) if history else settings)
        source = request.model.prepare(history + turn, settings)
        runner = request.runner(source, history + turn, self._prefix)
        answer = GuardedAnswer(request, history + turn, source, runner)
        return self._reply(history, turn, answer, waiting)

    def _reply(
        self,
        history: list[Message],
        turn: list[Message],
        answer: GuardedAnswer,
        waiting: Waiting | None,
    ) -> Iterator[Chunk]:
        if history is not self._messages:
            raise ValueError("the conversation has moved on since this reply was asked for")
        shown = ""
        result = None
        try:
            for chunk in answer.chunks(waiting):
                shown = shown + chunk.answer
                result = chunk.result
                if result:
                    self._record(history, turn, answer.runner, shown, keep_cache=not result.error)
                yield chunk
        except (GeneratorExit, KeyboardInterrupt):
            if not result:
                self._record(history, turn, answer.runner, shown, keep_cache=False)
            raise

    def _record(
        self,
        history: list[Message],
        turn: list[Message],
        runner: Runner,
        reply: str,
        keep_cache: bool,
    ) -> None:
        """Add a turn and its reply to the history."""
        if history is not self._messages:  # Cleared, or overtaken by another turn.
            return
        # A model's own image marker, in its reply, would claim an image in every later turn.
        reply = reply.replace(templating.own_marker(self._request.model.processor), "")
        self._messages = [*history, *turn, Message("assistant", [reply.strip()])]
        if keep_cache:
            self._prefix = runner.as_prefix()
        elif runner.prompt:  # A turn that was broken off may have left half a pass in its cache.
            self._prefix = Prefix(runner.prompt, runner.prompt.source.tokens, None)
