"""Earlier prompts, kept so that one which begins the same way needn't be read again."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from cachetools import LRUCache
from mlx.utils import tree_flatten

from mlx_rep.models import backend
from mlx_rep.models.cache import Cache
from mlx_rep.models.encoding import Encoded, common_length, encode
from mlx_rep.models.preparing import ModelInput
from mlx_rep.models.splicing import extend
from mlx_rep.settings.kinds import Integer

WORTH_REUSING = 64  # Tokens of plain text. Fewer are read about as fast as a cache is copied.
_BYTES_A_TOKEN = 64  # In the lists of a prompt's tokens and flags.


@dataclass(frozen=True)
class Prefix:
    """A prompt's features, and perhaps a `cache` of its `tokens`, which may go on into a reply.

    Nothing writes to that cache: a runner takes a copy.
    """

    encoded: Encoded
    tokens: list[int]
    cache: Cache | None

    @property
    def pictures(self) -> tuple[bytes, ...]:
        return self.encoded.source.pictures or ()

    @property
    def nbytes(self) -> int:
        encoded = self.encoded
        arrays = [encoded.features, encoded.source.arrays, [note.value for note in encoded.notes]]
        held = self.cache.nbytes if self.cache else 0
        return backend.cache_nbytes(arrays) + held + _BYTES_A_TOKEN * len(self.tokens)

    def continued(
        self, model: Any, whole: ModelInput, later: Callable[[int], ModelInput | None]
    ) -> Encoded:
        """Encode a prompt that begins as this one, reusing as much as is exact.

        `later` gives the part of the prompt that follows so many pictures, if it can stand alone.
        """
        old = self.encoded
        if (whole.pictures or ())[: len(self.pictures)] != self.pictures:
            return encode(model, whole)
        has_more = whole.pictures != self.pictures
        rest = later(len(self.pictures)) if has_more else None
        if (rest or not has_more) and (extended := extend(model, old, whole, rest)):
            return extended
        if not has_more and whole.tokens == old.source.tokens:
            return replace(old, source=whole, is_continuation=False)
        # A cross-attention model can't reuse its cache exactly, but can reuse its image features.
        states = None if has_more else old.features.get("cross_attention_states")
        return encode(model, whole, **({} if states is None else {"cached_image_features": states}))


class PrefixCache:
    """Holds the prefixes that were used last, within `size` bytes, for one set of weights."""

    def __init__(self, size: int) -> None:
        self.size = Integer(0).check("cache_size", size)
        self._entries: LRUCache[Any, Prefix] = LRUCache(size, lambda prefix: prefix.nbytes)
        self._makers: list[Any] = []
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._entries)

    def use_with(self, model: Any, processor: Any) -> None:
        """Forget everything if a weight has been replaced since, as by an adapter."""
        weights = dict(tree_flatten(model.parameters())).values()
        makers = [processor, model.language_model, *weights]
        with self._lock:
            if list(map(id, makers)) != list(map(id, self._makers)):
                self._entries.clear()
            self._makers = makers  # Held, so that no new object can get one of their ids.

    def find(self, source: ModelInput) -> Prefix | None:
        """The prefix that saves the most of a prompt, if any saves a picture or a long text."""
        with self._lock:
            # Reading an entry counts as using it, so the search goes by their keys.
            savings = {key: _saving(key[0], key[1], source) for key in self._entries}
            best = max(savings, key=savings.__getitem__, default=None)
            is_worth_it = best is not None and savings[best] >= (0, WORTH_REUSING)
            return self._entries[best] if is_worth_it else None

    def add(self, prefix: Prefix) -> None:
        """Keep a prefix. If it is too large, its features alone may fit."""
        if prefix.encoded.source.pictures is None:
            return
        fitting = (p for p in (prefix, replace(prefix, cache=None)) if p.nbytes <= self.size)
        if kept := next(fitting, None):
            with self._lock:
                self._entries[prefix.pictures, tuple(prefix.tokens)] = kept


def _saving(
    pictures: tuple[bytes, ...], tokens: tuple[int, ...], source: ModelInput
) -> tuple[int, int]:
    """How many pictures, and how many tokens, a prompt shares with an entry."""
    if source.pictures is None:
        return 0, 0
    if source.pictures[: len(pictures)] != pictures:
        return 0, shared_text(tokens, source)
    return len(pictures), common_length(tokens, source.tokens)


def shared_text(tokens: Sequence[int], source: ModelInput) -> int:
    """How many of these tokens a prompt begins with, before any picture and before its last."""
    end = source.media.index(True) if any(source.media) else -1
    return common_length(tokens, source.tokens[:end])
