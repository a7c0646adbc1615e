"""A conversation that keeps its cache, and never encodes a picture twice if it can help it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import mlx.core as mx

from mlx_rep.inputs.prompts import Images, Message, Prompt, images_in, to_messages
from mlx_rep.result import Chunk, Result
from mlx_rep.vlm import templating
from mlx_rep.vlm.decoder import Decoder
from mlx_rep.vlm.encoding import Encoded, encode, extend
from mlx_rep.vlm.generation import Generation, drain
from mlx_rep.vlm.iterator import Options

if TYPE_CHECKING:
    from mlx_rep.vlm.model import VLM


class Chat:
    """Made by `VLM.chat`. The penalty window covers the whole conversation.

    It keeps its own copy of each image and only ever appends, so a cache can't meet other images
    than those that made it.
    """

    def __init__(self, vlm: VLM, options: Options) -> None:
        self._vlm, self._options = vlm, options
        self.clear()

    def clear(self) -> None:
        """Forget the conversation."""
        self._messages: list[Message] = []
        self._encoded: Encoded | None = None
        self._cache: tuple[Decoder, list[int]] | None = None

    def send(self, prompt: Prompt, images: Images = ()) -> Result:
        """The reply to one more turn."""
        return drain(self.stream(prompt, images))

    def stream(self, prompt: Prompt, images: Images = ()) -> Iterator[Chunk]:
        """The reply as it comes. If it is broken off, the conversation keeps what was shown."""
        settings = self._options.settings
        turn = to_messages(
            prompt, images, settings.replace(system=None) if self._messages else settings
        )
        return self._reply(
            self._messages, turn, Generation(self._vlm, self._messages + turn, self._options)
        )

    def _reply(
        self, history: list[Message], turn: list[Message], generation: Generation
    ) -> Iterator[Chunk]:
        if history is not self._messages:
            raise ValueError("the conversation has moved on since this reply was asked for")
        iterator, shown, result = generation.iterator, "", None
        # Both are taken for this turn. One that fails leaves them out, not half-updated.
        encoded, cache, self._encoded, self._cache = self._encoded, self._cache, None, None
        iterator._prefill = partial(self._prefill, generation, turn, encoded, cache)
        try:
            for chunk in generation.chunks():
                shown, result = shown + chunk.text, chunk.result
                if result:
                    self._record(history, turn, generation, shown, keep_cache=not result.error)
                yield chunk
        except (GeneratorExit, KeyboardInterrupt):
            if not result:
                self._record(history, turn, generation, shown, keep_cache=False)
            raise

    def _record(
        self,
        history: list[Message],
        turn: list[Message],
        generation: Generation,
        reply: str,
        keep_cache: bool,
    ) -> None:
        if history is not self._messages:  # Cleared, or overtaken by another turn.
            return
        iterator = generation.iterator
        # A model's own image marker, in its reply, would claim an image in every later turn.
        reply = reply.replace(templating.own_marker(self._vlm.processor), "")
        self._messages = [*history, *turn, Message("assistant", [reply.strip()])]
        self._encoded = getattr(iterator._decoder, "prompt", None)  # Unset if prefill never began.
        if keep_cache and self._encoded:
            self._cache = iterator._decoder, iterator._tokens + iterator._end_token

    def _prefill(
        self,
        generation: Generation,
        turn: list[Message],
        old: Encoded | None,
        cache: tuple[Decoder, list[int]] | None,
    ) -> mx.array:
        model, decoder, whole = self._vlm.model, generation.iterator._decoder, generation.source
        if old is None:
            return decoder.prefill(encode(model, whole))
        news = self._vlm._prepare(turn, self._options.settings) if images_in(turn) else None
        if extended := extend(model, old, whole, news):
            return decoder.prefill(extended, cache)
        # A cross-attention model can't reuse its cache exactly, but can reuse its image features.
        states = None if news else old.features.get("cross_attention_states")
        reuse = {} if states is None else {"cached_image_features": states}
        return decoder.prefill(encode(model, whole, **reuse))
