"""A language model and one answer's cache: prefill, feed tokens, and go back."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import mlx.core as mx
from mlx.utils import tree_flatten

from mlx_rep.models import backend, cpu, families
from mlx_rep.models.encoding import Encoded, common_length
from mlx_rep.models.token_classes import text_setting
from mlx_rep.settings import Settings, were_set

_TIDY_INTERVAL = 256


class _Snapshot(NamedTuple):
    tokens: int
    cache: list[Any]


class Runner:
    """Logits are lazy, with a row for each token fed.

    `encode` is called when the prompt is first needed. `earlier` offers the cache of a runner whose
    prompt began with the same images.
    """

    def __init__(
        self,
        model: Any,
        settings: Settings,
        encode: Callable[[], Encoded],
        earlier: Runner | None = None,
    ) -> None:
        self.model = model
        self._settings = settings
        self._encode = encode
        self._earlier = earlier
        self.cache = self._new_cache()
        self.prompt: Encoded | None = None
        self.reused = 0  # Tokens of the prompt that were found in the earlier cache.
        self.passes = 0
        self.bytes_a_token = 0  # Of the cache, known once the prompt is in it.
        self.carried: dict[str, Any] = {}  # Arguments that one pass hands to the next.
        self.notes: families.Notes = []
        self._fed: list[Any] = []  # The tokens after the prompt. The last may still be lazy.
        self._snapshots: list[_Snapshot] = []
        size = settings.max_kv_size
        if size and not any(getattr(layer, "max_size", None) == size for layer in self.cache):
            raise ValueError("max_kv_size can't be honoured: this model makes its own cache")
        if backend.kv_bits_for_model(model, settings.kv_bits) != settings.kv_bits:
            raise ValueError("kv_bits can't be honoured: this model's cache can't be quantised")

    @property
    def length(self) -> int:
        """How many tokens it holds after the prompt."""
        return len(self._fed)

    @property
    def can_share(self) -> bool:
        """Whether its cache can be a row of a batch."""
        has_own_cache = self._settings.kv_bits or self._settings.max_kv_size
        return not has_own_cache and families.can_batch(self.model)

    def seek(self, tokens: list[int]) -> mx.array:
        """Hold the prompt and exactly these tokens, and give the logits that follow them."""
        if self.prompt is None:
            self._start()
        shared = common_length(self._tokens(), tokens[:-1])
        self.go_back(shared)
        if not tokens:
            return self._first_logits
        self._feed_known(tokens[shared:-1])
        return self.feed(mx.array(tokens[-1:]))

    def feed(self, token: mx.array, draft: Sequence[int] = ()) -> mx.array:
        """One pass over a token, which may be lazy, and the guesses that follow it."""
        if not draft:
            self.count(token)
            return self._forward(token.reshape(1, 1), logits_to_keep=1, **self.carried)[-1:]
        if not self.can_trim(after=1 + len(draft)):
            self._snapshot()
        self.count(token, draft)
        ids = mx.concatenate([token, mx.array([*draft], token.dtype)])
        return self._forward(ids[None], **self.carried)

    def count(self, token: mx.array | int, more: Sequence[int] = ()) -> None:
        """Note the tokens of a pass that is about to run."""
        before = self.length
        self._fed[-1:] = [*map(int, self._fed[-1:]), token, *more]
        self.passes += 1
        if before // _TIDY_INTERVAL != self.length // _TIDY_INTERVAL:
            mx.async_eval(self._state())  # State that no logit needs would grow a graph.
            mx.clear_cache()

    def go_back(self, keep: int) -> None:
        """Hold only `keep` tokens: by a trim if that is exact, else from an earlier state."""
        if keep == self.length:
            return
        self._snapshots = [snapshot for snapshot in self._snapshots if snapshot.tokens <= keep]
        if self.can_trim():
            for layer in self.cache:
                layer.trim(self.length - keep)
            del self._fed[keep:]
            return
        tokens = self._tokens()[:keep]
        if self._snapshots:
            done, self.cache = self._snapshots.pop()
        else:
            done = 0
            self.cache = self._new_cache()
            self._prefill()
        self._fed = tokens[:done]
        self._feed_known(tokens[done:])
        self._snapshot()  # An answer that has gone back is likely to go back again.

    def can_trim(self, after: int = 0) -> bool:
        return all(families.holds_every_token(layer, after) for layer in self.cache)

    def takes(self, count: int) -> bool:
        """Whether `count` tokens in one pass are exact."""
        return "encoder_outputs" not in self.carried and families.takes_many_tokens(
            self.model, self.cache, count
        )

    def hand_over(self, prompt: list[int], can_feed: Callable[[int], bool]) -> int:
        """Cut the cache down to the start that it shares with a longer prompt; 0 if it can't be."""
        if self.prompt is None or self._settings.max_kv_size or self._settings.kv_bits:
            return 0
        held = self.prompt.source.tokens + self._tokens()
        shared = common_length(held, prompt[:-1])
        if not can_feed(len(prompt) - shared) or (shared < len(held) and not self.can_trim()):
            return 0
        for layer in self.cache if shared < len(held) else ():
            layer.trim(len(held) - shared)
        return shared

    def _start(self) -> None:
        self.prompt = self._encode()
        tokens = self.prompt.source.tokens
        earlier = self._earlier
        self._earlier = None
        if earlier and self.prompt.is_continuation:
            self.reused = earlier.hand_over(tokens, self._can_chunk)
            self.cache = earlier.cache if self.reused else self.cache
        self._first_logits = self._prefill(len(tokens) - self.reused if self.reused else None)
        arrays = [a for a in dict(tree_flatten(self._state())).values() if isinstance(a, mx.array)]
        self.bytes_a_token = sum(array.nbytes for array in arrays) // self.prompt.length

    def _prefill(self, count: int | None = None) -> mx.array:
        """Feed the prompt's last `count` positions, or all of it."""
        assert self.prompt
        ids, embeddings, arguments = self.prompt.tail(self.model, count)
        self.notes = self.prompt.notes
        arguments["logits_to_keep"] = 1
        chunked = self._can_chunk(count)
        if not chunked and were_set(self._settings, "prefill_step_size"):
            warnings.warn(
                "prefill_step_size can't matter: this prompt can't be split", stacklevel=2
            )
        # The last position goes alone, so that no other has its logits computed.
        while chunked and (n := min(self._settings.prefill_step_size, ids.shape[1] - 1)):
            self._absorb(ids[:, :n], inputs_embeds=embeddings[:, :n], n_to_process=n, **arguments)
            self._quantise()
            mx.eval(self._state())
            mx.clear_cache()
            ids = ids[:, n:]
            embeddings = embeddings[:, n:]
        logits = self._forward(ids, inputs_embeds=embeddings, **arguments)[-1:]
        self._quantise()
        return logits

    def _feed_known(self, tokens: list[int]) -> None:
        size = self._settings.prefill_step_size if self.takes(len(tokens)) else 1
        for start in range(0, len(tokens), size):
            chunk = tokens[start : start + size]
            self.count(chunk[0], chunk[1:])
            self._absorb(mx.array([chunk]), logits_to_keep=1, **self.carried)
            mx.eval(self._state())

    def _absorb(self, ids: mx.array, **arguments: Any) -> None:
        """A pass that only fills the cache."""
        self._forward(ids, text_setting(self.model, "vocab_size"), **arguments)

    def _forward(
        self, ids: mx.array, unread_width: int | None = None, **arguments: Any
    ) -> mx.array:
        families.write_notes(self.notes)
        with cpu.tuned(unread_width):
            output = self.model.language_model(ids, cache=self.cache, **arguments)
        self.notes = families.read_notes(self.model)
        carried = {
            "cross_attention_states": output.cross_attention_states,
            "encoder_outputs": output.encoder_outputs,
            "rope_deltas": arguments.get("rope_deltas"),
        }
        self.carried = {name: value for name, value in carried.items() if value is not None}
        return output.logits[0]

    def _can_chunk(self, count: int | None) -> bool:
        assert self.prompt
        ids, embeddings, arguments = self.prompt.tail(self.model, count)
        return backend.can_prefill_in_chunks(
            self.model,
            input_ids=ids,
            inputs_embeds=embeddings,
            prompt_cache=self.cache,
            prefill_kwargs=arguments,
        )

    def _snapshot(self) -> None:
        """Two are kept: the oldest, which a loop goes back to, and the newest."""
        self._snapshots[1:] = []
        self._snapshots.append(_Snapshot(self.length, copy.deepcopy(self.cache)))

    def _quantise(self) -> None:
        if bits := self._settings.kv_bits:
            try:
                backend.maybe_quantize_kv_cache(self.cache, 1, 64, bits)
            except ValueError as error:
                raise ValueError(f"kv_bits can't be honoured for this model: {error}") from error
            layers = [part for layer in self.cache for part in getattr(layer, "caches", [layer])]
            if not any(hasattr(layer, "bits") for layer in layers):
                raise ValueError("kv_bits can't be honoured: this model's cache can't be quantised")

    def _tokens(self) -> list[int]:
        return [int(token) for token in self._fed]

    def _new_cache(self) -> list[Any]:
        language = self.model.language_model
        size = self._settings.max_kv_size
        return backend.make_prompt_cache(language, max_kv_size=size)

    def _state(self) -> list[Any]:
        return [layer.state for layer in self.cache]
