"""A language model and its cache: prefill, step forward, and go back."""

from __future__ import annotations

import copy
import warnings
from typing import Any

import mlx.core as mx

from mlx_rep.settings import Settings, chosen
from mlx_rep.vlm import backend
from mlx_rep.vlm.encoding import Encoded, common_length

_TIDY_INTERVAL = 256


class Decoder:
    """Each method gives lazy logits of shape (1, V) for the next token."""

    def __init__(self, model: Any, settings: Settings) -> None:
        self._model, self._language, self._settings = model, model.language_model, settings
        self._cache = self._new_cache()
        self._fed = 0  # Tokens in the cache after the prompt.
        self._snapshot: tuple[list[int], list[Any]] | None = None
        self.reused = 0  # Tokens of the prompt that `prefill` found in the cache.
        size = settings.max_kv_size
        if size and not any(getattr(layer, "max_size", None) == size for layer in self._cache):
            raise ValueError("max_kv_size can't be honoured: this model makes its own cache")
        if backend.kv_bits_for_model(model, settings.kv_bits) != settings.kv_bits:
            raise ValueError("kv_bits can't be honoured: this model's cache can't be quantised")

    def prefill(
        self, prompt: Encoded, earlier: tuple[Decoder, list[int]] | None = None
    ) -> mx.array:
        """Feed the prompt. `earlier` offers a decoder on the same images, and what it generated."""
        self.prompt = prompt
        if earlier:
            self._take_over(*earlier)
        self._first = self._prefill(
            len(prompt.source.tokens) - self.reused if self.reused else None
        )
        return self._first

    def feed(self, tokens: mx.array) -> mx.array:
        before, self._fed = self._fed, self._fed + tokens.size
        if before // _TIDY_INTERVAL != self._fed // _TIDY_INTERVAL:
            mx.async_eval(self._state())  # State that no logit needs would grow a graph.
            mx.clear_cache()
        return self._forward(tokens.reshape(1, -1), **self._carried)

    def rewind(self, kept: list[int]) -> mx.array:
        """Go back to just after `kept`: by a trim if that is exact, else from an earlier state."""
        before = kept[:-1]
        if not self._trim(self._fed - len(before)):
            self._rebuild(before)
        self._fed = len(before)
        return self.feed(mx.array(kept[-1:])) if kept else self._first

    def _rebuild(self, tokens: list[int]) -> None:
        if self._snapshot and tokens[: len(self._snapshot[0])] == self._snapshot[0]:
            done, self._cache = len(self._snapshot[0]), self._snapshot[1]
        else:
            done, self._cache = 0, self._new_cache()
            self._prefill()
        # An encoder-decoder, or a cache that evicts, only repeats itself exactly one by one.
        singly = (
            "encoder_outputs" in self._carried or self._settings.max_kv_size or not self._chunked
        )
        size = 1 if singly else self._settings.prefill_step_size
        for start in range(done, len(tokens), size):
            self.feed(mx.array(tokens[start : start + size]))
            mx.eval(self._state())
        # Only a run that has gone back pays for a copy. It is likely to go back again.
        self._snapshot = tokens, copy.deepcopy(self._cache)

    def _take_over(self, other: Decoder, generated: list[int]) -> None:
        tokens, known = self.prompt.source.tokens, other.prompt.source.tokens
        shared = common_length(known + generated[: other._fed], tokens[:-1])
        exact = not self._settings.max_kv_size and not self._settings.kv_bits
        if (
            exact
            and self._can_chunk(len(tokens) - shared)
            and other._trim(len(known) + other._fed - shared)
        ):
            self._cache, self.reused = other._cache, shared

    def _prefill(self, count: int | None = None) -> mx.array:
        """Feed the prompt's last `count` positions, or all of it."""
        ids, embeddings, arguments = self._tail(count)
        self._chunked = self._can_chunk(count)
        if not self._chunked and chosen(self._settings, "prefill_step_size"):
            warnings.warn(
                "prefill_step_size can't matter: this prompt can't be split", stacklevel=2
            )
        # The last position goes alone, so that no other has its logits computed.
        while self._chunked and (n := min(self._settings.prefill_step_size, ids.shape[1] - 1)):
            self._forward(ids[:, :n], inputs_embeds=embeddings[:, :n], n_to_process=n, **arguments)
            self._quantise()
            mx.eval(self._state())
            mx.clear_cache()
            ids, embeddings = ids[:, n:], embeddings[:, n:]
        logits = self._forward(ids, inputs_embeds=embeddings, **arguments)
        self._quantise()
        return logits

    def _tail(self, count: int | None) -> tuple[mx.array, mx.array, dict[str, Any]]:
        arguments, tokens = self.prompt.prefill_arguments(), self.prompt.source.tokens
        count = count or self.prompt.length
        ids = mx.array(
            [(tokens[:1] * count + tokens)[-count:]], mx.int32
        )  # One id for each embedding.
        embeddings = arguments.pop("inputs_embeds")[:, -count:]
        backend.mark_image_prefill(self._language, ids, arguments)
        return ids, embeddings, arguments

    def _can_chunk(self, count: int | None) -> bool:
        ids, embeddings, arguments = self._tail(count)
        return backend.can_prefill_in_chunks(
            self._model,
            input_ids=ids,
            inputs_embeds=embeddings,
            prompt_cache=self._cache,
            prefill_kwargs=arguments,
        )

    def _forward(self, ids: mx.array, **arguments: Any) -> mx.array:
        output = self._language(ids, cache=self._cache, logits_to_keep=1, **arguments)
        self._carried = {
            name: value
            for name, value in [
                ("cross_attention_states", output.cross_attention_states),
                ("encoder_outputs", output.encoder_outputs),
                # mlx-vlm keeps this on the model, where a second iterator would overwrite it.
                ("rope_deltas", arguments.get("rope_deltas")),
            ]
            if value is not None
        }
        return output.logits[:, -1, :]

    def _trim(self, count: int) -> bool:
        """Drop the last `count` tokens, if every layer can do that exactly."""
        if not count:
            return True
        if not all(
            hasattr(layer, "is_trimmable")
            and layer.is_trimmable()
            and backend.holds_every_token(layer)
            for layer in self._cache
        ):
            return False
        for layer in self._cache:
            layer.trim(count)
        return True

    def _quantise(self) -> None:
        if bits := self._settings.kv_bits:
            try:
                backend.maybe_quantize_kv_cache(self._cache, 1, 64, bits)
            except ValueError as error:
                raise ValueError(f"kv_bits can't be honoured for this model: {error}") from error
            layers = [part for layer in self._cache for part in getattr(layer, "caches", [layer])]
            if not any(hasattr(layer, "bits") for layer in layers):
                raise ValueError("kv_bits can't be honoured: this model's cache can't be quantised")

    def _new_cache(self) -> list[Any]:
        return backend.make_prompt_cache(self._language, max_kv_size=self._settings.max_kv_size)

    def _state(self) -> list[Any]:
        return [layer.state for layer in self._cache]
