"""Several runners as the rows of one cache."""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import Any

import mlx.core as mx

from mlx_rep.models import backend, cpu, families
from mlx_rep.models.runner import Runner
from mlx_rep.models.windows import Window, Windows


class Batch:
    """A runner gives up its cache while it is a row, and gets it back when it leaves.

    A row gives back wrong guesses as any runner does, and the shared cache follows when it is next
    used. A recurrent state can't, so such rows make no guesses here.
    """

    def __init__(self) -> None:
        self.rows: list[Runner] = []
        self._cache: list[Any] = []
        self._held: dict[Runner, int] = {}  # Tokens after the prompt that a row's cache holds.
        self._slack: dict[Runner, int] = {}  # Columns between a row's end and the cache's.

    @property
    def is_plain(self) -> bool:
        """Whether every layer has the keys and values of every token."""
        return all(isinstance(layer, backend.RaggedBatchKVCache) for layer in self._cache)

    def extend(self, runners: list[Runner]) -> None:
        if not runners:
            return
        self._trim()
        for runner in runners:
            runner.catch_up()
        joining = [_merged(layers) for layers in zip(*(runner.cache.layers for runner in runners))]
        for layer, more in zip(self._cache, joining):
            layer.extend(more)
        self._cache = self._cache or joining
        self.rows = self.rows + runners
        for runner in runners:
            runner.cache.layers = []
            self._held[runner] = runner.length
            self._slack[runner] = 0

    def filter(self, staying: Container[Runner]) -> None:
        kept = [row for row, runner in enumerate(self.rows) if runner in staying]
        if len(kept) == len(self.rows):
            return
        self._trim()
        for row, runner in enumerate(self.rows):
            if runner not in staying:
                runner.cache.layers = [layer.extract(row) for layer in self._cache]
                del self._held[runner], self._slack[runner]
        for layer in self._cache if kept else ():
            layer.filter(mx.array(kept))
        self._cache = self._cache if kept else []
        self.rows = [self.rows[row] for row in kept]

    def feed(self, tokens: list[mx.array], drafts: list[list[int]]) -> mx.array:
        """One pass over each row's token and draft. The logits are (rows, widest, V)."""
        self._trim()
        width = max(map(len, drafts))
        for runner, token, draft in zip(self.rows, tokens, drafts):
            runner.count(token, draft)
            self._held[runner] += 1 + width
        ids = mx.stack([token.astype(mx.int32) for token in tokens])
        if width:
            padded = [draft + [0] * (width - len(draft)) for draft in drafts]
            ids = mx.concatenate([ids, mx.array(padded)], 1)
        families.write_notes(families.stack_notes([runner.notes for runner in self.rows]))
        carried = {
            name: _stacked([runner.carried[name] for runner in self.rows])
            for name in self.rows[0].carried
        }
        with cpu.tuned():
            return self.rows[0].model.language_model(ids, cache=self._cache, **carried).logits

    def feed_one(self, runner: Runner, tokens: list[int]) -> mx.array:
        """A wide pass for one row of a plain batch. The others neither pay nor are copied."""
        self._trim()
        runner.cache.layers = [layer.extract(self.rows.index(runner)) for layer in self._cache]
        logits = runner.feed(mx.array(tokens[:1]), tokens[1:])
        for layer, own in zip(self._cache, runner.cache.layers):
            # To the other rows these are padding, which the next trim drops.
            new = (part[:, :, -len(tokens) :] for part in own.state)
            layer.update_and_fetch(*(mx.repeat(part, len(self.rows), 0) for part in new))
        runner.cache.layers = []
        for row in self.rows:
            self._held[row] += len(tokens)
        return logits

    def _trim(self) -> None:
        """Drop padding and rejected guesses. Only each row's cursor moves, so nothing is copied."""
        surplus = [self._held[runner] - runner.length for runner in self.rows]
        if not any(surplus):
            return
        unused = min(self._slack[runner] + count for runner, count in zip(self.rows, surplus))
        own = [count - unused for count in surplus]
        for layer in self._cache:
            layer.trim(unused)
            layer.trim_right(own)
        for runner, count in zip(self.rows, own):
            self._held[runner] = runner.length
            self._slack[runner] += count


def _merged(layers: Sequence[Any]) -> Any:
    """One layer of the batch, from that of each row."""
    if isinstance(layers[0], Window):
        return Windows(layers)
    if isinstance(layers[0], backend.ArraysCache):
        return backend.ArraysCache.merge(layers)
    return backend.RaggedBatchKVCache.merge(layers)


def _stacked(values: list[Any]) -> Any:
    if not isinstance(values[0], mx.array):
        return values[0]
    return mx.concatenate([value.reshape(1, -1) for value in values])
