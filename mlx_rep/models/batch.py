"""Several runners as the rows of one cache, a token each a pass."""

from __future__ import annotations

import os
from collections.abc import Container
from typing import Any

import mlx.core as mx

from mlx_rep.models import backend, families
from mlx_rep.models.runner import Runner
from mlx_rep.sampling import device

_OUT_OF_MEMORY = ("malloc", "out of memory", "insufficient memory", "bad_alloc", "resource limit")
_MOST_OF_MEMORY = 0.6  # Joining or leaving copies the cache, and a prompt needs room to work.


class Batch:
    """A runner gives up its cache while it is a row, and gets it back when it leaves."""

    def __init__(self) -> None:
        self.rows: list[Runner] = []
        self._cache: list[Any] = []

    def extend(self, runners: list[Runner]) -> None:
        if not runners:
            return
        joining = [
            backend.BatchKVCache.merge(layers) for layers in zip(*(r.cache for r in runners))
        ]
        for layer, more in zip(self._cache, joining):
            layer.extend(more)
        self._cache, self.rows = self._cache or joining, self.rows + runners
        for runner in runners:
            runner.cache = []

    def filter(self, staying: Container[Runner]) -> None:
        kept = [row for row, runner in enumerate(self.rows) if runner in staying]
        if len(kept) == len(self.rows):
            return
        for row, runner in enumerate(self.rows):
            if runner not in staying:
                runner.cache = [layer.extract(row) for layer in self._cache]
        for layer in self._cache if kept else ():
            layer.filter(mx.array(kept))
        self._cache, self.rows = self._cache if kept else [], [self.rows[row] for row in kept]

    def feed(self, tokens: list[mx.array]) -> mx.array:
        """One pass. The logits have a row for each runner."""
        for runner, token in zip(self.rows, tokens):
            runner.count(token)
        model = self.rows[0].model
        families.write_notes(families.stack_notes([runner.notes for runner in self.rows]))
        carried = {
            name: mx.concatenate([runner.carried[name].reshape(1, -1) for runner in self.rows])
            for name in self.rows[0].carried
        }
        ids = mx.stack([token.astype(mx.int32) for token in tokens])
        return model.language_model(ids, cache=self._cache, **carried).logits[:, -1]


def is_out_of_memory(error: BaseException) -> bool:
    """MLX has no class of its own for it."""
    said = str(error).lower() if isinstance(error, RuntimeError) else ""
    return isinstance(error, MemoryError) or any(sign in said for sign in _OUT_OF_MEMORY)


def has_room_for_a_row() -> bool:
    limit = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if not device.is_cpu():
        info: dict[str, Any] = mx.device_info()
        limit = info.get("max_recommended_working_set_size") or info.get("total_memory") or limit
    return mx.get_active_memory() < _MOST_OF_MEMORY * limit
