"""A language model and one answer's cache: prefill, feed tokens, and go back."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import mlx.core as mx

from mlx_rep.models import backend, cpu, families, pauses
from mlx_rep.models.cache import Cache, Footprint, new_layers
from mlx_rep.models.encoding import Encoded, common_length
from mlx_rep.models.prefixes import WORTH_REUSING, Prefix, shared_text
from mlx_rep.models.splicing import can_splice
from mlx_rep.models.token_classes import text_setting
from mlx_rep.settings import Settings, were_set

_TIDY_INTERVAL = 256
_MOST_OWED = 16  # Tokens that ride along in the next pass. More get a pass of their own.
_WIDEST_SHARED_PASS = 4  # Tokens.
_REPLY_HEADER = 8  # Tokens at a prompt's end that a template may write otherwise in a later turn.


class Runner:
    """Holds one answer's prompt, the tokens that were fed after it, and their cache.

    Logits are lazy, with a row for each token fed. A cache that went back to a checkpoint is owed
    the tokens since, and gets them with the next pass.

    `encode` is called when the prompt is first needed. `earlier` is a prefix that the prompt may
    continue, and `on_prefill` is given this prompt's own.
    """

    def __init__(
        self,
        model: Any,
        settings: Settings,
        encode: Callable[[], Encoded],
        earlier: Prefix | None = None,
        on_prefill: Callable[[Prefix], None] | None = None,
    ) -> None:
        self.model = model
        self._settings = settings
        self._encode: Callable[[], Encoded] | None = encode
        self._earlier = earlier
        self._on_prefill = on_prefill
        self.cache = Cache(partial(new_layers, model, settings))
        self.prompt: Encoded | None = None
        self.reused = 0  # Tokens of the prompt that were found in the earlier cache.
        self.passes = 0
        self.footprint = Footprint()  # Of the cache, known once the prompt is in it.
        self.carried: dict[str, Any] = {}  # Arguments that one pass hands to the next.
        self.notes: families.Notes = []
        self._fed: list[Any] = []  # The tokens after the prompt. The last may still be lazy.
        self._has_a_plain_cache = not (settings.kv_bits or settings.max_kv_size)
        size = settings.max_kv_size
        if size and all(getattr(layer, "max_size", None) != size for layer in self.cache.layers):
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
        end = self._prompt_length + self.length + _WIDEST_SHARED_PASS
        is_exact = families.can_batch(self.model) and end < families.longest_row(self.model)
        return self._has_a_plain_cache and is_exact

    def seek(self, tokens: list[int]) -> mx.array:
        """Hold the prompt and exactly these tokens, and give the logits that follow them."""
        if self.prompt is None:
            self._start()
        shared = common_length(self._tokens(), tokens[:-1])
        self.go_back(shared)
        if not tokens:
            return self._first_logits
        self._fed += tokens[shared:-1]
        self.catch_up()
        return self.feed(mx.array(tokens[-1:]))

    def feed(self, token: mx.array, draft: Sequence[int] = ()) -> mx.array:
        """One pass over a token, which may be lazy, and the guesses that follow it."""
        wanted = 1 + len(draft)
        owed = self._owed()
        if owed and (len(owed) > _MOST_OWED or not self.takes(len(owed) + wanted)):
            self.catch_up()
            owed = []
        if draft:
            self.cache.checkpoint("draft", after=len(owed) + wanted)
        self.count(token, draft)
        ids = token.reshape(1)
        if owed or draft:
            ids = mx.concatenate([mx.array(owed, ids.dtype), ids, mx.array([*draft], ids.dtype)])
        only_the_last = {} if draft else {"logits_to_keep": 1}
        return self._forward(ids[None], **only_the_last, **self.carried)[-wanted:]

    def count(self, token: mx.array | int, more: Sequence[int] = ()) -> None:
        """Note the tokens of a pass that is about to run."""
        before = self.length
        self._fed[-1:] = [*map(int, self._fed[-1:]), token, *more]
        self.cache.length = self._prompt_length + self.length
        self.passes += 1
        if before // _TIDY_INTERVAL != self.length // _TIDY_INTERVAL:
            mx.async_eval(self.cache.state)  # State that no logit needs would grow a graph.
            mx.clear_cache()

    def go_back(self, keep: int) -> None:
        """Hold only `keep` tokens after the prompt."""
        del self._fed[keep:]
        self.cache.go_back(self._prompt_length + keep)
        if self.cache.length < self._prompt_length:
            self._prefill()

    def catch_up(self) -> None:
        """Give the cache all that it is owed."""
        if not (owed := self._owed()):
            return
        size = self._settings.prefill_step_size if self.takes(len(owed)) else 1
        for start in range(0, len(owed), size):
            self.passes += 1
            self._absorb(mx.array([owed[start : start + size]]), logits_to_keep=1, **self.carried)
            mx.eval(self.cache.state)
        self.cache.length += len(owed)
        self.cache.checkpoint("rewind")  # An answer that has gone back is likely to do so again.

    @property
    def guesses_in_a_batch(self) -> bool:
        """Whether it can give back wrong guesses while it is a row of a batch."""
        return not self.cache.is_recurrent and families.rows_may_end_unevenly(self.model)

    def takes(self, count: int) -> bool:
        """Whether `count` tokens in one pass are exact."""
        return "encoder_outputs" not in self.carried and families.takes_many_tokens(
            self.model, self.cache.layers, count
        )

    def as_prefix(self) -> Prefix:
        """All that its cache holds, for a later prompt to go on from."""
        assert self.prompt
        source = self.prompt.source
        arrays = {name: a for name, a in source.arrays.items() if "pixel_values" not in name}
        encoded = replace(self.prompt, source=replace(source, arrays=arrays))
        reply = self._tokens()[: self.cache.length - self._prompt_length]
        mx.eval(self.cache.state)  # Another thread couldn't finish this one's lazy arrays.
        cache = self.cache.copy() if self._has_a_plain_cache else None
        return Prefix(encoded, source.tokens + reply, cache)

    @property
    def _prompt_length(self) -> int:
        return self.prompt.length if self.prompt else 0

    def _owed(self) -> list[int]:
        return [int(token) for token in self._fed[self.cache.length - self._prompt_length :]]

    def _start(self) -> None:
        assert self._encode
        self.prompt = self._encode()
        if self._earlier and self._has_a_plain_cache:
            self._go_on_from(self._earlier, self.prompt)
        self._encode = self._earlier = None  # They would keep the earlier prefix alive.
        self._first_logits = self._prefill()
        self.footprint = self.cache.footprint()
        if self._on_prefill:
            self._on_prefill(self.as_prefix())

    def _go_on_from(self, earlier: Prefix, prompt: Encoded) -> None:
        """Take a copy of an earlier cache, cut down to the start that this prompt shares."""
        if earlier.cache is None:
            return
        tokens = prompt.source.tokens
        cache = earlier.cache.copy()
        # Where one token stands for a whole image, the cache has more positions than tokens.
        extra = prompt.length - len(tokens) if prompt.is_continuation else 0
        if prompt.is_continuation:
            cache.go_back(extra + common_length(earlier.tokens, tokens[:-1]))
        elif can_splice(earlier.encoded) and can_splice(prompt):
            cache.go_back(shared_text(earlier.tokens, prompt.source))
        else:
            return
        if cache.length and self._can_chunk(prompt.length - cache.length):
            self.cache = cache
            self.reused = cache.length - extra

    def _prefill(self) -> mx.array:
        """Feed as much of the prompt as the cache lacks."""
        assert self.prompt
        cache = self.cache
        end = self.prompt.length
        ids, embeddings, arguments = self.prompt.tail(self.model, end - cache.length)
        self.notes = self.prompt.notes
        arguments["logits_to_keep"] = 1
        chunked = self._can_chunk(end - cache.length)
        if not chunked and were_set(self._settings, "prefill_step_size"):
            warnings.warn(
                "prefill_step_size can't matter: this prompt can't be split", stacklevel=2
            )
        marks = _where_prompts_part(self.prompt) if cache.is_recurrent else {}
        step = self._settings.prefill_step_size
        pace = pauses.Pace()
        # The last position goes alone, so that no other has its logits computed.
        while chunked and cache.length < end - 1:
            stop = min(at for at in (*marks, end - 1) if at > cache.length)
            pauses.pause()
            with pace.chunk(min(step, stop - cache.length)) as n:
                part = embeddings[:, :n]
                self._absorb(ids[:, :n], inputs_embeds=part, n_to_process=n, **arguments)
                self._quantise()
                mx.eval(cache.state)
            if (cache.length + n) // step > cache.length // step or cache.length + n == end - 1:
                mx.clear_cache()
            cache.length += n
            if cache.length in marks:
                cache.checkpoint(marks[cache.length])
            ids = ids[:, n:]
            embeddings = embeddings[:, n:]
        logits = self._forward(ids, inputs_embeds=embeddings, **arguments)[-1:]
        self._quantise()
        cache.length = end
        if cache.is_recurrent:
            cache.checkpoint("prompt")
        return logits

    def _absorb(self, ids: mx.array, **arguments: Any) -> None:
        """A pass that only fills the cache."""
        self._forward(ids, text_setting(self.model, "vocab_size"), **arguments)

    def _forward(
        self, ids: mx.array, unread_width: int | None = None, **arguments: Any
    ) -> mx.array:
        families.write_notes(self.notes)
        with cpu.tuned(unread_width):
            output = self.model.language_model(ids, cache=self.cache.layers, **arguments)
        self.notes = families.read_notes(self.model)
        carried = {
            "cross_attention_states": output.cross_attention_states,
            "encoder_outputs": output.encoder_outputs,
            "rope_deltas": arguments.get("rope_deltas"),
            # Only a prompt has images, whose tokens see each other in both directions.
            "has_image_tokens": False if "has_image_tokens" in arguments else None,
        }
        self.carried = {name: value for name, value in carried.items() if value is not None}
        return output.logits[0]

    def _can_chunk(self, count: int) -> bool:
        assert self.prompt
        ids, embeddings, arguments = self.prompt.tail(self.model, count)
        return backend.can_prefill_in_chunks(
            self.model,
            input_ids=ids,
            inputs_embeds=embeddings,
            prompt_cache=self.cache.layers,
            prefill_kwargs=arguments,
        )

    def _quantise(self) -> None:
        if bits := self._settings.kv_bits:
            try:
                backend.maybe_quantize_kv_cache(self.cache.layers, 1, 64, bits)
            except ValueError as error:
                raise ValueError(f"kv_bits can't be honoured for this model: {error}") from error
            own = self.cache.layers
            layers = [part for layer in own for part in getattr(layer, "caches", [layer])]
            if not any(hasattr(layer, "bits") for layer in layers):
                raise ValueError("kv_bits can't be honoured: this model's cache can't be quantised")

    def _tokens(self) -> list[int]:
        return [int(token) for token in self._fed]


def _where_prompts_part(prompt: Encoded) -> dict[int, str]:
    """The positions at which a later prompt is likely to leave this one, with their names."""
    media = prompt.source.media
    marks = {prompt.length - _REPLY_HEADER: "question"}
    if any(media):
        if media.index(True) >= WORTH_REUSING:
            marks[media.index(True)] = "text"
        marks[prompt.length - media[::-1].index(True)] = "picture"
    return marks
