"""Layers of a cache for sliding attention, which can go back and be rows of a batch."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import mlx.core as mx

from mlx_rep.models import backend

_SLACK = 256  # Tokens, at least, that are kept after they have left the window.


class Window:
    """One answer's keys and values, in order. A ring would overwrite what going back needs."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.most_held = size + 2 * _SLACK
        self.offset = 0
        self._held = backend.KVCache()

    @property
    def state(self) -> Any:
        return self._held.state

    @property
    def nbytes(self) -> int:
        return self._held.nbytes

    @property
    def past(self) -> int:
        """How many earlier tokens the next one sees."""
        return min(self.offset, self.size - 1)

    def update_and_fetch(self, keys: mx.array, values: mx.array) -> tuple[mx.array, ...]:
        if self._held.offset >= self.most_held:
            self._held.state = [part[:, :, -(self.size + _SLACK) :] for part in self._held.state]
        seen = self.past + keys.shape[2]
        self.offset += keys.shape[2]
        return tuple(part[:, :, -seen:] for part in self._held.update_and_fetch(keys, values))

    def make_mask(self, count: int, return_array: bool = False, **_: Any) -> mx.array | str | None:
        if count == 1:
            return None
        if self.past + count <= self.size and not return_array:
            return "causal"
        return backend.create_causal_mask(count, self.past, window_size=self.size)

    def can_trim(self, count: int) -> bool:
        return self._held.offset - count >= min(self.offset - count, self.size - 1)

    def trim(self, count: int) -> None:
        self.offset -= count
        self._held.trim(count)


class Windows:
    """The rows' own windows, lined up at their ends for each pass."""

    def __init__(self, rows: Iterable[Window]) -> None:
        self._rows = list(rows)

    @property
    def offset(self) -> mx.array:
        return mx.array([row.offset for row in self._rows])

    def update_and_fetch(self, keys: mx.array, values: mx.array) -> tuple[mx.array, ...]:
        lined_up = []
        for at, (row, padding) in enumerate(zip(self._rows, self._padding())):
            own = row.update_and_fetch(keys[at : at + 1], values[at : at + 1])
            lined_up.append([mx.pad(part, [(0, 0), (0, 0), (padding, 0), (0, 0)]) for part in own])
        return tuple(mx.concatenate(list(parts)) for parts in zip(*lined_up))

    def make_mask(self, count: int, **_: Any) -> mx.array:
        past = max(row.past for row in self._rows)
        padding = mx.array(self._padding())
        return backend.create_causal_mask(count, past, self._rows[0].size, left_padding=padding)

    def trim(self, count: int) -> None:
        self.trim_right([count] * len(self._rows))

    def trim_right(self, counts: list[int]) -> None:
        for row, count in zip(self._rows, counts):
            row.trim(count)

    def extend(self, other: Windows) -> None:
        self._rows += other._rows

    def filter(self, kept: mx.array) -> None:
        self._rows = [self._rows[int(row)] for row in kept]

    def extract(self, row: int) -> Window:
        return self._rows[row]

    def _padding(self) -> list[int]:
        longest = max(row.past for row in self._rows)
        return [longest - row.past for row in self._rows]
